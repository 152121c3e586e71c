package simulation

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// A node is one process: an engine, its bundle loader, and its own clock and
// connection to the shared store.
type node struct {
	*engine.Engine
	w      *world
	name   string
	loader *bundle.Loader[*policy.Policy]
	skew   int64
	dead   atomic.Bool
	// blocked is set while the world acts in the middle of this node's store call.
	blocked bool
	// deciding is set while its policy may read memory. That holds a lock, under which fake time cannot pass.
	deciding bool
	// waiting is set while a call looks for its answers.
	waiting bool
	// barrier, if set, holds the next read until it is closed.
	barrier chan struct{}
	// calls are those in progress, and faults counts the failures of the store.
	calls  []*call
	faults int
	// overruns orders what an authorizer did before it timed out with what the engine
	// does next, which is to read the clock. The race detector sees no other link.
	overruns atomic.Int64
}

func (w *world) boot() *node {
	n := &node{w: w, name: w.newID("node")}
	n.loader = testkit.Must(bundle.Start(w.loaderConfig(ledgerStore{w.store, n})))
	n.Engine = testkit.Must(engine.New(engine.Config{
		Store: &faultyStore{Store: w.store, n: n}, Authorizer: n, Approvers: w.approvers, Host: host,
		Clock:            func() finite.Quantity { n.overruns.Load(); return quantity(n.now()) },
		AuthorizeTimeout: lull, EffectTimeout: 5 * lull,
		Observe: func(entry *engine.Entry) {
			m := w.mission(entry.Mission)
			w.require(m != nil && entry.Seq <= uint64(len(m.journal)) && m.journal[entry.Seq-1].Hash == entry.Hash,
				9, "an entry was announced that is not durable: %s", entry.Line())
		},
	}))
	return n
}

func (n *node) now() int64 { return n.w.clock + n.skew }

// crash cuts the node off, so that nothing it still does can reach the store.
func (n *node) crash() {
	if !n.dead.Swap(true) {
		_ = n.loader.Close() // It may fail to record an expiry, as a killed process would.
	}
}

// decided is what a policy really said. Its id travels into the journal as the decision's first reason.
type decided struct {
	engine.Decision
	rules rules
}

// A permit is a decision that really allowed something, under the same id.
type permit struct {
	principal, queryType string
	dispatches           bool
	release              *release
	// journalLength and clock are the mission's and the node's when it was given.
	journalLength int
	clock         int64
}

// Authorize asks the real policy, and then sometimes spoils the answer.
func (n *node) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	w := n.w
	decision, err := n.decide(ctx, query)
	if err != nil {
		return decision, err
	}
	id := w.newID("decision")
	w.decisions[id] = decided{decision, w.inForce.rules}
	if decision.Reasons = append([]string{id}, decision.Reasons...); !decision.Permits() {
		return decision, nil
	}
	if w.chance(2) {
		w.note("authorizer failed")
		how := w.IntN(7)
		n.overruns.Add(1)
		return spoil(decision, how)
	}
	if w.chance(2) {
		w.clock += w.Int64N(minute)
		w.clocksMoved()
	}
	given := permit{principal: query.Principal.ID, queryType: query.Type, dispatches: query.Dispatches, release: w.inForce, clock: n.now()}
	if m := w.mission(query.Mission.ID); m != nil {
		given.journalLength = len(m.journal)
	}
	w.permits[id] = given
	return decision, nil
}

// Cost asks the real policy.
func (n *node) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	return testkit.Must(n.w.compiled.compile(n.w.inForce.Bundle)).Cost(ctx, query)
}

func spoil(decision engine.Decision, how int) (engine.Decision, error) {
	switch how {
	case 0:
		return decision, errors.New("the authorizer failed")
	case 1:
		panic("the authorizer panicked")
	case 2:
		time.Sleep(2 * lull)
	case 3:
		decision.Policy = finite.Indeterminate
	case 4:
		decision.MandatoryChecksOK = false
	case 5:
		decision.Allowed = false
	default:
		decision.Context.PolicyRevision = ""
	}
	return decision, nil
}

func (n *node) decide(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	w, now := n.w, number(query.Now)
	if now > n.now() {
		w.seen["decision behind the mission's time"]++
	}
	expired := w.inForce.expires != 0 && now >= w.inForce.expires
	if expired && !w.inForce.lapsed {
		// Stepping back must not revive the bundle for a mission that has seen it expire.
		if w.inForce.lapsed = true; w.chance(70) {
			w.clock = min(w.clock, w.inForce.expires-hour)
		}
	}
	current, err := n.loader.Current(time.UnixMilli(now))
	if err != nil {
		if !n.dead.Load() && w.require(expired, 8, "the last good bundle is not in force on %s: %v", n.name, err) {
			w.note("bundle expired")
		}
		return engine.Decision{}, err
	}
	w.require(!expired, 1, "%s decides with a bundle that has expired", n.name)
	n.deciding = true
	defer func() { n.deciding = false }()
	return current.Authorize(ctx, query)
}
