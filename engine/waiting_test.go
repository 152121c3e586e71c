package engine_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestACallWaitsOnlyForAnApprovalThatItReallyAskedFor(t *testing.T) {
	w := newWorld(t)
	w.require(approvers.Requirement{Name: "lead"})
	begin := func(wait time.Duration, amount uint64, options ...engine.ApplyOption) error {
		call := engine.Call{Mission: "m", Action: refund("A"), Amount: q(amount), Wait: wait, OnWait: func([]engine.RequestRef) { t.Fatal("the call waits") }}
		return testkit.ErrorOf(w.Begin(w.ctx, bot, call, options...))
	}
	wantCode(t, engine.ErrApprovalRequired, begin(time.Minute, 1, engine.DryRun()))
	wantCode(t, engine.ErrApprovalRequired, begin(0, 1))
	wantCode(t, finite.ErrGrantBudgetExhausted, begin(time.Minute, 1001))
}

func TestAWaitingCallAsksAgainOnceItsRequestHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.require(approvers.Requirement{Name: "lead"})
		asked := map[string]bool{}
		onWait := func(requests []engine.RequestRef) {
			if asked[requests[0].ID] = true; len(asked) == 1 {
				w.now.Add(2 * day)
			} else {
				testkit.Must(w.approve("ann", requests[0].ID, engine.Terms{}))
			}
		}
		testkit.Check(t, testkit.ErrorOf(w.Begin(w.ctx, bot, engine.Call{Mission: "m", Action: refund("A"), Wait: time.Minute, OnWait: onWait})))
		testkit.Equal(t, "the requests", len(asked), 2)
	})
}

func TestACallerWhoLeavesDuringTheCommitIsToldOfARefusalOrOfAPermitThatTookNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store *faultyStore
		w := newWorld(t, withFaults(&store))
		leaveAtCommit := func(leave func()) { store.after.Store(new(func(engine.Batch) error { leave(); return nil })) }

		ctx, leave := context.WithCancel(w.ctx)
		leaveAtCommit(leave)
		testkit.Check(t, testkit.ErrorOf(w.Begin(ctx, bot, engine.Call{Mission: "m", Action: refund("A")})))

		w.require(approvers.Requirement{Name: "lead"})
		ctx, leave = context.WithCancel(w.ctx)
		_, err := w.Begin(ctx, bot, engine.Call{Mission: "m", Action: refund("B"), Wait: time.Minute, OnWait: func(requests []engine.RequestRef) {
			testkit.Must(w.Reject(w.ctx, requests[0].ID, w.proof("ann", requests[0].ID), ""))
			leaveAtCommit(leave)
		}})
		wantCode(t, engine.ErrApprovalRejected, err)
	})
}
