// Package queue decides each mission's jobs in order, and commits them in batches.
//
// The first caller to find a mission idle works its queue. Those who arrive meanwhile
// are decided against the pending state, and share the next commit.
package queue

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

const (
	maxBatchJobs = 256
	// maxBatchTime keeps a slow authorizer from holding back finished decisions.
	maxBatchTime = 50 * time.Millisecond

	maxIdleWeight   = 32 << 20
	emptyViewWeight = 8 << 10
	// forgetAfter bounds how long an idle view keeps payloads, which another process may have erased.
	forgetAfter = time.Minute
)

// A Lane is a job's priority.
type Lane int

// The lanes, from last to first.
const (
	Ordinary Lane = iota
	// Person is for what people send, except tool calls.
	Person
	// Stop is for commands that take authority away. They interrupt a slow decision.
	Stop
)

// A Job decides something about a mission.
type Job struct {
	// Decide runs again if the mission changed meanwhile, so it must have no effect outside
	// the view and its own results. Once interrupt has ended it should fail the view with
	// [ErrInterrupted], and is then run again later.
	Decide func(v *state.View, interrupt context.Context) error
	// Keys, if set, returns records that it will probably read.
	Keys func(*state.View) []store.Key
	Lane Lane
	// Sender is the principal's id.
	Sender string

	interruptions int
	err           error
	done          chan struct{}
}

// Config is what queues are made from.
type Config struct {
	Store store.Store
	// Clock is nil for the store's.
	Clock func() finite.Quantity
	// Timeout bounds one batch.
	Timeout time.Duration
	// Committed is told of each entry once it is durable, and Failed of each batch that is not.
	Committed func(*model.Entry)
	Failed    func(mission string, unwritten []*model.Entry, jobs int, cause error)
}

// A queue holds one mission's jobs.
type queue struct {
	mission string
	// waiting is in order of lane.
	waiting []*Job
	// interrupted ends to make the batch in progress give way to a stop.
	interrupted context.Context
	interrupt   context.CancelFunc
	// slow is the job that made the last batch run out of time.
	slow *Job
	// idle is the queue's place among the idle ones, and nil while it is worked.
	idle *list.Element
	view *state.View
	// weight is the view's when the queue went idle.
	weight int
}

// Queues are those of all missions. They are safe for concurrent use.
type Queues struct {
	config     Config
	mu         sync.Mutex
	byMission  map[string]*queue
	idle       list.List
	idleWeight int
	// forgetScheduled says that forgetContents is due.
	forgetScheduled bool
}

// New returns queues that are all idle.
func New(config Config) *Queues { return &Queues{config: config, byMission: map[string]*queue{}} }

// Submit runs a job in the mission's next batch, and returns its error once the
// batch is durable. A job that has begun is waited for even if ctx ends, so that
// the caller learns what happened.
func (qs *Queues) Submit(ctx context.Context, mission string, j *Job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q, first := qs.join(mission, j)
	if first {
		jobs := []*Job{j}
		if jobs = jobs[qs.work(q, jobs):]; len(jobs) > 0 {
			j.done = make(chan struct{})
		}
		if next := qs.next(q, jobs); next != nil {
			go qs.drain(q, next)
		}
		if len(jobs) == 0 {
			return j.err
		}
	}
	if j.Lane == Stop {
		defer time.AfterFunc(maxBatchTime, func() { qs.interruptFor(q, j) }).Stop()
	}
	select {
	case <-j.done:
	case <-ctx.Done():
		if qs.leave(q, j) {
			return ctx.Err()
		}
		<-j.done
	}
	return j.err
}

func (qs *Queues) drain(q *queue, jobs []*Job) {
	for jobs != nil {
		finished := qs.work(q, jobs)
		for _, j := range jobs[:finished] {
			close(j.done)
		}
		jobs = qs.next(q, jobs[finished:])
	}
}

// join adds a job to a busy queue, or reports that its caller must work the queue.
func (qs *Queues) join(mission string, j *Job) (q *queue, first bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	switch q = qs.byMission[mission]; {
	case q == nil:
		q = &queue{mission: mission}
		qs.byMission[mission] = q
	case q.idle != nil:
		qs.removeFromIdle(q)
	default:
		j.done = make(chan struct{})
		at := len(q.waiting)
		for at > 0 && q.waiting[at-1].Lane < j.Lane {
			at--
		}
		q.waiting = slices.Insert(q.waiting, at, j)
		return q, false
	}
	q.resetInterrupt()
	return q, true
}

// resetInterrupt readies the queue for a batch that no stop has interrupted.
func (q *queue) resetInterrupt() {
	if q.interrupted == nil || q.interrupted.Err() != nil {
		q.interrupted, q.interrupt = context.WithCancel(context.Background())
	}
}

func (qs *Queues) interruptFor(q *queue, stop *Job) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if slices.Contains(q.waiting, stop) {
		q.interrupt()
	}
}

func (qs *Queues) removeFromIdle(q *queue) {
	qs.idle.Remove(q.idle)
	qs.idleWeight -= q.weight
	q.idle = nil
}

func (qs *Queues) leave(q *queue, j *Job) bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	at := slices.Index(q.waiting, j)
	if at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
	return at >= 0
}

// next returns the next batch, or lets the queue go idle and returns nil.
func (qs *Queues) next(q *queue, leftOver []*Job) []*Job {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	// Within a lane, a principal whose job was slow lets the others go first.
	slow := q.slow
	rank := func(j *Job) int {
		if slow != nil && j.Sender == slow.Sender {
			return 2 * int(j.Lane)
		}
		return 2*int(j.Lane) + 1
	}
	if q.slow = nil; len(leftOver) > 0 || slow != nil {
		q.waiting = slices.Concat(leftOver, q.waiting)
		slices.SortStableFunc(q.waiting, func(a, b *Job) int { return rank(b) - rank(a) })
	}
	// A batch holds jobs of one rank only, since its first job is not answered until its last is decided.
	taken := 0
	for taken < min(len(q.waiting), maxBatchJobs) && rank(q.waiting[taken]) == rank(q.waiting[0]) {
		taken++
	}
	if taken > 0 {
		jobs := slices.Clone(q.waiting[:taken])
		q.waiting = slices.Delete(q.waiting, 0, taken)
		q.resetInterrupt()
		return jobs
	}
	if q.idle = qs.idle.PushBack(q); !qs.forgetScheduled {
		qs.forgetScheduled = true
		// The timer must not keep alive an engine that its host has let go.
		alive := weak.Make(qs)
		time.AfterFunc(forgetAfter, func() { alive.Value().forgetContents() })
	}
	if q.weight = emptyViewWeight; q.view != nil {
		q.weight += q.view.Weight()
	}
	qs.idleWeight += q.weight
	for qs.idleWeight > maxIdleWeight {
		oldest := qs.idle.Front().Value.(*queue)
		qs.removeFromIdle(oldest)
		delete(qs.byMission, oldest.mission)
	}
	return nil
}

func (qs *Queues) forgetContents() {
	if qs == nil {
		return
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.forgetScheduled = false
	for element := qs.idle.Front(); element != nil; element = element.Next() {
		if view := element.Value.(*queue).view; view != nil {
			view.ForgetContents()
		}
	}
}
