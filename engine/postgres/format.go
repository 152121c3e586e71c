package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/writ/writ/engine/internal/sqlstore"
)

// An index row holds 2,704 bytes, so a record's id is split: its head is in the
// key, and a digest stands in for the tail, which most ids do not have. Spare
// room in each page lets a record change without a new index row.
const schema = `
CREATE TABLE writ_format (version bigint NOT NULL);
CREATE TABLE writ_entries (
	mission bytea  NOT NULL,
	number  bigint NOT NULL,
	entry   bytea  NOT NULL,
	PRIMARY KEY (mission, number)
);
CREATE TABLE writ_state (
	kind    bytea NOT NULL,
	mission bytea NOT NULL,
	head    bytea NOT NULL,
	digest  bytea NOT NULL,
	tail    bytea NOT NULL,
	value   bytea NOT NULL,
	PRIMARY KEY (kind, mission, head, digest)
) WITH (fillfactor = 85);`

const headBytes = 1024

func splitID(id string) (head, digest, tail []byte) {
	b := []byte(id)
	if len(b) <= headBytes {
		return b, []byte{}, []byte{}
	}
	sum := sha256.Sum256(b[headBytes:])
	return b[:headBytes], sum[:], b[headBytes:]
}

const (
	// tableNames reads the catalog itself, since to_regclass may answer from a
	// cache that predates another replica's commit.
	tableNames = `ARRAY(SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname IN ('writ_format', 'writ_entries', 'writ_state', 'writ_journal', 'writ_records') AND nspname = ANY (current_schemas(false)))`
	selectFormat = `SELECT version, tableoid, ` + tableNames + ` FROM writ_format`
	// liftLimits lets a migration, and the wait for another replica's, take as long as the store needs.
	liftLimits = `SELECT set_config(name, '0', true) FROM unnest(ARRAY['statement_timeout', 'transaction_timeout']) AS name
		WHERE current_setting(name, true) IS NOT NULL`
	// lockCreation takes the key "Writ" in the two-number space, which missions do not use.
	lockCreation = `SELECT pg_advisory_xact_lock(1467115892, 0)`

	deadlockDetected = "40P01"
)

var (
	errNoStore = errors.New("the database holds no Writ store in the schemas of its search path")
	errForeign = errors.New("it is not a Writ store: it has only some of the tables writ_format, writ_entries and writ_state")
)

func (s *Store) initialize(ctx context.Context) error {
	err := s.call(ctx, s.identify)
	missingOrOld := errors.Is(err, errNoStore) || err == nil && s.format != sqlstore.Format
	if s.readOnly || !missingOrOld {
		return err
	}
	for {
		err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.createOrMigrate(ctx, tx.Conn()) })
		// Running processes of format 1 lock the two tables in either order.
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != deadlockDetected {
			return err
		}
	}
}

func (s *Store) createOrMigrate(ctx context.Context, conn *pgx.Conn) error {
	for _, sql := range []string{liftLimits, lockCreation} {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return err
		}
	}
	// Another replica may have got here first.
	switch err := s.identify(ctx, conn); {
	case errors.Is(err, errNoStore):
		if _, err := conn.Exec(ctx, fmt.Sprintf("%s INSERT INTO writ_format VALUES (%d)", schema, sqlstore.Format)); err != nil {
			return fmt.Errorf("create its tables: %w", err)
		}
	case err != nil || s.format == sqlstore.Format:
		return err
	default:
		if err := s.migrate(ctx, conn); err != nil {
			return err
		}
	}
	return s.identify(ctx, conn)
}

// identify notes the format of a store that this version can read.
func (s *Store) identify(ctx context.Context, conn *pgx.Conn) error {
	var tables []string
	if err := conn.QueryRow(ctx, "SELECT "+tableNames).Scan(&tables); err != nil {
		return err
	}
	if len(tables) == 0 {
		return errNoStore
	}
	if !slices.Contains(tables, "writ_format") {
		return errForeign
	}
	// The names are read again with the version, since a migration changes both.
	if err := conn.QueryRow(ctx, selectFormat).Scan(&s.format, &s.lockSpace, &tables); err != nil {
		return fmt.Errorf("read its format: %w", err)
	}
	if err := sqlstore.CheckFormat(s.format); err != nil {
		return err
	}
	if !slices.Contains(tables, s.forFormat("writ_entries")) || !slices.Contains(tables, s.forFormat("writ_state")) {
		return errForeign
	}
	return nil
}

// Format returns the store's format, which is 1 only for an older store that is open for reading.
func (s *Store) Format() int { return int(s.format) }

func (s *Store) forFormat(sql string) string {
	if s.format == 1 {
		return inFormat1.Replace(sql)
	}
	return sql
}
