package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// In a directory from store format 1, a mission may have siblings that were made for further tools.
// Those tools stay in them, with their requests, approvals and unknown outcomes. The first mission's
// budget holds for all of them together, which no one mission can enforce.

func (o *Owner) readSiblings(ctx context.Context) (siblings []engine.Mission, err error) {
	for _, id := range o.siblings {
		sibling, err := o.reader.Mission(ctx, host, id)
		if err != nil {
			return nil, err
		}
		siblings = append(siblings, sibling)
	}
	return siblings, nil
}

// grantsWithinSharedBudget returns the agent's grants in the mission that lists the action's tool. It checks the budget first, so
// that no approval is asked for or used up by a call that cannot run. A kept result costs nothing.
func (o *Owner) grantsWithinSharedBudget(ctx context.Context, first agentGrants, action finite.Action) (agentGrants, error) {
	if len(o.siblings) == 0 {
		return first, nil
	}
	held, err := o.grantsWhereToolIs(ctx, first, action)
	if err != nil {
		return held, err
	}
	// A call that cannot be priced is left for the engine to deny.
	cost, _ := o.config.Pricer.Cost(ctx, &engine.Query{Requester: &held.agent, Action: &action, Now: finite.Millis(time.Now())})
	if err = o.checkShared(ctx, cost); errors.Is(err, finite.ErrBudgetExhausted) {
		_, tried := o.config.Engine.Begin(ctx, held.agent, engine.Call{Mission: held.contract.MissionID, Action: action}, engine.DryRun())
		if errors.Is(tried, engine.ErrAlreadyApplied) {
			return held, nil
		}
	}
	return held, err
}

// grantsWhereToolIs returns the agent's grants in the sibling that lists the tool, or else first.
// It raises that sibling's budget to the first mission's, so that only the shared budget binds.
func (o *Owner) grantsWhereToolIs(ctx context.Context, first agentGrants, action finite.Action) (agentGrants, error) {
	siblings, err := o.readSiblings(ctx)
	at := slices.IndexFunc(siblings, func(sibling engine.Mission) bool { return slices.Contains(sibling.Contract.Actions, action.Capability) })
	if err != nil || at < 0 {
		return first, err
	}
	own, budget := siblings[at], first.contract.Budget
	if own.Contract.Budget.Less(budget) && own.State == finite.Open {
		if err := o.amend(ctx, own.Contract.MissionID, &finite.AmendMission{Budget: &budget}); err != nil {
			return first, err
		}
		own.Contract.Budget = budget
	}
	return o.readAgentGrants(ctx, first.agent, own, action.Resource)
}

// Confirm may still stop a call that has begun, before it is sent. Of two calls that race in sibling
// missions, the later sees what the earlier has reserved.
func (o *Owner) Confirm(ctx context.Context) error {
	if len(o.siblings) == 0 {
		return nil
	}
	return o.checkShared(ctx, finite.Q(0))
}

func (o *Owner) checkShared(ctx context.Context, cost finite.Quantity) error {
	first, err := o.reader.Mission(ctx, host, o.mission)
	if err != nil {
		return err
	}
	siblings, err := o.readSiblings(ctx)
	if sum := used(append(siblings, first)); err == nil && first.Contract.Budget.Less(sum.Add(cost)) {
		return refuse(finite.ErrBudgetExhausted, "calls in %q and its siblings have spent or reserved %s of a budget of %s, which leaves too little for this one",
			o.mission, sum, first.Contract.Budget)
	}
	return err
}
