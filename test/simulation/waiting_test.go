package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// longestWait leaves time for a few looks at each request, and ends between two of them.
const longestWait = 6*lull + 100*time.Millisecond

// wait makes a call that waits for its approval. The world acts each time that it starts to wait.
func (w *world) wait(n *node, m *mission) {
	g := mostly(w, m.grants.all, func(g *grant) bool { return g.inForce(m.time) && m.hasRoom(g, 60) })
	if g == nil || w.depth > 0 {
		return
	}
	action := actionOn(pick(w, "refund", "delete"), "orders", w.IntN(len(orders)), pick[int64](w, 21, 30, 50))
	next := wish{w.worker(g.Subject), engine.Call{
		Mission: m.id, OperationID: w.newID("operation"), RunID: "desk of " + g.Subject, GrantID: g.ID, Action: action, Amount: quantity(costOf(action)),
	}, omissions{w.chance(60), w.chance(50), w.chance(50)}}
	m.wishes = append(m.wishes, next)
	c := w.beginOf(m, next)
	ctx, leave := context.WithCancel(w.ctx)
	defer leave()
	var awaited []engine.RequestRef
	sent := c.effect.Call
	c.effect.hasAmount = !sent.Amount.IsZero()
	sent.Wait, sent.OnWait = longestWait, func(requests []engine.RequestRef) {
		defer w.catch()
		if n.waiting = false; awaited != nil {
			w.checkWaitWasOver(m, awaited)
			w.note("waiting call asked again")
		}
		awaited = requests
		w.whileWaiting(n, m, c, requests, leave)
		n.waiting = true
	}
	dispatch, err := n.Begin(ctx, n.track(c).who, sent)
	if n.waiting = false; awaited != nil {
		letTimePass()
		w.judgeWait(n, m, c, awaited, err)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		n.end(c, nil)
		w.checkReclaimed(n, c, dispatch)
		return
	}
	w.require(ctx.Err() == nil || err != nil, 6, "a caller who had left was given a permit")
	w.begun(n, c, dispatch, err)
}

// whileWaiting has reviewers answer, or not, among other steps. The caller may leave now, or just as its call begins.
func (w *world) whileWaiting(n *node, m *mission, c *call, requests []engine.RequestRef, leave func()) {
	recorded := c.last(engine.RefusalEntry)
	w.require(recorded != nil && slices.EqualFunc(recorded.Refusal.Requests, requests, func(a, b engine.RequestRef) bool { return a.ID == b.ID }),
		9, "the call waits for %+v, which is not on record", requests)
	c.paused, c.decidedBefore = true, len(c.entries)
	w.depth++
	if lot := w.IntN(100); lot < 75 {
		w.answerAll(n, m, c)
	} else if lot < 90 {
		w.answerAs(n, m, m.requests.byID[requests[0].ID], pick(w, reviewers...), false)
	}
	switch lot := w.IntN(100); {
	case lot < 12:
		for _, g := range m.grantsWithRoom(c) {
			w.send(n, &call{mission: m, who: ann, command: &finite.RevokeGrant{GrantID: g.ID}})
			w.send(n, &call{mission: m, who: ann, command: &finite.IssueGrant{Grant: w.newGrant(m, g.Subject)}})
		}
	case lot < 30:
		if a := m.requests.byID[requests[0].ID].approval; a != nil {
			w.send(n, &call{mission: m, who: bob, command: &finite.WithdrawApproval{ApprovalID: a.id}})
		}
	case lot < 35:
		leave()
	case lot < 60:
		c.onDispatch = leave
	default:
		w.meanwhile(m, w.IntN(4))
	}
	w.depth--
	c.paused = false
	letTimePass()
}

// checkWaitWasOver is for a call that has been decided again.
func (w *world) checkWaitWasOver(m *mission, awaited []engine.RequestRef) {
	for _, ref := range awaited {
		r := m.requests.byID[ref.ID]
		w.require(r.closed || r.expires <= max(w.latest, m.time), 4, "a waiting call was decided again while request %s is pending", r.ID)
	}
}

// judgeWait is for a call that has waited. What it was then permitted is judged as for any other call.
func (w *world) judgeWait(n *node, m *mission, c *call, awaited []engine.RequestRef, err error) {
	switch code, first := engine.CodeOf(err), m.requests.byID[awaited[0].ID]; {
	case len(c.entries) == c.decidedBefore:
		w.require(err != nil, 4, "a waiting call began on the decision that made it wait")
		if code == engine.ErrApprovalRequired && !first.closed && !n.dead.Load() {
			w.note("waiting call gave up")
		}
		return
	case err == nil:
		w.note("waiting call ran")
	case code == engine.ErrApprovalRejected:
		w.note("waiting call was rejected")
	case first.approval != nil && code == finite.ErrAuthorityDenied:
		w.note("waiting call lost its authority meanwhile")
	}
	w.checkWaitWasOver(m, awaited)
}

// checkReclaimed is for a call whose caller left before it had the permit.
func (w *world) checkReclaimed(n *node, c *call, dispatch engine.Dispatch) {
	w.require(dispatch.Ticket == "", 6, "a ticket came with an error")
	switch a := c.effect.dispatched; {
	case a == nil:
	case a.status == finite.AttemptFailed:
		w.note("permit reclaimed")
	case n.faults == c.faults:
		w.require(c.last(engine.RefusalEntry).Type == "settle", 3, "attempt %s keeps its budget, though nobody has its ticket", a.id)
	}
}
