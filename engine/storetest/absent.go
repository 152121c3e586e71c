package storetest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/engine"
)

func checksAbsentIfItSaysSo(f *fixture) {
	reading, err := f.store.Read(f.Context(), "m", []engine.Key{key("a")})
	if f.must(err); !reading.ChecksAbsent {
		f.Skip("the store does not set Reading.ChecksAbsent")
	}
	long := strings.Repeat("x", 2000)
	f.commit(batch("m", 0, "first", put("a", "1"), put("empty", ""), put(long+"1", "1"), put("gone", "1")))
	f.commit(batch("m", 1, "second", absent("gone")))
	f.commit(batch("other", 0, "first", put("elsewhere", "1")))

	missing := []engine.Key{key("gone"), key("elsewhere"), key(long + "2"), {Kind: "other", ID: "a"}, key("new"), key("new")}
	for i := range 40 {
		missing = append(missing, key(strconv.Itoa(i)))
	}
	next := batch("m", 2, "third", put("new", "1"))
	for _, present := range []string{"a", "empty", long + "1"} {
		next.Absent = append(slices.Clone(missing), key(present))
		f.wantError(f.store.Commit(f.Context(), next), engine.ErrConflict)
		f.wantError(f.store.Exclusive(f.Context(), "m", func(engine.Reader) (engine.Batch, error) { return next, nil }), engine.ErrConflict)
	}
	f.wantJournal("m", "first", "second")
	f.wantRecords("m", absent("new"))

	next.Absent = missing
	f.commit(next)
	f.wantRecords("m", put("new", "1"))
}
