package storetest

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/writ/writ/engine"
)

func compareRows(a, b engine.Row) int {
	return cmp.Or(cmp.Compare(a.Mission, b.Mission), cmp.Compare(a.ID, b.ID))
}

func sorted(rows []engine.Row) []engine.Row {
	return slices.SortedFunc(slices.Values(rows), compareRows)
}

// rows follows a range to its end.
func (f *fixture) rows(r engine.Range) (all []engine.Row) {
	f.Helper()
	for {
		page, err := f.store.Scan(f.Context(), r)
		f.must(err)
		if len(page) == 0 {
			return all
		}
		if len(page) > r.Limit {
			f.Fatalf("got %d rows for a limit of %d", len(page), r.Limit)
		}
		if len(all) > 0 && compareRows(page[0], all[len(all)-1]) <= 0 {
			f.Fatalf("the scan went back to %.40q", page[0])
		}
		all = append(all, page...)
		r.AfterMission, r.AfterID = page[len(page)-1].Mission, page[len(page)-1].ID
	}
}

func (f *fixture) wantRows(r engine.Range, want []engine.Row) {
	f.Helper()
	got := f.rows(r)
	if !slices.EqualFunc(got, want, func(a, b engine.Row) bool { return compareRows(a, b) == 0 && bytes.Equal(a.Value, b.Value) }) {
		f.Errorf("scan of %.20q after %.20q %.20q:\n got %.20q\nwant %.20q", r.Mission, r.AfterMission, r.AfterID, got, want)
	}
}

func (f *fixture) wantJournals(limit int, want ...string) {
	f.Helper()
	var got []string
	for after := ""; len(got) <= len(want); after = got[len(got)-1] {
		page, err := f.store.Journals(f.Context(), after, limit)
		f.must(err)
		if len(page) > limit {
			f.Fatalf("got %d names for a limit of %d", len(page), limit)
		}
		if got = append(got, page...); len(page) < limit {
			break
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("journals are %q, want %q", got, want)
	}
}

func pagesJournal(f *fixture) {
	f.commit(batch("before", 0, "other"))
	var want [][]byte
	for size := 1; size <= 8; size++ {
		after := len(want)
		for range size {
			want = append(want, []byte(strconv.Itoa(len(want))))
		}
		f.commit(engine.Batch{Mission: "m", After: uint64(after), Entries: want[after:]})
	}
	f.commit(batch("next", 0, "other"))
	for _, limit := range []int{1, 7, len(want), math.MaxInt} {
		if got := f.journal("m", limit); !slices.EqualFunc(got, want, bytes.Equal) {
			f.Errorf("in pages of %d, the journal is %q", limit, got)
		}
	}
	for _, none := range []struct {
		after uint64
		limit int
	}{{0, 0}, {0, -1}, {100, 5}, {1 << 36, 5}, {math.MaxUint64, 5}} {
		got, err := f.store.Journal(f.Context(), "m", none.after, none.limit)
		if err != nil || len(got) > 0 {
			f.Errorf("Journal(%+v) = %q, %v; want nothing", none, got, err)
		}
	}
}

func pagesJournals(f *fixture) {
	for _, mission := range []string{"b", "\xffpolicy", "a", "B", "ab"} {
		f.commit(batch(mission, 0, "1"))
		f.commit(batch(mission, 1, "2"))
	}
	for _, limit := range []int{1, 2, 5, math.MaxInt} {
		f.wantJournals(limit, "B", "a", "ab", "b", "\xffpolicy")
	}
	for _, limit := range []int{0, -1} {
		if got, err := f.store.Journals(f.Context(), "", limit); err != nil || len(got) > 0 {
			f.Errorf("with a limit of %d, Journals = %q, %v", limit, got, err)
		}
	}
}

// scansEveryRange compares the store with a filter over a sorted list.
func scansEveryRange(f *fixture) {
	var all []engine.Row
	for _, mission := range []string{"m", "a", "m\x00", "\xff"} {
		writes := []engine.Write{
			{Key: engine.Key{Kind: "kin", ID: "d"}, Value: []byte("x")},
			{Key: engine.Key{Kind: "kind\x00"}, Value: []byte("x")},
		}
		for _, id := range []string{"b", "", "\xff", "\x00", "b\x00"} {
			writes = append(writes, put(id, mission+id))
			all = append(all, engine.Row{Mission: mission, ID: id, Value: []byte(mission + id)})
		}
		f.commit(batch(mission, 0, "1", writes...))
	}
	all = sorted(all)
	for _, mission := range []string{"", "m", "none"} {
		for _, afterMission := range []string{"", "a", "b", "m", "z"} {
			for _, afterID := range []string{"", "b", "c"} {
				want := slices.DeleteFunc(slices.Clone(all), func(row engine.Row) bool {
					return mission != "" && row.Mission != mission || compareRows(row, engine.Row{Mission: afterMission, ID: afterID}) <= 0
				})
				for _, limit := range []int{3, math.MaxInt} {
					f.wantRows(engine.Range{Kind: "kind", Mission: mission, AfterMission: afterMission, AfterID: afterID, Limit: limit}, want)
				}
			}
		}
	}
	f.wantRows(engine.Range{Kind: "kind", Limit: 1}, all)
	f.wantRows(engine.Range{Kind: "kind"}, nil)
	f.wantRows(engine.Range{Kind: "kind", Limit: -1}, nil)
}
