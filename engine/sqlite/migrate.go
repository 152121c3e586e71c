package sqlite

import (
	"context"
	"fmt"
	"strings"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/migrate"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// inFormat1 turns a statement that reads into one for the tables of format 1.
var inFormat1 = strings.NewReplacer(recordValue, "value", "FROM journals", "FROM missions", "FROM entries", "FROM journal", " state ", " records ")

// replaceTables renames every table, so that a running process of format 1 can neither read nor write.
// It keeps the records that [migrate.Run] needs.
var replaceTables = fmt.Sprintf(`ALTER TABLE missions RENAME TO journals;
	ALTER TABLE journal RENAME TO entries; %s
	INSERT INTO state SELECT kind, mission, id, iif(length(value) > %d, NULL, value) FROM records WHERE %s;
	INSERT INTO large SELECT kind, mission, id, value FROM records WHERE length(value) > %[2]d AND (%[3]s);
	DROP TABLE records;
	PRAGMA user_version = %d`, recordTables, maxSmall, "kind = CAST('mission' AS BLOB) OR mission >= x'ff'", sqlstore.Format)

// migrate brings a store of format 1 up to date in one transaction. It waits for the
// lock without a limit, since another process may be migrating a large store.
func (c *conn) migrate(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(lockPoll) {
		if format, err := c.identify(); err != nil || format == sqlstore.Format {
			return err
		}
		err := c.transact("BEGIN IMMEDIATE", func() error {
			if format, err := c.queryInt("PRAGMA user_version"); err != nil || format != 1 {
				return err
			}
			if err := c.execOnce(ctx, replaceTables); err != nil {
				return fmt.Errorf("replace the tables of format 1: %w", err)
			}
			return migrate.Run(ctx, migration{newStore("", c, sqlstore.Format)})
		})
		if err != nil && !hasCode(err, sqlite3.SQLITE_BUSY) {
			return err
		}
	}
	return ctx.Err()
}

// A migration is a store that writes in its connection's open transaction.
type migration struct{ *Store }

func (m migration) Commit(_ context.Context, batch engine.Batch) error { return m.main.apply(batch) }

func (m migration) Write(_ context.Context, mission string, writes []engine.Write) error {
	return m.main.write([]byte(mission), writes)
}
