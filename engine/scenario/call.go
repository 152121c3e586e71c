package scenario

import (
	"cmp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A call is what a "call" step sends.
type call struct {
	text []byte
	// parsed is nil if the text is malformed, which is left to the engine to refuse.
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
