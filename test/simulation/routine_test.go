package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// routine is a stretch of ordinary work: like calls in a row, with a host that reports at once and
// reviewers at their desks. Steps taken at random would seldom fill a limit or use up an approval.
func (w *world) routine(n *node, m *mission) {
	g := mostly(w, m.grants.all, func(g *grant) bool { return g.inForce(m.time) && m.hasRoom(g, 60) })
	if g == nil || w.depth > 0 || m.state != finite.Open {
		return
	}
	next := wish{w.worker(g.Subject), engine.Call{Mission: m.id, RunID: "desk of " + g.Subject, GrantID: g.ID}, omissions{w.chance(60), w.chance(70), w.chance(50)}}
	capability, resource, order, price := pick(w, capabilities...), "orders", w.IntN(len(orders)), pick[int64](w, screenedRefund, 21, 30)
	if a := mostly(w, m.approvals.all, func(a *approval) bool { return a.standing != nil && m.time < a.expires }); a != nil && w.chance(45) {
		next = a.wish
		capability, resource, order, price = next.Action.Capability, next.Action.Resource, orderOf(next.Action), max(priceOf(next.Action), 5)
	}
	for range 3 + w.IntN(6) {
		switch {
		case capability == "read" && w.chance(40):
			capability, price = pick(w, "refund", "delete"), screenedRefund
		case w.chance(12):
			capability = pick(w, "read", "read", "refund", "delete")
		case w.chance(50):
			order = w.IntN(len(orders))
		case w.chance(25):
			price = pick[int64](w, 5, screenedRefund, 21, 30)
		}
		next.OperationID, next.Action = w.newID("operation"), actionOn(capability, resource, order, price)
		if next.Amount = quantity(costOf(next.Action)); w.chance(20) {
			w.admitAhead(n, m, next)
		}
		c := w.try(n, m, next)
		if refusal := c.last(engine.RefusalEntry); refusal != nil && refusal.Refusal.Code == engine.ErrApprovalRequired && w.chance(80) {
			w.answerAll(n, m, c)
			c = w.try(n, m, next)
		} else if refusal != nil && refusal.Refusal.Code == finite.ErrExecutionBlocked {
			return
		}
		if n.dead.Load() || w.violation != "" {
			return
		}
		if a := c.effect.dispatched; a != nil && a.operation.approval != nil {
			given := cmp.Or(a.operation.approval.under, a.operation.approval)
			switch lot, s := w.IntN(100), given.standing; {
			case s == nil || s.covered+1 >= s.uses:
			case lot < 35:
				w.changeOffer(n, m, next)
			case lot < 55:
				w.straddle(n, m, next, given.expires)
			}
		}
		w.between(n, m, next)
	}
}

// changeOffer repeats a call under a release that offers less than its approval stands for, and then under the former rules.
func (w *world) changeOffer(n *node, m *mission, again wish) {
	former := w.inForce.rules
	if former.uses == 0 {
		return
	}
	less := former
	less.offer = pick(w, offer{}, offer{former.uses, 1, former.sameCustomer}, offer{max(former.uses-1, 2), former.span, former.sameCustomer}, offer{former.uses, former.span, !former.sameCustomer})
	for _, r := range []rules{less, former} {
		w.release(r, time.Time{})
		w.checkInForce()
		w.clock, again.OperationID = max(w.clock, m.time+1), w.newID("operation")
		w.clocksMoved()
		w.try(n, m, again)
	}
}

// admitAhead leaves a call to be dispatched, after whatever comes between.
func (w *world) admitAhead(n *node, m *mission, next wish) {
	if next.omits.run {
		next.RunID = cmp.Or(m.defaultRuns[next.who.ID], next.RunID)
	}
	w.send(n, &call{mission: m, who: next.who, command: &finite.Admit{
		RunID: next.RunID, OperationID: next.OperationID, AttemptID: w.newID("attempt"), GrantID: next.GrantID, Subject: next.who.ID, Action: next.Action, Amount: next.Amount,
	}})
	if o := m.operations.byID[next.OperationID]; o != nil && o.approval != nil && o.approval.under != nil && w.chance(40) {
		w.send(n, &call{mission: m, who: ann, command: &finite.WithdrawApproval{ApprovalID: o.approval.under.id}})
	}
	w.between(n, m, next)
}

// try makes a call and, if it runs, usually has the host tell the truth about it.
func (w *world) try(n *node, m *mission, next wish) *call {
	c := w.beginOf(m, next)
	dispatch, err := n.sendBegin(n.track(c))
	w.begun(n, c, dispatch, err)
	if a := c.effect.dispatched; a != nil && a.ticket != "" && a.inFlight() && w.chance(85) {
		said := &report{a, engine.Report{Ticket: a.ticket, Effect: finite.NotApplied}}
		if a.void = true; a.applied {
			truth := a.outcome()
			said.Effect, said.Cost, said.Result, said.Failed = truth.Effect, &truth.Cost, truth.Result, truth.Failed
		}
		if w.sendReport(n, m, host, said); a.reported > 0 && a.status.Open() {
			w.sendReport(n, m, ann, said)
		}
	}
	return c
}

func (w *world) answerAll(n *node, m *mission, c *call) {
	for _, ref := range c.last(engine.RefusalEntry).Refusal.Requests {
		r := m.requests.byID[ref.ID]
		for _, who := range slices.Backward(reviewers) {
			if _, answered := r.yes[who.ID]; !answered && len(r.yes) < r.Requirement.Quorum && m.mayAnswer(who, r) {
				w.answerAs(n, m, r, who, w.chance(93))
			}
		}
	}
}

// between is what may happen between two calls of a routine.
func (w *world) between(n *node, m *mission, last wish) {
	switch lot := w.IntN(100); {
	case lot < 20:
		w.clock = max(w.clock, m.time) + w.Int64N(3*second)
		w.clocksMoved()
	case lot < 40 && m.edge > m.time && m.edge < m.time+15*minute:
		if last.Action.Capability == "read" && w.chance(50) {
			// It is a delete that asks what a read has shown.
			last.Action = actionOn("delete", last.Action.Resource, orderOf(last.Action), 0)
			last.Amount = quantity(costOf(last.Action))
		}
		w.straddle(n, m, last, m.edge)
	case lot > 97:
		w.offerGood(n, m)
	case lot > 95:
		w.retract(n, m)
	}
}

// straddle makes the same call on both sides of the moment at which something ends.
func (w *world) straddle(n *node, m *mission, again wish, end int64) {
	for _, at := range []int64{end - 1, end}[w.IntN(2):] {
		w.clock, n.skew, again.OperationID = at, 0, w.newID("operation")
		w.clocksMoved()
		w.try(n, m, again)
	}
}
