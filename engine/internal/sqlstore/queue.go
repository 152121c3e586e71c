package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writ/writ/engine"
)

// A group takes no more batches than these allow, but always its first.
const (
	groupBatches = 128
	groupBytes   = 8 << 20
)

var errInterrupted = errors.New("the transaction was interrupted")

// A Flush writes batches, each for a different mission, in one transaction. It
// sets outcomes[i] if batch i alone was left out, and returns an error if the
// transaction failed.
type Flush func(ctx context.Context, batches []engine.Batch, outcomes []error) error

// A Queue lets concurrent commits share a transaction. It has no goroutine and
// no timer: a caller who finds a slot free writes at once, and when it is done
// it hands the slot to the oldest waiter, along with all that have queued up.
type Queue struct {
	flush Flush

	mu      sync.Mutex
	free    int // slots not in use; waiting is empty unless this is 0
	waiting []*waiter
}

type waiter struct {
	ctx   context.Context
	batch engine.Batch
	// Before wake is closed, either err is the outcome, or group is what this waiter must write.
	wake  chan struct{}
	err   error
	group []*waiter
}

// NewQueue returns a queue that runs up to slots transactions at a time.
func NewQueue(slots int, flush Flush) *Queue {
	return &Queue{flush: flush, free: slots}
}

// Commit returns once the batch's transaction has ended, or the context has
// ended while the batch was still in the queue.
func (q *Queue) Commit(ctx context.Context, batch engine.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := Check(batch); err != nil {
		return err
	}
	w := &waiter{ctx: ctx, batch: batch}
	q.mu.Lock()
	if q.free > 0 {
		q.free--
		q.mu.Unlock()
		q.writeGroup([]*waiter{w})
		return w.err
	}
	w.wake = make(chan struct{})
	q.waiting = append(q.waiting, w)
	q.mu.Unlock()

	select {
	case <-w.wake:
	case <-ctx.Done():
		if q.withdraw(w) {
			return ctx.Err()
		}
		<-w.wake
	}
	if w.group != nil {
		q.writeGroup(w.group)
	}
	return w.err
}

func (q *Queue) withdraw(w *waiter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, w)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// writeGroup writes a group whose first member is the caller.
func (q *Queue) writeGroup(group []*waiter) {
	batches := make([]engine.Batch, len(group))
	for i, w := range group {
		batches[i] = w.batch
	}
	outcomes := make([]error, len(group))
	err := errInterrupted // stands if flush panics
	defer func() {
		for i, w := range group {
			switch {
			case err == nil:
				w.err = outcomes[i]
			case errors.Is(err, context.Canceled) && w.ctx.Err() != nil:
				w.err = w.ctx.Err() // which may be a deadline
			default:
				w.err = err
			}
			if i > 0 {
				close(w.wake)
			}
		}
		q.handOver()
	}()
	ctx, release := sharedContext(group)
	defer release()
	err = q.flush(ctx, batches, outcomes)
}

func (q *Queue) handOver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.free++
		return
	}
	var group []*waiter
	bytes := 0
	q.waiting = slices.DeleteFunc(q.waiting, func(w *waiter) bool {
		if len(group) == groupBatches {
			return false
		}
		n := size(w.batch)
		sameMission := func(other *waiter) bool { return other.batch.Mission == w.batch.Mission }
		if len(group) > 0 && (bytes+n > groupBytes || slices.ContainsFunc(group, sameMission)) {
			return false
		}
		group, bytes = append(group, w), bytes+n
		return true
	})
	group[0].group = group
	close(group[0].wake)
}

// sharedContext ends only when every member's has, so that one caller who
// gives up does not fail the others.
func sharedContext(group []*waiter) (ctx context.Context, release func()) {
	if len(group) == 1 {
		return group[0].ctx, func() {}
	}
	for _, w := range group {
		if w.ctx.Done() == nil {
			return w.ctx, func() {}
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var ended atomic.Int64
	stops := make([]func() bool, len(group))
	for i, w := range group {
		stops[i] = context.AfterFunc(w.ctx, func() {
			if ended.Add(1) == int64(len(group)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
