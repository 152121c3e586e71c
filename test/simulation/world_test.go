package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
)

// Times are Unix milliseconds.
const (
	second int64 = 1000
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour
	// epoch is far ahead of the fake machine clock, so only the world's clocks expire anything.
	epoch = 1_900_000_000 * second
	// dispatchWindow is how long an admitted attempt may wait for its dispatch.
	dispatchWindow = 10 * minute
)

// lull is long enough for every loader to catch up with the source and the store.
// Fake time passes in no smaller amounts, which hides the jitter of their polls.
const lull = 2 * time.Second

type world struct {
	*rand.Rand
	t   *testing.T
	ctx context.Context

	store     *memstore.Store
	rebuilder *audit.Rebuilder
	approvers *approvers.Approvers[approvers.Reviewer]
	nodes     [3]*node
	publisher
	missions []*mission
	active   [2]*mission

	// clock is what each node's skew is added to; latest is the most that any has shown.
	clock, latest int64
	inTransit     []*attempt
	keys          map[string]*operation
	permits       map[string]permit
	decisions     map[string]decided

	// upsets counts the moves of a clock and the exclusive turns, either of which may put off a lapse.
	upsets int

	stepCount, depth, ids int
	seen                  map[string]int
	violation             string
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, ctx: t.Context(), clock: epoch, latest: epoch,
		store: memstore.New(), rebuilder: audit.NewRebuilder(memstore.New()), approvers: approverstest.Trusting(),
		keys: map[string]*operation{}, permits: map[string]permit{}, decisions: map[string]decided{}, seen: map[string]int{},
	}
	w.publisher = newPublisher()
	w.release(w.newRules(), time.Time{})
	for i := range w.nodes {
		w.nodes[i] = w.boot()
	}
	letTimePass()
	return w
}

func (w *world) shutDown() {
	for _, n := range w.nodes {
		n.crash()
	}
	// Let the authorizers that overran their time finish.
	time.Sleep(time.Hour)
}

// require notes the first broken guarantee. It returns, since its caller may be
// deep inside the engine.
func (w *world) require(holds bool, guarantee int, format string, args ...any) bool {
	if !holds && w.violation == "" {
		w.violation = fmt.Sprintf("guarantee %d is broken: ", guarantee) + fmt.Sprintf(format, args...)
		w.narratef("%s", w.violation)
	}
	return holds
}

// catch keeps the engine, which survives panics, from hiding one of the oracle's.
func (w *world) catch() {
	if cause := recover(); cause != nil && w.violation == "" {
		w.violation = fmt.Sprintf("the oracle cannot follow what happened: %v\n%s", cause, debug.Stack())
	}
}

func (w *world) note(event string) {
	w.seen[event]++
	w.narratef("(%s)", event)
}

func (w *world) narratef(format string, args ...any) {
	if *narrate {
		fmt.Printf("%d %*s%s\n", w.stepCount, 2*w.depth, "", fmt.Sprintf(format, args...))
	}
}

type activity struct {
	name   string
	weight int
	run    func(*world, *node, *mission)
}

func activities() []activity {
	return []activity{
		{"do", 170, (*world).do},
		{"begin", 190, (*world).begin},
		{"finish", 170, (*world).finish},
		{"command", 280, (*world).apply},
		{"answer", 170, (*world).answer},
		{"routine", 45, (*world).routine},
		{"wait", 30, (*world).wait},
		{"erase", 20, (*world).erase},
		{"retract", 30, (*world).retract},
		{"clear facts", 15, (*world).clearFacts},
		{"reconcile", 60, (*world).reconcile},
		{"clock", 45, (*world).stepClock},
		{"burst", 30, (*world).burst},
		{"propose", 25, (*world).propose},
		{"land", 15, (*world).landOne},
		{"recover", 15, (*world).recoverRun},
		{"free lapsed", 10, (*world).freeLapsed},
		{"dry run", 10, (*world).dryRun},
		{"offer a bad bundle", 10, (*world).offerBad},
		{"release a bundle", 4, (*world).offerGood},
		{"crash", 2, func(_ *world, n *node, _ *mission) { n.crash() }},
	}
}

// step has a node that is not in the middle of a store call do something.
func (w *world) step(m *mission) {
	defer w.catch()
	n := w.freeNode()
	if n == nil || w.violation != "" {
		return
	}
	if w.inForce.lapsed && w.chance(8) {
		w.offerGood(n, m)
		return
	}
	all, total := activities(), 0
	for _, a := range all {
		total += a.weight
	}
	lot := w.IntN(total)
	for _, a := range all {
		if lot -= a.weight; lot < 0 {
			w.narratef("%s, on %s in %s", a.name, n.name, m.id)
			a.run(w, n, m)
			return
		}
	}
}

// meanwhile lets the rest of the world act in the middle of a call.
func (w *world) meanwhile(m *mission, steps int) {
	if m == nil || len(m.journal) == 0 || w.depth >= 2 {
		return
	}
	w.depth++
	for range steps {
		w.step(m)
	}
	w.depth--
}

func (w *world) freeNode() *node {
	for _, i := range w.Perm(len(w.nodes)) {
		if w.nodes[i].dead.Load() {
			w.nodes[i] = w.boot()
			w.note("restart")
			letTimePass()
		}
		if !w.nodes[i].blocked {
			return w.nodes[i]
		}
	}
	return nil
}

func letTimePass() {
	time.Sleep(lull)
	synctest.Wait()
}

// stepClock moves all clocks or one, either way, and often right onto an expiry.
func (w *world) stepClock(n *node, m *mission) {
	switch lot := w.IntN(100); {
	case lot < 40:
		w.clock += w.Int64N(2 * minute)
	case lot < 44:
		w.clock += w.Int64N(2 * hour)
	case lot < 45:
		w.clock += day
	case lot < 60:
		w.clock -= w.Int64N(3 * hour)
	case lot < 70:
		n.skew = w.Int64N(2*minute) - minute
	case lot < 85:
		w.clock = w.latest
	case len(m.expiries) > 0:
		w.clock, n.skew = recent(w, m.expiries)+w.Int64N(3)-1, 0
	}
	w.clocksMoved()
}

// clocksMoved lands or loses each effect whose deadline some clock has passed.
func (w *world) clocksMoved() {
	w.upsets++
	for _, n := range w.nodes {
		w.latest = max(w.latest, n.now())
	}
	w.inTransit = slices.DeleteFunc(w.inTransit, func(a *attempt) bool {
		if a.deadline < w.latest && w.chance(60) {
			w.land(a)
		}
		return a.deadline < w.latest
	})
}

func (w *world) chance(percent float64) bool { return 100*w.Float64() < percent }

func (w *world) newID(kind string) string {
	w.ids++
	return fmt.Sprint(kind, "-", w.ids)
}

func pick[T any](w *world, items ...T) T { return items[w.IntN(len(items))] }

// recent picks one of the last few items.
func recent[T any](w *world, items []T) T { return pick(w, items[max(0, len(items)-6):]...) }

// mostly picks a recent item that suits, but now and then one that may not. It
// returns nil if there is none.
func mostly[T any](w *world, items []*T, suits func(*T) bool) *T {
	if !w.chance(12) {
		items = slices.DeleteFunc(slices.Clone(items), func(item *T) bool { return !suits(item) })
	}
	if len(items) == 0 {
		return nil
	}
	return recent(w, items)
}

func quantity(n int64) finite.Quantity { return finite.Q(uint64(n)) }

func number(q finite.Quantity) int64 { return q.Big().Int64() }
