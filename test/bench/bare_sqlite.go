package main

import (
	"context"
	"database/sql/driver"

	"modernc.org/sqlite"

	"github.com/writ/writ/engine"
)

// sqlitePragmas are the store's own settings.
const sqlitePragmas = `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
	PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432`

// connectSQLite uses the driver without database/sql, which would only add to its time.
func connectSQLite(ctx context.Context, path string, undo *closer) (func(engine.Batch) error, error) {
	conn, err := new(sqlite.Driver).Open(path)
	if err != nil {
		return nil, err
	}
	undo.add(conn.Close)
	// With a context that can end, the driver watches each statement from a goroutine.
	ctx = context.WithoutCancel(ctx)
	_, err = conn.(driver.ExecerContext).ExecContext(ctx, sqlitePragmas, nil)
	var named []driver.NamedValue
	// After a failure, which stays in err, nothing more is prepared or run.
	prepare := func(sql string) func(...driver.Value) {
		var statement driver.Stmt
		if err == nil {
			if statement, err = conn.Prepare(sql); err == nil {
				undo.add(statement.Close)
			}
		}
		return func(args ...driver.Value) {
			named = named[:0]
			for i, arg := range args {
				named = append(named, driver.NamedValue{Ordinal: i + 1, Value: arg})
			}
			if err == nil {
				_, err = statement.(driver.StmtExecContext).ExecContext(ctx, named)
			}
		}
	}
	begin, commit := prepare(`BEGIN IMMEDIATE`), prepare(`COMMIT`)
	insertMission := prepare(`INSERT INTO missions (id, name) VALUES (1, ?)`)
	insertEntry := prepare(`INSERT INTO journal (position, entry) VALUES (?, ?)`)
	upsert := prepare(`INSERT INTO records (kind, mission, id, value) VALUES (?, ?, ?, ?)
		ON CONFLICT (kind, mission, id) DO UPDATE SET value = excluded.value`)
	return func(batch engine.Batch) error {
		mission := []byte(batch.Mission)
		begin()
		if batch.After == 0 {
			insertMission(mission)
		}
		insertEntry(int64(1<<36+batch.After+1), batch.Entries[0])
		for _, w := range batch.Writes {
			upsert([]byte(w.Key.Kind), mission, []byte(w.Key.ID), w.Value)
		}
		commit()
		return err
	}, err
}
