package checks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Rules name time zones, and not every machine has the database.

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

// of returns a capability's checks. One that nothing names gets those of the entries for "*".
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

// SchemaViolations returns why an action does not fit its capability's schema or has a key in another case, or nil.
// The error is as for [Set.Check].
func (s *Set) SchemaViolations(ctx context.Context, action *finite.Action) (reasons []string, err error) {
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
