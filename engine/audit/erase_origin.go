package audit

import (
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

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
		f.view.IgnoresChanges = true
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
