package policy_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/internal/testkit"
)

// mission returns an engine with the mission "m", and a grant "g" over it for bot.
func mission(t testing.TB, authorizer engine.Authorizer, resources ...string) *engine.Engine {
	t.Helper()
	writ, err := engine.New(engine.Config{Store: memstore.New(), Authorizer: authorizer, Clock: func() finite.Quantity { return finite.Q(1000) }})
	testkit.Check(t, err)
	contract := finite.NewContract("m", finite.Q(2000), finite.Q(1<<60), []string{"read", "refund"}, append(resources, "orders"))
	_, err = writ.SeedMission(t.Context(), contract)
	testkit.Check(t, err)
	grant := contract.NewGrant("g", bot.ID, contract.Budget)
	grant.Resources = []string{"orders"}
	_, err = writ.Apply(t.Context(), owner, "m", &finite.IssueGrant{Grant: grant})
	testkit.Check(t, err)
	return writ
}

func refund(t testing.TB, id, payload string) engine.Call {
	return engine.Call{Mission: "m", OperationID: id, Action: *admit(t, "refund", payload, 0).Action}
}

func wantCode(t testing.TB, err error, want finite.Code) {
	t.Helper()
	if engine.CodeOf(err) != want || want == "" && err != nil {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestGuarantee1ARuleAboutDispatchBindsABegin(t *testing.T) {
	for rule, want := range map[string]finite.Code{
		`deny contains "x" if input.command.type == "dispatch"`:                                     finite.ErrAuthorityDenied,
		`deny contains "x" if input.command.type == "admit"`:                                        finite.ErrAuthorityDenied,
		`deny contains "x" if { input.command.type == "dispatch"; input.mission.reserved > 4 }`:     finite.ErrAuthorityDenied,
		`deny contains "x" if { input.command.type == "dispatch"; input.mission.reserved > 5 }`:     "",
		`deny contains "x" if { input.command.type == "dispatch"; to_number(input.subject) > 100 }`: engine.ErrAuthorization,
		`approvals contains {"name": "n"} if input.command.type == "dispatch"`:                      engine.ErrApprovalRequired,
	} {
		p := load(t, withRules(t, rule))
		for range 2 { // The second time, the memo has the answers.
			_, err := mission(t, p).Begin(t.Context(), bot, refund(t, "o", `{"order": "A", "amount": 5}`))
			wantCode(t, err, want)
		}
	}
}

func TestGuarantee1ARuleAboutCreatingAMissionBindsAnAmendment(t *testing.T) {
	p := load(t, withRules(t, `deny contains "x" if { input.command.type == "createMission"; input.mission.budget > 1000 }`))
	// The mission starts with 2000, and lowering that is always possible.
	for budget, want := range map[uint64]finite.Code{2001: finite.ErrAuthorityDenied, 1500: ""} {
		for range 2 { // The second time, the memo has the answers.
			_, err := mission(t, p).Apply(t.Context(), owner, "m", &finite.AmendMission{Budget: new(finite.Q(budget))})
			wantCode(t, err, want)
		}
	}
	writ := mission(t, p)
	for _, budget := range []uint64{500, 1000} {
		_, err := writ.Apply(t.Context(), owner, "m", &finite.AmendMission{Budget: new(finite.Q(budget))})
		wantCode(t, err, "")
	}
	_, err := mission(t, p).Apply(t.Context(), owner, "m", &finite.AmendMission{Resources: []string{"orders"}})
	wantCode(t, err, finite.ErrAuthorityDenied)
}

func TestABeginJoinsItsTwoVerdictsAndIsCheckedOnce(t *testing.T) {
	p := load(t, withRules(t, `approvals contains {"name": "n", "quorum": 2} if input.command.type == "dispatch"
		approvals contains {"name": "n", "version": 3} if input.command.type == "admit"`))
	query := admit(t, "refund", `{"order": "A", "amount": 300}`, 300)
	decide(t, p, query)
	query.Dispatches = true
	if got, decided := p.AuthorizeQuickly(p, query); decided {
		t.Errorf("the admit's answer stood for both: %+v", got)
	}
	got := decide(t, p, query)
	want := []approvers.Requirement{{Name: "n", Version: 3, Quorum: 2}, {Name: "refund", Version: 1, Quorum: 1}}
	if !reflect.DeepEqual(got.Approvals, want) || len(got.Reasons) != 1 {
		t.Errorf("got %+v", got)
	}
	if again, decided := p.AuthorizeQuickly(p, query); !decided || !reflect.DeepEqual(again, got) {
		t.Errorf("asked again: got %+v, %v", again, decided)
	}
}

func TestABeginShowsRegoWhatABareDispatchWould(t *testing.T) {
	// The reasons of an allowed dispatch are its whole input.
	p := load(t, alone(`decision := {"policy": "ALLOW", "reasons": [json.marshal(input) | input.command.type == "dispatch"]}`))
	var seen []string
	noting := engine.AuthorizerFunc(func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
		decision, err := p.Authorize(ctx, query)
		seen = append(seen, decision.Reasons...)
		return decision, err
	})
	call := refund(t, "o", `{"order": "A", "amount": 5}`)
	call.RunID, call.Amount = "r", finite.Q(5)
	_, err := mission(t, noting).Begin(t.Context(), bot, call)
	testkit.Check(t, err)
	bare := mission(t, noting)
	for _, command := range []finite.Command{
		&finite.StartRun{RunID: "r"},
		&finite.Admit{RunID: "r", OperationID: "o", AttemptID: "o", GrantID: "g", Subject: bot.ID, Action: call.Action, Amount: call.Amount},
		&finite.Dispatch{AttemptID: "o"},
	} {
		_, err := bare.Apply(t.Context(), bot, "m", command)
		testkit.Check(t, err)
	}
	if len(seen) != 2 || seen[0] != seen[1] {
		t.Errorf("got %s", seen)
	}
}

func TestCallsOfOneIdentityAreTheSameEffect(t *testing.T) {
	writ := mission(t, load(t, shipped(t, files{"writ/checks/data.json": `{"refund": {"identity": "payload.order", "cost": "payload.amount"}}`})))
	dispatch, err := writ.Begin(t.Context(), bot, refund(t, "1", `{"order": "A", "amount": 5}`))
	if testkit.Check(t, err); dispatch.Amount != finite.Q(5) {
		t.Errorf("it reserved %s, not its cost", dispatch.Amount)
	}
	_, err = writ.Begin(t.Context(), bot, refund(t, "2", `{"order": "A", "amount": 6}`))
	wantCode(t, err, engine.ErrOutcomeUnknown)
	_, err = writ.Begin(t.Context(), bot, refund(t, "3", `{"order": "B", "amount": 6}`))
	testkit.Check(t, err)
}

func TestAnAgentFinishesAndReadsOnlyItsOwn(t *testing.T) {
	writ, ctx := mission(t, load(t, shipped(t, nil))), t.Context()
	dispatch, err := writ.Begin(ctx, bot, refund(t, "o", `{"order": "A", "amount": 5}`))
	testkit.Check(t, err)
	rival := engine.Principal{ID: "rival", Kind: engine.Agent, Roles: bot.Roles}
	_, err = writ.Finish(ctx, rival, "m", "o", engine.Report{Ticket: dispatch.Ticket, Effect: finite.Applied})
	wantCode(t, err, finite.ErrAuthorityDenied)
	_, err = writ.Finish(ctx, bot, "m", "o", engine.Report{Ticket: dispatch.Ticket, Effect: finite.NotApplied})
	wantCode(t, err, finite.ErrAuthorityDenied)
	_, err = writ.Finish(ctx, bot, "m", "o", engine.Report{Ticket: dispatch.Ticket, Effect: finite.Applied})
	testkit.Check(t, err)
	for who, want := range map[*engine.Principal]int{&bot: 1, &host: 1, &owner: 1, &rival: 0} {
		calls, err := writ.Calls(ctx, *who, "m", engine.CallFilter{}, engine.Page{})
		testkit.Check(t, err)
		grants, _ := writ.Grants(ctx, *who, "m", engine.Page{})
		if len(calls.Items) != want || len(grants.Items) != want {
			t.Errorf("%s reads %d calls and %d grants", who.ID, len(calls.Items), len(grants.Items))
		}
	}
}
