package postgres

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/testkit/postgrestest"
)

// A plan that is made while the tables are empty has to serve when they are large.
func TestPlansFollowThePrimaryKeys(t *testing.T) {
	store, err := Open(t.Context(), postgrestest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	wholeTable := regexp.MustCompile(`Seq Scan|Bitmap|Join`)
	err = store.call(t.Context(), func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "VACUUM ANALYZE writ_entries, writ_state"); err != nil {
			return err
		}
		for i, sql := range slices.AppendSeq([]string{selectRecords, scanMission, scanAll, selectEntries, selectJournals}, maps.Values(writeStatements)) {
			name := fmt.Sprint("s", i)
			prepared, err := conn.Prepare(ctx, name, sql)
			if err != nil {
				return err
			}
			nulls := strings.Repeat(",NULL", len(prepared.ParamOIDs))[1:]
			rows, _ := conn.Query(ctx, "EXPLAIN (COSTS OFF) EXECUTE "+name+"("+nulls+")")
			lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if err != nil {
				return err
			}
			plan := strings.Join(lines, "\n")
			if searches := strings.Count(plan, "Index Cond"); wholeTable.MatchString(plan) || searches == 0 || searches != strings.Count(plan, "Scan using") {
				t.Errorf("%s\nhas the plan\n%s", sql, plan)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSessionsHaveTimeoutsByDefault(t *testing.T) {
	store, err := Open(t.Context(), postgrestest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var got string
	err = store.pool.QueryRow(t.Context(),
		"SELECT current_setting('idle_in_transaction_session_timeout') || ' ' || current_setting('statement_timeout')").Scan(&got)
	if got != "10s 30s" {
		t.Errorf("got %q, %v", got, err)
	}
}
