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
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/ledger"
)

// An Erasure removes payloads, results and whatever quotes them from a store that may be in use.
//
// It goes by calls: if any entry of a call or a request is chosen, all its entries lose their
// content. That is done in one commit with an entry that says so, and changes no hash and no record.
type Erasure struct {
	// Containing chooses entries that have any of these texts, in any case and however escaped.
	// OlderThan chooses by age. Exactly one of them must be set.
	Containing []string
	OlderThan  time.Duration
	// By goes on record as the principal's id.
	By string
	// OnFinding, if set, is told of all that is chosen.
	OnFinding func(Finding)
}

// A Fate is what an erasure does with something that it has chosen.
type Fate string

// The fates.
const (
	Erased Fate = "erased"
	// StillOpen is that of a call or request whose payload may yet be needed.
	StillOpen Fate = "open"
	// InChain is that of a text which is hashed, such as an id or anything in format 1.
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

type erasing struct {
	Erasure
	ErasureTotals
	store  engine.Store
	really bool
	search search
	before finite.Quantity
	eraser model.Principal
}

func (e Erasure) run(ctx context.Context, store engine.Store, really bool) (_ ErasureTotals, err error) {
	run := &erasing{Erasure: e, store: store, really: really, eraser: model.Principal{ID: cmp.Or(e.By, "host"), Kind: model.Host}}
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
	run.before = millisOf(now.Add(-e.OlderThan))
	for journal, err := range journals(ctx, store) {
		switch name, isLedger := ledger.Named(journal); {
		case err != nil:
		case isLedger:
			err = run.ledger(ctx, name)
		default:
			err = run.mission(ctx, name)
		}
		if err != nil {
			return run.ErasureTotals, err
		}
	}
	return run.ErasureTotals, nil
}

// clockOf returns the store's time, or else the machine's.
func clockOf(ctx context.Context, store engine.Store) (time.Time, error) {
	reading, err := store.Read(ctx, "", nil)
	return cmp.Or(reading.Now, time.Now().UTC()), err
}

func millisOf(moment time.Time) finite.Quantity { return finite.Q(uint64(max(moment.UnixMilli(), 0))) }

func (r *erasing) found(finding Finding) {
	*map[Fate]*uint64{Erased: &r.Erased, StillOpen: &r.StillOpen, InChain: &r.InChain}[finding.Fate] += uint64(len(finding.Entries))
	if r.OnFinding != nil {
		r.OnFinding(finding)
	}
}

func (r *erasing) ledger(ctx context.Context, name string) error {
	if r.search == nil || name == checkpoint.Ledger {
		return nil
	}
	var seq uint64
	for line, err := range exportLines(ctx, r.store, ledger.Journal(name), 0) {
		if seq++; err != nil {
			return err
		}
		if member := r.search.inChain(line); member != "" {
			r.found(Finding{Fate: InChain, Ledger: name, Entries: []uint64{seq}, What: fmt.Sprintf("the text is in %s, which is part of the chain", member)})
		}
	}
	return nil
}

// A member is an entry, and the one with the payload that it belongs to.
type member struct{ origin, seq uint64 }

func (r *erasing) mission(ctx context.Context, mission string) error {
	if pruned, err := prunedLine(ctx, r.store, mission); err != nil {
		return err
	} else if pruned != nil {
		r.Pruned++
		if member := r.search.inChain(pruned); member != "" {
			r.found(Finding{Fate: InChain, Mission: mission, Entries: []uint64{1}, What: fmt.Sprintf("the text is in %s, which outlasts pruning", member)})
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
	var members []member
	late := &lateEntries{mission: mission, chosen: origins, byOrigin: map[uint64][]lateEntry{}}
	err = eachEntry(ctx, r.store, mission, func(entry *engine.Entry) error {
		_, origin, err := finder.find(ctx, entry)
		if late.read = entry.Seq; origins.has(origin) {
			members = append(members, member{origin, entry.Seq})
		}
		return err
	})
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.origin, b.origin) })
	for err == nil && len(members) > 0 {
		// A commit ends only between calls, so that none is left half erased.
		end := min(len(members), entriesPerErasure)
		for end < len(members) && members[end].origin == members[end-1].origin {
			end++
		}
		err, members = r.eraseSome(ctx, finder, late, members[:end]), members[end:]
	}
	return err
}

// chooses reports whether an entry has content to erase, and tells of what it has that cannot be.
func (r *erasing) chooses(entry *engine.Entry) bool {
	stays := func(format string, args ...any) {
		r.found(Finding{Fate: InChain, Mission: entry.Mission, Entries: []uint64{entry.Seq}, What: fmt.Sprintf(format, args...)})
	}
	chosen := entry.Time.Less(r.before)
	if r.search != nil {
		chosen = r.search.inContent(entry)
	}
	if chosen && entry.Format < model.Format && len(entry.Texts()) > 0 {
		stays("it was written in format 1, which has payloads and results in the chain")
		return false
	}
	if r.search != nil {
		if member := r.search.inChain(entry.Bare()); member != "" {
			stays("the text is in %s, which is part of the chain", member)
		}
	}
	return chosen && entry.ContentHash != "" && !entry.Erased
}

// eachEntry parses a mission's journal, and checks each entry's own hashes.
func eachEntry(ctx context.Context, store engine.Store, mission string, visit func(*engine.Entry) error) error {
	var seq uint64
	for line, err := range replay.Parse(journal(ctx, store, mission, 0)) {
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

// An originFinder reads the records that say which entries belong together.
type originFinder struct {
	store   engine.Store
	mission string
	view    *state.View
	// recent has the last admits by their attempts, which spares a read for nearly every settlement.
	recent map[string]admitted
}

type admitted struct {
	subject state.Subject
	origin  uint64
}

const (
	maxFinderWeight = 1 << 20
	maxRecent       = 10_000
)

func (f *originFinder) find(ctx context.Context, entry *engine.Entry) (subject state.Subject, origin uint64, err error) {
	var attempt string
	switch c := entry.Parsed.(type) {
	case *finite.Dispatch:
		attempt = c.AttemptID
	case *finite.Settle:
		attempt = c.AttemptID
	}
	if found, ok := f.recent[attempt]; ok {
		return found.subject, found.origin, nil
	}
	if f.view == nil || f.view.Weight() > maxFinderWeight {
		f.view = state.New(f.mission)
		f.view.Drifting = true
		_ = f.view.Begin(ctx, f.store, nil, nil) // The view keeps its error.
	}
	subject, origin = f.view.SubjectOf(entry)
	if admit, ok := entry.Parsed.(*finite.Admit); ok && entry.Kind == model.CommandEntry {
		if len(f.recent) >= maxRecent {
			clear(f.recent)
		}
		f.recent[admit.AttemptID] = admitted{subject, origin}
	}
	return subject, origin, f.view.Err()
}
