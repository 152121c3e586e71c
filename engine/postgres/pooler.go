package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

var errSharedSessions = errors.New("a pooler in transaction or statement mode is in the way, so Writ's settings and prepared statements " +
	"would reach its other clients; connect directly, or through a pool in session mode (pool_mode = session)")

// checkSessions refuses a pooler that does not give each client a server session of
// its own. It runs before anything is set or prepared, so it leaves nothing behind.
func checkSessions(ctx context.Context, config *pgconn.Config) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	first, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer first.Close(ctx)
	// A server announces its own process, and a pooler makes a number up.
	own, err := backendPID(ctx, first)
	if err != nil || own == strconv.FormatUint(uint64(first.PID()), 10) {
		return err
	}
	second, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("open a second connection through the pooler: %w", err)
	}
	defer second.Close(ctx)
	// A pooler that shares sessions either gives both clients the same one, or moves a client between two.
	sessions := map[*pgconn.PgConn]string{first: own}
	for _, conn := range []*pgconn.PgConn{second, second, first, first, second, first} {
		now, err := backendPID(ctx, conn)
		if err != nil {
			return fmt.Errorf("use two connections through the pooler: %w", err)
		}
		before, seen := sessions[conn]
		if sessions[conn] = now; seen && now != before || sessions[first] == sessions[second] {
			return errSharedSessions
		}
	}
	return nil
}

func backendPID(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return "", err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 1 {
		return "", errors.New("the server does not name its process")
	}
	return string(results[0].Rows[0][0]), nil
}
