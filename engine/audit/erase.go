package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/ledger"
)

// An Erasure removes payloads, results and whatever quotes them from a store that may be in use.
//
// It goes by calls: if any entry of a call or a request is chosen, all its entries lose their
// content, with the keys and values of its facts and limits. That is done in one commit with an entry
// that says who erased which entries. No hash and no record changes, so budgets, limits and rejections
// stand. A repeat of an applied call is then refused without its result, and a call that was not
// applied cannot be tried again under its id.
//
// The chain keeps digests of each payload, identity and key, with which a reader can confirm a
// guess of the whole value. Only a [Pruning] removes those. Backups and earlier exports are out of reach.
type Erasure struct {
	// Containing chooses entries that have any of these texts, of at least 3 characters each. A text is
	// found in any case and through the escapes of JSON, URLs and HTML, but not in base64 or compressed data.
	// OlderThan chooses by age. Exactly one of them must be set.
	Containing []string
	OlderThan  time.Duration
	// By goes on record as the principal's id. The default is "host".
	By string
	// OnFinding, if set, is told of all that is chosen.
	OnFinding func(Finding)
	// OnLongerWord, if set, is told of each word in which a text was found as only a part, such as c-123 for C-12.
	OnLongerWord func(word string)
}

// A Fate is what an erasure does with something that it has chosen.
type Fate string

// The fates.
const (
	Erased Fate = "erased"
	// StillOpen is the fate of an unsettled call, a pending request or an approval that can still be used.
	StillOpen Fate = "open"
	// InChain is the fate of a text that is hashed, such as an id or anything in format 1. Only pruning removes it.
	InChain Fate = "chained"
)

// A Finding is one call, request or other entry that an erasure has chosen.
type Finding struct {
	Fate    Fate     `json:"fate"`
	Mission string   `json:"mission,omitzero"`
	Ledger  string   `json:"ledger,omitzero"`
	Entries []uint64 `json:"entries"`
	// What says what the entries are about, or why they stay.
	What string `json:"what"`
	// Facts lose their values, so that a rule which reads one denies.
	Facts []string `json:"facts,omitempty"`
}

// ErasureTotals count entries by their fates. Pruned counts missions, whose exports are out of reach.
type ErasureTotals struct{ Erased, StillOpen, InChain, Pruned uint64 }

// Plan finds what [Erasure.Run] would, and changes nothing.
func (e Erasure) Plan(ctx context.Context, store engine.Store) (ErasureTotals, error) {
	return e.run(ctx, store, false)
}

// Run erases, and then scrubs the store's files. If it is cut short, run it again.
func (e Erasure) Run(ctx context.Context, store engine.Remover) (ErasureTotals, error) {
	totals, err := e.run(ctx, store, true)
	return totals, errors.Join(err, store.Scrub(ctx))
}

// An erasureRun is one run of an [Erasure]. Unless commit is set, it only reports.
type erasureRun struct {
	Erasure
	ErasureTotals
	store  engine.Store
	commit bool
	search search
	before finite.Quantity
	eraser model.Principal
}

func (e Erasure) run(ctx context.Context, store engine.Store, commit bool) (_ ErasureTotals, err error) {
	run := &erasureRun{Erasure: e, store: store, commit: commit, eraser: model.Principal{ID: cmp.Or(e.By, "host"), Kind: model.Host}}
	if e.OlderThan < 0 || (e.OlderThan == 0) == (len(e.Containing) == 0) {
		return ErasureTotals{}, errors.New("an erasure needs either a text or an age")
	}
	if run.search, err = searchFor(e.Containing); err != nil {
		return ErasureTotals{}, err
	}
	if run.search.in(run.eraser.ID) {
		return ErasureTotals{}, errors.New("the name of whoever erases goes on record, and has the text in it; give another with --by")
	}
	now, err := clockOf(ctx, store)
	if err := cmp.Or(err, run.eraser.Check()); err != nil {
		return ErasureTotals{}, err
	}
	run.before = finite.Millis(now.Add(-e.OlderThan))
	err = eachJournal(ctx, store, run.mission, run.ledger)
	return run.ErasureTotals, err
}

func (r *erasureRun) report(finding Finding) {
	switch entries := uint64(len(finding.Entries)); finding.Fate {
	case Erased:
		r.Erased += entries
	case StillOpen:
		r.StillOpen += entries
	case InChain:
		r.InChain += entries
	}
	if r.OnFinding != nil {
		r.OnFinding(finding)
	}
}

func (r *erasureRun) ledger(ctx context.Context, name string) error {
	if r.search == nil || name == checkpoint.Ledger {
		return nil
	}
	var seq uint64
	for line, err := range exportLines(ctx, r.store, ledger.Journal(name), 0) {
		if seq++; err != nil {
			return err
		}
		if member := r.search.findInChain(line); member != "" {
			r.report(Finding{Fate: InChain, Ledger: name, Entries: []uint64{seq}, What: fmt.Sprintf("the text is in %s, which is part of the chain", member)})
		}
	}
	return nil
}

// A chosenEntry is the number of an entry to erase, and that of its origin: the entry that has its call's payload.
type chosenEntry struct{ origin, seq uint64 }

func (r *erasureRun) mission(ctx context.Context, mission string) error {
	if pruned, err := prunedLine(ctx, r.store, mission); err != nil {
		return err
	} else if pruned != nil {
		r.Pruned++
		if member := r.search.findInChain(pruned); member != "" {
			r.report(Finding{Fate: InChain, Mission: mission, Entries: []uint64{1}, What: fmt.Sprintf("the text is in %s, which outlasts pruning", member)})
		}
		return nil
	}
	finder := &originFinder{store: r.store, mission: mission, recent: map[string]admitted{}}
	origins := seqSet{}
	err := eachEntry(ctx, r.store, mission, func(entry *engine.Entry) error {
		if !r.chooses(entry) {
			return nil
		}
		_, origin, err := finder.find(ctx, entry)
		origins.add(origin)
		return err
	})
	if err != nil || len(origins) == 0 {
		return err
	}
	var chosen []chosenEntry
	late := &lateEntries{mission: mission, chosen: origins, byOrigin: map[uint64][]lateEntry{}}
	err = eachEntry(ctx, r.store, mission, func(entry *engine.Entry) error {
		_, origin, err := finder.find(ctx, entry)
		late.read = entry.Seq
		if origins.has(origin) {
			chosen = append(chosen, chosenEntry{origin, entry.Seq})
		}
		return err
	})
	slices.SortStableFunc(chosen, func(a, b chosenEntry) int { return cmp.Compare(a.origin, b.origin) })
	for err == nil && len(chosen) > 0 {
		// A commit ends only between calls, so that none is left half erased.
		end := min(len(chosen), entriesPerErasure)
		for end < len(chosen) && chosen[end].origin == chosen[end-1].origin {
			end++
		}
		err, chosen = r.eraseBatch(ctx, finder, late, chosen[:end]), chosen[end:]
	}
	return err
}

// chooses reports whether an entry has content to erase. It also reports the matches that cannot be erased.
func (r *erasureRun) chooses(entry *engine.Entry) bool {
	stays := func(format string, args ...any) {
		r.report(Finding{Fate: InChain, Mission: entry.Mission, Entries: []uint64{entry.Seq}, What: fmt.Sprintf(format, args...)})
	}
	chosen := entry.Time.Less(r.before)
	if r.search != nil {
		chosen = r.search.inContent(entry)
	}
	if chosen && r.search != nil && r.OnLongerWord != nil {
		for _, text := range entry.Texts() {
			r.search.eachLongerWord(text, r.OnLongerWord)
		}
	}
	if chosen && entry.Format < model.Format && len(entry.Texts()) > 0 {
		stays("it was written in format 1, which has payloads and results in the chain")
		return false
	}
	if r.search != nil {
		if member := r.search.findInChain(entry.WithoutContent()); member != "" {
			stays("the text is in %s, which is part of the chain", member)
		}
	}
	return chosen && entry.ContentHash != "" && !entry.Erased
}
