package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// Exclusive implements [engine.Store]. If decide goes ten seconds without
// reading, the server takes the lock back and the batch is not written.
func (s *Store) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	if s.readOnly {
		return sqlstore.ErrReadOnly
	}
	return s.call(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		begin := pgx.TxOptions{BeginQuery: fmt.Sprintf("BEGIN; SELECT pg_advisory_xact_lock(%d)", s.lockKey(mission))}
		return pgx.BeginTxFunc(ctx, conn, begin, func(pgx.Tx) error {
			batch, err := s.decideOn(conn, decide)
			if err != nil || len(batch.Entries) == 0 {
				return err
			}
			if err := sqlstore.CheckExclusive(mission, batch); err != nil {
				return err
			}
			if err := writeBatch(ctx, conn, batch, s.lockKey(mission)); err != nil || batch.Removal == nil {
				return err
			}
			return remove(ctx, conn, batch)
		})
	})
}

// lockKey names a mission's advisory lock. The lock only orders writers; it is
// the journal's primary key that lets just one of them win.
func (s *Store) lockKey(mission string) int64 {
	sum := sha256.Sum256([]byte(mission))
	return int64(binary.BigEndian.Uint64(sum[:])>>1) ^ int64(s.lockSpace)
}

// A lockedReader reads on the connection that holds the lock, as the pool's others may
// all be waiting for it.
type lockedReader struct {
	store *Store
	mu    sync.Mutex
	conn  *pgx.Conn // nil once the turn is over
}

func (s *Store) decideOn(conn *pgx.Conn, decide func(engine.Reader) (engine.Batch, error)) (engine.Batch, error) {
	r := &lockedReader{store: s, conn: conn}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.conn = nil
	}()
	return decide(r)
}

func (r *lockedReader) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	return readLocked(ctx, r, func(ctx context.Context) (engine.Reading, error) { return r.store.read(ctx, r.conn, mission, keys) })
}

func (r *lockedReader) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	return readLocked(ctx, r, func(ctx context.Context) ([][]byte, error) {
		return r.store.journal(ctx, r.conn, mission, after, limit)
	})
}

func readLocked[T any](ctx context.Context, r *lockedReader, use func(context.Context) (T, error)) (found T, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conn == nil {
		return found, errors.New("the exclusive turn is over")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx)
}
