// Package checks evaluates a bundle's mandatory checks: for each capability, a
// JSON Schema for the payload, CEL rules, the least amount that a call must reserve,
// what makes two calls the same, limits over time and facts to remember.
// Package policy runs them on every call; a host
// with an Authorizer of its own can [Compile] them and call [Set.Check].
package checks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Rules name time zones, and not every machine has the database.

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A Set holds compiled checks. It is immutable and safe for concurrent use.
type Set struct {
	capabilities map[string]*capability
	rules        []RuleInfo
	facts        map[string]FactInfo
	data         any // nil unless CEL reads it
	timeLimit    time.Duration
}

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

// A Call is what the checks see of an action.
type Call struct {
	Requester *engine.Principal
	Action    *finite.Action
	Amount    finite.Quantity
	// Now is in Unix milliseconds.
	Now finite.Quantity
	// Memory is the query's. Without it, a check that needs it denies.
	Memory engine.Memory
	// Counted says that the call was admitted earlier, so that its limits have counted it.
	Counted bool
}

// A Result is the outcome of a call's checks. The zero value denies.
type Result struct {
	OK bool
	// Reasons say why the call is denied or needs approval. They name rules and
	// fields, and hold no value from the payload.
	Reasons    []string
	Approvals  []approvers.Requirement
	Repeatable bool
	// Identity is the value of the capability's identity as JSON, or empty if it states none.
	Identity string
	// The rest is as in an [engine.Decision].
	Asks         []engine.Ask
	Standing     *engine.Offer
	LimitReached bool
	RoomAt       finite.Quantity
	Charges      []engine.Charge
	Facts        []engine.Fact
	Learns       bool
}

func (s *Set) of(name string) *capability {
	if c, ok := s.capabilities[name]; ok {
		return c
	}
	return s.capabilities[unlisted]
}

// Offers reports whether any capability offers a standing approval.
func (s *Set) Offers() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.capabilities)), func(c *capability) bool { return c.standing != nil })
}

// Misshapen returns what a capability's schema has against an action, or nil. The error is as for [Set.Check].
func (s *Set) Misshapen(ctx context.Context, action *finite.Action) (reasons []string, err error) {
	run := s.start(ctx, Call{Action: action})
	reasons = s.of(action.Capability).schemaViolations(run, nil)
	return reasons, run.finish()
}

// Brief reports whether a capability's checks take no more than a few passes over
// the call, whatever it holds: they have no loop, pattern or elaborate schema.
func (s *Set) Brief(capability string) bool { return !s.of(capability).costly }

// Check runs the checks of the call's capability. A rule that is false or cannot
// be evaluated denies; the error is for a cancelled context or the time limit.
func (s *Set) Check(ctx context.Context, call Call) (Result, error) { return s.check(ctx, call, nil) }

func (s *Set) check(ctx context.Context, call Call, log *stepLog) (Result, error) {
	run := s.start(ctx, call)
	result := s.of(call.Action.Capability).check(run, log)
	if err := run.finish(); err != nil {
		return Result{}, err
	}
	return result, nil
}

// A resultBuilder is a result in the making.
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

// evaluated adds the step of an expression that only has to have a value.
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

// checkCost checks the amount against the cost.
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

// Cost returns the least amount that the call must reserve, which is 1 if its
// capability states no cost. It ignores call.Amount.
func (s *Set) Cost(ctx context.Context, call Call) (least finite.Quantity, err error) {
	c := s.of(call.Action.Capability)
	if c.cost == nil {
		return defaultCost, nil
	}
	run := s.start(ctx, call)
	if reasons := c.schemaViolations(run, nil); reasons != nil {
		err = errors.New(strings.Join(reasons, " "))
	} else {
		least, err = run.quantity(c.cost)
	}
	if stopped := run.finish(); stopped != nil {
		return finite.Quantity{}, stopped
	}
	return least, err
}

// Guarantees reports whether some capability's schema requires the payload field
// at path, and each one on the way to it, with a type.
func (s *Set) Guarantees(path []string) bool {
	for name := range s.capabilities {
		if s.GuaranteesFor(name, path) {
			return true
		}
	}
	return false
}

// GuaranteesFor is [Set.Guarantees] for one capability.
func (s *Set) GuaranteesFor(capability string, path []string) bool {
	return s.of(capability).guaranteed(path) != nil
}

// Forbids reports whether a capability's schema lets no payload have the field at path.
func (s *Set) Forbids(capability string, path []string) bool {
	schema := s.of(capability).schema
	if schema == nil || slices.Contains(path, Each) {
		return false
	}
	found := schemaShapes{}.of(schema.full)
	for _, name := range path {
		found = found.at(field(name))
	}
	return found.kinds == 0
}

// Types returns the JSON types that the schemas which guarantee the payload field
// at path let it have, or nil if one of them names none.
func (s *Set) Types(path []string) (types []string) {
	for name := range s.capabilities {
		own := s.TypesFor(name, path)
		if own == nil && s.GuaranteesFor(name, path) {
			return nil
		}
		types = append(types, own...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// TypesFor is [Set.Types] for one capability.
func (s *Set) TypesFor(capability string, path []string) []string {
	for _, schema := range s.of(capability).guaranteed(path) {
		if schema.Types != nil {
			return slices.Sorted(slices.Values(schema.Types.ToStrings()))
		}
	}
	return nil
}

func (c *capability) guaranteed(path []string) []*jsonschema.Schema {
	if c.schema == nil {
		return nil
	}
	return guaranteed(closure(c.schema.full, alwaysApplied), path)
}

// An Error is a mistake in the checks' source.
type Error struct {
	// Path leads from the top of the document to the value at fault.
	Path  []string
	Cause string
}

func (e *Error) Error() string { return strings.Join(e.Path, ".") + ": " + e.Cause }

func extend(path []string, keys ...string) []string { return slices.Concat(path, keys) }
