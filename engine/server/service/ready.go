package service

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/ledger"
)

const (
	// checkEvery bounds the work that anonymous callers of /readyz can cause.
	checkEvery   = 100 * time.Millisecond
	checkTimeout = 2 * time.Second
	// probeBytes is more than most commands write, so that a nearly full disk does not count as ready.
	probeBytes = 256 << 10
)

// A checkedStore notes failed writes, since a store that is full or read-only still answers reads.
type checkedStore struct {
	engine.Store
	writeFailed atomic.Bool

	// turn is held for a check, and guards the time and result of the last one.
	turn    chan struct{}
	checked time.Time
	result  error
}

func newCheckedStore(store engine.Store) *checkedStore {
	return &checkedStore{Store: store, turn: make(chan struct{}, 1)}
}

func (s *checkedStore) Commit(ctx context.Context, batch engine.Batch) error {
	return s.noteFailure(s.Store.Commit(ctx, batch))
}

func (s *checkedStore) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	var undecided bool
	err := s.Store.Exclusive(ctx, mission, func(reader engine.Reader) (engine.Batch, error) {
		batch, err := decide(reader)
		undecided = err != nil
		return batch, err
	})
	if undecided {
		return err // Nothing was written.
	}
	return s.noteFailure(err)
}

func (s *checkedStore) noteFailure(err error) error {
	if err != nil && !errors.Is(err, engine.ErrConflict) && !errors.Is(err, context.Canceled) {
		s.writeFailed.Store(true)
	}
	return err
}

// ready returns the result of a check that began after the call. Callers who wait together share one.
func (s *checkedStore) ready(ctx context.Context) error {
	asked := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !s.checked.After(asked) {
		time.Sleep(time.Until(s.checked.Add(checkEvery)))
		// One caller who hangs up must not fail the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
		defer cancel()
		s.checked = time.Now()
		s.result = s.check(ctx)
	}
	return s.result
}

// check reads the store. After a failed write it also makes a trial write, since a replica that
// is not ready gets no traffic that could show that writes work again.
func (s *checkedStore) check(ctx context.Context) error {
	if _, err := s.Journals(ctx, "", 1); err != nil || !s.writeFailed.Swap(false) {
		return err
	}
	// Random bytes cannot be compressed, so the store needs room for all of them.
	probe := ledger.Change[struct{}]{Type: "writesWork", Attachment: make([]byte, probeBytes)}
	rand.Read(probe.Attachment)
	record := ledger.Record[struct{}]{Store: s.Store, Ledger: "readiness"}
	return s.noteFailure(record.Update(ctx, func(ledger.Latest[struct{}]) (*ledger.Change[struct{}], error) { return &probe, nil }))
}
