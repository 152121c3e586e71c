package simulation

import (
	"context"
	"errors"

	"github.com/writ/writ/engine"
)

var errStore = errors.New("the store failed")

// A faultyStore is an engine's connection. It fails, lets other nodes get in
// first, and shows the oracle each batch that becomes durable.
type faultyStore struct {
	engine.Store
	n *node
}

// fail returns an error, sometimes, and may take the process down with it.
func (s *faultyStore) fail(when string, percent float64) error {
	n, w := s.n, s.n.w
	if !n.dead.Load() && !w.chance(percent) {
		return nil
	}
	n.faults++
	if !n.dead.Load() {
		w.note("store failed " + when)
		if w.chance(15) {
			n.crash()
		}
	}
	return errStore
}

func (s *faultyStore) dawdle(ctx context.Context, mission string, percent float64) {
	n, w := s.n, s.n.w
	if !n.deciding && w.chance(percent) {
		n.blocked = true
		w.meanwhile(w.mission(mission), 1+w.IntN(2))
		n.blocked = false
	}
	if ctx.Err() != nil {
		n.faults++
	}
}

func (s *faultyStore) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	if barrier := s.n.barrier; barrier != nil {
		s.n.barrier = nil
		<-barrier
	}
	if s.n.waiting && !s.n.deciding {
		// A waiting call pauses for less than a lull between its looks.
		letTimePass()
	}
	s.dawdle(ctx, mission, 1)
	return faultyReader{s.Store, s}.Read(ctx, mission, keys)
}

func (s *faultyStore) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	s.dawdle(ctx, r.Mission, 20)
	if err := s.fail("to scan", 2); err != nil {
		return nil, err
	}
	return s.Store.Scan(ctx, r)
}

func (s *faultyStore) Commit(ctx context.Context, batch engine.Batch) error {
	s.dawdle(ctx, batch.Mission, 8)
	if err := s.fail("before commit", 1); err != nil {
		return err
	}
	if err := s.Store.Commit(ctx, batch); err != nil {
		s.n.w.note("race lost")
		return err
	}
	s.n.w.witness(s.n, batch)
	return s.fail("after commit", 1)
}

func (s *faultyStore) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	s.n.w.upsets++
	s.dawdle(ctx, mission, 10)
	var batch engine.Batch
	err := s.Store.Exclusive(ctx, mission, func(reader engine.Reader) (_ engine.Batch, err error) {
		if batch, err = decide(faultyReader{reader, s}); err != nil {
			return engine.Batch{}, err
		}
		return batch, s.fail("before exclusive commit", 5)
	})
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	s.n.w.note("exclusive commit")
	s.n.w.witness(s.n, batch)
	return s.fail("after exclusive commit", 5)
}

type faultyReader struct {
	engine.Reader
	s *faultyStore
}

func (r faultyReader) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	if err := r.s.fail("to read", 0.3); err != nil {
		return engine.Reading{}, err
	}
	return r.Reader.Read(ctx, mission, keys)
}

// A ledgerStore is a loader's connection. Loaders run on goroutines of their
// own, so it draws no random numbers and fails only with its node.
type ledgerStore struct {
	engine.Store
	n *node
}

func (s ledgerStore) Commit(ctx context.Context, batch engine.Batch) error {
	if s.n.dead.Load() {
		return errStore
	}
	return s.Store.Commit(ctx, batch)
}
