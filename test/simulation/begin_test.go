package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A wish is a call that somebody has made, and may make again.
type wish struct {
	who engine.Principal
	engine.Call
	omits omissions
}

// omissions are what a call leaves to the engine. A bare admit gives them all.
type omissions struct{ run, grant, amount bool }

// An effect is a call as it was sent.
type effect struct {
	engine.Call
	hasAmount, asJSON bool
	// dispatched is the attempt that became durable for it.
	dispatched *attempt
}

func (e *effect) amount() int64 {
	if e.hasAmount {
		return number(e.Amount)
	}
	return costOf(e.Action)
}

// newWish returns a new call, or an earlier one as it was or slightly changed.
func (w *world) newWish(m *mission) (next wish, ok bool) {
	g := mostly(w, m.grants.all, func(g *grant) bool { return g.inForce(m.time) && g.left() > 40 })
	if g == nil {
		return wish{}, false
	}
	who := w.usually(w.worker(g.Subject))
	r := mostly(w, m.runs.all, func(r *run) bool { return r.working() && r.openTo(who) })
	runID := w.newID("run")
	if r != nil && w.chance(97) {
		runID = r.id
	}
	omits := omissions{run: w.chance(40), grant: w.chance(60), amount: w.chance(60)}
	if len(m.wishes) == 0 || w.chance(40) {
		next = wish{who, engine.Call{Mission: m.id, RunID: runID, GrantID: g.ID, Action: w.newAction()}, omits}
		next.Amount = quantity(priceOf(next.Action) + pick[int64](w, 0, 0, 5))
	} else {
		next = recent(w, m.wishes)
		if a := mostly(w, m.approvals.all, func(a *approval) bool { return a.usesLeft > 0 && m.time < a.expires && !a.withdrawn }); a != nil && w.chance(50) {
			next = a.wish
		} else if o := mostly(w, m.operations.all, func(o *operation) bool { return o.last().status != finite.AttemptSucceeded }); o != nil && w.chance(30) {
			next = wish{o.requester, engine.Call{Mission: m.id, OperationID: o.id, RunID: o.run.id, GrantID: o.grant.ID, Action: o.action, Amount: quantity(o.last().amount)}, omits}
		}
		switch w.IntN(18) {
		case 0:
			next.Amount = next.Amount.Add(finite.Q(1))
		case 1:
			next.Amount = next.Amount.Sub(finite.Q(1))
		case 2:
			next.RunID = runID
		case 3:
			next.who, next.GrantID = w.worker(g.Subject), g.ID
		case 4:
			next.Action.Preconditions = finite.MustObject(map[string]any{"version": w.IntN(2)})
		case 5:
			next.Action = w.newAction()
		case 6:
			next.omits = omits
		}
	}
	if next.OperationID == "" || w.chance(40) {
		next.OperationID = w.newID("operation")
	}
	m.wishes = append(m.wishes, next)
	return next, true
}

func (w *world) newAction() finite.Action {
	price := pick[int64](w, 5, 5, screenedRefund, 15, 20, 21, 50, 101, largeRefund+1, largeRefund+1, refundCap+1)
	return actionOn(pick(w, "refund", "refund", "refund", "delete", "read"), pick(w, "orders", "orders", "orders", "orders", "stock"), w.IntN(len(orders)), price)
}

// newBegin returns nil if there is nothing to ask for.
func (w *world) newBegin(m *mission) *call {
	wish, ok := w.newWish(m)
	if o := m.operations.byID[wish.OperationID]; !ok || o != nil && o.reporters > 0 {
		return nil
	}
	return w.beginOf(m, wish)
}

// beginOf returns a wish without what it omits.
func (w *world) beginOf(m *mission, wish wish) *call {
	e := &effect{Call: wish.Call, asJSON: w.chance(50)}
	if w.chance(12) {
		e.OperationID = ""
	}
	if wish.omits.run {
		e.RunID = ""
	}
	if wish.omits.grant {
		e.GrantID = ""
	}
	if e.hasAmount = !wish.omits.amount && (e.asJSON || !e.Amount.IsZero()); !e.hasAmount {
		e.Amount = finite.Q(0)
	}
	return &call{mission: m, who: wish.who, effect: e}
}

func (w *world) begin(n *node, m *mission) {
	if c := w.newBegin(m); c != nil {
		dispatch, err := n.sendBegin(n.track(c))
		w.begun(n, c, dispatch, err)
	}
}

func (n *node) sendBegin(c *call) (engine.Dispatch, error) {
	e := c.effect
	if !e.asJSON {
		return n.Begin(n.w.ctx, c.who, e.Call)
	}
	body := map[string]any{
		"capability": e.Action.Capability, "resource": e.Action.Resource, "payload": e.Action.Payload, "preconditions": e.Action.Preconditions,
		"id": e.OperationID, "run": e.RunID, "grant": e.GrantID,
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == "" })
	if e.hasAmount {
		body["amount"] = e.amount()
	}
	return n.BeginJSON(n.w.ctx, c.who, e.Mission, testkit.Must(json.Marshal(body)))
}

// begun runs the call, if it may, and leaves it for somebody to finish. The process may die first.
func (w *world) begun(n *node, c *call, dispatch engine.Dispatch, err error) {
	n.end(c, err)
	refusal, _ := errors.AsType[*engine.Refusal](err)
	switch {
	case w.violation != "":
	case err == nil:
		if !w.checkDispatch(c, dispatch) {
			return
		}
		a := c.effect.dispatched
		if w.chance(60) {
			w.land(a)
		} else {
			w.transmit(a)
		}
		if w.chance(5) {
			n.crash()
			w.note("crash between begin and finish")
		} else {
			a.ticket = dispatch.Ticket
		}
	case refusal.Code != engine.ErrStoreUnavailable:
		w.require(c.effect.dispatched == nil && dispatch.Ticket == "", 1, "a call began and yet was refused: %v", err)
		if w.checkRefusalRecorded(c, err); refusal.Code == engine.ErrAlreadyApplied {
			w.checkRepeated(c, refusal.Recorded.Outcome)
		}
	}
}

// checkDispatch holds leave to run a call to what became durable, and starts the effect.
func (w *world) checkDispatch(c *call, dispatch engine.Dispatch) bool {
	a := c.effect.dispatched
	if !w.require(a != nil && a.id == dispatch.AttemptID && a.operation.id == dispatch.OperationID, 6, "leave was given for nothing on record") {
		return false
	}
	w.require(actionText(dispatch.Action) == actionText(c.effect.Action) && actionText(a.operation.action) == actionText(c.effect.Action) &&
		number(dispatch.Amount) == a.amount && a.operation.requester.ID == c.who.ID && dispatch.Ticket != "", 4, "%+v was dispatched for %+v", dispatch, c.effect.Call)
	w.start(a, dispatch.IdempotencyKey, dispatch.Deadline)
	return true
}

// checkRepeated is for the outcome that a call gets in place of running.
func (w *world) checkRepeated(c *call, told engine.Outcome) {
	o := c.repeats()
	if !w.require(o != nil && o.last().status == finite.AttemptSucceeded && told.Effect == finite.Applied, 4, "the outcome of another call was returned") {
		return
	}
	// An excess may have come to light since.
	a, cost := o.last(), number(told.Cost)
	w.require(outputOf(told) == a.toolOutput && (cost == a.cost || a.byRequester && cost == a.amount), 9, "a repeat was told %+v of %+v", told, *a)
	if w.note("outcome repeated"); a.result != "" {
		w.note("result repeated")
	} else if o.payload.erased {
		w.note("erased call not run again")
	}
}

// judgeBegin is for an admit or a retry, which for a call is also the dispatch.
func (w *world) judgeBegin(m *mission, c *call, r rules, entry *engine.Entry, attemptID string) {
	if w.require((entry.Via == "begin") == (c.effect != nil), 6, "only a call is admitted and dispatched at once, and it always is") && c.effect != nil {
		m.revision++
		w.judgeDispatch(m, c, r, entry, m.attempts.byID[attemptID])
	}
}

// checkDefaults judges what the engine filled in for a new call.
func (w *world) checkDefaults(m *mission, c *call, admit *finite.Admit) {
	e := c.effect
	if e == nil {
		return
	}
	w.checkRun(m, c, admit.RunID)
	w.require(number(admit.Amount) >= costOf(admit.Action), 3, "the amount is less than the call costs")
	if e.OperationID == "" {
		w.note("id generated")
	}
	if !e.hasAmount {
		w.note("amount left out")
	}
	if e.GrantID != "" {
		return
	}
	for _, g := range m.grantsWithRoom(c) {
		if chosen := m.grants.byID[admit.GrantID]; g.ExpiresAt != chosen.ExpiresAt {
			w.require(chosen.ExpiresAt.Less(g.ExpiresAt), 3, "grant %s has room and expires sooner", g.ID)
			w.note("grant chosen among several")
		}
	}
}

func (w *world) checkRun(m *mission, c *call, runID string) {
	w.require(m.runs.byID[runID].openTo(c.who), 2, "run %s is another agent's", runID)
	if c.effect.RunID != "" {
		return
	}
	m.defaultRuns[c.who.ID] = cmp.Or(m.defaultRuns[c.who.ID], runID)
	w.require(m.defaultRuns[c.who.ID] == runID && m.runs.byID[runID].startedBy == c.who.ID, 2, "run %s is not %q's default one", runID, c.who.ID)
	w.note("run left out")
}

// grantsWithRoom returns those that could serve a call at any moment since it was made.
func (m *mission) grantsWithRoom(c *call) []*grant {
	return slices.DeleteFunc(slices.Clone(m.grants.all), func(g *grant) bool {
		return g.Subject != c.who.ID || !g.inForce(c.began) || !g.inForce(m.time) || !g.lists(c.effect.Action) || !m.hasRoom(g, c.effect.amount())
	})
}

// judgeRefusedBegin is for a call that the policy had nothing against.
func (w *world) judgeRefusedBegin(m *mission, c *call, code finite.Code) {
	o, e := c.repeats(), c.effect
	switch {
	case o != nil && o.last().status == finite.AttemptSucceeded:
		w.require(code == engine.ErrAlreadyApplied, 6, "the call is applied")
	case o != nil && o.last().inFlight():
		w.require(code == engine.ErrOutcomeUnknown, 6, "the call is open")
	case o != nil:
		w.require(code != finite.ErrDuplicateID && code != engine.ErrAlreadyApplied, 6, "the call has not been applied")
	case m.operations.byID[e.OperationID] != nil:
		w.require(code == finite.ErrDuplicateID || code == finite.ErrAuthorityDenied && e.GrantID == "", 6, "the id is another call's")
	case e.GrantID == "" && (code == finite.ErrGrantBudgetExhausted || code == finite.ErrExposureExceeded):
		w.require(len(m.grantsWithRoom(c)) == 0, 3, "another grant has room")
	default:
		w.require(code != engine.ErrAlreadyApplied && code != finite.ErrDuplicateID, 6, "the call is new")
	}
	if code == engine.ErrOutcomeUnknown && !slices.ContainsFunc(m.attempts.all, func(a *attempt) bool {
		return a.inFlight() && effectOf(a.operation.action) == effectOf(e.Action)
	}) && (o == nil || o.last().status != finite.AttemptFailed) {
		w.note("held back by identity")
	}
}
