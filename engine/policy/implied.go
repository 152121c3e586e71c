package policy

import (
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// decideEachCommand returns the joint verdict on the commands that a query stands for. To begin a call is to
// admit or retry it and then to dispatch it. A retry is also asked about as an admit, so that no rule about
// admits misses it. Likewise an amendment that enlarges a mission is also asked about as its creation.
func decideEachCommand(query *engine.Query, decide func(*engine.Query) (*verdict, error)) (*verdict, error) {
	first, err := decide(query)
	if err != nil || first.policy != finite.Allow {
		return first, err
	}
	if amend, ok := query.Command.(*finite.AmendMission); ok && enlarges(amend, query.Mission) {
		created, err := decide(asCreation(query, amend))
		if err != nil {
			return nil, err
		}
		return first.and(created), nil
	}
	if !query.Dispatches {
		return first, nil
	}
	if retry, again := query.Command.(*finite.Retry); again && query.Action != nil {
		anew, err := decide(asAdmit(query, retry))
		if err != nil || anew.policy != finite.Allow {
			return anew, err
		}
		first = first.and(anew)
	}
	second, err := decide(asDispatch(query))
	if err != nil {
		return nil, err
	}
	return first.and(second), nil
}

// asAdmit returns the query that a retried call would make if it were new.
func asAdmit(query *engine.Query, retry *finite.Retry) *engine.Query {
	admit := &finite.Admit{OperationID: retry.OperationID, AttemptID: retry.AttemptID, Subject: query.Subject, Action: *query.Action, Amount: query.Amount}
	if query.Run != nil && query.Grant != nil {
		admit.RunID, admit.GrantID = query.Run.ID, query.Grant.ID
	}
	single := *query
	single.Type, single.Command, single.Dispatches = admit.Type(), admit, false
	return &single
}

// asDispatch returns what a bare dispatch would ask right after an admit or retry.
func asDispatch(query *engine.Query) *engine.Query {
	dispatch, single := &finite.Dispatch{}, *query
	switch c := query.Command.(type) {
	case *finite.Admit:
		dispatch.AttemptID = c.AttemptID
	case *finite.Retry:
		dispatch.AttemptID = c.AttemptID
	}
	single.Type, single.Command, single.Dispatches = dispatch.Type(), dispatch, false
	single.Mission.Reserved = single.Mission.Reserved.Add(query.Amount)
	return &single
}

func enlarges(amend *finite.AmendMission, mission engine.QueryMission) bool {
	return len(amend.Resources) > 0 || amend.Budget != nil && mission.Budget.Less(*amend.Budget)
}

// asCreation returns the query that would create the mission as an amendment leaves it.
func asCreation(query *engine.Query, amend *finite.AmendMission) *engine.Query {
	resources := slices.Compact(slices.Sorted(slices.Values(slices.Concat(query.Mission.Resources, amend.Resources))))
	created := engine.QueryMission{ID: query.Mission.ID, State: finite.Open, Resources: resources, Budget: query.Mission.Budget}
	if amend.Budget != nil {
		created.Budget = *amend.Budget
	}
	return &engine.Query{Principal: query.Principal, Type: engine.TypeCreateMission, Now: query.Now, Mission: created}
}
