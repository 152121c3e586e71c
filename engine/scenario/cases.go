package scenario

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var (
	caseKeys      = []string{"name", "contract", "error", "principals", "steps"}
	principalKeys = []string{"kind", "roles", "missions", "scopes", "attributes"}
	// nullable are the keys for which null means what leaving them out does.
	nullable = []string{"error", "expect", "reason"}
)

const noCases = "the scenario has no cases; it must be a list, each item with a name, principals and steps"

func readCases(text []byte, locate func(int) Position) (cases []*Case, err error) {
	r := &reader{text: text, decoder: jsontext.NewDecoder(bytes.NewBuffer(text), asTyped), locate: locate}
	start := r.here()
	if len(bytes.TrimSpace(text)) > 0 {
		r.list("a scenario", func() { cases = append(cases, r.readCase()) })
	}
	if len(cases) == 0 {
		r.fail(start, noCases)
	}
	end := r.here()
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		r.fail(end, "more follows the list of cases; a file holds one list")
	}
	if r.err != nil {
		return nil, r.err
	}
	return cases, nil
}

func (r *reader) readCase() *Case {
	c := &Case{Position: r.here()}
	// asAt is where each step names its principal, who may be declared further down.
	var asAt []Position
	seen := r.record("a case", caseKeys, func(key string) {
		switch key {
		case "name":
			c.Name = r.string(key)
		case "contract":
			c.contract = r.rawInput()
		case "error":
			c.wantCode = r.code()
		case "principals":
			c.principals = map[string]actor{}
			r.entries(key, func(id string, at Position) { c.principals[id] = r.actor(id, at) })
		case "steps":
			r.list(key, func() {
				s, at := r.step()
				c.steps, asAt = append(c.steps, s), append(asAt, at)
			})
		}
	})
	r.require(seen, c.Position, "a case", "name")
	if c.contract == nil && len(c.principals) == 0 {
		r.fail(c.Position, `a case needs "contract" or "principals"`)
	}
	for i := 0; i < len(c.steps) && r.err == nil; i++ {
		r.checkActor(c, &c.steps[i], asAt[i])
	}
	return c
}

func (r *reader) code() finite.Code {
	at := r.here()
	code := r.string("error")
	if code == "" {
		r.fail(at, "error is empty; name a refusal code, or leave it out to expect acceptance")
	}
	return finite.Code(code)
}

func (r *reader) actor(id string, at Position) actor {
	if !finite.IsText(id) {
		r.fail(at, "a principal's id must have 1 to %d characters", finite.MaxTextRunes)
	}
	who := actor{Principal: engine.Principal{ID: id}}
	seen := r.record("a principal", principalKeys, func(key string) {
		switch key {
		case "kind":
			who.Kind = engine.Kind(r.oneOf(key, string(engine.Human), string(engine.Agent), string(engine.Host)))
		case "roles":
			who.Roles = r.strings(key)
		case "missions":
			who.Missions = r.strings(key)
		case "scopes":
			who.scopes = r.strings(key)
		case "attributes":
			who.Attributes = map[string]string{}
			r.entries(key, func(name string, _ Position) { who.Attributes[name] = r.string("an attribute") })
		}
	})
	r.require(seen, at, "a principal", "kind")
	return who
}

func (r *reader) checkActor(c *Case, s *step, asAt Position) {
	_, known := c.principals[s.as]
	named := asAt != Position{}
	switch {
	case known:
	case len(c.principals) > 0 && named:
		r.fail(asAt, "as names %.80q, who is not among the principals: %.80q", s.as, c.principalIDs())
	case len(c.principals) > 0 && s.call == nil && s.ending != nil: // A host finishes it.
	case len(c.principals) > 0:
		r.fail(s.position, `a step in a case with principals needs "as"`)
	case named:
		r.fail(asAt, "as names %.80q, but the case has no principals", s.as)
	case s.command == nil:
		r.fail(s.position, "calls, answers and proposals need a case with principals")
	}
}
