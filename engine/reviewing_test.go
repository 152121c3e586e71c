package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

var (
	lead = approvers.Requirement{Name: "lead"}
	ann  = engine.Principal{ID: "ann", Kind: engine.Human}
)

func (w *world) retract(reviewer, id string) error {
	return testkit.ErrorOf(w.Retract(w.ctx, id, w.proof(reviewer, id)))
}

func (w *world) reject(reviewer, id, reason string) {
	testkit.Must(w.Reject(w.ctx, id, w.proof(reviewer, id), reason))
}

func (w *world) details(id string) engine.RequestDetails {
	return testkit.Must(w.Request(w.ctx, ann, id))
}

func TestAnApprovalThatIsTakenBackNoLongerCounts(t *testing.T) {
	w := newWorld(t)
	w.require(approvers.Requirement{Name: "a", Quorum: 2}, approvers.Requirement{Name: "b"})
	admit := w.admit(bot, refund("A"), 1)
	ids := w.asked(bot, admit)
	testkit.Must(w.approve("ann", ids[0], engine.Terms{}))
	w.onRecord(finite.ErrNotFound, func() error { return w.retract("bob", ids[0]) })
	testkit.Must(w.approve("bob", ids[0], engine.Terms{Note: "fine"}))
	testkit.Equal(t, "whether ann can take it back", w.details(ids[0]).Retractable, true)
	testkit.Check(t, w.retract("ann", ids[0]))
	testkit.Must(w.approve("cy", ids[1], engine.Terms{}))
	testkit.Equal(t, "what is still asked", fmt.Sprint(w.asked(bot, admit)), fmt.Sprint(ids[:1]))
	after := w.details(ids[0])
	testkit.Equal(t, "the request", fmt.Sprintln(after.Status, after.Answers[0].Note, after.Retracted[0].Reviewer, after.Retractable), "pending fine ann false\n")

	testkit.Must(w.approve("ann", ids[0], engine.Terms{}))
	w.ok(bot, admit)
	testkit.Check(t, w.retract("bob", ids[0]))
	w.refused(finite.ErrApprovalInvalid, host, &finite.Dispatch{AttemptID: admit.AttemptID})
	testkit.Equal(t, "ann's list", len(testkit.Must(w.Answered(w.ctx, ann, "", engine.Page{})).Items), 1)
}

func TestTakingBackARejectionLiftsThatOneAlone(t *testing.T) {
	w := newWorld(t)
	w.require(lead)
	small, large := w.admit(bot, refund("A"), 1), w.admit(bot, refund("A"), 2)
	first := w.asked(bot, small)[0]
	w.now.Add(1)
	second := w.asked(bot, large)[0]
	w.reject("ann", first, "first")
	w.reject("bob", second, "second")
	w.onRecord(finite.ErrNotFound, func() error { return w.retract("ann", second) })
	testkit.Check(t, w.retract("bob", second))
	testkit.Contains(t, new(w.refused(engine.ErrApprovalRejected, bot, large)).Error(), "first")
	testkit.Check(t, w.retract("ann", first))
	w.onRecord(finite.ErrNotFound, func() error { return w.retract("ann", first) })
	if again := w.asked(bot, small)[0]; again == first || w.status(first) != engine.Superseded {
		t.Errorf("the request is %s, and the next is %s", w.status(first), again)
	}
}

func TestTakingBackAnAnswerNeedsAProofAndAPermit(t *testing.T) {
	w := newWorld(t)
	w.require(lead)
	id := w.asked(bot, w.admit(bot, refund("A"), 1))[0]
	w.reject("ann", id, "no")
	wantCode(t, engine.ErrProofInvalid, testkit.ErrorOf(w.Retract(w.ctx, id, approvers.Proof{})))
	w.amend(func(_ *engine.Query, decision *engine.Decision) error { decision.Allowed = false; return nil })
	w.onRecord(finite.ErrAuthorityDenied, func() error { return w.retract("ann", id) })
}

func TestTheOutlookIsWhatThenHappens(t *testing.T) {
	two := approvers.Requirement{Name: "lead", Quorum: 2}
	for name, c := range map[string]struct {
		change func(*world, *finite.Admit, string)
		code   finite.Code
	}{
		"nothing":         {func(*world, *finite.Admit, string) {}, ""},
		"a revoked grant": {func(w *world, _ *finite.Admit, _ string) { w.ok(owner, &finite.RevokeGrant{GrantID: "bot"}) }, finite.ErrAuthorityDenied},
		"a suspension": {func(w *world, _ *finite.Admit, _ string) {
			w.ok(owner, &finite.SetMissionState{State: finite.Suspended})
		}, finite.ErrExecutionBlocked},
		"a higher quorum": {func(w *world, _ *finite.Admit, _ string) { w.require(approvers.Requirement{Name: "lead", Quorum: 3}) }, engine.ErrApprovalRequired},
		"an ended term":   {func(w *world, _ *finite.Admit, _ string) { w.now.Add(hour) }, engine.ErrApprovalRequired},
		"a limit":         {func(w *world, _ *finite.Admit, _ string) { w.limit(0, hour) }, engine.ErrLimitReached},
		"a rejected twin": {func(w *world, a *finite.Admit, _ string) {
			w.reject("cy", w.asked(bot, w.admit(bot, a.Action, 9))[0], "no")
		}, engine.ErrApprovalRejected},
		"a lower cap": {func(w *world, _ *finite.Admit, _ string) {
			w.amend(func(query *engine.Query, d *engine.Decision) error { d.Allowed = query.Type != "admit"; return nil })
		}, finite.ErrAuthorityDenied},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.require(two)
			admit, request := w.approved(refund("A"), 5, engine.Terms{ExpiresAt: q(start + hour)})
			testkit.Equal(t, "the deadline", w.details(request.ID).AnswerBy, q(start+hour))
			c.change(w, admit, request.ID)
			entries := len(w.journal())
			before := w.details(request.ID)
			testkit.Equal(t, "the outlook", fmt.Sprint(before.Outlook.Passes, before.Outlook.Code, len(before.Obstacles) == 0), fmt.Sprint(c.code == "", c.code, c.code == ""))
			testkit.Equal(t, "the answers and entries after a look", fmt.Sprint(len(before.Answers), len(w.journal())), fmt.Sprint(1, entries))
			testkit.Must(w.approve("bob", request.ID, engine.Terms{}))
			testkit.Equal(t, "the outlook once approved", w.details(request.ID).Outlook.Code, c.code)
			testkit.Equal(t, "what happens", engine.CodeOf(testkit.ErrorOf(w.Apply(w.ctx, bot, "m", admit))), c.code)
			if used := w.details(request.ID); c.code == "" && used.Outlook != nil {
				t.Errorf("a used approval has the outlook %+v", used.Outlook)
			}
		})
	}
}

func TestTheOutlookNamesOtherRequirementsAndAGrantThatTheEngineWouldChoose(t *testing.T) {
	w := newWorld(t)
	w.require(approvers.Requirement{Name: "a"}, approvers.Requirement{Name: "b"})
	id := wantCode(t, engine.ErrApprovalRequired, testkit.ErrorOf(w.begin(bot, engine.Call{Action: refund("A")}))).Requests[0].ID
	w.ok(owner, &finite.RevokeGrant{GrantID: "bot"})
	w.ok(owner, &finite.IssueGrant{Grant: w.contract.NewGrant("new", "bot", q(5))})
	testkit.Equal(t, "the outlook", fmt.Sprint(*w.details(id).Outlook), "{true  [{b 1 1}]}")
}

func TestTheOutlookOfAProposalSaysWhatTheGrantWouldReallyGive(t *testing.T) {
	w := newWorld(t)
	grant := w.contract.NewGrant("more", "bot", q(5000))
	grant.ExpiresAt = q(start + hour)
	id := testkit.Must(w.Propose(w.ctx, bot, "m", engine.Proposal{Command: &finite.IssueGrant{Grant: grant}})).ID
	testkit.Equal(t, "whether it passes, and by when", fmt.Sprint(w.details(id).Outlook.Passes, w.details(id).AnswerBy), fmt.Sprint(true, start+hour))
	w.began("A", 900)
	testkit.Contains(t, w.details(id).Obstacles[0], "Only 4100 of the grant's 5000")
	w.now.Add(hour)
	testkit.Contains(t, w.details(id).Obstacles[0], "time has passed")
	testkit.Equal(t, "the grants", len(w.state().Grants), 2)
}

func TestARequestShowsItsTwinsAndWhatCameBefore(t *testing.T) {
	w := newWorld(t)
	var hidden string
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Action != nil {
			payload := query.Action.Payload.Value()
			if decision.Identity = fmt.Sprint(payload["order"]); payload["customer"] != "free" {
				decision.Approvals = []approvers.Requirement{lead}
			}
			decision.Allowed = query.Type != engine.TypeRead || payload["customer"] != hidden
		}
		return nil
	})
	ask := func(who engine.Principal, customer, order string) string {
		w.now.Add(1)
		return w.asked(who, w.admit(who, refundFor(customer, order), 1))[0]
	}
	w.reject("ann", ask(rival, "rejected", "A"), "a duplicate")
	testkit.Must(w.approve("ann", ask(bot, "approved", "A"), engine.Terms{}))
	w.now.Add(1)
	testkit.Must(w.Do(w.ctx, bot, engine.Call{Mission: "m", Action: refundFor("free", "A")}, applying))
	ask(bot, "other", "B")
	id := ask(bot, "this", "A")
	ask(bot, "pending", "A")
	show := func() string {
		var twins, before []string
		details := w.details(id)
		for _, twin := range details.Twins {
			twins = append(twins, fmt.Sprint(twin.Action.Payload.Value()["customer"], ":", twin.State))
			if twin.State == "rejected" {
				testkit.Equal(t, "the reason", twin.Answers[0].Note, "a duplicate")
			}
		}
		for _, call := range details.Before {
			before = append(before, fmt.Sprint(call.Payload.Value()["customer"]))
		}
		return strings.Join(twins, " ") + " / " + strings.Join(before, " ")
	}
	testkit.Equal(t, "the request", show(), "pending:pending free:run approved:approved rejected:rejected / other free approved")
	hidden = "free"
	testkit.Equal(t, "the request", show(), "pending:pending approved:approved rejected:rejected / other approved")
}

func TestAReviewerReadsTheMessagesOfTheirOwnRequirement(t *testing.T) {
	w := newWorld(t)
	w.amend(func(_ *engine.Query, d *engine.Decision) error {
		d.Approvals, d.Reasons = []approvers.Requirement{{Name: "a"}, {Name: "b"}}, []string{"general", "a asks", "b asks"}
		d.Asks = []engine.Ask{{Requirement: "a", Reason: "a asks", Message: "It is large."}, {Requirement: "b", Reason: "b asks", Message: "It is late."}}
		return nil
	})
	testkit.Equal(t, "the reasons", fmt.Sprint(w.details(w.asked(bot, w.admit(bot, refund("A"), 1))[1]).Reasons), "[It is late. general]")
}

func TestAnswersAreListedNewestFirstForTheirGiverInEveryMission(t *testing.T) {
	w := newWorld(t)
	other := finite.NewContract("n", q(10), q(day), []string{"refund"}, []string{"orders"})
	testkit.Must(w.CreateMission(w.ctx, owner, other))
	proposed := testkit.Must(w.Propose(w.ctx, bot, "n", engine.Proposal{Command: &finite.IssueGrant{Grant: other.NewGrant("g", "bot", q(1))}})).ID
	w.require(lead)
	var want []string
	for i, reviewer := range []string{"ann", "bob", "cy", "ann", "dee", "eve", "ann"} {
		id := w.asked(bot, w.admit(bot, refund(fmt.Sprint(i)), 1))[0]
		if w.reject(reviewer, id, "no"); reviewer == "ann" {
			want = append([]string{id}, want...)
		}
	}
	w.reject("ann", proposed, "no")
	var got []string
	for details, err := range engine.All(func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		page.Limit = 2
		return w.Answered(w.ctx, ann, "", page)
	}) {
		testkit.Check(t, err)
		got = append(got, details.ID)
	}
	testkit.Equal(t, "the requests", fmt.Sprint(got), fmt.Sprint(append(want, proposed)))
}

func TestSpendingByDayAddsUpToTheMissions(t *testing.T) {
	w := newWorld(t)
	report := func(who engine.Principal, d engine.Dispatch, effect finite.Effect, cost uint64) {
		_ = w.finish(who, d.OperationID, engine.Report{Ticket: d.Ticket, Effect: effect, Cost: new(q(cost))})
	}
	report(host, w.began("A", 10), finite.Applied, 7)
	report(host, w.began("B", 10), finite.NotApplied, 0)
	overrun := w.began("C", 10)
	report(host, overrun, finite.Applied, 50)
	w.now.Add(day)
	report(owner, overrun, finite.Applied, 30)
	testkit.Must(w.Do(w.ctx, bot, engine.Call{Mission: "m", Action: finite.Action{Capability: "read", Resource: "users"}}, applying))
	since := func(from uint64) string {
		return fmt.Sprint(testkit.Must(w.Spending(w.ctx, owner, "m", q(from), engine.Page{})).Items)
	}
	testkit.Equal(t, "the spending", since(0), "[{1970-01-01 refund 1 27} {1970-01-02 read 1 1} {1970-01-02 refund 1 10}]")
	testkit.Equal(t, "the spending of the second day", since(day+5), "[{1970-01-02 read 1 1} {1970-01-02 refund 1 10}]")
	testkit.Equal(t, "the total", w.state().Summary.Spent, q(38))
}

func TestCallsCanBeSearchedFollowedAndOpened(t *testing.T) {
	w := newWorld(t)
	ids := func(filter engine.CallFilter) (found []string) {
		for _, call := range testkit.Must(w.Calls(w.ctx, owner, "m", filter, engine.Page{})).Items {
			found = append(found, call.ID)
		}
		return found
	}
	testkit.Check(t, w.finish(host, `say "Hi"`, engine.Report{Ticket: w.began(`say "Hi"`, 1).Ticket, Effect: finite.NotApplied}))
	first := w.last().Seq - 1
	testkit.Must(w.begin(bot, engine.Call{OperationID: "B", Action: refund(`C:\Temp`)}))
	testkit.Equal(t, "the calls found", fmt.Sprint(ids(engine.CallFilter{Search: `c:\temp`}), ids(engine.CallFilter{Search: `"hi`}), ids(engine.CallFilter{AfterEntry: first})),
		`[B] [say "Hi"] [B]`)

	again := w.began(`say "Hi"`, 1)
	testkit.Check(t, w.finish(host, again.OperationID, engine.Report{Ticket: again.Ticket, Effect: finite.Applied, Result: []byte("7")}))
	call := testkit.Must(w.Call(w.ctx, owner, "m", first))
	testkit.Equal(t, "the call", fmt.Sprintln(call.Outcome, call.GrantID, string(call.Attempt.Result), call.Entry == w.last().Seq-1), "applied bot 7 true\n")
	for _, seq := range []uint64{0, 1, w.last().Seq, 99} {
		wantCode(t, finite.ErrNotFound, testkit.ErrorOf(w.Call(w.ctx, owner, "m", seq)))
	}
	w.amend(func(query *engine.Query, d *engine.Decision) error { d.Allowed = query.Action == nil; return nil })
	wantCode(t, finite.ErrNotFound, testkit.ErrorOf(w.Call(w.ctx, owner, "m", first)))
}
