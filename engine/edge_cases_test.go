package engine_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// free prices everything at nothing, and counts the questions.
type free struct {
	engine.Authorizer
	asked int
}

func (f *free) Cost(context.Context, *engine.Query) (finite.Quantity, error) {
	f.asked++
	return q(0), nil
}

func TestTheDefaultGrantIsNeverExpiredHeldOrForOtherActions(t *testing.T) {
	policy := new(free)
	w := newWorld(t, func(w *world) { policy.Authorizer, w.config.Authorizer = w.config.Authorizer, policy })
	for i, id := range []string{"expired", "reads", "held"} {
		grant := w.contract.NewGrant(id, bot.ID, q(10))
		if grant.ExpiresAt = q(start + 1 + uint64(i)); id == "reads" {
			grant.Actions = []string{"read"}
		}
		w.ok(owner, &finite.IssueGrant{Grant: grant})
	}
	w.now.Add(1)
	wantCode(t, finite.ErrExposureExceeded, w.finish(host, "A", costing(w.began("A", 1).Ticket, finite.Applied, 2)))
	testkit.Must(w.BeginJSON(w.ctx, bot, "m", []byte(`{"id": "B", "capability": "refund", "resource": "orders", "amount": 0}`)))
	testkit.Equal(t, "the grants", w.state().Operations["A"].GrantID+" "+w.state().Operations["B"].GrantID, "held bot")

	policy.asked = 0
	wantCode(t, finite.ErrAuthorityDenied, testkit.ErrorOf(w.begin(engine.Principal{ID: "stranger", Kind: engine.Agent}, engine.Call{Action: refund("C")})))
	wantCode(t, finite.ErrAuthorityDenied, testkit.ErrorOf(w.begin(engine.Principal{ID: bot.ID, Kind: engine.Agent, Missions: []string{}}, engine.Call{Action: refund("C")})))
	testkit.Equal(t, "the prices worked out for outsiders", policy.asked, 0)
}

func TestACallThatFitsNowhereIsToldOfTheRoomiestGrant(t *testing.T) {
	w := newWorld(t)
	w.ok(owner, &finite.IssueGrant{Grant: w.contract.NewGrant("small", bot.ID, q(10))})
	refusal := wantCode(t, finite.ErrGrantBudgetExhausted, testkit.ErrorOf(w.begin(bot, engine.Call{Action: refund("A"), Amount: q(1001)})))
	testkit.Equal(t, "the figures", strings.Contains(refusal.Reasons[0], `"bot" has 1000 left`), true)
}

func TestACallMayHaveTheIDOfAnAttemptAndIsPricedAgainWhenRetried(t *testing.T) {
	w := newWorld(t)
	id := w.dispatched(refund("A"), 5).AttemptID
	testkit.Equal(t, "the error", w.finish(host, id, engine.Report{Ticket: w.began(id, 5).Ticket, Effect: finite.NotApplied}), nil)
	testkit.Equal(t, "the amount", testkit.Must(w.begin(bot, engine.Call{OperationID: id, Action: refund(id)})).Amount, q(1))
	lost := w.admit(bot, refund("B"), 1)
	lost.RunID = "none"
	w.refused(finite.ErrNotFound, bot, lost)
}

func TestAnAmendmentChangesOnlyWhatItNamesAndKeepsToTheLimits(t *testing.T) {
	w := newWorld(t)
	w.ok(owner, &finite.AmendMission{Deadline: new(q(200 * day))})
	testkit.Equal(t, "the budget and the deadline", fmt.Sprint(w.state().Contract.Budget, w.state().Contract.Deadline), fmt.Sprint(5000, 200*day))
	var many []string
	for i := range finite.MaxSetMembers - 1 {
		many = append(many, fmt.Sprint(i))
	}
	w.refused(finite.ErrInputLimit, owner, &finite.AmendMission{Actions: many})
	w.ok(owner, &finite.Transition{RunID: "r", To: finite.RunFailed})
	w.ok(owner, &finite.SetMissionState{State: finite.Closed})
	w.refused(finite.ErrExecutionBlocked, owner, &finite.AmendMission{Budget: new(q(1))})
}

// An erasedStore has lost the content of its entries.
type erasedStore struct{ engine.Store }

func (s erasedStore) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	lines, err := s.Store.Journal(ctx, mission, after, limit)
	for i, line := range lines {
		lines[i] = regexp.MustCompile(`,"content":.*`).ReplaceAll(line, []byte("}"))
	}
	return lines, err
}

func TestGuarantee5AnErasedPayloadIsNeverDispatched(t *testing.T) {
	w := newWorld(t)
	admit := w.admit(bot, refund("A"), 5)
	w.ok(bot, admit)
	w.store = erasedStore{w.store}
	w.Engine = w.anotherEngine()
	wantCode(t, finite.ErrUnsafeRetry, testkit.ErrorOf(w.Apply(w.ctx, bot, "m", &finite.Dispatch{AttemptID: admit.AttemptID})))
}

func TestAnErasedCallIsKnownByItsPayloadAndNotTriedAgain(t *testing.T) {
	w := newWorld(t)
	for id, effect := range map[string]finite.Effect{"applied": finite.Applied, "failed": finite.NotApplied} {
		testkit.Equal(t, "the error", w.finish(host, id, engine.Report{Ticket: w.began(id, 5).Ticket, Effect: effect}), nil)
	}
	w.store = erasedStore{w.store}
	w.Engine = w.anotherEngine()
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		decision.Allowed = query.Type != "retry"
		return nil
	})
	wantCode(t, engine.ErrAlreadyApplied, testkit.ErrorOf(w.begin(bot, engine.Call{OperationID: "applied", Action: refund("applied")})))
	wantCode(t, finite.ErrDuplicateID, testkit.ErrorOf(w.begin(bot, engine.Call{OperationID: "applied", Action: refund("other")})))
	wantCode(t, finite.ErrUnsafeRetry, testkit.ErrorOf(w.begin(bot, engine.Call{OperationID: "failed", Action: refund("failed")})))
}

func TestAnswersThatCountForNothing(t *testing.T) {
	w := needing(t, large)
	request := w.asked(bot, w.admit(bot, refund("A"), 5))[0]
	wantCode(t, finite.ErrAuthorityDenied, testkit.ErrorOf(w.approve("BOT", request, engine.Terms{})))
	huge := testkit.Must(finite.ParseQuantity(strings.Repeat("9", finite.MaxDigits))).Add(q(1))
	for _, terms := range []engine.Terms{{Uses: huge}, {ExpiresAt: huge}} {
		wantCode(t, finite.ErrInvalidRecord, testkit.ErrorOf(w.approve("ann", request, terms)))
	}
	proposal := testkit.Must(w.Propose(w.ctx, bot, "m", engine.Proposal{Command: &finite.AmendMission{Budget: new(q(6000))}}))
	wantCode(t, finite.ErrInvalidRecord, testkit.ErrorOf(w.approve("ann", proposal.ID, engine.Terms{ExpiresAt: q(day)})))
	proof := w.proof("ann", request)
	w.now.Add(day)
	wantCode(t, engine.ErrRequestClosed, testkit.ErrorOf(w.Approve(w.ctx, request, proof, engine.Terms{})))
	testkit.Equal(t, "the closures", len(w.entries(engine.ClosureEntry)), 1)
}

func TestGuarantee4OfSeveralApprovalsTheNamedOrTheLeastIsUsed(t *testing.T) {
	w := needing(t, large)
	var requests, approvals []string
	for _, amount := range []uint64{5, 9} {
		requests = append(requests, w.asked(bot, w.admit(bot, refund("A"), amount))[0])
	}
	for _, request := range requests {
		approvals = append(approvals, testkit.Must(w.approve("ann", request, engine.Terms{})).ApprovalID)
	}
	admit := w.admit(bot, refund("A"), 5)
	testkit.Equal(t, "the approval", testkit.Must(w.Apply(w.ctx, bot, "m", admit, engine.DryRun())).ApprovalID, approvals[0])
	admit.ApprovalID = approvals[1]
	testkit.Equal(t, "the named approval", w.ok(bot, admit).ApprovalID, approvals[1])
}

func TestGuarantee9VerifyingNoticesABorrowedPayloadOrAFalseLapse(t *testing.T) {
	approved := func(w *world) {
		w.require(large)
		admit, _ := w.approved(refund("A"), 5, engine.Terms{})
		w.ok(bot, admit)
	}
	lapsed := func(w *world) {
		w.began("running", 5)
		w.ok(bot, w.admit(bot, refund("A"), 5))
		w.now.Add(hour)
		testkit.Equal(t, "the error", w.FreeLapsed(w.ctx), nil)
	}
	for _, c := range []struct {
		play                  func(*world)
		pattern, forged, want string
	}{
		{approved, `"payloadKey":"`, `"payloadKey":"0`, "is for another action"},
		{approved, `"payloadAt":`, `"payloadAt":1`, "is for another action"},
		{approved, `"approvalId":"[^"]*",|,"approvals":\[[^]]*]`, "", "but no approval"},
		{lapsed, `"attemptId":"[^"]*"`, `"attemptId":"running"`, "has not lapsed"},
		{lapsed, `"actualCost":"0"`, `"actualCost":"1"`, "has not lapsed"},
	} {
		w := newWorld(t)
		c.play(w)
		var lines [][]byte
		for _, entry := range w.journal() {
			lines = append(lines, entry.Line())
		}
		lines[len(lines)-1] = regexp.MustCompile(c.pattern).ReplaceAll(lines[len(lines)-1], []byte(c.forged))
		if rechain(lines); !strings.Contains(fmt.Sprint(rebuild(w.ctx, lines)), c.want) {
			t.Errorf("with %s: got %v, want %s", c.forged, rebuild(w.ctx, lines), c.want)
		}
	}
}

func TestGuarantee9ALineCutShortOrWithItsContentMovedIsRefused(t *testing.T) {
	w := newWorld(t)
	w.began("A", 5)
	chained, content, _ := strings.Cut(string(w.last().Line()), `,"content":`)
	for _, line := range []string{`{}`, `{"content":1}`, chained + `,"CONTENT":` + content, chained + `,"content": ` + content, `{"content":` + content} {
		if _, err := engine.ParseEntry([]byte(line)); err == nil {
			t.Errorf("%s was read", line)
		}
	}
}

func TestALongOrGarbledIdentityStillTellsCallsApart(t *testing.T) {
	for _, prefix := range []string{strings.Repeat("x", 300), "\xff"} {
		w := newWorld(t)
		w.amend(func(query *engine.Query, decision *engine.Decision) error {
			if query.Action != nil {
				decision.Identity = prefix + query.Action.Payload.Value()["order"].(string)[:1]
			}
			return nil
		})
		w.began("A1", 1)
		w.began("B1", 1)
		testkit.Equal(t, "the identity on record is a digest", strings.HasPrefix(w.last().Decision.Identity, "sha256:"), true)
		wantCode(t, engine.ErrOutcomeUnknown, testkit.ErrorOf(w.begin(bot, engine.Call{Action: refund("A2")})))
	}
}

func TestADenialIsOnRecordAsOne(t *testing.T) {
	w := newWorld(t)
	w.amend(func(_ *engine.Query, decision *engine.Decision) error { decision.Policy = finite.Deny; return nil })
	w.refused(finite.ErrAuthorityDenied, bot, w.admit(bot, refund("A"), 1))
	testkit.Equal(t, "the verdict", w.last().Decision.Policy, finite.Deny)
}

func TestGuarantee7NobodyAnswersForAGrantToThemselves(t *testing.T) {
	w := newWorld(t)
	proposal := testkit.Must(w.Propose(w.ctx, bot, "m", engine.Proposal{Command: &finite.IssueGrant{Grant: w.contract.NewGrant("more", "ann", q(5))}}))
	wantCode(t, finite.ErrAuthorityDenied, testkit.ErrorOf(w.approve("ann", proposal.ID, engine.Terms{})))
}
