package sqlite

import (
	"database/sql/driver"
	"path/filepath"
	"strings"
	"testing"
)

func TestGuarantee9CommitsAreSynced(t *testing.T) {
	store, err := Open(t.Context(), filepath.Join(t.TempDir(), "writ.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	const full = 2
	if got, err := store.main.queryInt("PRAGMA synchronous"); got != full {
		t.Errorf("synchronous is %d, %v", got, err)
	}
}

func TestNoStatementScansOrSortsATable(t *testing.T) {
	store, err := Open(t.Context(), ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for sql, want := range map[string]string{
		selectRecords[1]:   "(kind=? AND mission=? AND id=?)",
		selectRecords[16]:  "(kind=? AND mission=? AND id=?)",
		deleteLarge:        "(kind=? AND mission=? AND id=?)",
		deleteState:        "(kind=? AND mission=? AND id=?)",
		deleteSmall:        "(kind=? AND mission=? AND id=?)",
		scanMission:        "(kind=? AND mission=? AND id>?)",
		scanAll:            "(kind=? AND (mission,id)>(?,?))",
		selectEntries:      "(rowid>? AND rowid<?)",
		selectLastPosition: "(rowid>? AND rowid<?)",
		selectJournals:     "(name>?)",
	} {
		var plan string
		err := store.main.query("EXPLAIN QUERY PLAN "+sql, func(r *row) bool {
			plan += column[string](r, 3) + "\n"
			return true
		}, make([]driver.Value, strings.Count(sql, "?"))...)
		if !strings.Contains(plan, want) || strings.Contains(plan, "TEMP B-TREE") || strings.Contains(plan, "SCAN l") {
			t.Errorf("%s\nhas the plan\n%s%v", sql, plan, err)
		}
	}
}
