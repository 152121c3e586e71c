package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/writ/writ/engine/internal/replay"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

const pageSize = 1000

// selectMissions yields each of the named missions once, with an error if the store lacks it.
func selectMissions(ctx context.Context, store engine.Store, names []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		seen := map[string]bool{}
		for _, name := range names {
			if !seen[name] && !yield(name, checkMissionExists(ctx, store, name)) {
				return
			}
			seen[name] = true
		}
	}
}

func checkMissionExists(ctx context.Context, store engine.Store, name string) error {
	first, err := store.Journal(ctx, name, 0, 1)
	if err == nil && (len(first) == 0 || !isMission(name)) {
		return fmt.Errorf("the store has no mission %q", name)
	}
	return err
}

// eachJournal visits every mission and ledger by name. The checkpoints come first, so that
// in a store that is in use every journal read afterwards has the entries that they list.
func eachJournal(ctx context.Context, store engine.Store, visitMission, visitLedger func(ctx context.Context, name string) error) error {
	if err := visitLedger(ctx, checkpoint.Ledger); err != nil {
		return err
	}
	for journal, err := range journals(ctx, store) {
		switch name, isLedger := ledger.NameOf(journal); {
		case err != nil:
		case !isLedger:
			err = visitMission(ctx, name)
		case name != checkpoint.Ledger:
			err = visitLedger(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isMission(journal string) bool {
	_, isLedger := ledger.NameOf(journal)
	return !isLedger
}

func isFormat1(store engine.Store) bool {
	old, ok := store.(interface{ Format() int })
	return ok && old.Format() == 1
}

// unprunedMissions filters out ledgers and pruned missions.
func unprunedMissions(ctx context.Context, store engine.Store, names iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for name, err := range names {
			var pruned []byte
			if err == nil && isMission(name) {
				pruned, err = prunedLine(ctx, store, name)
			}
			if (err != nil || isMission(name) && pruned == nil) && !yield(name, err) {
				return
			}
		}
	}
}

// journals yields the names of missions and then of ledgers, in order.
func journals(ctx context.Context, from engine.Store) iter.Seq2[string, error] {
	return store.Journals(ctx, from)
}

// journalLines yields the lines that follow a mission's first entries, up to the end
// that it has when called, so that no writer can keep the reader going.
func journalLines(ctx context.Context, store engine.Store, mission string, after uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		end, err := journalEnd(ctx, store, mission, after)
		var page [][]byte
		for err == nil && after < end {
			previous := page
			if page, err = store.Journal(ctx, mission, after, int(min(pageSize, end-after))); len(page) == 0 {
				break
			}
			// Stores find a page by row number, so after a gap it starts too early.
			if slices.ContainsFunc(previous, func(line []byte) bool { return bytes.Equal(line, page[0]) }) {
				err = faultIn(mission, "the journal's rows are not numbered in sequence: some were removed, moved or copied in the store")
				break
			}
			for _, line := range page {
				if !yield(line, nil) {
					return
				}
			}
			after += uint64(len(page))
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// journalEnd finds the length of a journal that has at least known entries. It
// doubles its stride until that overshoots, and then halves it.
func journalEnd(ctx context.Context, store engine.Store, mission string, known uint64) (uint64, error) {
	for stride, growing := uint64(1), true; stride > 0; {
		found, err := store.Journal(ctx, mission, known+stride-1, 1)
		if err != nil {
			return 0, err
		}
		if len(found) > 0 {
			known += stride
		}
		if growing = growing && len(found) > 0; growing {
			stride *= 2
		} else {
			stride /= 2
		}
	}
	return known, nil
}

// exportLines is [journalLines] with a ledger's entries as an export has them.
func exportLines(ctx context.Context, store engine.Store, name string, after uint64) iter.Seq2[[]byte, error] {
	ledgerName, isLedger := ledger.NameOf(name)
	return func(yield func([]byte, error) bool) {
		seq := after
		for line, err := range journalLines(ctx, store, name, after) {
			if seq++; err == nil && isLedger {
				line, err = ledger.ExportLine(ledgerName, seq, line)
			}
			if !yield(line, err) {
				return
			}
		}
	}
}

// eachEntry parses a mission's journal, and checks each entry's own hashes.
func eachEntry(ctx context.Context, store engine.Store, mission string, visit func(*engine.Entry) error) error {
	var seq uint64
	for line, err := range replay.Parse(journalLines(ctx, store, mission, 0)) {
		if seq++; err == nil && line.Err == nil && line.Entry.Seq != seq {
			line.Err = fmt.Errorf("entry %d is in its place", line.Entry.Seq)
		}
		switch {
		case err != nil:
		case isPrunedLine(line.Text):
			return nil
		case line.Err != nil:
			err = &Fault{Mission: mission, Seq: seq, Reason: line.Err.Error()}
		default:
			err = visit(line.Entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clockOf returns the store's time, or else the machine's.
func clockOf(ctx context.Context, store engine.Store) (time.Time, error) {
	reading, err := store.Read(ctx, "", nil)
	return cmp.Or(reading.Now, time.Now().UTC()), err
}
