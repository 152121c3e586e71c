package checks

import (
	"fmt"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A capability holds the compiled checks of all the entries that serve it.
type capability struct {
	schema        *schema
	cost          *expression
	identity      *expression
	paths         []*expression
	rules         []rule
	limits        []limit
	atBegin       []setter
	onceApplied   []setter
	standing      *standing
	costly        bool
	repeatable    bool
	payload       []*knownKeys
	preconditions []*knownKeys
}

type rule struct {
	name     string
	require  *expression
	reason   string
	approval *approvers.Requirement
	ask      engine.Ask
}

// A resultBuilder collects the outcomes of a call's checks.
type resultBuilder struct {
	Result
	denials []string
	log     *stepLog
}

func (out *resultBuilder) add(kind, name string, expr *expression, outcome Outcome, reason string) {
	out.log.add(kind, name, expr, outcome, reason)
	if outcome == Refused || outcome == Failed {
		out.denials = append(out.denials, reason)
	}
}

// evaluated records an optional expression, which passes if it gave any value.
func (out *resultBuilder) evaluated(kind string, expr *expression, err error) {
	if err != nil {
		out.add(kind, "", expr, Failed, fmt.Sprintf("%s cannot be evaluated: %v.", kind, err))
	} else if expr != nil {
		out.add(kind, "", expr, Held, "")
	}
}

func (out *resultBuilder) ask(ask engine.Ask, approval approvers.Requirement) {
	out.Reasons, out.Asks, out.Approvals = append(out.Reasons, ask.Reason), append(out.Asks, ask), append(out.Approvals, approval)
}

// check runs all of a capability's checks. The log may be nil.
func (c *capability) check(run *evaluation, log *stepLog) Result {
	if reasons := c.schemaViolations(run, log); reasons != nil {
		return Result{Reasons: reasons}
	}
	out := resultBuilder{log: log}
	for _, paths := range c.paths {
		_, err := run.pathsOf(paths)
		out.evaluated("paths", paths, err)
		if err != nil {
			return Result{Reasons: out.denials}
		}
	}
	if outcome, reason := c.checkCost(run); c.cost != nil || outcome != Held {
		out.add("cost", "", c.cost, outcome, reason)
	}
	for i := range c.rules {
		r := &c.rules[i]
		outcome, reason := r.check(run)
		out.add("rule", r.name, r.require, outcome, reason)
		if outcome == Asked {
			out.ask(r.ask, *r.approval)
		}
	}
	var err error
	out.Identity, err = run.optionalJSON(c.identity)
	out.evaluated("identity", c.identity, err)
	if c.standing != nil {
		out.Standing, err = c.standing.offerFor(run)
		out.evaluated("standing", c.standing.same, err)
	}
	// Limits come last, so that nobody is told to wait for a call that is denied anyway.
	c.addBeginFacts(run, &out)
	if out.denials == nil && len(c.limits) > 0 && !run.Counted {
		c.checkLimits(run, &out)
	}
	if out.denials != nil {
		return Result{Reasons: out.denials, LimitReached: out.LimitReached, RoomAt: out.RoomAt}
	}
	out.OK, out.Repeatable, out.Learns = true, c.repeatable, len(c.onceApplied) > 0
	return out.Result
}

func (r *rule) check(run *evaluation) (_ Outcome, reason string) {
	switch holds, err := run.boolean(r.require); {
	case err != nil:
		return Failed, fmt.Sprintf("check %q cannot be evaluated: %v.", r.name, err)
	case holds:
		return Held, ""
	case r.approval == nil:
		return Refused, r.reason
	}
	return Asked, r.reason
}

func (c *capability) checkCost(run *evaluation) (_ Outcome, reason string) {
	switch least, err := c.minimumAmount(run); {
	case err != nil:
		return Failed, err.Error()
	case !run.Amount.Less(least):
		return Held, ""
	case c.cost == nil:
		return Refused, `cost: the amount is 0, and a capability with no "cost" in its checks costs 1. Reserve at least 1.`
	}
	return Refused, fmt.Sprintf("cost: the amount is less than the call's cost, %s rounded up. Reserve at least that.", c.cost.source)
}

// defaultCost makes a grant's limit bound the calls that nobody has priced.
var defaultCost = finite.Q(1)

func (c *capability) minimumAmount(run *evaluation) (finite.Quantity, error) {
	if c.cost == nil {
		return defaultCost, nil
	}
	return run.quantity(c.cost)
}

func (c *capability) schemaViolations(run *evaluation, log *stepLog) (reasons []string) {
	if reasons = c.miscased(run.Action); reasons != nil {
		log.addSchema(nil, reasons)
	} else if c.schema != nil {
		reasons = c.schema.validate(run)
		log.addSchema(c.schema.path, reasons)
	}
	return reasons
}

// miscased returns a reason if a key differs only by case from one that the checks name.
func (c *capability) miscased(action *finite.Action) []string {
	if c.payload != nil {
		if reason := miscased(action.Payload.Value(), c.payload); reason != "" {
			return []string{"payload: " + reason}
		}
	}
	if c.preconditions != nil {
		if reason := miscased(action.Preconditions.Value(), c.preconditions); reason != "" {
			return []string{"preconditions: " + reason}
		}
	}
	return nil
}
