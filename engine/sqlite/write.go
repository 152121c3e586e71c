package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// pauseEvery is how long a store that always has commits waiting may go on
// before it leaves the file unlocked for other processes.
const pauseEvery = 100 * time.Millisecond

const (
	selectLastPosition = `SELECT coalesce(
			(SELECT max(position) FROM entries WHERE position > id << 36 AND position < (id + 1) << 36),
			id << 36)
		FROM journals WHERE name = ?`
	insertJournal = `INSERT INTO journals (name) VALUES (?) RETURNING id << 36`
	insertEntry   = `INSERT INTO entries (position, entry) VALUES (?, ?)`

	// The first two change no row that has a large value.
	putSmall    = `INSERT INTO state VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value WHERE value IS NOT NULL`
	deleteSmall = `DELETE FROM state WHERE kind = ? AND mission = ? AND id = ? AND value IS NOT NULL`
	deleteState = `DELETE FROM state WHERE kind = ? AND mission = ? AND id = ?`
	deleteLarge = `DELETE FROM large WHERE kind = ? AND mission = ? AND id = ?`
	markLarge   = `INSERT INTO state VALUES (?, ?, ?, NULL) ON CONFLICT DO UPDATE SET value = NULL`
	putLarge    = `INSERT INTO large VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value`
)

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, batch engine.Batch) error {
	if s.main == nil {
		return sqlstore.ErrReadOnly
	}
	return s.queue.Commit(ctx, batch)
}

func (s *Store) flush(ctx context.Context, batches []engine.Batch, outcomes []error) error {
	if err := s.acquire(ctx, s.writing); err != nil {
		return err
	}
	defer func() { <-s.writing }()
	if s.file != "" && len(batches) > 1 && time.Since(s.lastPause) > pauseEvery {
		time.Sleep(lockPoll)
		s.lastPause = time.Now()
	}
	return retryWhileLocked(ctx, func() error {
		s.mainMu.Lock()
		defer s.mainMu.Unlock()
		return s.main.transact("BEGIN IMMEDIATE", func() error {
			for i, batch := range batches {
				outcomes[i] = s.main.apply(batch)
				if err := outcomes[i]; err != nil && !errors.Is(err, engine.ErrConflict) {
					return err
				}
			}
			return nil
		})
	})
}

// Exclusive implements [engine.Store]. SQLite has one lock for the whole file,
// so commits to other missions wait too, and decide must not make any.
func (s *Store) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	if s.main == nil {
		return sqlstore.ErrReadOnly
	}
	if err := s.acquire(ctx, s.writing); err != nil {
		return err
	}
	defer func() { <-s.writing }()
	err := retryWhileLocked(ctx, func() error {
		return s.withMain(func(c *conn) error { return c.exec("BEGIN IMMEDIATE") })
	})
	if err != nil {
		return err
	}
	defer func() {
		s.mainMu.Lock()
		defer s.mainMu.Unlock()
		s.main.rollback()
	}()

	batch, err := decide(s)
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	if err := sqlstore.CheckExclusive(mission, batch); err != nil {
		return err
	}
	return s.withMain(func(c *conn) error {
		// If a failed read has ended the transaction, the savepoint starts another.
		return c.transact("SAVEPOINT batch", func() error { return c.apply(batch) })
	})
}

func (s *Store) withMain(use func(*conn) error) error {
	s.mainMu.Lock()
	defer s.mainMu.Unlock()
	return use(s.main)
}

// apply writes a batch in the open transaction. On a conflict it has written nothing.
func (c *conn) apply(batch engine.Batch) error {
	var mission driver.Value = []byte(batch.Mission)
	var position int64
	readPosition := func(r *row) bool {
		position = column[int64](r, 0)
		return true
	}
	if err := c.query(selectLastPosition, readPosition, mission); err != nil {
		return err
	}
	if uint64(position&sqlstore.MaxEntries) != batch.After {
		return engine.ErrConflict
	}
	if position == 0 {
		if err := c.query(insertJournal, readPosition, mission); err != nil {
			return err
		}
	}
	if batch.Removal != nil {
		var err error
		if position, err = c.remove(mission, position, batch.Removal); err != nil {
			return err
		}
	}
	for _, entry := range batch.Entries {
		if position++; entry == nil {
			entry = []byte{} // the driver sends nil as NULL
		}
		if err := c.exec(insertEntry, position, entry); err != nil {
			return err
		}
	}
	return c.write(mission, batch.Writes)
}

func (c *conn) write(mission driver.Value, writes []engine.Write) error {
	for _, w := range writes {
		if err := c.writeRecord([]driver.Value{[]byte(w.Key.Kind), mission, []byte(w.Key.ID), w.Value}, w.Value); err != nil {
			return err
		}
	}
	return nil
}

// writeRecord writes or deletes a record, given its kind, mission, id and value. It needs one
// statement unless the old or the new value is large.
func (c *conn) writeRecord(record []driver.Value, value []byte) error {
	key := record[:3]
	if len(value) > maxSmall {
		if err := c.exec(markLarge, key...); err != nil {
			return err
		}
		return c.exec(putLarge, record...)
	}
	sql, args := putSmall, record
	if value == nil {
		sql, args = deleteSmall, key
	}
	if changed, err := c.execCount(sql, args...); err != nil || changed > 0 {
		return err
	}
	if err := c.exec(deleteLarge, key...); err != nil {
		return err
	}
	if err := c.exec(deleteState, key...); err != nil || value == nil {
		return err
	}
	return c.exec(putSmall, record...)
}

// betweenCommits runs use on the main connection while no commit is under way.
func (s *Store) betweenCommits(ctx context.Context, use func(*conn) error) error {
	if s.main == nil {
		return sqlstore.ErrReadOnly
	}
	if err := s.acquire(ctx, s.writing); err != nil {
		return err
	}
	defer func() { <-s.writing }()
	return retryWhileLocked(ctx, func() error { return s.withMain(use) })
}
