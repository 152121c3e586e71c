package main

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
)

// pgx prepares each statement on its first use.
const (
	insertEntry  = `INSERT INTO writ_journal (mission, number, entry) VALUES ($1, $2, $3)`
	upsertRecord = `INSERT INTO writ_records (kind, mission, head, digest, tail, value) VALUES ($1, $2, $3, '', '', $4)
		ON CONFLICT (kind, mission, head, digest) DO UPDATE SET value = excluded.value`
	// durableCommits is what the store does too.
	durableCommits = `SELECT set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`
)

func connectPostgres(ctx context.Context, url string, undo *closer) (*pgx.Conn, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	undo.add(func() error { return conn.Close(context.WithoutCancel(ctx)) })
	_, err = conn.Exec(ctx, durableCommits)
	return conn, err
}

func statementsOf(batch engine.Batch) *pgx.Batch {
	statements, mission := new(pgx.Batch), []byte(batch.Mission)
	statements.Queue(insertEntry, mission, int64(batch.After+1), batch.Entries[0])
	for _, w := range batch.Writes {
		statements.Queue(upsertRecord, []byte(w.Key.Kind), mission, []byte(w.Key.ID), w.Value)
	}
	return statements
}

// connectPipelined sends a command's statements together, which makes them one transaction.
func connectPipelined(ctx context.Context, url string, undo *closer) (func(engine.Batch) error, error) {
	conn, err := connectPostgres(ctx, url, undo)
	ctx = context.WithoutCancel(ctx)
	return func(batch engine.Batch) error { return conn.SendBatch(ctx, statementsOf(batch)).Close() }, err
}

// connectStepwise sends BEGIN, each statement and COMMIT in turn.
func connectStepwise(ctx context.Context, url string, undo *closer) (func(engine.Batch) error, error) {
	conn, err := connectPostgres(ctx, url, undo)
	ctx = context.WithoutCancel(ctx)
	return func(batch engine.Batch) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			for _, statement := range statementsOf(batch).QueuedQueries {
				if _, err := tx.Exec(ctx, statement.SQL, statement.Arguments...); err != nil {
					return err
				}
			}
			return nil
		})
	}, err
}
