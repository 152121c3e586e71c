package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/migrate"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// inFormat1 turns a statement that reads into one for the tables of format 1.
var inFormat1 = strings.NewReplacer("writ_entries", "writ_journal", "writ_state", "writ_records")

// renameTables renames both tables, so that a running process of format 1 can neither read nor write.
// It keeps the records that [migrate.Run] needs. The tables keep their owner and grants.
var renameTables = fmt.Sprintf(`SET LOCAL lock_timeout = '30s';
	ALTER TABLE writ_journal RENAME TO writ_entries;
	ALTER TABLE writ_records RENAME TO writ_state;
	DELETE FROM writ_state WHERE kind <> 'mission' AND mission < decode('ff', 'hex');
	UPDATE writ_format SET version = %d`, sqlstore.Format)

// migrate brings a store of format 1 up to date, in the connection's open transaction.
func (s *Store) migrate(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, renameTables); err != nil {
		return fmt.Errorf("it cannot be migrated from format 1, and is unchanged: rename its tables: %w", err)
	}
	return migrate.Run(ctx, migration{&Store{fixedConn: conn, format: sqlstore.Format, lockSpace: s.lockSpace}})
}

// A migration is a store that writes in its fixed connection's open transaction.
type migration struct{ *Store }

func (m migration) Commit(ctx context.Context, batch engine.Batch) error {
	// No other writer can reach the tables, but one of format 1 may hold the mission's lock while it waits for them.
	return writeBatch(ctx, m.fixedConn, batch, m.lockKey(""))
}

func (m migration) Write(ctx context.Context, mission string, writes []engine.Write) error {
	return writeRecordsOnly(ctx, m.fixedConn, mission, writes)
}
