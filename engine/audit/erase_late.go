package audit

import (
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

// lateEntries are those that the chosen calls and requests have gained since the journal was searched.
// One may hold a result that must go too, or begin a call that still needs the payload.
type lateEntries struct {
	mission string
	chosen  seqSet
	// read is the last entry that has been looked at.
	read     uint64
	byOrigin map[uint64][]lateEntry
}

type lateEntry struct {
	entry   *engine.Entry
	subject state.Subject
}

// readAhead catches up before the mission is locked, so that little is left to read under the lock.
func (l *lateEntries) readAhead(ctx context.Context, finder *originFinder) error {
	end, err := journalEnd(ctx, finder.store, l.mission, l.read)
	if err != nil {
		return err
	}
	return l.readTo(ctx, finder.store, end, finder.find)
}

// join catches up with a view of the locked mission, and gives the groups their entries.
func (l *lateEntries) join(ctx context.Context, reader engine.Reader, v *state.View, groups []*group) error {
	err := l.readTo(ctx, reader, v.Head.Seq, func(_ context.Context, entry *engine.Entry) (state.Subject, uint64, error) {
		subject, origin := v.SubjectOf(entry)
		return subject, origin, v.Err()
	})
	for _, g := range groups {
		for _, late := range l.byOrigin[g.origin] {
			g.add(late.entry, late.subject)
		}
		delete(l.byOrigin, g.origin)
	}
	return err
}

func (l *lateEntries) readTo(ctx context.Context, from engine.Reader, end uint64, find func(context.Context, *engine.Entry) (state.Subject, uint64, error)) error {
	for l.read < end {
		page, err := from.Journal(ctx, l.mission, l.read, int(min(pageSize, end-l.read)))
		if err != nil || len(page) == 0 || isPrunedLine(page[0]) {
			return err
		}
		for _, line := range page {
			entry, err := model.ParseEntry(line)
			if err != nil {
				return &Fault{Mission: l.mission, Seq: l.read + 1, Reason: err.Error()}
			}
			subject, origin, err := find(ctx, entry)
			if err != nil {
				return err
			}
			if l.read++; l.chosen.has(origin) {
				l.byOrigin[origin] = append(l.byOrigin[origin], lateEntry{entry, subject})
			}
		}
	}
	return nil
}
