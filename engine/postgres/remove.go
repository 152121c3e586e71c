package postgres

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
)

const (
	replaceEntries = `UPDATE writ_entries SET entry = r.entry FROM unnest($2::bigint[], $3::bytea[]) AS r (number, entry)
		WHERE mission = $1 AND writ_entries.number = r.number`
	deleteEntries = `DELETE FROM writ_entries WHERE mission = $1`
	insertEntries = `INSERT INTO writ_entries (mission, number, entry) SELECT $1, * FROM unnest($2::bigint[], $3::bytea[])`
	deleteKinds   = `DELETE FROM writ_state WHERE kind = ANY ($2::bytea[]) AND mission = $1`
)

// A fence is a placeholder row at the number that a removed journal's next entry would have had. A writer
// whose statement began just before the removal ended still sees the old entries, and only the primary key stops it.
var fence = []byte{0}

func isFence(stored []byte) bool { return bytes.Equal(stored, fence) }

// remove carries out the removal of a batch that the open transaction has just written.
func remove(ctx context.Context, conn *pgx.Conn, batch engine.Batch) error {
	var (
		mission        = []byte(batch.Mission)
		numbers        []int64
		entries, kinds [][]byte
	)
	if len(batch.Removal.Kinds) == 0 {
		for number, entry := range batch.Removal.Replaced {
			numbers, entries = append(numbers, int64(number)), append(entries, compress(entry))
		}
		_, err := conn.Exec(ctx, replaceEntries, mission, numbers, entries)
		return err
	}
	for i, entry := range batch.Entries {
		numbers, entries = append(numbers, int64(i+1)), append(entries, compress(entry))
	}
	if batch.After >= uint64(len(entries)) {
		numbers, entries = append(numbers, int64(batch.After+1)), append(entries, fence)
	}
	for _, kind := range batch.Removal.Kinds {
		kinds = append(kinds, []byte(kind))
	}
	var statements pgx.Batch
	statements.Queue(deleteEntries, mission)
	statements.Queue(insertEntries, mission, numbers, entries)
	statements.Queue(deleteKinds, mission, kinds)
	if err := conn.SendBatch(ctx, &statements).Close(); err != nil {
		return err
	}
	return writeRecordsOnly(ctx, conn, batch.Mission, batch.Writes)
}

// NeedsScrub implements [engine.Remover].
func (s *Store) NeedsScrub(context.Context) (bool, error) { return false, nil }

// Scrub implements [engine.Remover], and does nothing. No query or dump gives what was removed, but
// the server's files keep it until VACUUM FULL ANALYZE writ_entries, writ_state, and so do its log and the
// log's archive. A removal needs UPDATE and DELETE on writ_entries.
func (s *Store) Scrub(context.Context) error { return nil }
