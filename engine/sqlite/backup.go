package sqlite

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/writ/writ/internal/durable"
)

// Backup copies the store, as it stands at one moment, to a new file of mode 0600. It fails if there
// is a file at path when it starts. Commits to a store in a file go on meanwhile. The copy appears only
// once it is complete and synced. It is marked, so that [Open] takes it for a restored store.
func (s *Store) Backup(ctx context.Context, path string) error {
	if err := s.backup(ctx, path); err != nil {
		return fmt.Errorf("back up to %q: %w", path, err)
	}
	return nil
}

func (s *Store) backup(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// SQLite would apply a log that another database left behind to the copy.
	for _, suffix := range []string{"", "-wal", "-journal"} {
		if file(path).exists(suffix) {
			return fmt.Errorf("%q: %w", filepath.Base(path)+suffix, fs.ErrExist)
		}
	}
	return durable.Write(path, func(partial *os.File) error {
		taken := time.Now()
		err := s.withReadConn(ctx, false, func(c *conn) error {
			if err := partial.Truncate(0); err != nil {
				return err
			}
			return c.execOnce(ctx, "VACUUM INTO ?", partial.Name())
		})
		if err != nil {
			return err
		}
		return file(partial.Name()).markAsBackup(ctx, taken)
	})
}
