package simulation

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// witness holds each entry of a durable batch to the guarantees, and then
// enters it in the oracle's accounts.
func (w *world) witness(n *node, batch engine.Batch) {
	defer w.catch()
	m := w.mission(batch.Mission)
	var callers []*call
	for _, line := range batch.Entries {
		w.narratef("%s", line)
		entry, err := engine.ParseEntry(bytes.Clone(line))
		if w.violation != "" || !w.require(err == nil, 9, "%v: %s", err, line) {
			return
		}
		m.events = append(m.events, &event{seq: entry.Seq, time: number(entry.Time)})
		c := w.judge(n, m, entry, int(batch.After))
		if m.remember(c, entry); c != nil && !slices.Contains(callers, c) {
			callers = append(callers, c)
		}
		w.require(m.covering == nil || entry.Via == "standing", 4, "a covered call's approval is not followed by the call")
		w.require(entry.Seq == uint64(len(m.journal)+1) && entry.Prev == m.head(), 9, "the chain is broken")
		w.require(entry.Revision == m.revision, 9, "the revision should be %d", m.revision)
		err = w.rebuilder.Apply(w.ctx, entry)
		w.require(err == nil, 9, "the entry does not replay: %v", err)
		if w.violation != "" {
			w.violation += "\n" + string(line)
		}
		m.journal = append(m.journal, entry)
	}
	if len(callers) > 1 {
		w.note("batch of several calls")
	}
}

func (w *world) judge(n *node, m *mission, entry *engine.Entry, decidedOn int) *call {
	w.require(number(entry.Time) >= m.time, 5, "the mission's time went back from %d", m.time)
	if entry.Via == "lapse" {
		w.judgeLapse(m, entry)
		return nil
	}
	// Only what the policy let someone try moves the mission's time.
	if tried := entry.Decision != nil && entry.Decision.Permits() && entry.Type != engine.TypeRead; entry.Kind != engine.ClosureEntry && entry.Kind != engine.ErasureEntry && (tried || entry.Refusal == nil) {
		m.time = number(entry.Time)
	}
	if len(entry.Swept) > 0 {
		// What it may remove shows in the decisions and the readings that follow.
		w.require(samePrincipal(entry.Principal, host) && len(entry.Cleared) == 0, 7, "a sweep clears nothing, and is in the host's name")
		w.note("memory swept")
		return nil
	}
	command := m.commandOf(entry)
	c := n.callBehind(m, entry, command)
	if !w.require(c != nil, 2, "no call in progress accounts for this principal and command") {
		return nil
	}
	c.entries, m.now().asked = append(c.entries, entry), m.questionOf(entry, command)
	w.judgeAsked(m, c, entry)
	switch entry.Kind {
	case engine.MissionEntry:
		w.checkPermit(entry, decidedOn)
		w.require(owns(entry.Principal, m.contract.Resources...), 7, "only an owner creates a mission")
	case engine.CommandEntry:
		m.revision++
		w.seen["accepted "+entry.Type]++
		if entry.Via == "standing" {
			w.judgeCover(m, c, entry)
		} else if entry.RequestID != "" {
			w.judgeFulfilment(m, c, entry, command)
		} else if given := w.checkPermit(entry, decidedOn); given != nil {
			w.checkAttribution(entry, given.release)
			w.checkAsked(entry, given)
			c.permit = given
			w.judgeCommand(m, c, given.release.rules, entry, command)
		}
	case engine.RefusalEntry:
		w.seen["refused "+string(entry.Refusal.Code)]++
		w.judgeRefusal(m, c, entry, command)
	case engine.RequestEntry:
		if entry.Request.Proposal != nil {
			w.checkPermit(entry, decidedOn)
		}
		w.judgeRequest(m, c, entry)
	case engine.AnswerEntry:
		c.permit = w.checkPermit(entry, decidedOn)
		w.judgeAnswer(m, c, entry)
	case engine.RetractionEntry:
		w.checkPermit(entry, decidedOn)
		w.judgeRetraction(m, c)
	case engine.MemoryEntry:
		w.checkPermit(entry, decidedOn)
		w.judgeClearance(m, c, entry)
	case engine.ResultEntry:
		w.require(false, 9, "a result was kept, though nobody said that it went unreceived")
	case engine.ErasureEntry:
		w.judgeErasure(m, c, entry)
	case engine.ClosureEntry:
		w.seen["closure "+string(entry.Closed)]++
		if entry.Closed == engine.Covered {
			w.judgeCoveredRequest(m, m.requests.byID[entry.RequestID])
		}
		m.close(m.requests.byID[entry.RequestID], entry.Closed == engine.Expired)
	}
	return c
}

// commandOf returns an entry's command with its payload.
func (m *mission) commandOf(entry *engine.Entry) finite.Command {
	admit, ok := entry.Parsed.(*finite.Admit)
	if !ok {
		return entry.Parsed
	}
	whole := *admit
	whole.Action = *m.actionOf(entry)
	return &whole
}

// actionOf follows an entry to the one that holds its payload.
func (m *mission) actionOf(entry *engine.Entry) *finite.Action {
	action := *entry.Action()
	if entry.PayloadAt != 0 {
		held := m.journal[entry.PayloadAt-1].Action()
		action.Payload, action.Preconditions = held.Payload, held.Preconditions
	}
	return &action
}

func (w *world) judgeRefusal(m *mission, c *call, entry *engine.Entry, command finite.Command) {
	switch q := m.now().asked; entry.Refusal.Code {
	case engine.ErrApprovalRequired:
		under := w.decisions[entry.Decision.Reasons[0]].rules
		// The requests that it opened came just before it, on this decision.
		for _, earlier := range c.entries[c.decidedBefore:] {
			if earlier.Kind == engine.RequestEntry {
				r := m.requests.byID[earlier.RequestID]
				r.effects, r.under, r.offer, r.kind, r.askers = under.effectsOf(q.action), under, under.offerFor(q.action), under.kindOf(q, c.ruling), c.ruling.askers
			}
		}
		w.checkWorthAsking(m, c, under)
	case finite.ErrApprovalInvalid:
		w.noteStopped(m, w.decisions[entry.Decision.Reasons[0]].rules, command)
	case engine.ErrApprovalRejected:
		w.require(q == nil || m.rejected(q.requester.ID, w.decisions[entry.Decision.Reasons[0]].rules.effectsOf(q.action)), 4, "no rejection stands")
		if q != nil && slices.ContainsFunc(m.requests.all, func(r *request) bool {
			return r.rejecter != "" && m.events[r.openedAt-1].erased && r.Action != nil && r.Requester.ID == q.requester.ID && effectOf(*r.Action) == effectOf(q.action)
		}) {
			w.note("rejection outlasts an erasure")
		}
	case engine.ErrLimitReached:
		if dispatch, bare := command.(*finite.Dispatch); bare {
			must, _ := m.memory.holdsRoom(m.attempts.byID[dispatch.AttemptID], m.time)
			w.require(!must, 3, "the attempt still counts")
			w.note("dispatch too late for its limit")
		} else {
			w.require(w.decisions[entry.Decision.Reasons[0]].LimitReached, 3, "the policy found room")
		}
	default:
	}
	if c.report != nil {
		w.require((entry.Refusal.Code == engine.ErrTicketInvalid) == c.report.wrongTicket() || c.who.Missions != nil, 7, "the ticket was %q", c.report.Ticket)
	}
	if settle, ok := command.(*finite.Settle); ok && entry.Permitted() {
		w.judgeRefusedReport(m, c, entry, settle)
	} else if c.effect != nil && !ok && entry.Permitted() {
		w.judgeRefusedBegin(m, c, entry.Refusal.Code)
	}
}

// checkPermit returns the permit that really allowed an entry, just now.
func (w *world) checkPermit(entry *engine.Entry, decidedOn int) *permit {
	if !w.require(entry.Decision != nil && len(entry.Decision.Reasons) > 0, 1, "nothing decided this") {
		return nil
	}
	id := entry.Decision.Reasons[0]
	given, ok := w.permits[id]
	delete(w.permits, id)
	if !w.require(ok, 1, "the authorizer gave no permit for this, or it has been used before") {
		return nil
	}
	w.require(given.principal == entry.Principal.ID, 2, "the permit was for %q", given.principal)
	w.require(given.journalLength == decidedOn, 5, "the permit was given %d entries ago", decidedOn-given.journalLength)
	w.require(number(entry.Time) >= given.clock, 5, "the clock already showed %d", given.clock)
	w.require(entry.Principal.Missions == nil, 2, "the principal is confined to other missions")
	w.require(strings.HasPrefix(entry.Decision.Context.PolicyRevision, given.release.Revision+"@"), 8, "%s is the release in force", given.release.Revision)
	w.require(entry.Decision.Context.Actor == entry.Principal.ID, 9, "the decision names another actor")
	return &given
}

// checkAsked holds a permit to the question that it answered.
func (w *world) checkAsked(entry *engine.Entry, given *permit) {
	asked := entry.Type
	if entry.Via == "requester" {
		asked = engine.TypeRead
	}
	w.require(given.queryType == asked && given.dispatches == (entry.Via == "begin"), 1, "the policy was asked about something else: %+v", *given)
}

func (w *world) checkAttribution(entry *engine.Entry, release *release) {
	context := entry.Decision.Context
	w.require(context.Actor == entry.Principal.ID && strings.HasPrefix(context.PolicyRevision, release.Revision+"@") && !bytes.Contains(entry.Line(), []byte("forged")),
		2, "the command's context is not the engine's")
}

// audit compares the store with the oracle's accounts and with the replayed journals.
func (w *world) audit() {
	for _, m := range w.missions {
		if len(m.journal) == m.audited || w.violation != "" {
			continue
		}
		m.audited = len(m.journal)
		for read := 0; ; {
			lines := testkit.Must(w.store.Journal(w.ctx, m.id, uint64(read), 1000))
			for _, line := range lines {
				w.require(read < len(m.journal) && bytes.Equal(line, m.storedLine(read)), 9, "entry %d of %s has changed", read+1, m.id)
				read++
			}
			if len(lines) == 0 {
				w.require(read == len(m.journal), 9, "%s has lost entries", m.id)
				break
			}
		}
		difference := testkit.Must(w.rebuilder.Compare(w.ctx, w.store, m.id))
		w.require(difference == "", 9, "the records of %s do not follow from its journal: %s", m.id, difference)

		state := testkit.Must(audit.Snapshot(w.ctx, w.store, m.id))
		w.checkAccount(m.id, m.account, state.Summary.Spent, state.Summary.Reserved)
		for _, g := range m.grants.all {
			w.checkAccount(g.ID, g.account, state.Grants[g.ID].Spent, state.Grants[g.ID].Reserved)
		}
		for _, a := range m.attempts.all {
			w.require(state.Attempts[a.id].Status == a.status, 6, "attempt %s is stored as %s, not %s", a.id, state.Attempts[a.id].Status, a.status)
		}
		w.require(bytes.Equal(testkit.Must(json.Marshal(state.Contract)), testkit.Must(json.Marshal(m.contract))), 3, "the contract is %+v, not %+v", state.Contract, m.contract)
		w.checkCallList(m)
		w.checkMemory(m)
	}
}

// checkCallList holds the newest calls, as a reader sees them, to the oracle's.
func (w *world) checkCallList(m *mission) {
	outcomes := map[finite.AttemptStatus]engine.CallOutcome{
		finite.AttemptPrepared: "open", finite.AttemptDispatched: "open", finite.AttemptUnknown: "unknown",
		finite.AttemptSucceeded: "applied", finite.AttemptFailed: "not-applied",
	}
	unseen := slices.DeleteFunc(slices.Clone(m.attempts.all), func(a *attempt) bool { return a != a.operation.last() })
	for _, listed := range testkit.Must(testkit.NewEngine(engine.Config{Store: w.store}).Calls(w.ctx, host, m.id, engine.CallFilter{}, engine.Page{Limit: 40})).Items {
		if listed.Outcome == "refused" {
			continue
		}
		a := unseen[len(unseen)-1]
		unseen = unseen[:len(unseen)-1]
		o, outcome := a.operation, outcomes[a.status]
		if o.disputed && a.status == finite.AttemptFailed {
			outcome = "unknown"
		}
		w.require((listed.Payload == nil) == o.payload.erased, 9, "call %s is listed with the payload %v", o.id, listed.Payload)
		w.require(listed.ID == o.id && listed.Requester == o.requester.ID && (listed.Payload == nil || listed.Payload.String() == o.action.Payload.String()) &&
			number(listed.Amount) == a.amount && listed.Outcome == outcome && (a.status.Open() || number(*listed.Cost) == a.cost),
			9, "call %s is listed as %+v", o.id, listed)
	}
}

func (w *world) checkAccount(name string, want account, spent, reserved finite.Quantity) {
	w.require(number(spent) == want.spent && number(reserved) == want.reserved,
		3, "%s shows %s spent and %s reserved, not %d and %d", name, spent, reserved, want.spent, want.reserved)
}
