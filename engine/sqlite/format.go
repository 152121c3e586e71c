package sqlite

import (
	"context"
	"errors"
	"fmt"

	"github.com/writ/writ/engine/internal/sqlstore"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	applicationID = 0x57726974 // "Writ"
	formatVersion = 1
)

// An entry's position is its mission's id times 2^36 plus its number from 1, so
// the journal needs no index and an append touches one page.
//
// Records have a rowid and a separate index. Without a rowid, every search
// that passed a large value would read all of it.
const schema = `
CREATE TABLE missions (
	id   INTEGER PRIMARY KEY CHECK (id < 1 << 27),
	name BLOB NOT NULL UNIQUE
) STRICT;
CREATE TABLE journal (
	position INTEGER PRIMARY KEY,
	entry    BLOB NOT NULL
) STRICT;
CREATE TABLE records (
	kind    BLOB NOT NULL,
	mission BLOB NOT NULL,
	id      BLOB NOT NULL,
	value   BLOB NOT NULL,
	UNIQUE (kind, mission, id)
) STRICT;`

var (
	errNotSQLite = errors.New("it is not a Writ store: it is not a SQLite database")
	errForeign   = errors.New("it is not a Writ store: it is another program's SQLite database")
	errEmpty     = errors.New("it is not a Writ store: it is empty")
)

// identify returns nil if the database is a store of this format. It reads the
// header alone.
func (c *conn) identify() error {
	var pages, id, version int64
	err := c.transact("BEGIN", func() (err error) {
		if id, err = c.queryInt("PRAGMA application_id"); err != nil {
			return err
		}
		if version, err = c.queryInt("PRAGMA user_version"); err != nil || id != 0 {
			return err
		}
		pages, err = c.queryInt("PRAGMA page_count")
		return err
	})
	switch {
	case hasCode(err, sqlite3.SQLITE_NOTADB):
		return errNotSQLite
	case err != nil:
		return err
	case id == applicationID:
		return sqlstore.CheckFormat(version, formatVersion)
	case id == 0 && pages == 0:
		return errEmpty
	}
	return errForeign
}

// initialize makes an empty database a store, and identifies any other.
func (c *conn) initialize(ctx context.Context) error {
	if err := c.identify(); !errors.Is(err, errEmpty) {
		return err
	}
	err := c.transact("BEGIN EXCLUSIVE", func() error {
		// Another process may have got here first.
		if tables, err := c.queryInt("SELECT count(*) FROM sqlite_schema"); err != nil || tables > 0 {
			return err
		}
		return c.execOnce(ctx, fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; %s", applicationID, formatVersion, schema))
	})
	if err != nil {
		return err
	}
	return c.identify()
}
