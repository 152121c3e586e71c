package engine_test

import (
	"fmt"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A begunCall is one of the bot's, for an amount of 5.
type begunCall struct {
	engine.Dispatch
	w *world
}

func beginRefund(w *world, id, order string) begunCall {
	return begunCall{testkit.Must(w.begin(bot, engine.Call{OperationID: id, Action: refund(order), Amount: q(5)})), w}
}

func (c begunCall) report(who engine.Principal, report engine.Report) error {
	report.Ticket = c.Ticket
	return c.w.finish(who, c.OperationID, report)
}

func TestALateReportOnAnEarlierAttemptIsNotChargedToTheOpenOne(t *testing.T) {
	w := newWorld(t)
	first := beginRefund(w, "A", "A")
	testkit.Check(t, first.report(host, engine.Report{Effect: finite.NotApplied}))
	second := beginRefund(w, "A", "A")
	wantCode(t, finite.ErrResultConflict, first.report(host, engine.Report{Effect: finite.Applied}))
	testkit.Equal(t, "what is spent meanwhile", w.state().Summary.Spent, q(0))
	testkit.Check(t, second.report(host, engine.Report{Effect: finite.Applied}))
	testkit.Equal(t, "what is spent in the end", w.state().Summary.Spent, q(5))
}

func TestADaysSpendingCountsEveryCostAndOnlyAppliedCalls(t *testing.T) {
	w := newWorld(t)
	testkit.Check(t, beginRefund(w, "A", "A").report(host, engine.Report{Effect: finite.Applied, Cost: new(q(0))}))
	testkit.Check(t, beginRefund(w, "B", "B").report(host, engine.Report{Effect: finite.NotApplied, Cost: new(q(2))}))
	total := testkit.Must(w.Spending(w.ctx, owner, "m", q(0), engine.Page{})).Items[0]
	testkit.Equal(t, "the calls and their cost", fmt.Sprint(total.Calls, " ", total.Spent), "1 2")
}

func TestARequesterDoesNotConfirmItsOwnReportByRepeatingIt(t *testing.T) {
	w := newWorld(t)
	call := beginRefund(w, "A", "A")
	testkit.Check(t, call.report(bot, engine.Report{Effect: finite.Applied}))
	length := len(w.journal())
	testkit.Check(t, call.report(bot, engine.Report{Effect: finite.Applied, Result: []byte("1")}))
	testkit.Equal(t, "the journal's length", len(w.journal()), length)
}

func TestAnEmptyResultDoesNotHideAnEarlierOneFromFacts(t *testing.T) {
	w := newWorld(t)
	call := beginRefund(w, "A", "A")
	wantCode(t, finite.ErrExposureExceeded, call.report(host, engine.Report{Effect: finite.Applied, Cost: new(q(9)), Result: []byte("1")}))
	var seen string
	w.amend(func(query *engine.Query, _ *engine.Decision) error {
		if query.Result != nil {
			seen = string(query.Result.Value)
		}
		return nil
	})
	testkit.Check(t, call.report(owner, engine.Report{Effect: finite.Applied, Cost: new(q(9)), Result: []byte{}}))
	testkit.Equal(t, "the result that facts see", seen, "1")
}

func TestARepeatDoesNotTakeTheResultThatIsKeptForItsTwin(t *testing.T) {
	w := newWorld(t)
	testkit.Check(t, beginRefund(w, "first", "A").report(host, engine.Report{Effect: finite.Applied, Result: []byte("1")}))
	testkit.Check(t, beginRefund(w, "twin", "A").report(host, engine.Report{Effect: finite.Applied, Result: []byte("2"), Unreceived: true}))
	for _, want := range [][2]string{{"first", "1"}, {"another", "2"}} {
		_, err := w.Begin(w.ctx, bot, engine.Call{Mission: "m", OperationID: want[0], Action: refund("A")})
		testkit.Equal(t, "the result for "+want[0], string(wantCode(t, engine.ErrAlreadyApplied, err).Recorded.Result), want[1])
	}
}
