package engine_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/internal/testkit"
)

// busyDay puts every kind of entry in the journal.
func (w *world) busyDay() {
	admit, _ := w.approved(refund("A"), 5, engine.Terms{})
	testkit.Must(w.Do(w.ctx, bot, call(admit.OperationID, admit.Action, 5), applies(5)))
	testkit.Must(w.approve("owner", testkit.Must(w.proposeGrant(10)).ID, engine.Terms{}))
	w.onRecord(finite.ErrDuplicateID, func() error { return testkit.ErrorOf(w.CreateMission(w.ctx, owner, w.contract)) })
	w.asked(bot, w.admit(bot, refund("B"), 5))
	w.now.Add(day)
	w.asked(bot, w.admit(bot, refund("B"), 5))
}

func TestGuarantee9AnEntryHoldsEnoughToDecideItAgain(t *testing.T) {
	var mu sync.Mutex
	var queries []string
	w := newWorld(t, func(w *world) {
		w.amend(func(query *engine.Query, d *engine.Decision) error {
			mu.Lock()
			defer mu.Unlock()
			queries, d.Approvals = append(queries, string(testkit.Must(json.Marshal(query)))), []approvers.Requirement{large}
			w.now.Add(1)
			return nil
		})
	})
	w.busyDay()
	live := queries
	queries = nil
	rebuilder := replay.New(replay.ScratchIn(memstore.New()), w.store)
	for _, entry := range w.journal() {
		testkit.Must(rebuilder.Decide(w.ctx, entry, w.config.Authorizer, time.Minute))
		testkit.Equal(t, "the error from replaying", rebuilder.Apply(w.ctx, entry), nil)
	}
	testkit.Equal(t, "what replay asked", strings.Join(queries, "\n"), strings.Join(live, "\n"))
}

func TestGuarantee9AReplaySeesAFactThatExpiredWhileThePolicyWasDeciding(t *testing.T) {
	// A mission that is full sweeps a second time, to make room for the call's count.
	for name, maxMemory := range map[string]uint64{"with room": 2, "full": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(w *world) { w.config.MaxMemory = maxMemory })
			w.learn(engine.MissionScope, hour)
			w.applied("A", "1")
			var seen []bool
			w.amend(func(query *engine.Query, d *engine.Decision) error {
				if query.Type != "admit" || query.Action.Fingerprint() != refund("B").Fingerprint() {
					return nil
				}
				found, err := query.Memory.Seen(engine.FactType{Name: "seen", Scope: engine.MissionScope}, "A")
				seen, d.Charges = append(seen, found), []engine.Charge{{Limit: "calls", Sum: decimal(1), Max: decimal(9), Within: hour}}
				w.now.Add(1)
				return err
			})
			w.now.Add(hour - 1)
			_, err := w.Apply(w.ctx, bot, "m", w.admit(bot, refund("B"), 1))

			rebuilder := replay.New(replay.ScratchIn(memstore.New()), w.store)
			for _, entry := range w.journal() {
				testkit.Must(rebuilder.Decide(w.ctx, entry, w.config.Authorizer, time.Minute))
				testkit.Check(t, rebuilder.Apply(w.ctx, entry))
			}
			testkit.Equal(t, "what the decision and its replay saw", fmt.Sprint(seen), "[true true]")
			testkit.Equal(t, "a refusal for want of room", errors.Is(err, engine.ErrMemoryFull), maxMemory == 1)
		})
	}
}

var trailer = regexp.MustCompile(`"prev":"[^"]*","hash":"[^"]*"`)

// rechain does what a forger with the whole journal can do: mend every hash.
func rechain(lines [][]byte) {
	prev := ""
	for i, line := range lines {
		at := trailer.FindIndex(line)
		body := slices.Concat(line[:at[0]], []byte(`"prev":"`+prev+`"`))
		prev = fmt.Sprintf("sha256:%x", sha256.Sum256(body))
		lines[i] = slices.Concat(body, []byte(`,"hash":"`+prev+`"`), line[at[1]:])
	}
}

func rebuild(ctx context.Context, lines [][]byte) error {
	rebuilder := replay.New(replay.ScratchIn(memstore.New()), nil)
	for _, line := range lines {
		entry, err := engine.ParseEntry(line)
		if err == nil {
			err = rebuilder.Apply(ctx, entry)
			if _, invalid := errors.AsType[*replay.InvalidEntryError](err); err != nil && !invalid {
				return errors.New("an error of another type")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestGuarantee9AForgedJournalDoesNotReplay(t *testing.T) {
	w := needing(t, large)
	w.busyDay()
	for _, c := range []struct {
		old, forged string
		mend        func([][]byte)
		want        string
	}{
		{`"limit":"1000"`, `"limit":"2000"`, func([][]byte) {}, "does not match its hash"},
		{``, ``, func(lines [][]byte) { lines[1], lines[2] = lines[2], lines[1] }, "where entry 2 should be"},
		{`"budget":"5000"`, `"budget":"6000"`, func(lines [][]byte) { rechain(lines[:1]) }, "does not link"},
		{`"limit":"1000"`, `"limit":"4"`, rechain, "the core refuses its command: GRANT_BUDGET_EXHAUSTED"},
		{`"allowed":true`, `"allowed":false`, rechain, "without a permit"},
		{`"revision":"3"`, `"revision":"4"`, rechain, "claims revision 4"},
		{`"kind":"closure","time":"86401000"`, `"kind":"closure","time":"1"`, rechain, "time goes back"},
		{`"ann"`, `"bot"`, rechain, "the answer does not count"},
		{`"quorum":1`, `"quorum":2`, rechain, "does not follow from an approved request"},
		{`"order":"A"`, `"order":"Z"`, rechain, "does not match its hash"},
		{`"uses":"1"`, `"uses":"9"`, rechain, "does not follow from an approved request"},
		{`"kind":"closure"`, `"kind":"pardon"`, rechain, "is unknown"},
		{`"missionId":"m"`, `"missionId":"n"`, rechain, `for mission "n"`},
	} {
		var lines [][]byte
		for _, entry := range w.journal() {
			lines = append(lines, bytes.ReplaceAll(entry.Line(), []byte(c.old), []byte(c.forged)))
		}
		c.mend(lines)
		if err := rebuild(w.ctx, lines); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.forged, err, c.want)
		}
	}
}

func TestGuarantee9RecordsThatTheJournalDoesNotGiveAreFound(t *testing.T) {
	w := newWorld(t)
	rebuilder := replay.New(replay.ScratchIn(memstore.New()), w.store)
	for _, entry := range w.journal() {
		testkit.Equal(t, "the error from replaying", rebuilder.Apply(w.ctx, entry), nil)
	}
	for want, tampering := range map[string]engine.Write{
		`the grant record "bot" differs from what the journal gives`:   {Key: engine.Key{Kind: "grant", ID: "bot"}, Value: []byte("{}")},
		`the grant record "bot" is missing from the store`:             {Key: engine.Key{Kind: "grant", ID: "bot"}},
		`the grant record "rival" is missing from the store`:           {Key: engine.Key{Kind: "grant", ID: "rival"}},
		`the grant record "zz" is in the store but not in the journal`: {Key: engine.Key{Kind: "grant", ID: "zz"}, Value: []byte("{}")},
	} {
		tampered := memstore.New()
		for i, kind := range []string{"contract", "grant"} {
			batch := engine.Batch{Mission: "m", After: uint64(i), Entries: [][]byte{[]byte("{}")}}
			for _, row := range testkit.Must(w.store.Scan(w.ctx, engine.Range{Kind: kind, Limit: 10})) {
				batch.Writes = append(batch.Writes, engine.Write{Key: engine.Key{Kind: kind, ID: row.ID}, Value: row.Value})
			}
			testkit.Equal(t, "the error from copying", tampered.Commit(w.ctx, batch), nil)
		}
		testkit.Equal(t, "the error from tampering", tampered.Commit(w.ctx, engine.Batch{Mission: "m", After: 2, Entries: [][]byte{[]byte("{}")}, Writes: []engine.Write{tampering}}), nil)
		testkit.Equal(t, "the difference", testkit.Must(rebuilder.Compare(w.ctx, tampered, "m")), want)
	}
}
