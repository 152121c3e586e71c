package checks

import (
	"context"
	"slices"
)

// An Outcome is how one step of a call's checks ended.
type Outcome string

// The outcomes of a step.
const (
	Held    Outcome = "held"
	Refused Outcome = "refused"
	Asked   Outcome = "asked"
	// Failed says that the step could not be evaluated, which denies.
	Failed Outcome = "failed"
)

// A Step is one check that was made of a call.
type Step struct {
	// Path leads to the check in the checks document. It is nil for a check that is not
	// written there: the default cost, and the refusal of a key in another case.
	Path []string
	// Kind is "rule", "limit", "fact", "schema", "cost", "identity", "standing" or "paths".
	Kind string
	// Name is a rule's name, and Source the step's CEL.
	Name, Source string
	Outcome      Outcome
	// Reason is what the step adds to the reasons of the [Result].
	Reason string
	// Values are the operands that were compared; in a loop, those of its last turn.
	// Unlike a reason, they may quote the payload.
	Values []Value
	// Fired says that it refused or asked, or that it set a fact because its condition held.
	Fired bool
}

// A Value is a part of an expression and what it gave. Both are cut short if they are long.
type Value struct{ Source, Value string }

// A RuleInfo describes a CEL rule, a limit, or a fact that is set only under a condition.
type RuleInfo struct {
	// Path is the same as in the rule's [Step].
	Path         []string
	Name, Source string
	// Capabilities are those that the rule serves, in order.
	Capabilities []string
	// Asks says that the rule asks for an approval when it is false, instead of denying.
	Asks bool
	// Kind is "rule", "limit" or "fact".
	Kind string
}

// Rules returns each of them once, in the order of the entries' keys.
func (s *Set) Rules() []RuleInfo {
	rules := slices.Clone(s.rules)
	for i, r := range rules {
		rules[i].Path, rules[i].Capabilities = slices.Clone(r.Path), slices.Clone(r.Capabilities)
	}
	return rules
}

// Explain is [Set.Check], and also returns the steps that it took.
func (s *Set) Explain(ctx context.Context, call Call) (Result, []Step, error) {
	log := &stepLog{}
	result, err := s.check(ctx, call, log)
	if err != nil {
		return Result{}, nil, err
	}
	// Values come from a second evaluation, so that watching cannot change the result.
	run := s.start(ctx, call)
	for i, expr := range log.expressions {
		step := &log.steps[i]
		if expr != nil {
			step.Path, step.Source, step.Values = slices.Clone(expr.path), expr.source, run.operands(expr)
		}
		if step.Kind == "cost" {
			step.Values = append(step.Values, Value{"amount", call.Amount.String()})
		}
	}
	_ = run.finish() // Running out of time here only leaves values out.
	return result, log.steps, nil
}

// A stepLog collects the steps of a call's checks for an explanation. A nil one collects nothing.
type stepLog struct {
	steps       []Step
	expressions []*expression // of each step, or nil
}

func (t *stepLog) add(kind, name string, expr *expression, outcome Outcome, reason string) {
	if t != nil {
		t.steps = append(t.steps, Step{Kind: kind, Name: name, Outcome: outcome, Reason: reason, Fired: outcome == Refused || outcome == Asked})
		t.expressions = append(t.expressions, expr)
	}
}

// addSchema adds a step for each reason, or one that held if there are none.
func (t *stepLog) addSchema(path, reasons []string) {
	if t == nil {
		return
	}
	add := func(outcome Outcome, reason string) {
		t.add("schema", "", nil, outcome, reason)
		t.steps[len(t.steps)-1].Path = slices.Clone(path)
	}
	for _, reason := range reasons {
		add(Refused, reason)
	}
	if reasons == nil {
		add(Held, "")
	}
}
