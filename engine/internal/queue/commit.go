package queue

import (
	"context"
	"errors"
	"time"

	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

const (
	// optimisticTries allows for one stale cache and one lost race. After those, a batch takes the mission's lock, so
	// that it cannot starve.
	optimisticTries = 2
	// maxInterruptions keeps a stream of stops from starving a slow job.
	maxInterruptions = 3

	// Between batches a view keeps at most these bytes: of single calls' records, and in all.
	maxCallsWeight = 1 << 20
	maxViewWeight  = 16 << 20
)

// ErrInterrupted is how a job gives way to a stop.
var ErrInterrupted = errors.New("a stop is waiting")

// work decides and commits some of the jobs and returns how many, which is none only if a stop interrupts it.
func (qs *Queues) work(q *queue, jobs []*Job) (finished int) {
	ctx, cancel := context.WithTimeout(context.Background(), qs.config.Timeout)
	defer cancel()
	decide := func(reader store.Reader) (batch store.Batch, err error) {
		if finished, err = qs.decide(ctx, q, reader, jobs); err != nil {
			return store.Batch{}, err
		}
		return q.view.Batch()
	}
	err := store.ErrConflict
	for try := 0; errors.Is(err, store.ErrConflict) && ctx.Err() == nil; try++ {
		if try > 0 {
			q.view = nil
		}
		finished = len(jobs)
		err = qs.commit(ctx, q.mission, try >= optimisticTries, decide)
	}
	if errors.Is(err, ErrInterrupted) {
		q.view = nil
		return 0
	}
	if err != nil {
		qs.abandon(q, jobs[:finished], err)
		return finished
	}
	for _, entry := range q.view.Entries {
		qs.config.Committed(entry)
	}
	q.view.Entries = nil
	if q.view.Trim(maxCallsWeight); q.view.Weight() > maxViewWeight {
		q.view = nil
	}
	return finished
}

func (qs *Queues) commit(ctx context.Context, mission string, exclusive bool, decide func(store.Reader) (store.Batch, error)) (err error) {
	defer model.RecoverAs(&err)
	if exclusive {
		return qs.config.Store.Exclusive(ctx, mission, decide)
	}
	batch, err := decide(qs.config.Store)
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	return qs.config.Store.Commit(ctx, batch)
}

func (qs *Queues) decide(ctx context.Context, q *queue, reader store.Reader, jobs []*Job) (decided int, err error) {
	defer func() {
		if err != nil {
			decided = len(jobs)
		}
	}()
	defer model.RecoverAs(&err)
	if q.view == nil {
		q.view = state.New(q.mission)
	}
	v, keys := q.view, make([]store.Key, 0, 6*len(jobs)+1)
	for _, j := range jobs {
		if j.Keys != nil {
			keys = append(keys, j.Keys(v)...)
		}
	}
	if !v.Resume(ctx, reader, keys) {
		if err := v.Begin(ctx, reader, qs.config.Clock, keys); err != nil {
			return 0, err
		}
	}
	for started := time.Now(); decided < len(jobs) && v.Err() == nil; {
		j, interrupt := jobs[decided], q.interrupted
		if j.Lane == Stop || j.interruptions >= maxInterruptions {
			interrupt = context.Background()
		}
		if j.err = j.Decide(v, interrupt); errors.Is(v.Err(), ErrInterrupted) {
			j.interruptions++
		}
		if decided++; time.Since(started) > maxBatchTime {
			q.slow = j
			break
		}
	}
	return decided, v.Err()
}

// abandon fails jobs whose batch could not be read or written.
func (qs *Queues) abandon(q *queue, jobs []*Job, cause error) {
	var unwritten []*model.Entry
	if q.view != nil {
		unwritten, q.view = q.view.Entries, nil
	}
	qs.config.Failed(q.mission, unwritten, len(jobs), cause)
	for _, j := range jobs {
		j.err = model.Unavailable(cause)
	}
}
