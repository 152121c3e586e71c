package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/engine/internal/sqlstore"
	"github.com/writ/writ/internal/chain"
)

// An origin is where a store's tables are. It is kept in them, so a copy shows that it is one.
// A part is empty if the server does not tell it.
type origin struct {
	Cluster  string `json:"cluster"`
	Database string `json:"database"`
	Tables   string `json:"tables"`
	// Timeline grows when a standby is promoted, and in a recovery to a point in time.
	Timeline string `json:"timeline"`
}

// originKey names a record of no mission.
var originKey = engine.Key{Kind: "origin"}

// notToldCodes are the SQLSTATEs of a server that lacks a function, or keeps it from this role.
var notToldCodes = []string{"42501", "42883", "0A000", "55000"}

// originOf needs no privilege that PostgreSQL does not give to everyone.
func originOf(ctx context.Context, conn *pgx.Conn) (here origin, err error) {
	for sql, part := range map[string]*string{
		`SELECT system_identifier::text FROM pg_control_system()`:              &here.Cluster,
		`SELECT oid::text FROM pg_database WHERE datname = current_database()`: &here.Database,
		// xmin changes when data is restored into the same tables.
		`SELECT tableoid || '/' || xmin FROM writ_format`:       &here.Tables,
		`SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)`: &here.Timeline,
	} {
		err := conn.QueryRow(ctx, sql, pgx.QueryExecModeSimpleProtocol).Scan(part)
		if failure, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || part == &here.Tables || !slices.Contains(notToldCodes, failure.Code)) {
			return origin{}, fmt.Errorf("find out where its tables are: %w", err)
		}
	}
	return here, nil
}

// differsFrom says what has changed since the tables were at an earlier origin, or returns "".
func (o origin) differsFrom(was origin) (cause string, onlyTimeline bool) {
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	switch {
	case differ(o.Cluster, was.Cluster):
		return "its tables come from another PostgreSQL cluster", false
	case differ(o.Database, was.Database):
		return "its tables come from another database", false
	case differ(o.Tables, was.Tables):
		return "its tables were made or filled anew", false
	case differ(o.Timeline, was.Timeline):
		return "its server is on another timeline, as after a failover or a recovery to a point in time", true
	}
	return "", false
}

// An originWatch compares the stored origin with the real one on each new connection, before it is used.
// A restore or a failover ends all connections, so a running process notices one at no cost to its calls.
type originWatch struct {
	lossless bool
	// store is nil until the tables are known to exist.
	store atomic.Pointer[Store]
}

func watchOrigin(config *pgxpool.Config) (*originWatch, error) {
	failover := parameters(config.ConnConfig.RuntimeParams).take("failover")
	if failover != "" && failover != "lossless" {
		return nil, errors.New(`the URL's parameter failover can only be "lossless"`)
	}
	w, prepare := &originWatch{lossless: failover != ""}, config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if err := prepare(ctx, conn); err != nil || w.store.Load() == nil {
			return err
		}
		return w.check(ctx, w.store.Load(), conn, false)
	}
	return w, nil
}

func (w *originWatch) start(ctx context.Context, s *Store, moved bool) error {
	err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return w.check(ctx, s, conn.Conn(), moved) })
	w.store.Store(s)
	return err
}

func (w *originWatch) check(ctx context.Context, s *Store, conn *pgx.Conn, moved bool) error {
	// Only the first reads have a time limit, since holding missions may take long.
	brief, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	here, err := originOf(brief, conn)
	if err != nil {
		return err
	}
	direct := &Store{fixedConn: conn, format: sqlstore.Format, lockSpace: s.lockSpace}
	direct.queue = sqlstore.NewQueue(1, direct.flush)
	reading, err := direct.Read(brief, "", []engine.Key{originKey})
	if err != nil {
		return err
	}
	var was origin
	if stored := reading.Values[0]; stored != nil {
		if err := json.Unmarshal(stored, &was); err != nil {
			return fmt.Errorf("the record of its origin is damaged: %w", err)
		}
	}
	cause, onlyTimeline := here.differsFrom(was)
	switch key := chain.Hash(fmt.Append(nil, was, here)); {
	case cause == "" && moved:
		return restore.ErrNotMoved
	case cause == "":
		err = restore.FinishHolding(ctx, direct)
	case moved || onlyTimeline && w.lossless:
		err = restore.RecordMove(ctx, direct, key, cause)
	default:
		err = restore.Record(ctx, direct, key, cause)
	}
	if err != nil || cause == "" && was != (origin{}) {
		return err
	}
	value, err := json.Marshal(here)
	if err != nil {
		return err
	}
	return writeRecordsOnly(ctx, conn, "", []engine.Write{{Key: originKey, Value: value}})
}
