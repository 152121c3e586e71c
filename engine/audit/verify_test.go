package audit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/sqlite"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee9AStoreAndItsExportVerifyToTheSameHeads(t *testing.T) {
	store := story(t, shipped())
	lines := exported(t, store)
	want := []audit.Head{
		{Mission: "support", Entries: supportEntries, Hash: testkit.Must(engine.ParseEntry([]byte(lines[supportEntries-1]))).Hash},
		{Mission: "support-day", Entries: dayEntries, Hash: testkit.Must(engine.ParseEntry([]byte(lines[len(lines)-1]))).Hash},
	}
	var got []audit.Head
	totals, err := audit.Verifier{OnMission: func(h audit.Head) { got = append(got, h) }}.Store(t.Context(), store)
	if err != nil || !slices.Equal(got, want) || totals != (audit.Totals{Missions: 2, Entries: supportEntries + dayEntries}) {
		t.Errorf("the store: %v, %+v, %v", got, totals, err)
	}

	crlf := strings.Join(lines, "\r\n") + "\r\n"
	for form, saved := range map[string]string{
		"no last newline": strings.Join(lines, "\n"),
		"blank lines":     strings.Join(lines, "\n\n") + "\n\n",
		"CRLF":            crlf,
		"BOM":             "\ufeff" + crlf,
		"UTF-16LE":        testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE":        testkit.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)),
	} {
		if got, err := verifyText(t.Context(), saved); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v", form, got, err)
		}
	}
}

func TestExportHasEveryEntryOfAJournalOfAnyLength(t *testing.T) {
	store := memstore.New()
	var want []string
	for _, length := range []int{1, 2, 3, 4, 7, 8, 9, 999, 1000, 1001, 2049} {
		batch := engine.Batch{Mission: fmt.Sprintf("m%04d", length)}
		for i := range length {
			want = append(want, fmt.Sprint(length, "/", i))
			batch.Entries = append(batch.Entries, []byte(want[len(want)-1]))
		}
		if err := store.Commit(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	if got := exported(t, store); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d", len(got), len(want))
	}
	if got := exported(t, store, "m0002", "m0001", "m0002"); !slices.Equal(got, []string{"2/0", "2/1", "1/0"}) {
		t.Errorf("two missions: %q", got)
	}
}

func TestGuarantee9TheFirstBadEntryIsNamed(t *testing.T) {
	clean := exported(t, story(t, shipped()))
	edit := func(index int, from, to string, seal func(string) string) []string {
		lines := slices.Clone(clean)
		if !strings.Contains(lines[index], from) {
			t.Fatalf("no %s in %s", from, lines[index])
		}
		lines[index] = seal(strings.ReplaceAll(lines[index], from, to))
		return lines
	}
	for want, lines := range map[string][]string{
		`line 5, mission "support", entry 5: its content does not match its hash`:   edit(4, "19.99", "19.98", strings.Clone),
		`line 6, mission "support", entry 6: it does not link`:                      edit(4, `"support"]`, `"support","admin"]`, resealed),
		`line 5, mission "support", entry 5: the core refuses its command: GRANT_B`: edit(4, `"amount":"20"`, `"amount":"501"`, resealed),
		`line 5, mission "support", entry 5: it was accepted without a permit`:      edit(4, `"allowed":true`, `"allowed":false`, resealed),
		`line 3, mission "support", entry 4: it is entry 4, where entry 3 should`:   slices.Delete(slices.Clone(clean), 2, 3),
		`line 4, mission "support", entry 3: it is entry 3, where entry 4 should`:   slices.Insert(slices.Clone(clean), 2, clean[2]),
		`line 1, mission "support", entry 2: it is entry 2, where entry 1 should`:   clean[1:],
		`line 46, mission "support", entry 1: it is entry 1, where entry 18`:        slices.Concat(clean, clean),
		`line 3, mission "support", entry 3: not a journal entry`:                   {clean[0], clean[1], clean[2][:90]},
		`(it follows entry 2 of mission "support")`:                                 {clean[0], clean[1], "rubbish"},
		`line 2: not a journal entry: it is longer than 96 MiB`:                     {clean[0], strings.Repeat("x", audit.MaxLineBytes+1)},
	} {
		_, err := verifyText(t.Context(), strings.Join(lines, "\n"))
		wantFault(t, err, want)
	}
}

func TestGuarantee9AKeptHeadShowsWhatWasCutOff(t *testing.T) {
	store := story(t, shipped())
	before := exported(t, store)
	heads := testkit.Must(verifyText(t.Context(), strings.Join(before, "\n")))
	kept := []string{heads[0].Hash, heads[1].Hash}
	if err := writer(store)(); err != nil {
		t.Fatal(err)
	}
	if _, err := (audit.Verifier{Heads: kept}).Store(t.Context(), store); err != nil {
		t.Errorf("after the journal grew: %v", err)
	}
	_, err := audit.Verifier{Heads: kept}.Store(t.Context(), story(t, shipped()))
	wantFault(t, err, kept[0])
	for _, test := range []struct {
		lines []string
		lost  string
	}{{before[:len(before)-1], kept[1]}, {before[supportEntries:], kept[0]}, {nil, kept[0]}} {
		_, err := verifyText(t.Context(), strings.Join(test.lines, "\n"), kept...)
		wantFault(t, err, "no entry has the hash "+test.lost)
	}
}

func TestWhatCannotBeReadIsNeitherAPassNorAFault(t *testing.T) {
	export := strings.Join(exported(t, story(t, shipped())), "\n")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, empty := verifyText(t.Context(), "\n")
	_, badHead := verifyText(t.Context(), export, "abc")
	_, stopped := verifyText(cancelled, export)
	_, broken := audit.Verifier{}.Export(t.Context(), io.MultiReader(strings.NewReader(export[:2000]), iotest.ErrReader(io.ErrClosedPipe)))
	for want, err := range map[string]error{"holds no entries": empty, "is not a head": badHead, "canceled": stopped, "closed pipe": broken} {
		if _, fault := errors.AsType[*audit.Fault](err); fault || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// An alteredStore shows another store as somebody with access to its database might leave it.
type alteredStore struct {
	engine.Store
	scan    func([]engine.Row, engine.Range) []engine.Row
	journal func(mission string, after uint64, lines [][]byte) [][]byte
}

func (s alteredStore) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	rows, err := s.Store.Scan(ctx, r)
	if s.scan != nil {
		rows = s.scan(rows, r)
	}
	return rows, err
}

func (s alteredStore) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	lines, err := s.Store.Journal(ctx, mission, after, limit)
	if s.journal != nil {
		lines = s.journal(mission, after, lines)
	}
	return lines, err
}

func (s alteredStore) Journals(ctx context.Context, after string, limit int) ([]string, error) {
	names, err := s.Store.Journals(ctx, after, limit)
	return slices.DeleteFunc(names, func(name string) bool { return len(testkit.Must(s.Journal(ctx, name, 0, 1))) == 0 }), err
}

func TestGuarantee9AStoreMustAgreeWithItsJournals(t *testing.T) {
	store := story(t, shipped())
	cutAt := func(length uint64) alteredStore {
		return alteredStore{Store: store, journal: func(mission string, after uint64, lines [][]byte) [][]byte {
			if mission != "support" {
				return lines
			}
			return lines[:min(uint64(len(lines)), length-min(length, after))]
		}}
	}
	for want, altered := range map[string]alteredStore{
		`mission "support": after entry 16, the mission record "-" differs`: cutAt(supportEntries - 1),
		`mission "support": the store has its records but no journal`:       cutAt(0),
		`the usage record "g" differs`: {Store: store, scan: func(rows []engine.Row, _ engine.Range) []engine.Row {
			for i := range rows {
				rows[i].Value = []byte(strings.Replace(string(rows[i].Value), `"revoked":true`, `"revoked":false`, 1))
			}
			return rows
		}},
		`mission "support", entry 1: it belongs to mission "support-day"`: {Store: store, journal: func(_ string, after uint64, lines [][]byte) [][]byte {
			return testkit.Must(store.Journal(t.Context(), "support-day", after, len(lines)))
		}},
	} {
		_, err := audit.Verifier{}.Store(t.Context(), altered)
		wantFault(t, err, want)
	}
}

// neverStill writes to the mission "support" before and after each read of its records.
type neverStill struct {
	engine.Store
	write func() error
}

func (s neverStill) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	if r.Mission == "support" && r.AfterID == "" {
		for range 8 {
			testkit.Must(0, s.write())
		}
	}
	return s.Store.Scan(ctx, r)
}

func (s neverStill) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	testkit.Must(0, s.write())
	defer func() { testkit.Must(0, s.write()) }()
	return s.Store.Read(ctx, mission, keys)
}

func TestWritesDuringTheComparisonRaiseNoAlarm(t *testing.T) {
	store := story(t, shipped())
	var heads []audit.Head
	_, err := audit.Verifier{OnMission: func(h audit.Head) { heads = append(heads, h) }}.Store(t.Context(), neverStill{store, writer(store)})
	if err != nil || len(heads) != 2 || heads[0].Entries < supportEntries+100 {
		t.Errorf("got %+v, %v", heads, err)
	}
}

func TestGuarantee9ATamperedRecordIsFoundInAMissionThatNeverStandsStill(t *testing.T) {
	for want, tampering := range map[string]engine.Write{
		`the grant record "g" differs`:                               {Key: engine.Key{Kind: "grant", ID: "g"}, Value: []byte(`{"revoked":false}`)},
		`the attempt record "a1" is missing from the store`:          {Key: engine.Key{Kind: "attempt", ID: "a1"}},
		`the wait record "w" is in the store but not in the journal`: {Key: engine.Key{Kind: "wait", ID: "w"}, Value: []byte(`{}`)},
	} {
		store := story(t, shipped())
		testkit.Must(0, writer(tamperingStore{store, tampering})())
		write := writer(store)
		_ = write() // the first writer has taken this run's id
		_, err := audit.Verifier{}.Store(t.Context(), neverStill{store, write})
		wantFault(t, err, want)
	}
}

// A tamperingStore slips one more write into each commit.
type tamperingStore struct {
	engine.Store
	extra engine.Write
}

func (s tamperingStore) Commit(ctx context.Context, batch engine.Batch) error {
	batch.Writes = append(batch.Writes, s.extra)
	return s.Store.Commit(ctx, batch)
}

func TestAStoreInUseVerifies(t *testing.T) {
	path := filepath.Join(t.TempDir(), "writ.db")
	store := testkit.Must(sqlite.Open(t.Context(), path))
	defer store.Close()
	contract := finite.NewContract("support", finite.Q(1), finite.Q(1<<62), nil, []string{"orders"})
	testkit.Must(testkit.Must(engine.New(engine.Config{Store: store, Authorizer: shipped()})).SeedMission(t.Context(), contract))
	reader := testkit.Must(sqlite.OpenReadOnly(t.Context(), path))
	defer reader.Close()

	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		defer done.Store(true)
		write := writer(store)
		for range 150 {
			testkit.Must(0, write())
		}
	})
	defer writing.Wait()
	for !done.Load() {
		if _, err := (audit.Verifier{}).Store(t.Context(), reader); err != nil {
			t.Fatal(err)
		}
	}
}

// FuzzExport edits one line of a real export. With its hash mended, the edit gets as far as the replay.
func FuzzExport(f *testing.F) {
	testkit.DoNotMinimize(f)
	clean := exported(f, story(f, shipped()), "support-day")
	head := testkit.Must(engine.ParseEntry([]byte(clean[len(clean)-1]))).Hash
	link := regexp.MustCompile(`,"prev":"[^"]*"`)
	for i, line := range clean {
		f.Add(uint8(i), line, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, index uint8, line string, reseal bool) {
		at := int(index) % len(clean)
		if reseal && strings.Contains(line, `,"hash":`) {
			// Each process has a story of its own, to which the line must link.
			line = resealed(link.ReplaceAllLiteralString(line, link.FindString(clean[at])))
		}
		lines := slices.Clone(clean)
		lines[at] = line
		_, err := verifyText(t.Context(), strings.Join(lines, "\n"), head)
		if _, fault := errors.AsType[*audit.Fault](err); !fault && (err != nil || !strings.Contains(line, clean[at]) && !strings.Contains(line, withoutContent(clean[at]))) {
			t.Fatalf("got %v", err)
		}
	})
}
