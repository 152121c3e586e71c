// Package sqlite is an [engine.Store] in one SQLite file, which may hold many missions and be
// shared by the processes of one machine. It needs a local file system.
//
//	store, err := sqlite.Open(ctx, "writ.db")
//	defer store.Close()
//	writ, err := engine.New(engine.Config{Store: store, Authorizer: rules})
//
// A commit is acknowledged once it is synced to the write-ahead log. Commits that arrive together
// share a transaction, and so a sync. A call waits up to 30 seconds for another process's lock.
//
// Copy a store only with [Store.Backup]. Acknowledged commits may still be in the -wal file, and on
// Unix a program that opens and closes the file by other means releases SQLite's locks. To restore,
// stop every process and move the old file away with its -wal and -shm files, which SQLite would
// otherwise apply to the copy.
package sqlite

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

const (
	// readers bounds the connections that read while the main one is busy.
	readers = 4
	// mainCache is the main connection's page cache: 16 MiB.
	mainCache = "cache_size = -16384"
)

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	file   file // empty for a store that only its main connection can reach
	queue  *sqlstore.Queue
	format int64

	// writing is held from the start of a write transaction to its end.
	writing   chan struct{}
	lastPause time.Time // guarded by writing

	mainMu sync.Mutex // held while main runs statements
	main   *conn      // the only connection that writes; nil if read-only

	reading chan struct{} // one token for each reader in use
	idleMu  sync.Mutex
	idle    []*conn

	closing sync.Once
	closed  chan struct{}
}

var _ engine.Remover = (*Store)(nil)

// Format returns the store's format, which is 1 only for an older store that is open for reading.
func (s *Store) Format() int { return int(s.format) }

func newStore(f file, main *conn, format int64) *Store {
	s := &Store{
		file:      f,
		main:      main,
		format:    format,
		lastPause: time.Now(),
		writing:   make(chan struct{}, 1),
		reading:   make(chan struct{}, readers),
		closed:    make(chan struct{}),
	}
	s.queue = sqlstore.NewQueue(1, s.flush)
	return s
}

// Close waits for the calls that are using the database, and releases it.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		close(s.closed)
		s.writing <- struct{}{}
		for range readers {
			s.reading <- struct{}{}
		}
		for _, c := range s.idle {
			err = errors.Join(err, c.close())
		}
		// The main connection goes last, as only it can fold the log into the file.
		if s.main != nil {
			err = errors.Join(err, s.main.close())
		}
	})
	return err
}

// acquire takes a token of s.writing or s.reading. Close takes them all for good.
func (s *Store) acquire(ctx context.Context, tokens chan struct{}) error {
	select {
	case tokens <- struct{}{}:
		return nil
	case <-s.closed:
		return sqlstore.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}
