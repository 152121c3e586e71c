package simulation

import (
	"context"
	"errors"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A wish is a call that somebody has made, and may make again.
type wish struct {
	who engine.Principal
	engine.Call
}

// newWish returns a new call, or an earlier one as it was or slightly changed.
func (w *world) newWish(m *mission) (next wish, ok bool) {
	r := mostly(w, m.runs.all, (*run).working)
	g := mostly(w, m.grants.all, func(g *grant) bool { return g.inForce(m.time) && g.left() > 40 })
	if r == nil || g == nil {
		return wish{}, false
	}
	if len(m.wishes) == 0 || w.chance(35) {
		next = wish{w.usually(w.worker(g.Subject)), engine.Call{Mission: m.id, RunID: r.id, GrantID: g.ID, Action: w.newAction()}}
		next.Amount = quantity(priceOf(next.Action) + pick[int64](w, 0, 0, 5))
	} else {
		next = recent(w, m.wishes)
		if a := mostly(w, m.approvals.all, func(a *approval) bool { return a.usesLeft > 0 && m.time < a.expires && !a.withdrawn }); a != nil && w.chance(50) {
			next = a.wish
		}
		switch w.IntN(16) {
		case 0:
			next.Amount = next.Amount.Add(finite.Q(1))
		case 1:
			next.Amount = next.Amount.Sub(finite.Q(1))
		case 2:
			next.RunID = r.id
		case 3:
			next.who, next.GrantID = w.worker(g.Subject), g.ID
		case 4:
			next.Action.Preconditions = finite.MustObject(map[string]any{"version": w.IntN(2)})
		case 5:
			next.Action = w.newAction()
		}
	}
	if next.OperationID == "" || w.chance(45) {
		next.OperationID = w.newID("operation")
	}
	m.wishes = append(m.wishes, next)
	return next, true
}

func (w *world) newAction() finite.Action {
	capability, payload := pick(w, "refund", "refund", "refund", "delete", "read"), map[string]any{"order": w.IntN(4)}
	if capability == "refund" {
		payload["amount"] = pick(w, 5, 10, 20, 21, 50, 101, largeRefund+1, largeRefund+1, refundCap+1)
	}
	return must(finite.NewAction(capability, pick(w, "orders", "orders", "orders", "stock"), payload))
}

func (w *world) do(n *node, m *mission) {
	wish, ok := w.newWish(m)
	if !ok {
		return
	}
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	var ran *attempt
	var finished bool
	c := n.begin(&call{mission: m, who: wish.who, effect: &wish.Call})
	outcome, err := n.Do(ctx, wish.who, wish.Call, func(ctx context.Context, dispatch engine.Dispatch) (engine.Outcome, error) {
		a := m.attempts.byID[dispatch.AttemptID]
		if !w.require(ran == nil && a != nil && c.last(engine.CommandEntry) != nil, 6, "the adapter ran twice, or for nothing on record") {
			return engine.NotApplied(), nil
		}
		w.require(describe(dispatch.Action) == describe(wish.Action) && describe(a.operation.action) == describe(wish.Action) &&
			dispatch.Amount == wish.Amount && a.amount == number(wish.Amount) && a.operation.requester.ID == wish.who.ID,
			4, "the adapter was given %+v for %+v", dispatch, wish)
		w.start(a, dispatch.IdempotencyKey, dispatch.Deadline)
		ran, a.adapterOn, c.paused = a, n, true
		defer func() { a.adapterOn, c.paused, finished = nil, false, true }()
		if w.chance(5) {
			cancel()
		}
		return w.adapt(ctx, n, m, a)
	})
	n.end(c, err)

	switch o := m.operations.byID[wish.OperationID]; {
	case w.violation != "":
	case err == nil && outcome.Effect == finite.Applied:
		if !w.require(o != nil && o.applied && o.last().status == finite.AttemptSucceeded, 9, "an outcome was acknowledged that is not true or not on record") {
			return
		}
		w.require(describe(o.action) == describe(wish.Action) && o.requester.ID == wish.who.ID && number(outcome.Cost) == o.last().cost,
			4, "the outcome of another call was returned")
		if ran == nil {
			w.note("outcome repeated")
		}
	case err == nil:
		w.require(finished && ran.status == finite.AttemptFailed, 9, "the outcome %q is not on record", outcome.Effect)
	case finished && n.faults == c.faults:
		w.require(slices.ContainsFunc(c.entries, func(e *engine.Entry) bool { return e.Type == "settle" }), 9, "the adapter's outcome is not on record")
	case !finished && engine.CodeOf(err) != "" && engine.CodeOf(err) != engine.ErrStoreUnavailable:
		w.checkRefusalRecorded(c, err)
		w.checkNotStranded(n, c)
	}
}

// checkNotStranded holds a refused dispatch to giving its budget back.
func (w *world) checkNotStranded(n *node, c *call) {
	refusal := c.last(engine.RefusalEntry)
	if refusal == nil || n.faults > c.faults {
		return
	}
	if dispatch, ok := commandOf(refusal).(*finite.Dispatch); ok {
		w.require(c.mission.attempts.byID[dispatch.AttemptID].status != finite.AttemptPrepared, 6, "a refused dispatch keeps its budget")
	}
}

// adapt behaves in one of the ways that adapters do.
func (w *world) adapt(ctx context.Context, n *node, m *mission, a *attempt) (engine.Outcome, error) {
	if w.chance(25) {
		w.meanwhile(m, 1+w.IntN(4))
	}
	if w.chance(4) && w.depth == 0 {
		w.note("adapter outlived its deadline")
		w.clock = max(w.clock, a.deadline+2*minute)
		w.clocksMoved()
		w.reconcileAttempt(n, m, a)
	}
	lot := w.IntN(100)
	if lot < 60 {
		if lot < 2 {
			a.charge = a.amount + 1
		}
		w.land(a)
		w.maybeCrash(n)
	}
	switch {
	case lot < 60 && a.applied:
		return engine.Applied(quantity(a.charge)), nil
	case lot < 75:
		a.void = true
		return engine.NotApplied(), nil
	}
	w.transmit(a)
	w.maybeCrash(n)
	switch {
	case lot < 80:
		panic("the adapter panicked")
	case lot < 82:
		<-ctx.Done()
		letTimePass()
		return engine.Outcome{}, ctx.Err()
	case lot < 86:
		return engine.Outcome{Effect: pick(w, "", finite.Unknown, finite.NotDispatched)}, nil
	}
	// With an error, the outcome is not to be believed.
	return pick(w, engine.NotApplied(), engine.Applied(finite.Q(0))), errors.New("the connection broke")
}

func (w *world) maybeCrash(n *node) {
	if w.chance(2) {
		n.crash()
	}
}

// start is the moment at which the outside world is asked for an effect.
func (w *world) start(a *attempt, key string, deadline finite.Quantity) {
	o := a.operation
	w.require(a.deadline != 0, 6, "attempt %s started before its dispatch was durable", a.id)
	w.require(number(deadline) == a.deadline, 6, "attempt %s was given another deadline than is on record", a.id)
	w.require(!a.started, 6, "attempt %s started twice", a.id)
	w.require(key != "" && (o.key == key || (o.key == "" && w.keys[key] == nil)), 6, "the idempotency key %q is not operation %s's own", key, o.id)
	a.started, a.charge, o.key, w.keys[key] = true, a.amount-w.Int64N(min(a.amount, 2)+1), key, o
	if o.approval != nil {
		w.note("approval used")
	}
}

// transmit sends an effect that lands now, before its deadline, or never.
func (w *world) transmit(a *attempt) {
	switch lot := w.IntN(3); {
	case lot == 0:
		w.land(a)
	case lot == 1 && a.deadline >= w.latest:
		w.inTransit = append(w.inTransit, a)
	}
}

func (w *world) land(a *attempt) {
	if a.void {
		return
	}
	w.require(!a.operation.applied, 6, "operation %s took effect twice", a.operation.id)
	w.require(a.inFlight(), 6, "attempt %s took effect while it is on record as %s", a.id, a.status)
	a.applied, a.operation.applied = true, true
	if slices.Contains(w.inTransit, a) {
		w.note("effect landed late")
	}
	w.note("effect applied")
}

func (w *world) landOne(*node, *mission) {
	if len(w.inTransit) > 0 {
		w.land(w.inTransit[0])
		w.inTransit = w.inTransit[1:]
	}
}

// tellTruth is a person who first makes sure that nothing more can land.
func (w *world) tellTruth(a *attempt, settle *finite.Settle) {
	a.void = true
	if a.applied {
		settle.Effect, settle.ActualCost = finite.Applied, quantity(min(a.charge, a.amount))
	}
}

func (w *world) reconcile(n *node, m *mission) {
	if a := mostly(w, m.attempts.all, (*attempt).inFlight); a != nil {
		w.reconcileAttempt(n, m, a)
	}
}

func (w *world) reconcileAttempt(n *node, m *mission, a *attempt) {
	var told finite.Effect
	c := n.begin(&call{mission: m, who: host, reconciles: a})
	outcome, err := n.Reconcile(w.ctx, m.id, a.id, func(context.Context, engine.Dispatch) (engine.Outcome, error) {
		c.paused = true
		defer func() { c.paused = false }()
		if w.chance(8) {
			return engine.NotApplied(), errors.New("the lookup failed")
		}
		// The outside world turns away what comes after its deadline. An adapter in
		// this very process may ignore that, since the engine knows of it.
		a.void = a.void || (a.deadline < w.latest && a.adapterOn != n)
		found := engine.NotApplied()
		if a.applied {
			found = engine.Applied(quantity(a.charge))
		}
		if told = found.Effect; w.chance(25) {
			w.stepClock(n, m)
			w.meanwhile(m, 2)
		}
		return found, nil
	})
	n.end(c, err)
	if err == nil {
		w.require(!a.status.Open() && a.applied == (outcome.Effect == finite.Applied), 9, "attempt %s was reconciled as %s and is %s", a.id, outcome.Effect, a.status)
		w.note("reconciled " + string(outcome.Effect))
	} else if told == finite.NotApplied && engine.CodeOf(err) == engine.ErrOutcomeUnknown {
		w.note("reconcile too early")
	}
}

func (w *world) recoverRun(n *node, m *mission) {
	if len(m.runs.all) == 0 {
		return
	}
	r := recent(w, m.runs.all)
	before := slices.DeleteFunc(slices.Clone(m.attempts.all), func(a *attempt) bool { return a.operation.run != r || !a.status.Open() })
	c := n.begin(&call{mission: m, who: host, recovers: r})
	unresolved, err := n.Recover(w.ctx, m.id, r.id)
	n.end(c, err)
	if err != nil {
		return
	}
	for _, a := range before {
		listed := slices.ContainsFunc(unresolved, func(o engine.OperationDetails) bool { return o.Attempt.ID == a.id })
		w.require(listed || !a.status.Open(), 6, "recovery neither released nor listed attempt %s, which is %s", a.id, a.status)
	}
	if len(c.entries) > 1 {
		w.note("recover released an attempt")
	}
}
