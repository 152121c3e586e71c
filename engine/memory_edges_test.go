package engine_test

import (
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestACallThatHasLeftACountTakesNothingBackFromIt(t *testing.T) {
	w := newWorld(t)
	w.limit(9, hour, func(query *engine.Query, charge *engine.Charge) {
		perOrder(query, charge)
		charge.Per = charge.Per[:1]
	})
	dropped, swept := w.began("A1", 1), w.began("B1", 1)
	w.now.Add(hour / 2)
	testkit.Check(t, w.try("A2"))
	w.now.Add(hour / 2)
	testkit.Check(t, w.try("A3"))
	for _, old := range []engine.Dispatch{dropped, swept} {
		testkit.Check(t, w.finish(host, old.OperationID, engine.Report{Ticket: old.Ticket, Effect: finite.NotApplied}))
	}
	testkit.Equal(t, "the counts", w.counts(), "A 2")
}

func TestABareDispatchCountsOnceAndOnlyWhileItsAdmissionDoes(t *testing.T) {
	const span = hour / 60
	w := newWorld(t)
	w.limit(9, span)
	late := w.admit(bot, refund("late"), 1)
	w.ok(bot, late)
	w.now.Add(span)
	w.refused(engine.ErrLimitReached, host, &finite.Dispatch{AttemptID: late.AttemptID})

	// A longer span does not bring back what was removed.
	w.limit(9, hour)
	prompt := w.admit(bot, refund("prompt"), 1)
	w.ok(bot, prompt)
	w.refused(engine.ErrLimitReached, host, &finite.Dispatch{AttemptID: late.AttemptID})
	w.now.Add(1)
	w.ok(host, &finite.Dispatch{AttemptID: prompt.AttemptID})
	testkit.Equal(t, "the count", w.counts(), "1")
}

func TestADryRunRemovesNoMemory(t *testing.T) {
	w := newWorld(t)
	w.config.MaxMemory = 1
	w.Engine = w.anotherEngine()
	w.limit(9, hour, perOrder)
	testkit.Check(t, w.try("A"))
	w.now.Add(hour)
	last := w.last().Seq
	wantCode(t, engine.ErrMemoryFull, testkit.ErrorOf(w.Apply(w.ctx, bot, "m", w.admit(bot, refund("B"), 1), engine.DryRun())))
	testkit.Equal(t, "the last entry", w.last().Seq, last)
}

func TestAFactThatWasRenewedLeavesNothingOnceItIsCleared(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.MissionScope, hour)
	for range 2 {
		w.applied("A", "1")
		w.now.Add(hour / 2)
	}
	w.began("sweeping", 1)
	testkit.Must(w.ClearFacts(w.ctx, owner, "m", engine.FactFilter{Name: "seen"}))
	testkit.Equal(t, "the records", w.records("fact")+w.records("expiry"), 0)
	testkit.Equal(t, "the name in another scope", w.recalled(bot, "r", engine.RunScope, "A"), "")
}

func TestAnUnreadableFactDoesNotExpire(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.MissionScope, hour)
	w.applied("A", `"bad"`)
	w.now.Add(2 * hour)
	w.began("sweeping", 1)
	testkit.Contains(t, w.recalled(bot, "r", engine.MissionScope, "A"), "is unreadable")
}

func TestOnlyAnAnswerThatStillCountsCanBeTakenBack(t *testing.T) {
	w := newWorld(t)
	retract := func(who, id string) error { return testkit.ErrorOf(w.Retract(w.ctx, id, w.proof(who, id))) }
	w.require(approvers.Requirement{Name: "lead"})
	_, given := w.approved(refund("A"), 1, engine.Terms{})
	wantCode(t, finite.ErrNotFound, retract("bob", given.ID))

	w.require(approvers.Requirement{Name: "cfo"}, approvers.Requirement{Name: "lead"})
	pair := w.asked(bot, w.admit(bot, refund("B"), 1))
	testkit.Must(w.approve("ann", pair[0], engine.Terms{}))
	testkit.Check(t, retract("ann", pair[0]))
	testkit.Equal(t, "pending requests", len(testkit.Must(w.Requests(w.ctx, owner, "m", engine.Page{})).Items), 2)
	testkit.Must(w.approve("ann", pair[0], engine.Terms{}))
	testkit.Must(w.Reject(w.ctx, pair[1], w.proof("bob", pair[1]), "no"))
	wantCode(t, engine.ErrRequestClosed, retract("ann", pair[0]))
	w.now.Add(24 * hour)
	wantCode(t, engine.ErrRequestClosed, retract("bob", pair[1]))
}
