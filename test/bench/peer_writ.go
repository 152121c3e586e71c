package main

import (
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

func loadPolicy(resources int, checks string, options ...policy.Option) (*policy.Policy, error) {
	source, err := bundleSource(resources, checks)
	if err != nil {
		return nil, err
	}
	return policy.Load(source, options...)
}

func writWarm(resources int) (peer, error) { return writPeer("Writ, warm", resources, oneRule) }

func writWarmWithFullChecks(resources int) (peer, error) {
	return writPeer("Writ, warm, with a schema and a cost too", resources, fullChecks)
}

func writCold(resources int) (peer, error) {
	return writPeer("Writ, cold", resources, oneRule, policy.WithoutMemo())
}

func writPeer(name string, resources int, checks string, options ...policy.Option) (peer, error) {
	rules, err := loadPolicy(resources, checks, options...)
	return prebuilt(name, queryOf, func(ctx context.Context, query **engine.Query) (outcome, error) {
		switch decision, err := rules.Authorize(ctx, *query); {
		case err != nil || !decision.Permits():
			return denied, err
		case len(decision.Approvals) > 0:
			return needsApproval, nil
		}
		return allowed, nil
	}), err
}

// queryOf returns what the engine would ask its authorizer.
func queryOf(r request) (*engine.Query, error) {
	action, err := finite.NewAction(r.capability, r.resource, map[string]any{"order": r.order, "amount": r.amount})
	contract := contractOf(r.mission, []string{r.resource})
	grant := contract.NewGrant("grant-"+r.subject, r.subject, contract.Budget)
	admit := &finite.Admit{
		RunID: "run-" + r.subject, OperationID: "operation-" + r.order, AttemptID: "attempt-" + r.order,
		GrantID: grant.ID, Subject: r.subject, Action: action, Amount: finite.Q(uint64(r.amount)),
	}
	query := &engine.Query{
		Principal: r.agent, Type: admit.Type(), Command: admit, Now: finite.Q(1_800_000_000_000),
		Mission: engine.QueryMission{ID: r.mission, State: finite.Open, Resources: contract.Resources, Budget: contract.Budget},
		Run:     &engine.QueryRun{ID: admit.RunID, State: finite.RunRunning, StartedBy: r.agent.ID},
		Action:  &admit.Action, Subject: admit.Subject, Amount: admit.Amount, Grant: &grant,
	}
	query.Requester = &query.Principal
	return query, err
}
