package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// entriesPerErasure bounds one commit, so that the mission is locked only briefly.
const entriesPerErasure = 500

// A group is the entries of one call or request.
type group struct {
	Finding
	origin   uint64
	subjects []state.Subject
	// stripped has each line that has content, with the content removed.
	stripped map[uint64][]byte
}

// eraseBatch erases whole calls in one commit. Whether each is still open is decided under the mission's lock.
func (r *erasureRun) eraseBatch(ctx context.Context, finder *originFinder, late *lateEntries, chosen []chosenEntry) error {
	groups, err := r.readGroups(ctx, finder, chosen)
	if err != nil || len(groups) == 0 {
		return err
	}
	if err := late.readAhead(ctx, finder); err != nil {
		return err
	}
	var findings []Finding
	decide := func(reader store.Reader) (batch store.Batch, err error) {
		v := state.New(finder.mission)
		v.IgnoresChanges = !r.commit
		if err := v.Begin(ctx, reader, nil, keysOf(groups)); err != nil || v.Contract == nil {
			return store.Batch{}, err
		}
		if err := late.join(ctx, reader, v, groups); err != nil {
			return store.Batch{}, err
		}
		var removal store.Removal
		if findings, removal.Replaced = r.decideFates(v, groups); len(removal.Replaced) == 0 {
			return v.Batch()
		}
		entry := &model.Entry{Kind: model.ErasureEntry, Time: v.Now(), Principal: r.eraser, Erases: slices.Sorted(maps.Keys(removal.Replaced)), Ground: "text"}
		if r.search == nil {
			entry.Ground = "older than " + model.Span(r.OlderThan.Milliseconds()).String()
		}
		v.Record(entry)
		batch, err = v.Batch()
		batch.Removal = &removal
		return batch, err
	}
	if r.commit {
		err = r.store.Exclusive(ctx, finder.mission, decide)
	} else {
		_, err = decide(r.store)
	}
	if err != nil {
		return fmt.Errorf("mission %.300q: %w", finder.mission, err)
	}
	for _, finding := range findings {
		r.report(finding)
	}
	return nil
}

func (r *erasureRun) decideFates(v *state.View, groups []*group) (findings []Finding, stripped map[uint64][]byte) {
	stripped = map[uint64][]byte{}
	for _, g := range groups {
		finding := g.Finding
		for _, subject := range g.subjects {
			if why := v.StillOpen(subject, r.eraser, v.Now()); why != "" {
				finding.Fate, finding.What, finding.Facts = StillOpen, why, nil
				break
			}
		}
		if findings = append(findings, finding); finding.Fate == Erased {
			maps.Copy(stripped, g.stripped)
		}
	}
	return findings, stripped
}

func keysOf(groups []*group) (keys []store.Key) {
	for _, g := range groups {
		for _, subject := range g.subjects {
			if subject.Operation != "" {
				keys = append(keys, store.Key{Kind: state.KindCall, ID: subject.Operation})
			}
		}
	}
	return keys
}

// readGroups reads the chosen entries again, and returns the groups that still have content.
func (r *erasureRun) readGroups(ctx context.Context, finder *originFinder, chosen []chosenEntry) (groups []*group, err error) {
	byOrigin := map[uint64]*group{}
	var page [][]byte
	var after uint64
	chosen = slices.SortedFunc(slices.Values(chosen), func(a, b chosenEntry) int { return cmp.Compare(a.seq, b.seq) })
	for i, c := range chosen {
		if c.seq > after+uint64(len(page)) {
			run := 1
			for i+run < len(chosen) && chosen[i+run].seq == c.seq+uint64(run) {
				run++
			}
			after = c.seq - 1
			if page, err = r.store.Journal(ctx, finder.mission, after, run); err != nil || len(page) == 0 || isPrunedLine(page[0]) {
				return nil, err
			}
		}
		entry, err := model.ParseEntry(page[c.seq-after-1])
		if err != nil {
			return nil, &Fault{Mission: finder.mission, Seq: c.seq, Reason: err.Error()}
		}
		subject, _, err := finder.find(ctx, entry)
		if err != nil {
			return nil, err
		}
		if byOrigin[c.origin] == nil {
			byOrigin[c.origin] = &group{Finding: Finding{Fate: Erased, Mission: finder.mission, What: summaryOf(entry)}, origin: c.origin, stripped: map[uint64][]byte{}}
			groups = append(groups, byOrigin[c.origin])
		}
		byOrigin[c.origin].add(entry, subject)
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return len(g.stripped) == 0 }), nil
}

func (g *group) add(entry *engine.Entry, subject state.Subject) {
	if subject != (state.Subject{}) && !slices.Contains(g.subjects, subject) {
		g.subjects = append(g.subjects, subject)
	}
	if entry.ContentHash == "" || entry.Erased {
		return
	}
	g.Entries, g.stripped[entry.Seq] = append(g.Entries, entry.Seq), entry.WithoutContent()
	for _, fact := range entry.Facts {
		if !fact.Plain && !fact.Unreadable && !slices.Contains(g.Facts, fact.Name) {
			g.Facts = append(g.Facts, fact.Name)
		}
	}
}

// summaryOf says what an entry is about. It quotes only the chain, never the content.
func summaryOf(entry *engine.Entry) string {
	admit, admitting := entry.Parsed.(*finite.Admit)
	switch action := entry.Action(); {
	case admitting && entry.Refusal != nil:
		return fmt.Sprintf("the refused call %q of %s on %s", admit.OperationID, action.Capability, action.Resource)
	case admitting:
		return fmt.Sprintf("the call %q of %s on %s", admit.OperationID, action.Capability, action.Resource)
	case action != nil:
		return fmt.Sprintf("the request for call %q of %s on %s", entry.Request.OperationID, action.Capability, action.Resource)
	case entry.Request != nil:
		return fmt.Sprintf("a proposal by %q", entry.Principal.ID)
	case entry.Refusal != nil:
		return fmt.Sprintf("a refusal of %q", entry.Principal.ID)
	}
	return fmt.Sprintf("the reasons for a %s by %q", cmp.Or(entry.Type, string(entry.Kind)), entry.Principal.ID)
}
