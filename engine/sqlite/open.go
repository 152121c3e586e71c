package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/writ/writ/engine/internal/sqlstore"
)

// Open opens the store at path, and creates it with mode 0600 if there is none. The path ":memory:"
// gives a new store that lasts until Close. It refuses any other file, or a store of a newer format,
// without changing it.
//
// It migrates a store of format 1 in one transaction, which verifies every journal and cannot be undone.
// In a copy that [Store.Backup] made, it first holds every mission and voids every approval.
func Open(ctx context.Context, path string) (*Store, error) { return open(ctx, path, false) }

// OpenMoved is [Open] for a backup that has lost nothing, because its store was not written afterwards.
// It records the move, and holds no mission.
func OpenMoved(ctx context.Context, path string) (*Store, error) { return open(ctx, path, true) }

func open(ctx context.Context, path string, moved bool) (*Store, error) {
	if path == ":memory:" {
		return openPrivate(ctx, "file::memory:")
	}
	s, err := openFile(ctx, path)
	if err != nil {
		return nil, openError(path, err)
	}
	if err := s.recordRestore(ctx, moved); err != nil {
		return nil, openError(path, errors.Join(err, s.Close()))
	}
	return s, nil
}

// OpenReadOnly opens an existing store, which others may be writing. It never
// creates the store or changes its contents.
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	var format int64
	f, _, err := resolveFile(path)
	if err == nil {
		err = retryWhileLocked(ctx, func() error {
			return f.inspect(ctx, func(c *conn) (err error) {
				format, err = c.identify()
				return err
			})
		})
	}
	if err != nil {
		return nil, openError(path, err)
	}
	return newStore(f, nil, format), nil
}

// OpenScratch opens a new store that is not durable and uses bounded memory.
// What does not fit goes to a private file in the temporary directory, which
// disappears on Close or when the process ends.
func OpenScratch(ctx context.Context) (*Store, error) {
	return openPrivate(ctx, "file:", mainCache, "journal_mode = MEMORY")
}

func openError(path string, err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("open store %q: %w", path, err)
}

func openPrivate(ctx context.Context, uri string, pragmas ...string) (*Store, error) {
	c, err := connect(uri, pragmas...)
	if err != nil {
		return nil, fmt.Errorf("open temporary store: %w", err)
	}
	if err := c.initialize(ctx); err != nil {
		return nil, fmt.Errorf("open temporary store: %w", errors.Join(err, c.close()))
	}
	return newStore("", c, sqlstore.Format), nil
}

func openFile(ctx context.Context, path string) (*Store, error) {
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	if err := createIfMissing(path); err != nil {
		return nil, err
	}
	f, info, err := resolveFile(path)
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		err = os.Chmod(string(f), 0o600)
	} else {
		err = checkBeforeWriting(ctx, f, info.Size())
	}
	if err != nil {
		return nil, err
	}
	var c *conn
	err = retryWhileLocked(ctx, func() (err error) {
		c, err = connectMain(ctx, f)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newStore(f, c, sqlstore.Format), nil
}

// checkBeforeWriting refuses a file before a writable connection sees it, since even closing
// one may write.
func checkBeforeWriting(ctx context.Context, f file, size int64) error {
	err := retryWhileLocked(ctx, func() error {
		return f.inspect(ctx, func(c *conn) error {
			// Despite its name, this only lets SQLite read the header of a file that is
			// not whole, as when its creation is under way or was cut short.
			if err := c.exec("PRAGMA writable_schema = ON"); err != nil {
				return err
			}
			_, err := c.identify()
			return err
		})
	})
	if errors.Is(err, errEmpty) {
		if size == 1 { // which SQLite takes for empty
			return errNotSQLite
		}
		return nil
	}
	return err
}

func connectMain(ctx context.Context, f file) (*conn, error) {
	c, err := connect(f.uri("mode=rw"), mainCache,
		"synchronous = FULL",
		"fullfsync = ON",                // on macOS, fsync alone stops at the drive's cache
		"wal_autocheckpoint = 4000",     // pages; a longer log copies a busy page less often
		"journal_size_limit = 33554432", // give back what a large batch took
	)
	if err != nil {
		return nil, err
	}
	if err = c.initialize(ctx); err == nil {
		err = c.enableWAL()
	}
	if err == nil {
		// This read also creates the log, which tells read-only stores that there is a writer.
		err = c.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *conn) enableWAL() error {
	var mode string
	err := c.query("PRAGMA journal_mode = WAL", func(r *row) bool {
		mode = column[string](r, 0)
		return true
	})
	if err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its file system cannot hold a write-ahead log")
	}
	return nil
}
