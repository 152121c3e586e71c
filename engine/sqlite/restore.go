package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/writ/writ/engine/internal/restore"
)

// markAsBackup adds a table to a copy that nobody else has open. A table of its own works in either format.
func (f file) markAsBackup(ctx context.Context, taken time.Time) error {
	c, err := connect(f.uri("mode=rw"), "journal_mode = OFF")
	if err != nil {
		return err
	}
	// A backup of a backup keeps the earlier row, since it is only as recent as that.
	err = c.execOnce(ctx, "CREATE TABLE IF NOT EXISTS backup (id TEXT NOT NULL, taken TEXT NOT NULL) STRICT")
	if err == nil {
		err = c.exec("INSERT INTO backup VALUES (?, ?)", rand.Text(), taken.UTC().Format(time.RFC3339))
	}
	return errors.Join(err, c.close())
}

// recordRestore records a restore or a move if the file is a backup. It drops the mark last, so that
// the next process finishes the job after a crash.
func (s *Store) recordRestore(ctx context.Context, moved bool) error {
	var id, taken string
	err := s.withReadConn(ctx, true, func(c *conn) error {
		return c.snapshot(func() error {
			if marked, err := c.queryInt("SELECT count(*) FROM sqlite_schema WHERE name = 'backup'"); err != nil || marked == 0 {
				return err
			}
			return c.query("SELECT max(id), min(taken) FROM backup", func(r *row) bool {
				id, taken = column[string](r, 0), column[string](r, 1)
				return false
			})
		})
	})
	switch {
	case err != nil:
		return err
	case id == "" && moved:
		return restore.ErrNotMoved
	case id == "":
		return restore.FinishHolding(ctx, s)
	}
	record := restore.Record
	if moved {
		record = restore.RecordMove
	}
	if err := record(ctx, s, id, "it is a backup that was taken at "+taken); err != nil {
		return err
	}
	return s.betweenCommits(ctx, func(c *conn) error { return c.execOnce(ctx, "DROP TABLE IF EXISTS backup") })
}
