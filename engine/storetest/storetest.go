// Package storetest checks that an [engine.Store] keeps its contract. A store's own package runs it from one test:
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) storetest.Database {
//			path := filepath.Join(t.TempDir(), "store")
//			return func() (engine.Store, error) { return mystore.Open(path) }
//		})
//	}
//
// The checks of removals are skipped unless the store is an [engine.Remover].
package storetest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/writ/writ/engine"
)

// A Database opens one more handle on the same data. If the handle is an
// [io.Closer], the suite closes it, perhaps twice.
type Database func() (engine.Store, error)

// Run checks a store. It calls create once for each subtest, for a new and
// empty database.
func Run(t *testing.T, create func(*testing.T) Database) {
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"StartsEmpty", startsEmpty},
		{"WritesReplacesAndDeletes", writesReplacesAndDeletes},
		{"ConflictWritesNothing", conflictWritesNothing},
		{"RefusesIncompleteBatches", refusesIncompleteBatches},
		{"KeepsOddBytesApart", keepsOddBytesApart},
		{"KeepsLongNamesInOrder", keepsLongNamesInOrder},
		{"KeepsLargeValues", keepsLargeValues},
		{"ReplacesValuesOfAnySize", replacesValuesOfAnySize},
		{"ReadsManyKeys", readsManyKeys},
		{"SharesNoBytesWithCallers", sharesNoBytesWithCallers},
		{"HonoursCancellation", honoursCancellation},
		{"SurvivesReopening", survivesReopening},
		{"PagesJournal", pagesJournal},
		{"PagesJournals", pagesJournals},
		{"ScansEveryRange", scansEveryRange},
		{"OneOfRacingCommitsWins", oneOfRacingCommitsWins},
		{"ConflictsSpareOtherMissions", conflictsSpareOtherMissions},
		{"LosesNoUpdate", losesNoUpdate},
		{"ReadsOneMoment", readsOneMoment},
		{"ExclusiveHoldsOffWriters", exclusiveHoldsOffWriters},
		{"ExclusiveAlwaysReleases", exclusiveAlwaysReleases},
		{"ReplacesEntries", replacesEntries},
		{"RemovesAMission", removesAMission},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := &fixture{T: t, database: create(t)}
			f.store = f.open()
			test.run(f)
		})
	}
}

// A fixture is one subtest with its database and a first handle on it.
type fixture struct {
	*testing.T
	database Database
	store    engine.Store
}

func (f *fixture) open() engine.Store {
	f.Helper()
	store, err := f.database()
	f.must(err)
	f.Cleanup(func() { f.close(store) })
	return store
}

func (f *fixture) close(store engine.Store) {
	if closer, ok := store.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			f.Errorf("Close: %v", err)
		}
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) commit(batch engine.Batch) {
	f.Helper()
	f.must(f.store.Commit(f.Context(), batch))
}

func (f *fixture) wantError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Errorf("got error %v, want %v", got, want)
	}
}

// wantRecords reads the keys of want, where a nil value means no record.
func (f *fixture) wantRecords(mission string, want ...engine.Write) {
	f.Helper()
	keys := make([]engine.Key, len(want))
	for i, w := range want {
		keys[i] = w.Key
	}
	reading, err := f.store.Read(f.Context(), mission, keys)
	f.must(err)
	if len(reading.Values) != len(keys) {
		f.Fatalf("read %d values for %d keys", len(reading.Values), len(keys))
	}
	for i, got := range reading.Values {
		if w := want[i]; !bytes.Equal(got, w.Value) || (got == nil) != (w.Value == nil) {
			f.Errorf("record %.40q of %.40q is %.40q (present: %t), want %.40q (present: %t)",
				w.Key, mission, got, got != nil, w.Value, w.Value != nil)
		}
	}
}

func (f *fixture) journal(mission string, limit int) (all [][]byte) {
	f.Helper()
	for {
		page, err := f.store.Journal(f.Context(), mission, uint64(len(all)), limit)
		f.must(err)
		if len(page) > limit {
			f.Fatalf("got %d entries for a limit of %d", len(page), limit)
		}
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (f *fixture) wantJournal(mission string, want ...string) {
	f.Helper()
	got := f.journal(mission, 100)
	if len(got) != len(want) {
		f.Fatalf("journal %.40q has %d entries, want %d", mission, len(got), len(want))
	}
	for i := range got {
		if string(got[i]) != want[i] {
			f.Errorf("entry %d of %.40q is %.40q, want %.40q", i+1, mission, got[i], want[i])
		}
	}
}

func key(id string) engine.Key { return engine.Key{Kind: "kind", ID: id} }

func put(id, value string) engine.Write { return engine.Write{Key: key(id), Value: []byte(value)} }

func absent(id string) engine.Write { return engine.Write{Key: key(id)} }

func batch(mission string, after uint64, entry string, writes ...engine.Write) engine.Batch {
	return engine.Batch{Mission: mission, After: after, Entries: [][]byte{[]byte(entry)}, Writes: writes}
}
