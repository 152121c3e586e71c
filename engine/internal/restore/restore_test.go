package restore_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/internal/testkit"
)

// A site has missions in which every call needs an approval.
type site struct {
	*testkit.Engine
	t *testing.T
}

func newSite(t *testing.T, missions ...string) site {
	e := testkit.NewEngine(engine.Config{Authorizer: engine.AuthorizerFunc(func(_ context.Context, query *engine.Query) (engine.Decision, error) {
		decision := testkit.Permit(query)
		if query.Type == "admit" {
			decision.Approvals = []approvers.Requirement{{Name: "lead", Version: 1, Quorum: 1}}
		}
		return decision, nil
	})})
	for _, mission := range missions {
		contract := finite.NewContract(mission, finite.Q(100), finite.Q(1<<50), []string{"refund"}, []string{"orders"})
		testkit.Check(t, e.Seed(t.Context(), contract, contract.NewGrant("g", testkit.Agent.ID, contract.Budget)))
	}
	return site{e, t}
}

func (s site) begin(order string) error {
	return testkit.ErrorOf(s.Begin(s.t.Context(), testkit.Agent, engine.Call{Mission: "m", Action: testkit.Refund(order, 1)}))
}

func (s site) ask(order string) string {
	s.t.Helper()
	err := s.begin(order)
	testkit.Equal(s.t, "the code", engine.CodeOf(err), engine.ErrApprovalRequired)
	refusal, _ := errors.AsType[*engine.Refusal](err)
	return refusal.Requests[0].ID
}

func (s site) approve(request string) error {
	return s.Answer(s.t.Context(), testkit.Owner, request, true)
}

func (s site) set(mission string, state finite.MissionState) {
	testkit.Must(s.Apply(s.t.Context(), testkit.Owner, mission, &finite.SetMissionState{State: state}))
}

func (s site) mission(id string) engine.Mission {
	return testkit.Must(s.Mission(s.t.Context(), testkit.Owner, id))
}

// rowByRow makes a few missions and requests take as many pages as thousands would.
type rowByRow struct{ engine.Store }

func (s rowByRow) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	r.Limit = 1
	return s.Store.Scan(ctx, r)
}

func TestGuarantee4ARestoreHoldsAMissionAndNoEarlierAnswerCounts(t *testing.T) {
	s := newSite(t, "m", "closed")
	testkit.Must(s.Apply(t.Context(), testkit.Owner, "closed", &finite.Transition{RunID: testkit.Run, To: finite.RunCanceled}))
	s.set("closed", finite.Closed)
	testkit.Check(t, s.approve(s.ask("approved")))
	pending := []string{s.ask("pending"), s.ask("also pending")}

	testkit.Check(t, restore.Record(t.Context(), rowByRow{s.Config.Store}, "sign", "a test"))
	testkit.Equal(t, "held", fmt.Sprint(s.mission("m").Held, s.mission("closed").Held), "true false")
	testkit.Equal(t, "a call meanwhile", engine.CodeOf(s.begin("approved")), finite.ErrExecutionBlocked)

	s.set("m", finite.Open)
	for _, request := range pending {
		testkit.Equal(t, "an answer to an earlier request", engine.CodeOf(s.approve(request)), engine.ErrRequestClosed)
	}
	testkit.Check(t, s.approve(s.ask("approved")))
	testkit.Check(t, s.begin("approved"))
}

// unreadable fails each read of one mission under its lock.
type unreadable struct {
	engine.Store
	mission string
}

func (s unreadable) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	return s.Store.Exclusive(ctx, mission, func(reader engine.Reader) (engine.Batch, error) {
		if mission == s.mission {
			reader = failingReader{reader}
		}
		return decide(reader)
	})
}

type failingReader struct{ engine.Reader }

func (failingReader) Read(context.Context, string, []engine.Key) (engine.Reading, error) {
	return engine.Reading{}, errors.New("the disk failed")
}

func TestAHoldThatWasCutShortGoesOnAndHoldsNoMissionTwice(t *testing.T) {
	s := newSite(t, "a", "m")
	testkit.Contains(t, fmt.Sprint(restore.Record(t.Context(), unreadable{s.Config.Store, "m"}, "sign", "a test")), `mission "m"`, "the disk failed")
	testkit.Equal(t, "held at first", fmt.Sprint(s.mission("a").Held, s.mission("m").Held), "true false")
	s.set("a", finite.Open)
	testkit.Check(t, restore.FinishHolding(t.Context(), s.Config.Store))
	testkit.Equal(t, "held in the end", fmt.Sprint(s.mission("a").Held, s.mission("m").Held), "false true")
}
