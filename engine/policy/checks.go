package policy

import (
	"context"
	"errors"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/mistake"
)

func compileChecks(data *document.Document, config config) (*checks.Set, error) {
	value, present := data.At("writ", "checks")
	entries, ok := value.(map[string]any)
	if present && !ok {
		return nil, data.ErrorAt([]string{"writ", "checks"}, "must be of type object")
	}
	resources := map[string][]string{}
	for resource, entry := range document.MembersAt(data.Root, "writ", "permissions") {
		for capability := range document.MembersAt(entry, "capabilities") {
			resources[capability] = append(resources[capability], resource)
		}
	}
	set, err := checks.Compile(entries, checks.Config{TimeLimit: config.timeLimit, Data: data.Root, Resources: resources})
	var found mistake.List
	for _, cause := range flatten(err) {
		var fault *checks.Error
		if !errors.As(cause, &fault) {
			return nil, cause
		}
		found = append(found, locateInChecks(data, fault))
	}
	return set, found.Err()
}

func locateInChecks(data *document.Document, fault *checks.Error) *Error {
	return data.ErrorAt(append([]string{"writ", "checks"}, fault.Path...), fault.Cause)
}

// withChecks makes the decision from the Rego's verdict and the result of the checks.
func (p *Policy) withChecks(ctx context.Context, verdict *verdict, query *engine.Query, explanation *Explanation) (engine.Decision, error) {
	checked, err := p.runChecks(ctx, verdict.policy == finite.Allow, query, explanation)
	if err != nil {
		return engine.Decision{}, err
	}
	decision := engine.Decision{
		Allowed: verdict.policy == finite.Allow && checked.OK, Policy: verdict.policy, MandatoryChecksOK: checked.OK,
		Context:    finite.Context{Actor: query.Principal.ID, PolicyRevision: p.revision, DecisionClass: finite.Deterministic},
		Repeatable: checked.Repeatable, Identity: checked.Identity, Standing: checked.Standing, Asks: checked.Asks,
		LimitReached: checked.LimitReached, RoomAt: checked.RoomAt, Charges: checked.Charges, Facts: checked.Facts, Learns: checked.Learns,
	}
	decision.Reasons = joined(verdict.reasons, checked.Reasons)
	if decision.Allowed && input.IsCall(query.Type) {
		decision.Approvals = strictest(joined(verdict.approvals, checked.Approvals))
		for _, rule := range verdict.askedBy {
			decision.Asks = append(decision.Asks, engine.Ask{Rule: rule, Remembers: p.plans.Any.ReadsFacts})
		}
	}
	return decision, nil
}

// runChecks checks a call that the Rego allows, and works out the facts of a settlement that it allows.
// Someone who is refused anyway gets no work done on a payload.
func (p *Policy) runChecks(ctx context.Context, allowed bool, query *engine.Query, explanation *Explanation) (checked checks.Result, err error) {
	switch isCall := input.IsCall(query.Type); {
	case isCall && !allowed:
		return checks.Result{}, nil
	case isCall && query.Action == nil:
		return checks.Result{Reasons: []string{"There is no action to check."}}, nil
	case isCall:
		checked, err = p.checks.Check(ctx, callOf(query))
	case allowed && query.Action != nil && query.Result != nil:
		checked.OK = true
		checked.Facts, err = p.checks.Learn(ctx, callOf(query), *query.Result)
	default:
		return checks.Result{OK: true}, nil
	}
	if err == nil && explanation != nil {
		p.explainChecks(ctx, explanation, query)
	}
	return checked, err
}

func callOf(query *engine.Query) checks.Call {
	return checks.Call{
		Requester: query.Requester, Action: query.Action, Amount: query.Amount, Now: query.Now, Memory: query.Memory, Counted: query.Type == "dispatch",
	}
}

// joined returns a slice that the caller may keep and change: own, or a copy.
func joined[T any](shared, own []T) []T {
	if len(shared) == 0 {
		return own
	}
	return slices.Concat(shared, own)
}

// Cost returns the least amount that a query's requester must reserve for its action.
// The error says why the cost cannot be worked out, in which case an admit would be denied.
func (p *Policy) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	return p.checks.Cost(ctx, callOf(query))
}
