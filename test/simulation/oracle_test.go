package simulation

import (
	"cmp"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// judgeCommand says whether an accepted command should have been, and enacts it.
func (w *world) judgeCommand(m *mission, from *call, r rules, entry *engine.Entry, command finite.Command) {
	who := entry.Principal
	if settle, ok := command.(*finite.Settle); ok {
		w.judgeSettle(m, from, entry, settle)
		return
	}
	if finite.VerdictOf(command) == nil && !w.require(r.mayIssue(who, m, command), 7, "the policy does not let this principal issue it") {
		return
	}
	switch c := command.(type) {
	case *finite.StartRun:
		for _, other := range m.runs.all {
			w.require(other.state != finite.RunPaused || other.startedBy != who.ID, 7, "the starter of paused run %s started another", other.id)
		}
		w.require(m.runs.add(c.RunID, &run{id: c.RunID, startedBy: who.ID, state: finite.RunReady, plan: "initial", byAgent: who.Kind == engine.Agent}), 3, "a run was started again")
		if from.effect != nil {
			w.checkRun(m, from, c.RunID)
		}
	case *finite.ContinueRun:
		m.runs.byID[c.RunID].epoch++
	case *finite.ActivatePlan:
		m.runs.byID[c.RunID].plan = c.PlanID
	case *finite.Transition:
		m.runs.byID[c.RunID].state, m.runs.byID[c.RunID].movedBy = c.To, who
	case *finite.SetMissionState:
		if m.state = c.State; c.State == finite.Suspended {
			m.suspenders = append(m.suspenders, who.ID)
		} else {
			m.suspenders = nil
		}
	case *finite.IssueGrant:
		w.judgeGrant(m, c.Grant)
	case *finite.AmendMission:
		w.judgeAmendment(m, c)
	case *finite.RevokeGrant:
		m.grants.byID[c.GrantID].revoked = true
	case *finite.WithdrawApproval:
		if m.approvals.byID[c.ApprovalID].withdrawn = true; from.answer != nil {
			w.require(from.answer.genuine && slices.Contains(m.approvals.byID[c.ApprovalID].approvers, who.ID), 7, "the answer is not this person's to take back")
			w.note("approval withdrawn by taking an answer back")
		}
	case *finite.Admit:
		w.checkDefaults(m, from, c)
		w.judgeAdmit(m, from, r, who, c, m.events[cmp.Or(entry.PayloadAt, entry.Seq)-1])
		w.judgeBegin(m, from, r, entry, c.AttemptID)
	case *finite.Retry:
		o := m.operations.byID[c.OperationID]
		w.require(o.last().status == finite.AttemptFailed, 6, "an attempt that is %s was retried", o.last().status)
		w.require(int64(len(o.attempts)) < number(m.contract.MaxAttempts), 6, "there are too many attempts")
		w.checkGate(m, from, r, who, o, number(c.Amount))
		w.reserve(m, o, c.AttemptID, number(c.Amount))
		w.judgeBegin(m, from, r, entry, c.AttemptID)
	case *finite.Dispatch:
		w.judgeDispatch(m, from, r, entry, m.attempts.byID[c.AttemptID])
	}
}

func (w *world) judgeDispatch(m *mission, c *call, r rules, entry *engine.Entry, a *attempt) {
	w.require(a.status == finite.AttemptPrepared, 6, "an attempt that is %s was dispatched", a.status)
	w.require(a.epoch == a.operation.run.epoch, 6, "an attempt that was fenced off was dispatched")
	w.require(number(entry.Deadline) > m.time, 6, "the dispatch has no deadline")
	_, counts := m.memory.holdsRoom(a, m.time)
	w.require(counts, 3, "the attempt has left the span of a limit, so its room may be another's")
	w.checkGate(m, c, r, entry.Principal, a.operation, a.amount)
	a.status, a.deadline, a.operation.run.state = finite.AttemptDispatched, number(entry.Deadline), finite.RunRunning
	a.effects, m.expiries = r.effectsOf(a.operation.action), append(m.expiries, a.deadline)
	if m.now().attempt, m.now().dispatched = a, true; c.effect != nil {
		c.effect.dispatched = a
		if w.note("begun by " + entry.Type); c.onDispatch != nil {
			a.void = true
			c.onDispatch()
		}
	}
}

func (w *world) judgeAmendment(m *mission, amend *finite.AmendMission) {
	added := func(list, more []string) []string {
		return slices.Concat(list, slices.DeleteFunc(slices.Clone(more), func(item string) bool { return slices.Contains(list, item) }))
	}
	if !subset(amend.Resources, m.contract.Resources) || !subset(amend.Actions, m.contract.Actions) {
		w.note("mission widened")
	}
	m.contract.Actions, m.contract.Resources = added(m.contract.Actions, amend.Actions), added(m.contract.Resources, amend.Resources)
	if amend.Budget != nil {
		m.contract.Budget, m.limit = *amend.Budget, number(*amend.Budget)
		w.require(m.left() >= 0, 3, "the budget is less than is spent and reserved: %+v", m.account)
	}
	if amend.Deadline != nil {
		w.require(!amend.Deadline.Less(m.contract.Deadline), 3, "the deadline moved back")
		m.contract.Deadline = *amend.Deadline
	}
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}

func (w *world) judgeGrant(m *mission, issued finite.Grant) {
	g := &grant{Grant: issued, account: account{limit: number(issued.Limit)}}
	g.chain = []*grant{g}
	w.require(g.limit <= m.limit && !m.contract.Deadline.Less(g.ExpiresAt) &&
		subset(g.Actions, m.contract.Actions) && subset(g.Resources, m.contract.Resources), 3, "the grant exceeds the contract")
	if g.ParentID != "" {
		parent := m.grants.byID[g.ParentID]
		w.require(parent.CanDelegate && g.Depth.Less(parent.Depth) && g.limit <= parent.limit &&
			!g.NotBefore.Less(parent.NotBefore) && !parent.ExpiresAt.Less(g.ExpiresAt) &&
			subset(g.Actions, parent.Actions) && subset(g.Resources, parent.Resources), 3, "the grant exceeds its parent, %+v", parent.Grant)
		g.chain = append(g.chain, parent.chain...)
	}
	w.require(m.grants.add(g.ID, g), 3, "a grant was replaced, which resets its spending")
	if g.ExpiresAt != m.contract.Deadline || w.chance(3) {
		m.expiries = append(m.expiries, number(g.ExpiresAt))
	}
}

func (w *world) judgeAdmit(m *mission, c *call, r rules, who engine.Principal, admit *finite.Admit, payload *event) {
	o := &operation{
		id: admit.OperationID, requester: who, action: admit.Action, payload: payload,
		run: m.runs.byID[admit.RunID], grant: m.grants.byID[admit.GrantID], approval: m.approvals.byID[admit.ApprovalID],
	}
	w.require(m.operations.add(o.id, o), 6, "an operation was admitted again")
	w.require(admit.Subject == who.ID, 2, "the subject is not the sender")
	w.judgeCovered(m, c, r, o)
	w.checkGate(m, c, r, who, o, number(admit.Amount))
	if a := o.approval; a != nil {
		a.usesLeft--
		w.require(a.usesLeft >= 0, 4, "approval %s was used too often", a.id)
		if a.used {
			w.note("approval used again")
		}
		a.used = true
	}
	w.reserve(m, o, admit.AttemptID, number(admit.Amount))
}

// checkGate is what must hold at each admit, retry and dispatch.
func (w *world) checkGate(m *mission, c *call, r rules, who engine.Principal, o *operation, amount int64) {
	w.require(!o.payload.erased, 1, "the payload is erased, so no policy has judged it")
	w.require(m.state == finite.Open && o.run.working(), 7, "the mission is %s and the run %s", m.state, o.run.state)
	w.require(m.time < number(m.contract.Deadline), 5, "the mission's deadline has passed")
	w.require(r.mayCall(o.requester, o.action, amount), 5, "the policy in force, %+v, does not allow the action", r)
	w.require(who.Kind == engine.Host || (who.ID == o.requester.ID && r.mayCall(who, o.action, amount)), 2, "the sender may not act for %q", o.requester.ID)
	w.require(o.grant.Subject == o.requester.ID, 2, "the grant is %q's", o.grant.Subject)
	w.require(o.grant.inForce(m.time), 5, "a grant in the chain is revoked, expired or not yet valid")
	w.require(o.grant.lists(o.action), 3, "a grant in the chain does not list the action")
	w.require(!m.rejected(o.requester.ID, r.effectsOf(o.action)), 4, "a reviewer's rejection still stands")
	for _, effect := range r.effectsOf(o.action) {
		for _, other := range m.attempts.all {
			if other.inFlight() && other.operation.requester.ID == o.requester.ID && o.action.Capability != "read" {
				w.require(!slices.Contains(other.effects, effect), 6, "attempt %s, also %s, has no known outcome", other.id, effect)
			}
		}
	}

	needed, a := c.ruling.needs, o.approval
	if a == nil {
		w.require(len(needed) == 0 && !m.contract.RequiresApproval, 4, "the action has no approval")
		return
	}
	w.require(a.requester == o.requester.ID && a.run == o.run.id && a.action == actionText(o.action) && amount <= a.amount, 4, "what was approved is %+v", *a)
	w.require(!a.withdrawn && m.time < a.expires, 5, "approval %s is withdrawn or expired", a.id)
	if a.under != nil {
		w.checkStillCovered(m, c, r, o)
	}
	for _, rule := range []string{"looked", "clean", "limit spending"} {
		w.require(!slices.Contains(c.ruling.askers, rule) || slices.Contains(a.askers, rule), 4, "%q asks, and nobody was told of it", rule)
	}
	for _, need := range needed {
		w.require(slices.ContainsFunc(a.met, func(met approvers.Requirement) bool {
			return met.Name == need.Name && met.Version >= need.Version && met.Quorum >= need.Quorum
		}), 5, "the policy now needs %+v, and the approval has %+v", need, a.met)
	}
}

func (w *world) reserve(m *mission, o *operation, id string, amount int64) {
	w.require(!m.held(o.grant), 3, "an attempt has overrun the grant and is not settled")
	a := &attempt{id: id, operation: o, amount: amount, epoch: o.run.epoch, status: finite.AttemptPrepared, preparedAt: m.time}
	w.require(m.attempts.add(id, a), 6, "an attempt's id was used again")
	o.attempts, m.now().attempt, m.now().admitted = append(o.attempts, a), a, true
	for _, account := range m.accounts(o) {
		w.require(account.fits(amount), 3, "a limit is passed: %+v", *account)
		account.reserved += amount
	}
}
