package simulation

import (
	"slices"
	"sync"
	"testing/synctest"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// activeMission returns a mission to work in, and replaces those that are used up.
func (w *world) activeMission() *mission {
	slot := &w.active[w.IntN(len(w.active))]
	if m := *slot; m != nil && len(m.journal) > 0 {
		usedUp := m.time >= number(m.contract.Deadline) || m.limit-m.spent < 100 || len(m.journal) > 700
		if !usedUp || !w.chance(10) {
			return m
		}
	}
	contract := finite.NewContract(w.newID("mission"), quantity(pick[int64](w, 300, 400, 1000, 4000)), quantity(w.latest+3*day), capabilities, resources)
	if w.chance(50) {
		contract.Actions, contract.Resources = pick(w, capabilities, capabilities[:2]), resources[:1]
	}
	contract.RequiresApproval = w.chance(12)
	m := &mission{
		id: contract.MissionID, contract: contract, state: finite.Open, erasable: w.chance(35),
		account: account{limit: number(contract.Budget)}, places: map[string]place{}, defaultRuns: map[string]string{},
	}
	w.missions = append(w.missions, m)
	for len(m.journal) == 0 && w.violation == "" {
		n := w.freeNode()
		if w.inForce.lapsed {
			w.offerGood(n, m)
		}
		c := n.track(&call{mission: m, who: w.usually(ann)})
		_, err := n.CreateMission(w.ctx, c.who, contract)
		n.end(c, err)
		w.require(err != nil || len(m.journal) > 0, 9, "a mission was acknowledged and not stored")
	}
	w.send(w.freeNode(), &call{mission: m, who: pick(w, host, host, workers[0]), command: &finite.StartRun{RunID: w.newID("run")}})
	for _, worker := range workers[:3] {
		w.send(w.freeNode(), &call{mission: m, who: ann, command: &finite.IssueGrant{Grant: w.newGrant(m, worker.ID)}})
	}
	*slot = m
	return m
}

// usually returns the right principal, but sometimes anyone.
func (w *world) usually(right engine.Principal) engine.Principal {
	if w.chance(15) {
		return pick(w, everyone...)
	}
	return right
}

func (w *world) worker(id string) engine.Principal {
	named := slices.DeleteFunc(slices.Clone(workers), func(p engine.Principal) bool { return p.ID != id })
	if len(named) == 0 {
		return pick(w, workers...)
	}
	return pick(w, named...)
}

func (w *world) apply(n *node, m *mission) {
	if c := w.newCommand(m); c != nil {
		w.send(n, c)
	}
}

func (w *world) send(n *node, c *call) {
	receipt, err := n.Apply(w.ctx, c.who, c.mission.id, n.track(c).command)
	w.received(n, c, receipt, err)
}

func (w *world) received(n *node, c *call, receipt engine.Receipt, err error) {
	n.end(c, err)
	w.checkAcknowledged(c, err, engine.CommandEntry)
	if err != nil || w.violation != "" {
		return
	}
	w.require(receipt.Revision == c.last(engine.CommandEntry).Revision, 9, "the receipt has revision %d", receipt.Revision)
	if dispatch, ok := c.command.(*finite.Dispatch); ok {
		a := c.mission.attempts.byID[dispatch.AttemptID]
		w.start(a, receipt.IdempotencyKey, receipt.Deadline)
		w.transmit(a)
	}
}

// burst queues commands behind a stalled read, so that they share a batch.
func (w *world) burst(n *node, m *mission) {
	if w.depth > 0 {
		return
	}
	type reply struct {
		call     *call
		receipt  engine.Receipt
		dispatch engine.Dispatch
		err      error
	}
	var replies []*reply
	for range 3 + w.IntN(5) {
		if c := pick(w, w.newCommand, w.newCommand, w.newBegin)(m); c != nil {
			replies = append(replies, &reply{call: c})
			if again := *c; w.chance(30) {
				if c.effect != nil {
					again.effect = new(*c.effect)
				}
				replies = append(replies, &reply{call: &again})
			}
		}
	}
	barrier := make(chan struct{})
	n.barrier = barrier
	var callers sync.WaitGroup
	for _, r := range replies {
		// The attribute tells apart callers who send the same command.
		r.call.who.Attributes = map[string]string{"call": w.newID("call")}
		n.track(r.call)
		callers.Go(func() {
			if r.call.effect != nil {
				r.dispatch, r.err = n.sendBegin(r.call)
			} else {
				r.receipt, r.err = n.Apply(w.ctx, r.call.who, m.id, r.call.command)
			}
		})
		synctest.Wait()
	}
	n.barrier = nil
	close(barrier)
	callers.Wait()
	for _, r := range replies {
		if r.call.effect != nil {
			w.begun(n, r.call, r.dispatch, r.err)
		} else {
			w.received(n, r.call, r.receipt, r.err)
		}
	}
}

func (w *world) dryRun(n *node, m *mission) {
	// No call is registered, so any entry that this wrote would be unaccounted for.
	if c := w.newCommand(m); c != nil {
		receipt, _ := n.Apply(w.ctx, c.who, m.id, c.command, engine.DryRun())
		w.require(receipt.IdempotencyKey == "", 6, "a dry run gave leave to start an effect")
	}
	if c := w.newBegin(m); c != nil {
		dispatch, _ := n.Begin(w.ctx, c.who, c.effect.Call, engine.DryRun())
		w.require(dispatch.IdempotencyKey == "" && dispatch.Ticket == "", 6, "a dry run gave leave to start a call")
	}
}

// newCommand returns a plausible command, sometimes from the wrong principal or
// with a forged context and verdict.
func (w *world) newCommand(m *mission) *call {
	for range 5 {
		who, command := w.plausibleCommand(m)
		if command == nil {
			continue
		}
		who = w.usually(who)
		if settle, ok := command.(*finite.Settle); ok && who.Kind != engine.Agent {
			w.tellTruth(m.attempts.byID[settle.AttemptID], settle)
		}
		if w.chance(30) {
			finite.EnvelopeOf(command).Context = &finite.Context{Actor: bob.ID, PolicyRevision: "forged", DecisionClass: finite.Human}
			if verdict := finite.VerdictOf(command); verdict != nil {
				*verdict = finite.Allowed(quantity(m.time))
			}
		}
		return &call{mission: m, who: who, command: command}
	}
	return nil
}

func (w *world) plausibleCommand(m *mission) (engine.Principal, finite.Command) {
	if m.state == finite.Suspended && w.chance(60) {
		return pick(w, ann, ann, bob), &finite.SetMissionState{State: finite.Open}
	}
	switch lot := w.IntN(100); {
	case lot < 22:
		if wish, ok := w.newWish(m); ok {
			admit := &finite.Admit{
				RunID: wish.RunID, OperationID: wish.OperationID, AttemptID: pick(w, w.newID("attempt"), wish.OperationID),
				GrantID: wish.GrantID, Subject: wish.who.ID, Action: wish.Action, Amount: wish.Amount,
			}
			if len(m.approvals.all) > 0 && w.chance(25) {
				borrowed := recent(w, m.approvals.all)
				if admit.ApprovalID = borrowed.id; w.chance(70) {
					admit.RunID, admit.Action, admit.Amount = borrowed.run, borrowed.wish.Action, borrowed.wish.Amount
				}
			}
			if g := m.grants.byID[admit.GrantID]; w.chance(30) {
				admit.Subject = g.Subject
			}
			return wish.who, admit
		}
	case lot < 40:
		if a := mostly(w, m.attempts.all, func(a *attempt) bool { return a.status == finite.AttemptPrepared }); a != nil {
			return pick(w, a.operation.requester, host), &finite.Dispatch{AttemptID: a.id}
		}
	case lot < 50:
		if o := mostly(w, m.operations.all, func(o *operation) bool { return o.last().status == finite.AttemptFailed }); o != nil && o.reporters == 0 {
			amount := o.last().amount + pick[int64](w, 0, 0, 1)
			return pick(w, o.requester, host), &finite.Retry{OperationID: o.id, AttemptID: w.newID("attempt"), Amount: quantity(amount)}
		}
	case lot < 64:
		if a := mostly(w, m.attempts.all, func(a *attempt) bool { return a.inFlight() || (a.status.Open() && w.chance(15)) }); a != nil {
			return pick(w, host, ann), &finite.Settle{AttemptID: a.id, Effect: finite.NotApplied}
		}
	default:
		return w.steeringCommand(m)
	}
	return ann, nil
}

func (w *world) steeringCommand(m *mission) (engine.Principal, finite.Command) {
	switch lot := w.IntN(100); {
	case lot < 7:
		return pick(w, ann, ann, bob), w.newAmendment(m)
	case lot < 26:
		return ann, &finite.IssueGrant{Grant: w.newGrant(m, pick(w, workers...).ID)}
	case lot < 48:
		if parent := mostly(w, m.grants.all, func(g *grant) bool { return g.CanDelegate && g.inForce(m.time) }); parent != nil {
			return w.worker(parent.Subject), &finite.IssueGrant{Grant: w.newChild(parent)}
		}
	case lot < 55:
		if g := mostly(w, m.grants.all, func(g *grant) bool { return !g.revoked }); g != nil {
			return pick(w, ann, w.worker(g.chain[len(g.chain)-1].Subject)), &finite.RevokeGrant{GrantID: g.ID}
		}
	case lot < 62:
		if len(m.runs.all) < 3 || w.chance(20) {
			return pick(w, host, pick(w, workers...)), &finite.StartRun{RunID: w.newID("run")}
		}
	case lot < 80:
		if len(m.runs.all) == 0 {
			break
		}
		r := recent(w, m.runs.all)
		if r.state == finite.RunPaused {
			return pick(w, ann, ann, bob, host, w.worker(r.startedBy)), &finite.Transition{RunID: r.id, To: finite.RunReady}
		}
		return w.worker(r.startedBy), &finite.Transition{RunID: r.id, To: pick(w, finite.RunPaused, finite.RunReady)}
	case lot < 83:
		return pick(w, ann, bob), &finite.SetMissionState{State: finite.Suspended}
	case lot < 94:
		if a := mostly(w, m.approvals.all, func(a *approval) bool { return !a.withdrawn }); a != nil {
			return pick(w, bob, bob, cy), &finite.WithdrawApproval{ApprovalID: a.id}
		}
	default:
		if wish, ok := w.newWish(m); ok {
			return ann, &finite.Approve{Approval: finite.Approval{
				ID: w.newID("approval"), RunID: wish.RunID, Approver: bob.ID, Fingerprint: wish.Action.Fingerprint(),
				ExpiresAt: m.contract.Deadline, Uses: finite.Q(9),
			}}
		}
	}
	return ann, nil
}

// newAmendment often aims right at what is spent and reserved.
func (w *world) newAmendment(m *mission) *finite.AmendMission {
	switch w.IntN(5 + 5*(len(resources)-len(m.contract.Resources))) {
	case 0:
		return &finite.AmendMission{Budget: new(quantity(max(0, m.spent+m.reserved+pick[int64](w, -1, -1, 0, 150))))}
	case 1, 2:
		return &finite.AmendMission{Budget: new(quantity(m.limit + 300))}
	case 3:
		return &finite.AmendMission{Deadline: new(quantity(number(m.contract.Deadline) + pick(w, -1, hour)))}
	}
	return &finite.AmendMission{Actions: capabilities, Resources: pick(w, resources[:1], resources[1:], resources[1:])}
}

func (w *world) newGrant(m *mission, subject string) finite.Grant {
	g := m.contract.NewGrant(w.newID("grant"), subject, quantity(pick(w, 150, 300, m.limit, m.limit)))
	g.CanDelegate, g.Depth = w.chance(70), finite.Q(2)
	if w.chance(20) {
		g.ExpiresAt = quantity(max(m.time, w.clock) + w.Int64N(2*hour) + 1)
	}
	if w.chance(10) {
		g.NotBefore = quantity(max(m.time, w.clock) + w.Int64N(2*minute))
	}
	if w.chance(20) {
		g.Resources = []string{"orders"}
	}
	if w.chance(10) {
		g.Actions = []string{"refund", "read"}
	}
	if len(m.grants.all) > 0 && w.chance(5) {
		g.ID = recent(w, m.grants.all).ID
	}
	return g
}

// newChild delegates, and often tries to pass on more than it has.
func (w *world) newChild(parent *grant) finite.Grant {
	child := parent.NewChild(w.newID("grant"), pick(w, workers...).ID, quantity(parent.limit/pick[int64](w, 1, 2)))
	child.CanDelegate = w.chance(70)
	switch w.IntN(12) {
	case 0:
		child.Limit = quantity(parent.limit + 1)
	case 1:
		child.ExpiresAt = parent.ExpiresAt.Add(finite.Q(1))
	case 2:
		child.NotBefore = parent.NotBefore.Sub(finite.Q(1))
	case 3:
		child.Depth = parent.Depth
	case 4:
		child.Actions, child.Resources = capabilities, resources
	case 5:
		child.ParentID = ""
	}
	return child
}
