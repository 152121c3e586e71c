package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// errLocked is the outcome of a batch whose mission another transaction holds.
var errLocked = errors.New("the mission is locked")

// writeBatches commits a group. A batch wins if its mission's lock is free, the entry it follows exists,
// and its first entry's number is not taken. The statement never waits for a mission, so
// groups cannot deadlock, and a stalled replica delays no mission but its own. It
// also makes its commit synchronous.
const writeBatches = `
WITH batches AS MATERIALIZED (
	SELECT *, pg_try_advisory_xact_lock(lock) AS held
	FROM unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bytea[]) AS b (mission, lock, after, entry)
), won AS (
	INSERT INTO writ_entries (mission, number, entry)
	SELECT mission, after + 1, entry FROM batches b
	WHERE held AND (after = 0 OR (SELECT true FROM writ_entries j WHERE j.mission = b.mission AND j.number = b.after))
	ON CONFLICT DO NOTHING
	RETURNING mission
), appended AS (%s
), writes AS (
	SELECT * FROM unnest($8::bytea[], $9::bytea[], $10::bytea[], $11::bytea[], $12::bytea[], $13::bytea[])
		AS w (kind, mission, head, digest, tail, value)
	WHERE mission = ANY (ARRAY(SELECT mission FROM won))
), replaced AS (` + replaceRecords + `
), deleted AS (%s
)
SELECT ARRAY(SELECT mission FROM won), ARRAY(SELECT mission FROM batches WHERE NOT held),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true)`

const (
	appendEntries = `
	INSERT INTO writ_entries (mission, number, entry)
	SELECT * FROM unnest($5::bytea[], $6::bigint[], $7::bytea[]) AS e (mission, number, entry)
	WHERE mission = ANY (ARRAY(SELECT mission FROM won))`
	replaceRecords = `
	INSERT INTO writ_state (kind, mission, head, digest, tail, value)
	SELECT * FROM writes WHERE value IS NOT NULL
	ON CONFLICT (kind, mission, head, digest) DO UPDATE SET value = excluded.value`
	deleteRecords = `
	DELETE FROM writ_state WHERE ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM writ_state r
			WHERE r.kind = w.kind AND r.mission = w.mission AND r.head = w.head AND r.digest = w.digest)
		FROM writes w WHERE value IS NULL))`
	// These stand in where there is nothing to do, since the server sets up each
	// part that writes even if it gets no rows.
	appendNothing = `SELECT $5::bytea[], $6::bigint[], $7::bytea[]`
	deleteNothing = `SELECT`
)

// A shape says which of the optional parts of writeBatches a group needs.
type shape struct{ appends, deletes bool }

var writeStatements = map[shape]string{
	{false, false}: fmt.Sprintf(writeBatches, appendNothing, deleteNothing),
	{false, true}:  fmt.Sprintf(writeBatches, appendNothing, deleteRecords),
	{true, false}:  fmt.Sprintf(writeBatches, appendEntries, deleteNothing),
	{true, true}:   fmt.Sprintf(writeBatches, appendEntries, deleteRecords),
}

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, batch engine.Batch) error {
	if s.readOnly {
		return sqlstore.ErrReadOnly
	}
	// A removal takes several statements, so it cannot join a group.
	if batch.Removal != nil {
		if err := sqlstore.Check(batch); err != nil {
			return err
		}
	} else if err := s.queue.Commit(ctx, batch); !errors.Is(err, errLocked) {
		return err
	}
	return s.Exclusive(ctx, batch.Mission, func(engine.Reader) (engine.Batch, error) { return batch, nil })
}

func (s *Store) flush(ctx context.Context, batches []engine.Batch, outcomes []error) error {
	return s.call(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var c columns
		for _, batch := range batches {
			c.add(batch, s.lockKey(batch.Mission))
		}
		return c.write(ctx, conn, outcomes)
	})
}

func writeBatch(ctx context.Context, conn *pgx.Conn, batch engine.Batch, lock int64) error {
	var (
		c       columns
		outcome [1]error
	)
	c.add(batch, lock)
	if err := c.write(ctx, conn, outcome[:]); err != nil {
		return err
	}
	return outcome[0]
}

func (c *columns) write(ctx context.Context, conn *pgx.Conn, outcomes []error) error {
	var won, locked [][]byte
	// Scan returns only after the server has reported the end of the transaction.
	err := conn.QueryRow(ctx, writeStatements[c.shape],
		c.batches.missions, c.batches.locks, c.batches.afters, c.batches.entries,
		c.later.missions, c.later.numbers, c.later.entries,
		c.writes.kinds, c.writes.missions, c.writes.heads, c.writes.digests, c.writes.tails, c.writes.values,
	).Scan(&won, &locked, nil)
	if err != nil {
		return err
	}
	for i, mission := range c.batches.missions {
		same := func(other []byte) bool { return bytes.Equal(other, mission) }
		if slices.ContainsFunc(locked, same) {
			outcomes[i] = errLocked
		} else if !slices.ContainsFunc(won, same) {
			outcomes[i] = engine.ErrConflict
		}
	}
	return nil
}

// columns are the parameters of writeBatches.
type columns struct {
	shape   shape
	batches struct { // each with its first entry
		missions, entries [][]byte
		locks, afters     []int64
	}
	later struct { // the other entries
		missions, entries [][]byte
		numbers           []int64
	}
	writes struct{ kinds, missions, heads, digests, tails, values [][]byte }
}

func (c *columns) add(batch engine.Batch, lock int64) {
	mission, after := []byte(batch.Mission), int64(batch.After)
	c.batches.missions = append(c.batches.missions, mission)
	c.batches.locks = append(c.batches.locks, lock)
	c.batches.afters = append(c.batches.afters, after)
	c.batches.entries = append(c.batches.entries, compress(batch.Entries[0]))
	for i, entry := range batch.Entries[1:] {
		c.shape.appends = true
		c.later.missions = append(c.later.missions, mission)
		c.later.numbers = append(c.later.numbers, after+2+int64(i))
		c.later.entries = append(c.later.entries, compress(entry))
	}
	c.addWrites(mission, batch.Writes)
}

func (c *columns) addWrites(mission []byte, writes []engine.Write) {
	for _, w := range writes {
		head, digest, tail := splitID(w.Key.ID)
		c.shape.deletes = c.shape.deletes || w.Value == nil
		c.writes.kinds = append(c.writes.kinds, []byte(w.Key.Kind))
		c.writes.missions = append(c.writes.missions, mission)
		c.writes.heads = append(c.writes.heads, head)
		c.writes.digests = append(c.writes.digests, digest)
		c.writes.tails = append(c.writes.tails, tail)
		c.writes.values = append(c.writes.values, w.Value)
	}
}

const writeRecords = `WITH writes AS (
	SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bytea[], $4::bytea[], $5::bytea[], $6::bytea[]) AS w (kind, mission, head, digest, tail, value)
), deleted AS (` + deleteRecords + `)` + replaceRecords

// writeRecordsOnly writes records without an entry.
func writeRecordsOnly(ctx context.Context, conn *pgx.Conn, mission string, writes []engine.Write) error {
	var c columns
	c.addWrites([]byte(mission), writes)
	_, err := conn.Exec(ctx, writeRecords, c.writes.kinds, c.writes.missions, c.writes.heads, c.writes.digests, c.writes.tails, c.writes.values)
	return err
}
