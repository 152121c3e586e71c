package scenario

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A call is a step that begins one.
type call struct {
	text []byte
	// parsed is nil if the text is malformed, which is the engine's to say.
	parsed *finite.Call
}

// An ending is how a call step or a finish step ends its call.
type ending struct {
	// id is that of a finish step.
	id      string
	outcome engine.CallOutcome
	report  engine.Report
}

var endingKeys = []string{"outcome", "cost", "result", "failed"}

func (r *reader) call() *call {
	at := r.here()
	c := &call{text: r.rawInput()}
	if parsed, err := finite.ParseCall(c.text); err == nil {
		if c.parsed = &parsed; !parsed.WaitSeconds.IsZero() {
			r.fail(at, "nobody could answer while this call waits; leave out waitSeconds, and repeat the call after the answer")
		}
	}
	return c
}

func (r *reader) endingMember(key string, e *ending) {
	at := r.here()
	switch key {
	case "outcome":
		e.outcome = engine.CallOutcome(r.oneOf(key,
			string(engine.CallApplied), string(engine.CallNotApplied), string(engine.CallUnknown), string(engine.CallOpen)))
	case "cost":
		e.report.Cost = new(r.wholeNumber(key))
	case "result":
		result := r.value().Clone()
		if r.err == nil && !result.IsValid() {
			r.fail(at, "result repeats a key or holds invalid Unicode")
		}
		r.failSyntax(result.Compact())
		e.report.Result = result
	case "failed":
		e.report.Failed = r.boolean(key)
	}
}

func (r *reader) boolean(what string) bool {
	at, value := r.here(), r.value()
	if value.Kind() != 't' && value.Kind() != 'f' {
		r.fail(at, "%s must be true or false, not %s", what, brief(value))
	}
	return value.Kind() == 't'
}

// wholeNumber reads a quantity that may also be written as a number.
func (r *reader) wholeNumber(what string) finite.Quantity {
	at, digits := r.here(), r.value()
	if digits.Kind() == '"' {
		digits, _ = jsontext.AppendUnquote(nil, digits)
	}
	quantity, err := finite.ParseQuantity(string(digits))
	if err != nil {
		r.fail(at, "%s: %s", what, reasonOf(err))
	}
	return quantity
}

func (r *reader) completeEnding(e ending, seen map[string]Position) *ending {
	e.outcome = cmp.Or(e.outcome, engine.CallApplied)
	if e.report.Effect = e.outcome.Effect(); e.outcome != engine.CallOpen {
		return &e
	}
	for _, key := range []string{"finish", "cost", "result", "failed"} {
		if at, present := seen[key]; present {
			r.fail(at, "%q does not go with the outcome open, which leaves the call unfinished", key)
		}
	}
	return &e
}

func (b *engineBackend) call(ctx context.Context, who actor, c *call, e *ending, result *Result) error {
	dispatch, err := b.engine.BeginJSON(ctx, who.Principal, b.mission, c.text)
	if err != nil {
		if c.parsed != nil && c.parsed.ID != "" {
			b.noteRequests(c.parsed.ID, err)
		}
		return err
	}
	b.tickets[dispatch.OperationID], result.began = dispatch.Ticket, true
	if e.outcome == engine.CallOpen {
		result.operationID, result.Outcome = dispatch.OperationID, fmt.Sprintf("open, with %s reserved", dispatch.Amount)
		return nil
	}
	result.Outcome = "the call had begun, and it is its finish that was refused" // unless finish says otherwise
	return b.finish(ctx, playerHost, dispatch.OperationID, e.report, result)
}

func (b *engineBackend) finish(ctx context.Context, who engine.Principal, id string, report engine.Report, result *Result) error {
	report.Ticket, result.operationID = b.tickets[id], id
	outcome, err := b.engine.Finish(ctx, who, b.mission, id, report)
	if err == nil {
		result.Outcome = outcomeText(outcome)
	}
	return err
}
