package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

const selectRecords = `SELECT clock_timestamp(), ARRAY(
	SELECT (SELECT value FROM writ_state r
		WHERE r.kind = k.kind AND r.mission = $1 AND r.head = k.head AND r.digest = k.digest)
	FROM unnest($2::bytea[], $3::bytea[], $4::bytea[]) WITH ORDINALITY AS k (kind, head, digest, n)
	ORDER BY n)`

// scanRecords ends a page on the server, where a value's length is known
// without fetching it. Only ids that share a head need sorting.
const scanRecords = `SELECT mission, head || tail, value FROM (
	SELECT *, sum(size) OVER (ORDER BY mission, head, tail ROWS UNBOUNDED PRECEDING) - size AS before FROM (
		SELECT mission, head, tail, value, length(mission) + length(head) + length(tail) + length(value) AS size
		FROM writ_state
		WHERE kind = $1 AND %s AND (mission <> $2 OR head <> $3 OR tail >= $4)
		ORDER BY mission, head, tail LIMIT $5) AS candidates
	) AS sized WHERE before < $6 ORDER BY mission, head, tail`

var (
	scanMission = fmt.Sprintf(scanRecords, "mission = $2 AND head >= $3")
	scanAll     = fmt.Sprintf(scanRecords, "(mission, head) >= ($2, $3)")
)

const selectEntries = `SELECT entry FROM (
	SELECT number, entry, sum(length(entry)) OVER (ORDER BY number ROWS UNBOUNDED PRECEDING) - length(entry) AS before
	FROM writ_entries WHERE mission = $1 AND number > $2 ORDER BY number LIMIT $3
	) AS sized WHERE before < $4 ORDER BY number`

// selectJournals steps from one name to the next without visiting their entries.
const selectJournals = `WITH RECURSIVE names (name, n) AS (
		SELECT $1::bytea, 0::bigint
		UNION ALL
		SELECT mission, n + 1
		FROM names, LATERAL (SELECT mission FROM writ_entries WHERE mission > name ORDER BY mission LIMIT 1) AS next
		WHERE n < $2)
	SELECT name FROM names WHERE n > 0 ORDER BY n`

// Read implements [engine.Reader], with the time of the database's clock.
func (s *Store) Read(ctx context.Context, mission string, keys []engine.Key) (reading engine.Reading, err error) {
	err = s.call(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		reading, err = s.read(ctx, conn, mission, keys)
		return err
	})
	return reading, err
}

func (s *Store) read(ctx context.Context, conn *pgx.Conn, mission string, keys []engine.Key) (engine.Reading, error) {
	kinds, heads, digests := make([][]byte, len(keys)), make([][]byte, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		kinds[i] = []byte(key.Kind)
		heads[i], digests[i], _ = splitID(key.ID)
	}
	var reading engine.Reading
	if err := conn.QueryRow(ctx, s.forFormat(selectRecords), []byte(mission), kinds, heads, digests).Scan(&reading.Now, &reading.Values); err != nil {
		return engine.Reading{}, err
	}
	reading.Now = reading.Now.UTC()
	return reading, nil
}

// Scan implements [engine.Store].
func (s *Store) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	mission, id, ok := sqlstore.Start(r)
	if !ok {
		return nil, nil
	}
	sql := scanMission
	if r.Mission == "" {
		sql = scanAll
	}
	head, _, tail := splitID(id)
	return collect(ctx, s, sql, func(row pgx.CollectableRow) (engine.Row, error) {
		var mission, id, value []byte
		err := row.Scan(&mission, &id, &value)
		return engine.Row{Mission: string(mission), ID: string(id), Value: value}, err
	}, []byte(r.Kind), []byte(mission), head, tail, sqlstore.Limit(r.Limit), sqlstore.PageBytes)
}

// Journal implements [engine.Store].
func (s *Store) Journal(ctx context.Context, mission string, after uint64, limit int) (entries [][]byte, err error) {
	err = s.call(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		entries, err = s.journal(ctx, conn, mission, after, limit)
		return err
	})
	return entries, err
}

func (s *Store) journal(ctx context.Context, conn *pgx.Conn, mission string, after uint64, limit int) ([][]byte, error) {
	rows, err := conn.Query(ctx, s.forFormat(selectEntries), []byte(mission), int64(min(after, sqlstore.MaxEntries)), sqlstore.Limit(limit), sqlstore.PageBytes)
	if err != nil {
		return nil, err
	}
	entries, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	entries, size := slices.DeleteFunc(entries, isFence), 0
	for i := range entries {
		entries[i] = decompress(entries[i])
		if size += len(entries[i]); size >= sqlstore.PageBytes {
			return entries[:i+1], err
		}
	}
	return entries, err
}

// Journals implements [engine.Store].
func (s *Store) Journals(ctx context.Context, after string, limit int) ([]string, error) {
	return collect(ctx, s, selectJournals, func(row pgx.CollectableRow) (string, error) {
		name, err := pgx.RowTo[[]byte](row)
		return string(name), err
	}, []byte(after), limit)
}

func collect[T any](ctx context.Context, s *Store, sql string, decode pgx.RowToFunc[T], args ...any) (items []T, err error) {
	err = s.call(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, s.forFormat(sql), args...)
		if err == nil {
			items, err = pgx.CollectRows(rows, decode)
		}
		return err
	})
	return items, err
}
