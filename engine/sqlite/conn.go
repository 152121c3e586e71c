package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// lockTimeout is how long a call waits for another process's lock.
	lockTimeout = 30 * time.Second
	// lockPoll is the longest pause between two tries. SQLite's own pauses grow
	// to 100 ms, which lets a busy process keep the lock to itself.
	lockPoll = time.Millisecond
)

var errDamaged = errors.New("the store is damaged: a column has the wrong type")

// A conn is one connection with its prepared statements, for one goroutine at a
// time. It uses the driver directly: database/sql's pool would hide which
// connection has the warm cache.
type conn struct {
	raw        driver.Conn
	statements map[string]statement
	args       []driver.NamedValue
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connect(uri string, pragmas ...string) (*conn, error) {
	raw, err := new(sqlite.Driver).Open(uri)
	if err != nil {
		return nil, err
	}
	c := &conn{raw: raw, statements: map[string]statement{}}
	for _, pragma := range pragmas {
		if err := c.execOnce(context.Background(), "PRAGMA "+pragma); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

func (c *conn) close() error {
	for _, s := range c.statements {
		_ = s.Close() // it could only repeat the statement's last error
	}
	return c.raw.Close()
}

func (c *conn) prepare(sql string) (statement, error) {
	if s, ok := c.statements[sql]; ok {
		return s, nil
	}
	s, err := c.raw.Prepare(sql)
	if err != nil {
		return nil, err
	}
	c.statements[sql] = s.(statement)
	return c.statements[sql], nil
}

func (c *conn) bind(args []driver.Value) []driver.NamedValue {
	c.args = c.args[:0]
	for i, arg := range args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return c.args
}

// execOnce runs SQL that is not worth keeping prepared, or that may take long
// enough to be worth interrupting.
func (c *conn) execOnce(ctx context.Context, sql string, args ...driver.Value) error {
	_, err := c.raw.(driver.ExecerContext).ExecContext(ctx, sql, c.bind(args))
	return err
}

func (c *conn) exec(sql string, args ...driver.Value) error {
	_, err := c.execCount(sql, args...)
	return err
}

// execCount is exec that returns the number of rows changed.
func (c *conn) execCount(sql string, args ...driver.Value) (int64, error) {
	s, err := c.prepare(sql)
	if err != nil {
		return 0, err
	}
	result, err := s.ExecContext(context.Background(), c.bind(args))
	if clear(c.args); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// query calls each for every row, until it returns false.
func (c *conn) query(sql string, each func(*row) bool, args ...driver.Value) error {
	s, err := c.prepare(sql)
	if err != nil {
		return err
	}
	rows, err := s.QueryContext(context.Background(), c.bind(args))
	if err != nil {
		return err
	}
	defer rows.Close()
	r := row{columns: make([]driver.Value, len(rows.Columns()))}
	for more := true; more && r.err == nil; more = each(&r) {
		if err := rows.Next(r.columns); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return r.err
}

func (c *conn) queryInt(sql string) (n int64, err error) {
	err = c.query(sql, func(r *row) bool {
		n = column[int64](r, 0)
		return false
	})
	return n, err
}

// transact runs body in a transaction that the statement begin starts.
func (c *conn) transact(begin string, body func() error) error {
	if err := c.exec(begin); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			c.rollback()
		}
	}()
	if err := body(); err != nil {
		return err
	}
	err := c.exec("COMMIT")
	committed = err == nil
	return err
}

// rollback ends the transaction, unless an error has already ended it.
func (c *conn) rollback() { _ = c.exec("ROLLBACK") }

type row struct {
	columns []driver.Value
	err     error
}

func column[T int64 | string | []byte](r *row, i int) T {
	value, ok := r.columns[i].(T)
	if !ok {
		r.err = errDamaged
	}
	return value
}

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == code
}

// retryWhileLocked calls try until no other connection's lock is in its way.
func retryWhileLocked(ctx context.Context, try func() error) error {
	for start := time.Now(); ; time.Sleep(rand.N(lockPoll)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := try()
		if !hasCode(err, sqlite3.SQLITE_BUSY) {
			return err
		}
		if time.Since(start) > lockTimeout {
			return fmt.Errorf("another process has kept the store locked for %v: %w", lockTimeout, err)
		}
	}
}
