package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine/internal/sqlstore"
)

const formatVersion = 1

// An index row holds 2,704 bytes, so a record's id is split: its head is in the
// key, and a digest stands in for the tail, which most ids do not have. Spare
// room in each page lets a record change without a new index row.
const schema = `
CREATE TABLE writ_format (version bigint NOT NULL);
CREATE TABLE writ_journal (
	mission bytea  NOT NULL,
	number  bigint NOT NULL,
	entry   bytea  NOT NULL,
	PRIMARY KEY (mission, number)
);
CREATE TABLE writ_records (
	kind    bytea NOT NULL,
	mission bytea NOT NULL,
	head    bytea NOT NULL,
	digest  bytea NOT NULL,
	tail    bytea NOT NULL,
	value   bytea NOT NULL,
	PRIMARY KEY (kind, mission, head, digest)
) WITH (fillfactor = 85);`

const headBytes = 1024

func split(id string) (head, digest, tail []byte) {
	b := []byte(id)
	if len(b) <= headBytes {
		return b, []byte{}, []byte{}
	}
	sum := sha256.Sum256(b[headBytes:])
	return b[:headBytes], sum[:], b[headBytes:]
}

const (
	// listTables reads the catalog itself, since to_regclass may answer from a
	// cache that predates another replica's commit.
	listTables = `SELECT ARRAY(SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname IN ('writ_format', 'writ_journal', 'writ_records') AND nspname = ANY (current_schemas(false)))`
	// lockCreation takes the key "Writ" in the two-number space, which missions do not use.
	lockCreation = `SELECT pg_advisory_xact_lock(1467115892, 0)`
	selectFormat = `SELECT version, tableoid FROM writ_format`
)

var (
	errNoStore = errors.New("the database holds no Writ store in the schemas of its search path")
	errForeign = errors.New("it is not a Writ store: it has only some of the tables writ_format, writ_journal and writ_records")
)

func (s *Store) initialize(ctx context.Context, conn *pgx.Conn) error {
	if err := s.identify(ctx, conn); s.readOnly || !errors.Is(err, errNoStore) {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockCreation); err != nil {
			return err
		}
		// Another replica may have got here first.
		if err := s.identify(ctx, conn); !errors.Is(err, errNoStore) {
			return err
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf("%s INSERT INTO writ_format VALUES (%d)", schema, formatVersion)); err != nil {
			return fmt.Errorf("create its tables: %w", err)
		}
		return s.identify(ctx, conn)
	})
}

// identify returns nil if the database holds a store of this format.
func (s *Store) identify(ctx context.Context, conn *pgx.Conn) error {
	var tables []string
	if err := conn.QueryRow(ctx, listTables).Scan(&tables); err != nil {
		return err
	}
	if len(tables) == 0 {
		return errNoStore
	}
	if !slices.Contains(tables, "writ_format") {
		return errForeign
	}
	var version int64
	if err := conn.QueryRow(ctx, selectFormat).Scan(&version, &s.lockSpace); err != nil {
		return fmt.Errorf("read its format: %w", err)
	}
	if err := sqlstore.CheckFormat(version, formatVersion); err != nil {
		return err
	}
	if !slices.Contains(tables, "writ_journal") || !slices.Contains(tables, "writ_records") {
		return errForeign
	}
	return nil
}
