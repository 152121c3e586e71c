package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// unscrubbed is a record outside all missions that says a scrub is due. Each removal gives it a new
// value, so that a scrub deletes it only if nothing was removed meanwhile.
var unscrubbed = engine.Key{Kind: "unscrubbed"}

// remove carries out a removal. It takes the position of the journal's last entry, and returns the new one.
func (c *conn) remove(mission driver.Value, last int64, removal *engine.Removal) (int64, error) {
	start := last &^ sqlstore.MaxEntries
	for number, entry := range removal.Replaced {
		if err := c.exec("UPDATE entries SET entry = ? WHERE position = ?", append([]byte{}, entry...), start+int64(number)); err != nil {
			return 0, err
		}
	}
	for _, kind := range removal.Kinds {
		for _, table := range []string{"state", "large"} {
			if err := c.exec("DELETE FROM "+table+" WHERE kind = ? AND mission = ?", []byte(kind), mission); err != nil {
				return 0, err
			}
		}
	}
	if len(removal.Kinds) > 0 {
		if err := c.exec("DELETE FROM entries WHERE position BETWEEN ? AND ?", start, last); err != nil {
			return 0, err
		}
		last = start
	}
	return last, c.write([]byte{}, []engine.Write{{Key: unscrubbed, Value: []byte(rand.Text())}})
}

func (s *Store) lastRemoval(ctx context.Context) ([]byte, error) {
	reading, err := s.Read(ctx, "", []engine.Key{unscrubbed})
	if err != nil {
		return nil, err
	}
	return reading.Values[0], nil
}

// NeedsScrub implements [engine.Remover].
func (s *Store) NeedsScrub(ctx context.Context) (bool, error) {
	removal, err := s.lastRemoval(ctx)
	return removal != nil, err
}

// Scrub implements [engine.Remover]. It writes the whole database anew and empties the log, since SQLite
// leaves copies of a row wherever it has moved it. Commits wait meanwhile, and it needs room for two more copies.
func (s *Store) Scrub(ctx context.Context) error {
	removal, err := s.lastRemoval(ctx)
	if err != nil || removal == nil {
		return err
	}
	if err = s.betweenCommits(ctx, func(c *conn) error { return c.execOnce(ctx, "VACUUM") }); err == nil {
		err = s.truncateWAL(ctx)
	}
	if err != nil {
		return fmt.Errorf("what was removed may still be in the store's files: %w", err)
	}
	return s.betweenCommits(ctx, func(c *conn) error {
		return c.exec("DELETE FROM state WHERE kind = ? AND value = ?", []byte(unscrubbed.Kind), removal)
	})
}

var errLogInUse = errors.New("another process keeps reading from its log, as a backup does; try again once that has ended")

func (s *Store) truncateWAL(ctx context.Context) error {
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(lockPoll) {
		var busy int64
		err := s.betweenCommits(ctx, func(c *conn) (err error) {
			busy, err = c.queryInt("PRAGMA wal_checkpoint(TRUNCATE)")
			return err
		})
		if err != nil || busy == 0 {
			return err
		}
	}
	return errLogInUse
}
