package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var (
	commonKeys = []string{"as", "now", "error", "expect"}
	stepKeys   = slices.Concat(commonKeys, []string{"call", "finish"}, endingKeys, []string{
		"command", "propose", "document", "answer", "operationId", "proposal", "requirement", "reason", "uses", "expiresAt", "standing",
	})
	// keysOf lists the further keys of each kind of step.
	keysOf = map[string][]string{
		"call":    append([]string{"call"}, endingKeys...),
		"finish":  append([]string{"finish"}, endingKeys...),
		"command": {"command"},
		"propose": {"propose", "document"},
		"approve": {"answer", "operationId", "proposal", "requirement", "reason", "uses", "expiresAt", "standing"},
		"reject":  {"answer", "operationId", "proposal", "requirement", "reason"},
	}
)

// step reads a step, and returns the position of its "as" if it has one.
func (r *reader) step() (step, Position) {
	s := step{position: r.here()}
	var (
		kind     string
		now      jsontext.Value
		proposed proposal
		answered answer
		ended    ending
	)
	seen := r.record("a step", stepKeys, func(key string) {
		switch key {
		case "as":
			s.as = r.string(key)
		case "now":
			now = r.value()
		case "error":
			s.wantCode = r.code()
		case "expect":
			r.entries(key, func(pointer string, at Position) { s.expect = append(s.expect, r.expectation(pointer, at)) })
		case "call":
			kind, s.call = key, r.call()
		case "finish":
			kind, ended.id = key, r.string(key)
		case "outcome", "cost", "result", "failed":
			r.endingMember(key, &ended)
		case "command":
			kind, s.command = key, r.rawInput()
		case "propose":
			kind, proposed.command = key, r.rawInput()
		case "document":
			proposed.document = r.rawInput()
		case "answer":
			kind = r.oneOf(key, "approve", "reject")
		default:
			r.answerMember(key, &answered)
		}
	})
	r.checkKeys(kind, seen, s.position)
	switch kind {
	case "call", "finish":
		s.ending = r.completeEnding(ended, seen)
	case "propose":
		s.proposal = &proposed
	case "approve", "reject":
		answered.approve = kind == "approve"
		s.answer = r.completeAnswer(answered, seen, s.position)
	}
	if now != nil {
		r.setClock(&s, now, seen["now"])
	}
	return s, seen["as"]
}

func (r *reader) checkKeys(kind string, seen map[string]Position, at Position) {
	if kind == "" {
		r.fail(at, `a step needs "call", "finish", "command", "answer" or "propose"`)
	}
	for _, key := range stepKeys {
		if at, present := seen[key]; present && !slices.Contains(commonKeys, key) && !slices.Contains(keysOf[kind], key) {
			r.fail(at, "%q does not go with %q in one step", key, kind)
		}
	}
}

func (r *reader) answerMember(key string, a *answer) {
	switch key {
	case "operationId", "proposal":
		a.about = topic{id: r.string(key), proposed: key == "proposal"}
	case "requirement":
		a.requirement = r.string(key)
	case "reason":
		a.terms.Note = r.string(key)
	case "uses":
		a.terms.Uses = r.positiveQuantity(key)
	case "expiresAt":
		a.terms.ExpiresAt = r.positiveQuantity(key)
	case "standing":
		a.terms.Standing = r.boolean(key)
	}
}

// positiveQuantity refuses "0", which the engine would take for the default.
func (r *reader) positiveQuantity(key string) finite.Quantity {
	at := r.here()
	quantity := r.quantity(key)
	if quantity.IsZero() {
		r.fail(at, `%s must be at least "1"; leave it out for the default`, key)
	}
	return quantity
}

func (r *reader) completeAnswer(a answer, seen map[string]Position, at Position) *answer {
	_, ofOperation := seen["operationId"]
	_, ofProposal := seen["proposal"]
	switch {
	case ofOperation == ofProposal:
		r.fail(at, `an answer needs one of "operationId" and "proposal"`)
	case ofProposal:
		a.requirement = cmp.Or(a.requirement, engine.AuthorityRequirement)
	default:
		r.require(seen, at, "an answer", "requirement")
	}
	return &a
}

// setClock reads a step's now. One that is not a string is a slip in the file,
// unless the step expects a refusal.
func (r *reader) setClock(s *step, now jsontext.Value, at Position) {
	var fault string
	switch now.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, now)
		s.now, s.badNow = parseNow(string(text))
		return
	case '0':
		fault = needsQuotesText("now", now)
	default:
		fault = "now must be " + timeForms + ", not " + brief(now)
	}
	if s.badNow = (&finite.Refusal{Code: finite.ErrInvalidTime, Reason: fault}); s.wantCode == "" {
		r.fail(at, "%s", fault)
	}
}

const timeForms = `a time such as 2030-01-31T09:00:00Z, from 1970 on, or Unix milliseconds in quotes`

func parseNow(text string) (*finite.Quantity, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil && at.Unix() >= 0 {
		return new(finite.Millis(at)), nil
	}
	if millis, err := finite.ParseTime(text); err == nil {
		return &millis, nil
	}
	return nil, &finite.Refusal{Code: finite.ErrInvalidTime, Reason: fmt.Sprintf("now is %.80q; it must be %s", text, timeForms)}
}
