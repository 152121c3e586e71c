package simulation

import (
	"cmp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A report is what somebody really said of an attempt.
type report struct {
	attempt *attempt
	engine.Report
}

func (r *report) wrongTicket() bool { return r.Ticket != "" && r.Ticket != r.attempt.ticket }

func (r *report) cost() int64 {
	switch {
	case r.Cost != nil:
		return number(*r.Cost)
	case r.Effect == finite.Applied:
		return r.attempt.amount
	}
	return 0
}

// isRequesters reports whether it is one of the two that a requester may make.
func (r *report) isRequesters(who engine.Principal) bool {
	return who.ID == r.attempt.operation.requester.ID && r.Ticket != "" &&
		(r.Effect == finite.Unknown || r.Effect == finite.Applied && r.cost() == r.attempt.amount)
}

var statusAfter = map[finite.Effect]finite.AttemptStatus{
	finite.Applied: finite.AttemptSucceeded, finite.NotApplied: finite.AttemptFailed, finite.Unknown: finite.AttemptUnknown,
}

// finish has hosts and owners tell the truth, and anybody else say what suits them.
func (w *world) finish(n *node, m *mission) {
	a := mostly(w, m.attempts.all, func(a *attempt) bool {
		return a.inFlight() && (a.ticket != "" || w.chance(30))
	})
	// A report on an erased read may spoil facts that the oracle takes to be always sound.
	if a == nil || a.operation.payload.erased && a.byRequester && a.operation.action.Capability == "read" {
		return
	}
	o := a.operation
	who, said := w.usually(pick(w, host, host, host, ann, o.requester, o.requester, o.requester)), &report{attempt: a}
	if a.charge > a.amount && a.reported == 0 && w.chance(50) {
		who = o.requester
	}
	switch lot := w.IntN(100); {
	case lot < 6:
		said.Ticket = "made up"
		if other := recent(w, m.attempts.all); other.operation != o {
			said.Ticket = cmp.Or(other.ticket, said.Ticket)
		}
	case lot < 70:
		said.Ticket = a.ticket
	}
	if said.Ticket == "" && a != o.last() {
		return
	}
	switch {
	case !maySettle(who, a):
		said.Effect, said.Result, said.Failed = pick(w, finite.Applied, finite.Applied, finite.NotApplied, finite.Unknown), []byte("invented"), w.chance(50)
		if said.Effect != finite.Unknown && w.chance(40) {
			said.Cost = new(quantity(max(0, a.amount+w.Int64N(3)-1)))
		}
	case w.chance(10):
		said.Effect = finite.Unknown
	case a.applied:
		truth := a.outcome()
		said.Effect, said.Result, said.Failed = truth.Effect, truth.Result, truth.Failed
		if a.charge != a.amount && (a.reported == 0 || w.chance(50)) {
			said.Cost = &truth.Cost
		}
	default:
		a.void, said.Effect = true, finite.NotApplied
	}
	o.reporters++
	if w.sendReport(n, m, who, said) && w.chance(20) {
		w.sendReport(n, m, who, said)
	}
	// The agent's word must not hide what the call really cost.
	if a.byRequester && a.applied && a.cost < a.charge {
		w.sendReport(n, m, host, &report{a, engine.Report{Effect: finite.Applied, Cost: new(quantity(a.charge))}})
	}
	if truth := a.outcome(); a.byRequester && a.applied && w.chance(60) {
		w.sendReport(n, m, host, &report{a, engine.Report{Effect: finite.Applied, Result: truth.Result, Failed: truth.Failed}})
	}
	o.reporters--
}

func (w *world) sendReport(n *node, m *mission, who engine.Principal, said *report) (accepted bool) {
	a := said.attempt
	c := n.track(&call{mission: m, who: who, report: said, output: toolOutput{string(said.Result), said.Failed}})
	outcome, err := n.Finish(w.ctx, who, m.id, a.operation.id, said.Report)
	if n.end(c, err); err != nil {
		w.checkAcknowledged(c, err, engine.CommandEntry)
		return false
	}
	w.require(!said.wrongTicket() && (maySettle(who, a) || who.ID == a.operation.requester.ID && said.Ticket != ""), 7, "%+v was told of attempt %s", who, a.id)
	w.require(a.status == statusAfter[said.Effect] && outcome.Effect == said.Effect, 9, "%s was acknowledged, and attempt %s is %s", said.Effect, a.id, a.status)
	w.require(a.status.Open() || number(outcome.Cost) == a.cost && min(said.cost(), a.amount) == min(a.cost, a.amount), 9, "the cost of attempt %s is %d", a.id, a.cost)
	if len(c.entries) == 0 {
		w.note("report repeated")
	}
	return true
}

// judgeReporter is the table of who may report what. It returns whether the sender is only the requester.
func (w *world) judgeReporter(c *call, entry *engine.Entry, a *attempt, settle *finite.Settle) (byRequester bool) {
	who, said := entry.Principal, c.report
	if byRequester = entry.Via == "requester"; byRequester {
		w.require(said.isRequesters(who) && a.reported == 0, 7, "a requester may not report this")
	} else {
		w.require(maySettle(who, a), 7, "this principal may not settle")
	}
	if said == nil {
		return byRequester
	}
	w.require(said.attempt == a && !said.wrongTicket() && settle.Effect == said.Effect && number(settle.ActualCost) == said.cost(), 9, "that is not what was reported")
	w.require(a.status != statusAfter[said.Effect] || a.byRequester && !byRequester, 9, "the same report changed the mission again")
	sender := map[engine.Kind]string{engine.Human: "owner", engine.Host: "host with the ticket"}[who.Kind]
	if byRequester {
		sender = "requester"
	} else if who.Kind == engine.Host && said.Ticket == "" {
		sender = "host without the ticket"
		w.require(said.Effect != finite.NotApplied || !a.inFlight() || c.permit.clock > a.deadline, 6, "the deadline, %d, has not passed", a.deadline)
	}
	w.note(sender + " reported " + string(settle.Effect))
	return byRequester
}

func (w *world) judgeSettle(m *mission, c *call, entry *engine.Entry, settle *finite.Settle) {
	a, cost, status := m.attempts.byID[settle.AttemptID], number(settle.ActualCost), statusAfter[settle.Effect]
	byRequester := w.judgeReporter(c, entry, a, settle)
	switch {
	case !a.status.Open():
		w.require(a.status == status && min(a.cost, a.amount) == min(cost, a.amount), 6, "a settled outcome was changed")
		if a.byRequester && entry.Via == "finish" {
			a.byRequester, a.toolOutput, m.now().applied = false, c.output, !c.output.failed
			w.note("requester's word confirmed")
		}
		return
	case status == finite.AttemptUnknown:
		w.require(a.inFlight(), 6, "an attempt that never ran has an unknown outcome")
		a.status = status
		return
	case !byRequester:
		// Hosts and owners here tell the truth, so a wrong outcome is the engine's guess.
		w.require(a.applied == (status == finite.AttemptSucceeded), 6, "the outside world has applied = %t", a.applied)
		w.require(a.applied || a.void || a.status == finite.AttemptPrepared, 6, "the effect may still be on its way")
		w.require(cost <= a.amount || entry.Principal.Kind == engine.Human, 4, "the cost is above the %d reserved", a.amount)
		w.require(!a.applied || cost == a.charge || cost == min(a.charge, a.amount), 3, "the effect cost %d", a.charge)
	}
	a.byRequester = byRequester
	a.keep(c.output)
	m.release(a, status)
	m.now().applied = status == finite.AttemptSucceeded && !byRequester && !a.failed
	if m.charge(a, max(cost, a.reported)); a.cost > a.amount {
		w.note("overrun settled")
	}
	if cost > 0 && len(a.operation.grant.chain) > 1 {
		w.note("delegated grant spent")
	}
}

func (a *attempt) keep(output toolOutput) {
	a.toolOutput = toolOutput{cmp.Or(output.result, a.result), output.failed || a.failed}
}

// release ends an attempt's reservation. What it has overrun stays counted.
func (m *mission) release(a *attempt, status finite.AttemptStatus) {
	a.status = status
	for _, account := range m.accounts(a.operation) {
		account.reserved -= a.amount
	}
}

// charge sets how much of an attempt counts as spent.
func (m *mission) charge(a *attempt, cost int64) {
	for _, account := range m.accounts(a.operation) {
		account.spent += cost - a.cost
	}
	a.cost = cost
}

// judgeRefusedReport is for a settlement that the policy had nothing against. Some of those count all the same.
func (w *world) judgeRefusedReport(m *mission, c *call, entry *engine.Entry, settle *finite.Settle) {
	a, cost, said := m.attempts.byID[settle.AttemptID], number(settle.ActualCost), c.report
	var want finite.Code
	if a.status == finite.AttemptFailed && settle.Effect == finite.Applied && entry.Refusal.Code == finite.ErrResultConflict {
		a.operation.disputed = true
	}
	switch {
	case entry.Via == "requester":
		w.require(!said.isRequesters(c.who) || !a.inFlight() || a.reported > 0, 7, "a requester may report this")
		w.note("requester's report refused")
		return
	case !a.status.Open():
		if want = finite.ErrResultConflict; a.byRequester && cost > a.cost {
			m.charge(a, cost)
			w.note("overrun after the requester's report")
		}
	case a.status == finite.AttemptPrepared && settle.Effect != finite.NotApplied:
		want = finite.ErrAttemptState
	case cost > a.amount && entry.Principal.Kind == engine.Host:
		want, a.reported = finite.ErrExposureExceeded, max(a.reported, cost)
		a.keep(c.output)
		m.charge(a, a.reported-a.amount)
	case said != nil && said.Ticket == "" && c.who.Kind == engine.Host && settle.Effect == finite.NotApplied && a.inFlight():
		if w.permits[entry.Decision.Reasons[0]].clock <= a.deadline || a.adapterOn != nil {
			want = engine.ErrOutcomeUnknown
		}
		w.note("host without the ticket was too early")
	}
	w.require(entry.Refusal.Code == want, 7, "the report should have ended with the code %q", want)
}

// judgeLapse is for the one command that needs no permit, and that no caller sends.
func (w *world) judgeLapse(m *mission, entry *engine.Entry) {
	settle := entry.Parsed.(*finite.Settle)
	a := m.attempts.byID[settle.AttemptID]
	w.require(samePrincipal(entry.Principal, host) && settle.Effect == finite.NotApplied && settle.ActualCost.IsZero(), 7, "a lapse only frees, in the host's name")
	w.require(a.status == finite.AttemptPrepared, 6, "an attempt that is %s lapsed", a.status)
	w.require(number(entry.Time) >= a.preparedAt+dispatchWindow, 6, "an attempt of %d lapsed early", a.preparedAt)
	m.revision++
	m.release(a, finite.AttemptFailed)
	w.note("attempt lapsed")
}
