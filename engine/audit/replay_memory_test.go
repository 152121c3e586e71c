package audit_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// factsSeen says of each fact whether a call finds it, or that it is unreadable.
func factsSeen(query *engine.Query, names ...string) (states string) {
	for _, name := range names {
		if seen, err := query.Memory.Seen(engine.FactType{Name: name, Scope: engine.MissionScope}, ""); err != nil {
			states += fmt.Sprintf("[%s unreadable]", name)
		} else {
			states += fmt.Sprintf("[%s %t]", name, seen)
		}
	}
	return states
}

func soundFact(name string) engine.Fact {
	return engine.Fact{Name: name, Scope: engine.MissionScope, Keys: []string{""}}
}

func unreadableFact(name string) engine.Fact {
	return engine.Fact{Name: name, Scope: engine.MissionScope, Unreadable: true, Cause: "it failed"}
}

func TestAReplayRemembersWhatTheCandidateWouldHaveAndNamesWhatItCannotTell(t *testing.T) {
	e := testkit.NewEngine(engine.Config{})
	contract := finite.NewContract("m", finite.Q(100), finite.Q(1<<50), []string{"retried", "overrun", "probe"}, []string{"r"})
	testkit.Check(t, e.Seed(t.Context(), contract, contract.NewGrant("g", testkit.Agent.ID, contract.Budget)))
	begin := func(id string) {
		testkit.Must(e.Begin(t.Context(), testkit.Agent, engine.Call{Mission: "m", OperationID: id, Action: finite.Action{Capability: id, Resource: "r"}}))
	}
	finish := func(who engine.Principal, id string, report engine.Report) error {
		return testkit.ErrorOf(e.Finish(t.Context(), who, "m", id, report))
	}
	begin("retried")
	testkit.Check(t, finish(testkit.Owner, "retried", engine.Report{Effect: finite.NotApplied}))
	begin("retried")
	testkit.Check(t, finish(testkit.Host, "retried", engine.Report{Effect: finite.Applied, Result: []byte("1")}))
	begin("overrun")
	withheld := engine.Report{Effect: finite.Applied, Cost: new(finite.Q(9)), Observed: []byte("1")}
	testkit.Equal(t, "the host's report", engine.CodeOf(finish(testkit.Host, "overrun", withheld)), finite.ErrExposureExceeded)
	testkit.Check(t, finish(testkit.Owner, "overrun", withheld))
	begin("probe")

	var seen string
	var lost []string
	candidate := engine.AuthorizerFunc(func(_ context.Context, query *engine.Query) (engine.Decision, error) {
		decision := testkit.Permit(query)
		switch {
		case query.Result != nil && query.Result.Lost:
			decision.Facts = []engine.Fact{unreadableFact("withheld"), unreadableFact("withheld")}
		case query.Result != nil:
			decision.Facts = []engine.Fact{unreadableFact("result")}
		case query.Type == "retry":
			decision.Facts = []engine.Fact{soundFact("retry")}
		case query.Type != "admit":
		case query.Action.Capability == "retried":
			decision.Allowed, decision.Facts = false, []engine.Fact{soundFact("refused")}
		case query.Action.Capability == "overrun":
			decision.Facts = []engine.Fact{unreadableFact("begin")}
		default:
			seen = factsSeen(query, "refused", "retry", "result", "begin", "withheld")
		}
		return decision, nil
	})
	testkit.Must(audit.Replay{Candidate: candidate, OnLostFact: func(name string) { lost = append(lost, name) }}.Run(t.Context(), e.Config.Store))
	testkit.Equal(t, "the candidate's memory", seen, "[refused false][retry true][result unreadable][begin unreadable][withheld false]")
	testkit.Equal(t, "the lost facts", fmt.Sprint(lost), "[withheld]")
}
