// Package postgres is an [engine.Store] in PostgreSQL 13 or later, which any number of replicas
// may share. It is tested on version 15.
//
//	store, err := postgres.Open(ctx, "postgres://writ@db.example.com/writ?sslmode=verify-full")
//	defer store.Close()
//	writ, err := engine.New(engine.Config{Store: store, Authorizer: rules})
//
// Its tables, writ_format, writ_entries and writ_state, are in the first schema of the connection's
// search path. Entries are compressed there, so read them with package audit. A read and a commit each
// take one round trip, and commits that arrive together share a transaction. Commits are synchronous
// whatever the server's default. Connections carry settings and prepared statements, so a pooler must
// be in session mode.
package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

const (
	// maxTransactions is how many groups of commits may be under way at once.
	maxTransactions = 2
	// callTimeout ends a call to a server that has fallen silent. It is longer
	// than the server's own limit, whose error says more.
	callTimeout = 35 * time.Second
)

// A Store is a pool of connections to one database. It is safe for concurrent
// use, and reconnects by itself after the database has been away.
type Store struct {
	pool     *pgxpool.Pool
	queue    *sqlstore.Queue
	readOnly bool
	format   int64
	// fixedConn, if set, is used in place of the pool.
	fixedConn *pgx.Conn
	// lockSpace keeps this store's locks apart from those of other schemas.
	lockSpace uint32
}

var _ engine.Remover = (*Store)(nil)

// Open connects to the database that a postgres:// URL names, and creates the tables if there are
// none. It refuses tables of a newer format untouched. It migrates a store of format 1 in one
// transaction, for which the role must own the tables.
//
// The URL and the PG* environment variables are read as by psql. The defaults are pool_max_conns=16
// and connect_timeout=5. No error holds the password.
//
// In tables that were restored, that are in another database or cluster, or whose server has changed
// timeline as in a failover, it first holds every mission and voids every approval. So does an open store,
// whenever it connects anew. The URL's parameter failover=lossless says that a standby never lacks a
// commit. A change of timeline, even by a recovery to a point in time, then holds nothing.
func Open(ctx context.Context, url string) (*Store, error) { return open(ctx, url, modeWrite) }

// OpenMoved is [Open] for tables that have come from elsewhere and lost nothing, as in a major
// upgrade. It records the move, and holds no mission.
func OpenMoved(ctx context.Context, url string) (*Store, error) { return open(ctx, url, modeMoved) }

// An openMode is what a store is opened for.
type openMode int

const (
	modeWrite openMode = iota
	modeMoved
	modeRead
)

// OpenReadOnly is like [Open] for an existing store. It creates and changes
// nothing, needs only the SELECT privilege, and accepts a standby.
func OpenReadOnly(ctx context.Context, url string) (*Store, error) { return open(ctx, url, modeRead) }

func open(ctx context.Context, url string, mode openMode) (*Store, error) {
	readOnly := mode == modeRead
	config, err := configure(url, readOnly)
	var watch *originWatch
	if err == nil {
		watch, err = watchOrigin(config)
	}
	if err == nil {
		err = checkSessions(ctx, &config.ConnConfig.Config)
	}
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL store: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL store: %w", err)
	}
	s := &Store{pool: pool, readOnly: readOnly}
	s.queue = sqlstore.NewQueue(maxTransactions, s.flush)
	if err = s.initialize(ctx); err == nil && !readOnly {
		err = watch.start(ctx, s, mode == modeMoved)
	}
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("open PostgreSQL store: %w", err)
	}
	return s, nil
}

// Close waits for the calls that are using a connection, and closes them all.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

// call runs use on a connection, for a limited time.
func (s *Store) call(ctx context.Context, use func(context.Context, *pgx.Conn) error) error {
	if s.fixedConn != nil {
		return use(ctx, s.fixedConn)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	err = use(ctx, conn.Conn())
	if err != nil && conn.Conn().IsClosed() && ctx.Err() == nil {
		// What broke this connection has probably broken the idle ones, and each
		// would fail a call of its own after the database is back.
		s.pool.Reset()
	}
	return err
}
