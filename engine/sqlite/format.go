package sqlite

import (
	"context"
	"errors"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/writ/writ/engine/internal/sqlstore"
)

const applicationID = 0x57726974 // "Writ"

// An entry's position is its journal's id times 2^36 plus its number from 1, so
// the journal needs no index and an append touches one page.
const schema = `
CREATE TABLE journals (
	id   INTEGER PRIMARY KEY CHECK (id < 1 << 27),
	name BLOB NOT NULL UNIQUE
) STRICT;
CREATE TABLE entries (
	position INTEGER PRIMARY KEY,
	entry    BLOB NOT NULL
) STRICT;` + recordTables

// Records are stored in key order, so that a write touches one page. A search reads the whole of each
// row that it passes, so a large value is NULL in state and is stored in large.
const recordTables = `
CREATE TABLE state (
	kind    BLOB NOT NULL,
	mission BLOB NOT NULL,
	id      BLOB NOT NULL,
	value   BLOB,
	PRIMARY KEY (kind, mission, id)
) STRICT, WITHOUT ROWID;
CREATE TABLE large (
	kind    BLOB NOT NULL,
	mission BLOB NOT NULL,
	id      BLOB NOT NULL,
	value   BLOB NOT NULL,
	UNIQUE (kind, mission, id)
) STRICT;`

// maxSmall leaves room for a key in the 1,002 bytes of a row that stay in its page.
const maxSmall = 768

var (
	errNotSQLite = errors.New("it is not a Writ store: it is not a SQLite database")
	errForeign   = errors.New("it is not a Writ store: it is another program's SQLite database")
	errEmpty     = errors.New("it is not a Writ store: it is empty")
)

// identify returns the format of a store that this version can read. It reads the header alone.
func (c *conn) identify() (format int64, err error) {
	var pages, id int64
	err = c.transact("BEGIN", func() (err error) {
		if id, err = c.queryInt("PRAGMA application_id"); err != nil {
			return err
		}
		if format, err = c.queryInt("PRAGMA user_version"); err != nil || id != 0 {
			return err
		}
		pages, err = c.queryInt("PRAGMA page_count")
		return err
	})
	switch {
	case hasCode(err, sqlite3.SQLITE_NOTADB):
		return 0, errNotSQLite
	case err != nil:
		return 0, err
	case id == applicationID:
		return format, sqlstore.CheckFormat(format)
	case id == 0 && pages == 0:
		return 0, errEmpty
	}
	return 0, errForeign
}

// initialize makes an empty database a store, and identifies any other.
func (c *conn) initialize(ctx context.Context) error {
	if _, err := c.identify(); !errors.Is(err, errEmpty) {
		return err
	}
	err := c.transact("BEGIN EXCLUSIVE", func() error {
		// Another process may have got here first.
		if tables, err := c.queryInt("SELECT count(*) FROM sqlite_schema"); err != nil || tables > 0 {
			return err
		}
		return c.execOnce(ctx, fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; %s", applicationID, sqlstore.Format, schema))
	})
	if err != nil {
		return err
	}
	_, err = c.identify()
	return err
}
