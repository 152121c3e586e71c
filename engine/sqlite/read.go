package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

// recordValue is the value of the record r, from whichever table has it.
const recordValue = "coalesce(value, (SELECT value FROM large l WHERE l.kind = r.kind AND l.mission = r.mission AND l.id = r.id))"

// selectRecords[n] looks up n keys, and gives the index and value of those found.
var selectRecords = func() (statements [17]string) {
	var keys []string
	for n := 1; n < len(statements); n++ {
		keys = append(keys, fmt.Sprintf("(%d,?,?)", n-1))
		statements[n] = "SELECT column1, " + recordValue + " FROM (VALUES " + strings.Join(keys, ",") + ")" +
			" CROSS JOIN state r ON kind = column2 AND mission = ? AND id = column3"
	}
	return statements
}()

const (
	scanMission = `SELECT mission, id, ` + recordValue + ` FROM state r
		WHERE kind = ? AND mission = ? AND id >= ? ORDER BY id LIMIT ?`
	scanAll = `SELECT mission, id, ` + recordValue + ` FROM state r
		WHERE kind = ? AND (mission, id) >= (?, ?) ORDER BY mission, id LIMIT ?`
	selectEntries = `SELECT entry FROM entries
		WHERE position >  (SELECT id << 36 FROM journals WHERE name = ?1) + ?2
		AND   position < (SELECT (id + 1) << 36 FROM journals WHERE name = ?1)
		ORDER BY position LIMIT ?3`
	selectJournals = `SELECT name FROM journals WHERE name > ? ORDER BY name LIMIT ?`
)

// Read implements [engine.Reader]. SQLite has no clock of its own.
func (s *Store) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	values := make([][]byte, len(keys))
	err := s.withReadConn(ctx, true, func(c *conn) error {
		clear(values)
		if len(keys) < len(selectRecords) {
			return s.lookUp(c, mission, keys, values)
		}
		return c.snapshot(func() error { return s.lookUp(c, mission, keys, values) })
	})
	if err != nil {
		return engine.Reading{}, err
	}
	return engine.Reading{Values: values}, nil
}

func (s *Store) forFormat(sql string) string {
	if s.format == 1 {
		return inFormat1.Replace(sql)
	}
	return sql
}

// snapshot runs several reads on one state. A savepoint works both inside and
// outside the transaction that Exclusive holds open.
func (c *conn) snapshot(reads func() error) error {
	if err := c.exec("SAVEPOINT snapshot"); err != nil {
		return err
	}
	err := reads()
	if released := c.exec("RELEASE snapshot"); err == nil {
		return released
	}
	return err
}

func (s *Store) lookUp(c *conn, mission string, keys []engine.Key, values [][]byte) error {
	var space [2 * len(selectRecords)]driver.Value
	for chunk := range slices.Chunk(keys, len(selectRecords)-1) {
		args := space[:0]
		for _, key := range chunk {
			args = append(args, []byte(key.Kind), []byte(key.ID))
		}
		err := c.query(s.forFormat(selectRecords[len(chunk)]), func(r *row) bool {
			values[column[int64](r, 0)] = column[[]byte](r, 1)
			return true
		}, append(args, []byte(mission))...)
		if err != nil {
			return err
		}
		values = values[len(chunk):]
	}
	return nil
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
	return page(ctx, s, sql, func(r *row) (engine.Row, int) {
		found := engine.Row{Mission: string(column[[]byte](r, 0)), ID: string(column[[]byte](r, 1)), Value: column[[]byte](r, 2)}
		return found, len(found.Mission) + len(found.ID) + len(found.Value)
	}, []byte(r.Kind), []byte(mission), []byte(id), sqlstore.Limit(r.Limit))
}

// Journal implements [engine.Store].
func (s *Store) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	return page(ctx, s, selectEntries, func(r *row) ([]byte, int) {
		entry := column[[]byte](r, 0)
		return entry, len(entry)
	}, []byte(mission), int64(min(after, sqlstore.MaxEntries)), sqlstore.Limit(limit))
}

// Journals implements [engine.Store].
func (s *Store) Journals(ctx context.Context, after string, limit int) ([]string, error) {
	return page(ctx, s, selectJournals, func(r *row) (string, int) {
		return string(column[[]byte](r, 0)), 0
	}, []byte(after), int64(max(0, limit)))
}

// page collects a query's rows until their sizes fill a page.
func page[T any](ctx context.Context, s *Store, sql string, decode func(*row) (item T, size int), args ...driver.Value) ([]T, error) {
	var items []T
	err := s.withReadConn(ctx, false, func(c *conn) error {
		items = nil
		total := 0
		return c.query(s.forFormat(sql), func(r *row) bool {
			item, size := decode(r)
			items, total = append(items, item), total+size
			return total < sqlstore.PageBytes
		}, args...)
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// withReadConn runs read, perhaps more than once, on some connection. A brief read uses the main one
// if that is free, because each commit empties the other connections' caches.
func (s *Store) withReadConn(ctx context.Context, brief bool, read func(*conn) error) error {
	if err := s.acquire(ctx, s.reading); err != nil {
		return err
	}
	defer func() { <-s.reading }()
	return retryWhileLocked(ctx, func() error {
		switch {
		case s.main == nil:
			return s.file.inspect(ctx, read)
		case s.file == "":
			return s.withMain(read)
		case brief && s.mainMu.TryLock():
			defer s.mainMu.Unlock()
			return read(s.main)
		}
		c, err := s.takeReader()
		if err != nil {
			return err
		}
		defer s.returnReader(c)
		return read(c)
	})
}

func (s *Store) takeReader() (*conn, error) {
	s.idleMu.Lock()
	defer s.idleMu.Unlock()
	if len(s.idle) == 0 {
		return connect(s.file.uri("mode=ro"))
	}
	c := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return c, nil
}

func (s *Store) returnReader(c *conn) {
	s.idleMu.Lock()
	defer s.idleMu.Unlock()
	s.idle = append(s.idle, c)
}
