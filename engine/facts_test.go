package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func applying(context.Context, engine.Dispatch) (engine.Outcome, error) {
	return engine.Applied(q(1)), nil
}

// learn offers a fact at every settlement, with the order as its key and the result as its value.
func (w *world) learn(scope engine.Scope, lasts engine.Span) {
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if decision.Learns = query.Type == "admit"; query.Type == "settle" {
			fact := engine.Fact{Name: "seen", Scope: scope, Lasts: lasts, Keys: []string{query.Action.Payload.Value()["order"].(string)}}
			if result := query.Result; result != nil && len(result.Value) > 0 {
				fact.Value, fact.Unreadable = result.Value, string(result.Value) == `"bad"`
				fact.Cause = "it is bad"
			}
			decision.Facts = []engine.Fact{fact}
		}
		return onlyOperatorsSettle(query, decision)
	})
}

// recalled returns a fact as a call of the principal's would see it.
func (w *world) recalled(who engine.Principal, run string, scope engine.Scope, key string) (value string) {
	defer w.amendment.Store(w.amendment.Load())
	w.amend(func(query *engine.Query, _ *engine.Decision) error {
		if query.Type == "admit" {
			found, err := query.Memory.Fact(engine.FactType{Name: "seen", Scope: scope}, key)
			if value = string(found); err != nil {
				value = err.Error()
			}
		}
		return nil
	})
	testkit.Must(w.Begin(w.ctx, who, engine.Call{Mission: "m", RunID: run, Action: refund("look")}, engine.DryRun()))
	return value
}

func (w *world) applied(order, result string) {
	w.t.Helper()
	dispatch := testkit.Must(w.begin(bot, engine.Call{RunID: "r", Action: refund(order)}))
	testkit.Check(w.t, w.finish(host, dispatch.OperationID, engine.Report{Ticket: dispatch.Ticket, Effect: finite.Applied, Result: []byte(result)}))
}

func (w *world) facts() string {
	var shown []string
	for _, fact := range testkit.Must(w.Facts(w.ctx, owner, "m", engine.Page{})).Items {
		shown = append(shown, fact.Key+"="+string(fact.Value)+fact.Unreadable)
	}
	slices.Sort(shown)
	return strings.Join(shown, " ")
}

func TestGuarantee5AFactIsSeenOnlyInItsScopeAndTime(t *testing.T) {
	for scope, want := range map[engine.Scope]string{engine.RunScope: "7,,", engine.RequesterScope: "7,7,", engine.MissionScope: "7,7,7"} {
		w := newWorld(t)
		w.learn(scope, hour)
		w.applied("A", "6")
		w.applied("A", "7")
		w.Engine = w.anotherEngine()
		w.now.Add(hour - 1)
		seen := []string{w.recalled(bot, "r", scope, "A"), w.recalled(bot, "other", scope, "A"), w.recalled(rival, "", scope, "A")}
		testkit.Equal(t, string(scope), strings.Join(seen, ","), want)
		testkit.Equal(t, "another key", w.recalled(bot, "r", scope, "B"), "")
		w.now.Add(1)
		testkit.Equal(t, "once expired", w.recalled(bot, "r", scope, "A")+w.facts(), "")
		w.began("later", 1)
		testkit.Equal(t, "the records", w.records("fact")+w.records("expiry"), 0)
	}
}

func TestOnlyTheFirstWordOfAHostOrOwnerThatACallWasAppliedMakesAFact(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.MissionScope, 0)
	report := func(who engine.Principal, id string, report engine.Report) {
		testkit.Check(t, w.finish(who, id, report))
	}
	own := w.began("own", 1)
	report(bot, "own", engine.Report{Ticket: own.Ticket, Effect: finite.Applied, Result: []byte("1")})
	report(host, "failed", engine.Report{Ticket: w.began("failed", 1).Ticket, Effect: finite.Applied, Failed: true})
	report(host, "not", engine.Report{Ticket: w.began("not", 1).Ticket, Effect: finite.NotApplied})
	report(host, "unknown", engine.Report{Ticket: w.began("unknown", 1).Ticket, Effect: finite.Unknown, Result: []byte("3")})
	report(host, "doubly", engine.Report{Ticket: w.began("doubly", 1).Ticket, Effect: finite.Unknown, Failed: true})
	report(owner, "doubly", engine.Report{Effect: finite.Applied})
	testkit.Equal(t, "the facts", w.facts(), "")

	report(host, "own", engine.Report{Ticket: own.Ticket, Effect: finite.Applied, Result: []byte("2")})
	report(owner, "unknown", engine.Report{Effect: finite.Applied})
	testkit.Equal(t, "the facts", w.facts(), "own=2 unknown=3")

	testkit.Must(w.ClearFacts(w.ctx, owner, "m", engine.FactFilter{Name: "seen"}))
	report(host, "own", engine.Report{Ticket: own.Ticket, Effect: finite.Applied, Result: []byte("2")})
	w.ok(host, &finite.Settle{AttemptID: "own", Effect: finite.Applied, ActualCost: q(1)})
	testkit.Equal(t, "the facts after repeats", w.facts(), "")
}

func TestGuarantee7AnAgentMakesNoFactEvenIfThePolicyLetsItSettle(t *testing.T) {
	w := newWorld(t)
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Type == "settle" {
			decision.Facts = []engine.Fact{{Name: "seen", Scope: engine.MissionScope, Keys: []string{""}}}
		}
		return nil
	})
	w.ok(bot, &finite.Settle{AttemptID: w.dispatched(refund("A"), 1).AttemptID, Effect: finite.Applied, ActualCost: q(1)})
	testkit.Equal(t, "the facts", w.facts(), "")
}

func TestAPersonWhoReportsOnlyAsTheRequesterMakesNoFact(t *testing.T) {
	w := newWorld(t)
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		decision.Allowed = query.Type != "settle"
		if query.Type == engine.TypeRead {
			decision.Facts = []engine.Fact{{Name: "seen", Scope: engine.MissionScope, Keys: []string{""}}}
		}
		return nil
	})
	person := engine.Principal{ID: bot.ID, Kind: engine.Human}
	testkit.Check(t, w.finish(person, "own", engine.Report{Ticket: w.began("own", 1).Ticket, Effect: finite.Applied}))
	testkit.Equal(t, "the facts", w.facts(), "")
}

func TestAFactOfAnotherTypeIsAnErrorOnlyUnderItsOwnName(t *testing.T) {
	w := newWorld(t)
	w.amend(func(_ *engine.Query, decision *engine.Decision) error {
		decision.Facts = []engine.Fact{{Name: "other", Scope: engine.MissionScope, Keys: []string{""}}}
		return nil
	})
	w.began("first", 1)
	testkit.Equal(t, "beside a fact of another name", w.recalled(bot, "r", engine.RunScope, "A"), "")
	w.learn(engine.MissionScope, 0)
	w.applied("A", "7")
	testkit.Contains(t, w.recalled(bot, "r", engine.RunScope, "A"), "another scope or key")
}

func TestAFactOfABeginningIsSetAtDispatchWhateverComesOfIt(t *testing.T) {
	w := newWorld(t)
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Action != nil && query.Type != "settle" {
			decision.Facts = []engine.Fact{{Name: "seen", Scope: engine.RunScope, Keys: []string{query.Action.Payload.Value()["order"].(string)}}}
		}
		return nil
	})
	admit := w.admit(bot, refund("A"), 1)
	w.ok(bot, admit)
	wantCode(t, finite.ErrGrantBudgetExhausted, testkit.ErrorOf(w.begin(bot, engine.Call{Action: refund("B"), Amount: q(2000)})))
	testkit.Equal(t, "before any dispatch", w.facts(), "")
	w.ok(host, &finite.Dispatch{AttemptID: admit.AttemptID})
	testkit.Check(t, w.finish(host, "C", engine.Report{Ticket: w.began("C", 1).Ticket, Effect: finite.NotApplied}))
	testkit.Equal(t, "the facts", w.facts(), "A=true C=true")
	testkit.Equal(t, "in the call's run", w.recalled(bot, "r", engine.RunScope, "A"), "true")
}

func TestGuarantee5AnUnreadableFactCannotBeReadInItsScopeUntilItIsCleared(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.RunScope, hour)
	w.applied("A", "1")
	w.applied("B", `"bad"`)
	w.applied("C", "3")
	w.now.Add(hour - 1)
	testkit.Contains(t, w.recalled(bot, "r", engine.RunScope, "A"), `"seen" is unreadable until an owner clears it`, "it is bad")
	testkit.Equal(t, "in another run", w.recalled(bot, "other", engine.RunScope, "A"), "")
	for _, c := range []struct {
		filter engine.FactFilter
		left   string
	}{
		{engine.FactFilter{Name: "see"}, "=it is bad A=1 C=3"},
		{engine.FactFilter{Name: "seen", Of: "other"}, "=it is bad A=1 C=3"},
		{engine.FactFilter{Name: "seen", Key: "C"}, "=it is bad A=1"},
		{engine.FactFilter{Name: "seen", Of: "r"}, ""},
	} {
		testkit.Must(w.ClearFacts(w.ctx, owner, "m", c.filter))
		testkit.Equal(t, fmt.Sprint(c.filter), w.facts(), c.left)
	}
	testkit.Equal(t, "who cleared it", w.last().Principal.ID, "owner")
	testkit.Equal(t, "the fact and what is left of it", fmt.Sprint(w.recalled(bot, "r", engine.RunScope, "A"), w.records("expiry")), "0")
}

func TestGuarantee7ClearingAFactNeedsAPermit(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.MissionScope, 0)
	w.applied("A", "1")
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		decision.Allowed = query.Type != engine.TypeClearFact
		return nil
	})
	w.onRecord(finite.ErrAuthorityDenied, func() error { return testkit.ErrorOf(w.ClearFacts(w.ctx, bot, "m", engine.FactFilter{Name: "seen"})) })
	testkit.Equal(t, "the facts", w.facts(), "A=1")
}

func TestMemoryIsShownOnlyToThoseWhoMayReadItsCall(t *testing.T) {
	w := newWorld(t)
	w.learn(engine.MissionScope, 0)
	w.applied("A", "1")
	w.limit(5, day, perOrder)
	w.began("B", 1)
	testkit.Equal(t, "the memory", w.facts()+" "+w.counts(), "A=1 B 1")
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		decision.Allowed = query.Action == nil
		return nil
	})
	testkit.Equal(t, "the memory", w.facts()+w.counts(), "")
}

func TestAResultThatIsOnlyObservedMakesFactsAndIsNotStored(t *testing.T) {
	w := newWorld(t)
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Result != nil {
			decision.Facts = []engine.Fact{{Name: "seen", Scope: engine.MissionScope, Keys: []string{"the-key"}, Value: query.Result.Value[1:3]}}
		}
		return nil
	})
	testkit.Check(t, w.finish(host, "A", engine.Report{Ticket: w.began("A", 1).Ticket, Effect: finite.Applied, Observed: []byte(`[42,"secret"]`)}))
	testkit.Equal(t, "the facts", w.facts(), "the-key=42")
	chained, _, _ := bytes.Cut(w.last().Line(), []byte(`"content":`))
	if !w.last().Withheld || bytes.Contains(w.last().Line(), []byte("secret")) || bytes.Contains(chained, []byte("the-key")) {
		t.Errorf("the entry is %s", w.last().Line())
	}
}

func TestAFullMemoryRefusesCallsThatWouldAddToItAndMarksWhatDoesNotFit(t *testing.T) {
	w := newWorld(t, func(w *world) { w.config.MaxMemory = 2 })
	w.limit(5, hour, perOrder)
	testkit.Check(t, errors.Join(w.try("A"), w.try("B"), w.try("A")))
	testkit.Contains(t, new(w.onRecord(engine.ErrMemoryFull, func() error { return w.try("C") })).Error(), "holds 2 counts and facts")

	w.now.Add(hour - 1)
	testkit.Check(t, w.try("A"))
	w.now.Add(1)
	w.learn(engine.MissionScope, 0)
	open := w.began("D", 1)
	w.applied("C", "1")
	wantCode(t, engine.ErrMemoryFull, w.try("E"))
	testkit.Check(t, w.finish(host, "D", engine.Report{Ticket: open.Ticket, Effect: finite.Applied}))
	testkit.Contains(t, w.recalled(bot, "r", engine.MissionScope, "C"), "unreadable", "may hold 2")
}

func TestMemoryAnswersOnlyWhileItsQueryIsDecided(t *testing.T) {
	w := newWorld(t)
	var kept engine.Memory
	w.amend(func(query *engine.Query, _ *engine.Decision) error {
		kept = query.Memory
		return nil
	})
	w.began("A", 1)
	if _, err := kept.Seen(engine.FactType{Name: "seen", Scope: engine.MissionScope}, ""); err == nil {
		t.Error("the memory still answers")
	}
}

func TestADecisionThatWouldRememberTooMuchIsRefused(t *testing.T) {
	charge := engine.Charge{Limit: "calls", Max: decimal(1), Within: hour}
	for name, wrong := range map[string]engine.Decision{
		"no scope":      {Facts: []engine.Fact{{Name: "f"}}},
		"a long key":    {Facts: []engine.Fact{{Name: "f", Scope: engine.RunScope, Keys: []string{strings.Repeat("k", 1025)}}}},
		"many keys":     {Facts: []engine.Fact{{Name: "f", Scope: engine.RunScope, Keys: make([]string, 10_001)}}},
		"a long value":  {Facts: []engine.Fact{{Name: "f", Scope: engine.RunScope, Value: bytes.Repeat([]byte("1"), 64<<10+1)}}},
		"no JSON":       {Facts: []engine.Fact{{Name: "f", Scope: engine.RunScope, Value: []byte("{")}}},
		"no span":       {Charges: []engine.Charge{{Limit: "calls"}}},
		"a limit twice": {Charges: []engine.Charge{charge, charge}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.amend(func(_ *engine.Query, decision *engine.Decision) error {
				decision.Facts, decision.Charges = wrong.Facts, wrong.Charges
				return nil
			})
			w.refused(engine.ErrAuthorization, bot, w.admit(bot, refund("A"), 1))
		})
	}
}
