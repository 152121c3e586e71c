package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

var standing = engine.Terms{Standing: true}

// offer asks a lead about every call, and lets the answer stand for four calls of one customer.
func (w *world) offer(adjust ...func(*engine.Query, *engine.Decision)) {
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Action != nil {
			decision.Approvals, decision.Asks = []approvers.Requirement{{Name: "lead"}}, []engine.Ask{{Requirement: "lead", Rule: "always"}}
			decision.Standing = &engine.Offer{Uses: 4, For: 8 * hour, Same: "payload.customer", Value: fmt.Sprint(query.Action.Payload.Value()["customer"])}
			for _, change := range adjust {
				change(query, decision)
			}
		}
		return nil
	})
}

func refundFor(customer, order string) finite.Action {
	return testkit.Must(finite.NewAction("refund", "orders", map[string]any{"customer": customer, "order": order}))
}

// stands returns a world in which refunds of up to 10 for ada are covered, and the request for the first.
func stands(t *testing.T, terms engine.Terms) (*world, engine.Request) {
	w := newWorld(t)
	w.offer()
	first, request := w.approved(refundFor("ada", "first"), 10, terms)
	w.ok(bot, first)
	w.ok(host, &finite.Dispatch{AttemptID: first.AttemptID})
	return w, request
}

func (w *world) standing() int {
	return len(testkit.Must(w.Standing(w.ctx, owner, "", engine.Page{})).Items)
}

func TestAStandingApprovalGivesEachLaterCallAnApprovalOfItsOwnUntilItIsUsedUp(t *testing.T) {
	w, request := stands(t, standing)
	testkit.Must(w.Apply(w.ctx, bot, "m", w.admit(bot, refundFor("ada", "dry"), 10), engine.DryRun()))
	for i := range 3 {
		testkit.Equal(t, "what stands", w.standing(), 1)
		w.Engine = w.anotherEngine()
		action := refundFor("ada", fmt.Sprint(i))
		own := w.state()
		dispatch := testkit.Must(w.begin(bot, engine.Call{RunID: "r", Action: action, Amount: q(uint64(8 + i))}))
		given := w.state().Approvals[dispatch.ApprovalID]
		if own.Approvals[dispatch.ApprovalID] != nil || given.Fingerprint != action.Fingerprint() || given.Approver != "ann" || given.Uses != q(1) {
			t.Fatalf("call %d has the approval %+v", i, given)
		}
		call := testkit.Must(w.Call(w.ctx, owner, "m", w.last().Seq))
		testkit.Equal(t, "the standing approval and its giver", fmt.Sprint(call.Approval.StandingID, call.Approvers, call.Standing), fmt.Sprint(request.ApprovalID, []string{"ann"}, true))
	}
	testkit.Equal(t, "what stands", w.standing(), 0)
	w.asked(bot, w.admit(bot, refundFor("ada", "fifth"), 1))
}

func TestGuarantee4AStandingApprovalCoversNoOtherKindOfCall(t *testing.T) {
	also := func(change func(*engine.Decision)) func(*world, *finite.Admit) {
		return func(w *world, _ *finite.Admit) { w.offer(func(_ *engine.Query, d *engine.Decision) { change(d) }) }
	}
	for name, change := range map[string]func(*world, *finite.Admit){
		"another value":      func(_ *world, a *finite.Admit) { a.Action = refundFor("eve", "next") },
		"a larger amount":    func(_ *world, a *finite.Admit) { a.Amount = q(11) },
		"another capability": func(_ *world, a *finite.Admit) { a.Action.Capability = "read" },
		"another resource":   func(_ *world, a *finite.Admit) { a.Action.Resource = "users" },
		"another requester":  func(_ *world, a *finite.Admit) { a.Subject, a.GrantID = "rival", "rival" },
		"another run":        func(w *world, a *finite.Admit) { w.ok(bot, &finite.StartRun{RunID: "s"}); a.RunID = "s" },
		"a redefined tool": func(_ *world, a *finite.Admit) {
			a.Action.Preconditions = finite.MustObject(map[string]any{"definition": "new"})
		},
		"another rule":       also(func(d *engine.Decision) { d.Asks[0].Rule = "secret" }),
		"one more rule":      also(func(d *engine.Decision) { d.Asks = append(d.Asks, engine.Ask{Requirement: "lead", Rule: "secret"}) }),
		"one more approval":  also(func(d *engine.Decision) { d.Approvals = append(d.Approvals, approvers.Requirement{Name: "cfo"}) }),
		"a higher quorum":    also(func(d *engine.Decision) { d.Approvals[0].Quorum = 2 }),
		"a new version":      also(func(d *engine.Decision) { d.Approvals[0].Version = 2 }),
		"another expression": also(func(d *engine.Decision) { d.Standing.Same = "payload.buyer" }),
		"no offer":           also(func(d *engine.Decision) { d.Standing = nil }),
		"a shorter offer": func(w *world, a *finite.Admit) {
			also(func(d *engine.Decision) { d.Standing.For = hour })(w, a)
			w.now.Add(hour)
		},
		"its time has passed": func(w *world, _ *finite.Admit) { w.now.Add(8 * hour) },
		"an offer of fewer uses": func(w *world, a *finite.Admit) {
			also(func(d *engine.Decision) { d.Standing.Uses = 2 })(w, a)
			w.ok(bot, w.admit(bot, refundFor("ada", "second"), 1))
		},
		"an offer that came back": func(w *world, a *finite.Admit) {
			also(func(d *engine.Decision) { d.Standing = nil })(w, a)
			w.asked(bot, w.admit(bot, refundFor("ada", "meanwhile"), 1))
			w.offer()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := stands(t, standing)
			next := w.admit(bot, refundFor("ada", "next"), 10)
			testkit.Must(w.Apply(w.ctx, bot, "m", next, engine.DryRun()))
			change(w, next)
			w.asked(map[string]engine.Principal{"bot": bot, "rival": rival}[next.Subject], next)
		})
	}
}

func TestGuarantee4AnApprovalStandsOnlyIfEveryoneSaysSoAndOnTheLeastTerms(t *testing.T) {
	for _, c := range []struct {
		second engine.Terms
		covers int
	}{{engine.Terms{}, 0}, {engine.Terms{Uses: q(3)}, 0}, {engine.Terms{Standing: true, Uses: q(2)}, 1}, {standing, 3}} {
		w := newWorld(t)
		w.offer(func(_ *engine.Query, d *engine.Decision) { d.Approvals[0].Quorum = 2 })
		_, request := w.approved(refundFor("ada", "first"), 1, standing)
		testkit.Must(w.approve("bob", request.ID, c.second))
		covered := 0
		for testkit.ErrorOf(w.Apply(w.ctx, bot, "m", w.admit(bot, refundFor("ada", fmt.Sprint(covered)), 1))) == nil {
			covered++
		}
		testkit.Equal(t, fmt.Sprintf("the calls covered after %+v", c.second), covered, c.covers)
	}
}

func TestChangingAReturnedOfferChangesNoRecord(t *testing.T) {
	w := newWorld(t)
	w.offer(func(_ *engine.Query, d *engine.Decision) { d.Approvals[0].Quorum, d.Asks[0].Limit = 2, "calls" })
	_, request := w.approved(refundFor("ada", "first"), 1, standing)
	request.Standing.AskedBy[0], request.Standing.Limits[0] = "changed", "changed"
	testkit.Must(w.approve("bob", request.ID, standing))
	stored := w.details(request.ID).Standing
	testkit.Equal(t, "the rules and limits", fmt.Sprint(stored.AskedBy, stored.Limits), "[always] [calls]")
}

func TestAnAnswerCannotStandForMoreThanIsOffered(t *testing.T) {
	w := newWorld(t)
	w.offer()
	id := w.asked(bot, w.admit(bot, refundFor("ada", "first"), 1))[0]
	testkit.Equal(t, "the offer", fmt.Sprint(*testkit.Must(w.anotherEngine().Request(w.ctx, owner, id)).Standing), "{4 8h payload.customer ada [always] []}")
	for _, terms := range []engine.Terms{{Standing: true, Uses: q(5)}, {Standing: true, ExpiresAt: q(start + 8*hour + 1)}} {
		w.onRecord(finite.ErrInvalidRecord, func() error { return testkit.ErrorOf(w.approve("ann", id, terms)) })
	}
	w.require(approvers.Requirement{Name: "lead"})
	unoffered := w.asked(bot, w.admit(bot, refundFor("ada", "first"), 1))[0]
	w.onRecord(finite.ErrInvalidRecord, func() error { return testkit.ErrorOf(w.approve("ann", unoffered, standing)) })
	testkit.Equal(t, "the request that had the offer", w.status(id), engine.Superseded)
}

func TestGuarantee4TheEndOfAStandingApprovalStopsCoveredCallsThatAreNotDispatched(t *testing.T) {
	for name, end := range map[string]func(*world, engine.Request){
		"withdrawn":  func(w *world, r engine.Request) { w.ok(owner, &finite.WithdrawApproval{ApprovalID: r.ApprovalID}) },
		"taken back": func(w *world, r engine.Request) { testkit.Must(w.Retract(w.ctx, r.ID, w.proof("ann", r.ID))) },
		"no offer":   func(w *world, _ engine.Request) { w.require(approvers.Requirement{Name: "lead"}) },
		"another expression": func(w *world, _ engine.Request) {
			w.offer(func(_ *engine.Query, d *engine.Decision) { d.Standing.Same = "payload.buyer" })
		},
		"a new rule": func(w *world, _ engine.Request) {
			w.offer(func(_ *engine.Query, d *engine.Decision) { d.Asks[0].Rule = "secret" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, request := stands(t, standing)
			admitted, failed := w.admit(bot, refundFor("ada", "A"), 1), w.dispatched(refundFor("ada", "B"), 1)
			w.ok(bot, admitted)
			w.ok(host, &finite.Settle{AttemptID: failed.AttemptID, Effect: finite.NotApplied})
			end(w, request)
			w.refused(finite.ErrApprovalInvalid, host, &finite.Dispatch{AttemptID: admitted.AttemptID})
			w.refused(finite.ErrApprovalInvalid, bot, &finite.Retry{OperationID: failed.OperationID, AttemptID: "again", Amount: q(1)})
			w.asked(bot, w.admit(bot, refundFor("ada", "C"), 1))
		})
	}
}

func TestAStandingApprovalEndsWhenItsReviewerSaid(t *testing.T) {
	w, _ := stands(t, engine.Terms{Standing: true, ExpiresAt: q(start + 1000)})
	w.now.Add(999)
	w.ok(bot, w.admit(bot, refundFor("ada", "A"), 1))
	w.now.Add(1)
	testkit.Equal(t, "what stands", w.standing(), 0)
	w.asked(bot, w.admit(bot, refundFor("ada", "B"), 1))
}

func TestACoveredCallNeedsNoOfferOnceItNeedsNoApproval(t *testing.T) {
	w, _ := stands(t, standing)
	admitted := w.admit(bot, refundFor("ada", "A"), 1)
	w.ok(bot, admitted)
	w.require()
	w.ok(host, &finite.Dispatch{AttemptID: admitted.AttemptID})
}

func TestAStandingApprovalCoversARuleThatALaterPolicyMakesDependOnMemory(t *testing.T) {
	w, request := stands(t, standing)
	w.offer(func(_ *engine.Query, d *engine.Decision) { d.Asks[0].Remembers = true })
	w.dispatched(refundFor("ada", "A"), 1)
	testkit.Must(w.begin(bot, engine.Call{RunID: "r", Action: refundFor("ada", "B")}))
	testkit.Equal(t, "the calls covered", w.details(request.ID).Approval.Standing.Covered, 2)
}

func TestAStandingApprovalLiftsNoBudgetLimitOrRejection(t *testing.T) {
	w := newWorld(t)
	w.offer()
	rejected := w.admit(bot, refundFor("ada", "no"), 1)
	id := w.asked(bot, rejected)[0]
	testkit.Must(w.Reject(w.ctx, id, w.proof("ann", id), "no"))
	first, _ := w.approved(refundFor("ada", "first"), 600, standing)
	w.ok(bot, first)
	w.refused(engine.ErrApprovalRejected, bot, rejected)
	w.refused(finite.ErrGrantBudgetExhausted, bot, w.admit(bot, refundFor("ada", "dear"), 600))
	w.offer(func(_ *engine.Query, d *engine.Decision) {
		d.Charges = []engine.Charge{{Limit: "none", Sum: decimal(1), Within: hour}}
	})
	w.refused(engine.ErrLimitReached, bot, w.admit(bot, refundFor("ada", "more"), 1))
	testkit.Equal(t, "the calls covered", testkit.Must(w.Standing(w.ctx, owner, "m", engine.Page{})).Items[0].Approval.Standing.Covered, 0)

	w.now.Add(8 * hour)
	w.require()
	w.began("later", 1)
	testkit.Equal(t, "the records of what stood", w.records("standing")+w.records("expiry"), 0)
}

func TestOneStandingAnswerReleasesTheWaitingCallsThatItCovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.offer()
		outcomes := make(chan string, 6)
		for i, customer := range []string{"ada", "ada", "ada", "ada", "ada", "eve"} {
			go func() {
				_, err := w.begin(bot, engine.Call{RunID: "r", Action: refundFor(customer, fmt.Sprint(i)), Wait: time.Minute})
				outcomes <- customer + string(engine.CodeOf(err))
			}()
			synctest.Wait()
		}
		w.Engine = w.anotherEngine()
		testkit.Must(w.approve("ann", w.entries(engine.RequestEntry)[0].RequestID, standing))
		time.Sleep(time.Second)
		testkit.Equal(t, "the calls that went on, and the requests left", fmt.Sprint(len(outcomes), w.records("pending")), "4 2")
		for range 4 {
			testkit.Equal(t, "the outcome", <-outcomes, "ada")
		}
		<-outcomes
		<-outcomes
	})
}

func TestACallerWhoLeavesAsTheAnswerComesHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store *faultyStore
		w := newWorld(t, withFaults(&store))
		w.require(approvers.Requirement{Name: "lead"})
		ctx, leave := context.WithCancel(w.ctx)
		ended := make(chan error)
		go func() {
			ended <- testkit.ErrorOf(w.Begin(ctx, bot, engine.Call{Mission: "m", Action: refund("A"), Wait: time.Minute}))
		}()
		synctest.Wait()
		testkit.Must(w.approve("ann", w.entries(engine.RequestEntry)[0].RequestID, engine.Terms{}))
		store.after.Store(new(func(engine.Batch) error { leave(); return nil }))
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		testkit.Equal(t, "what is reserved or spent", w.state().Summary.Reserved.Add(w.state().Summary.Spent), q(0))
	})
}
