// Package replay rebuilds missions from their journals, and checks each entry against the
// chain, the core and the engine's rules, with the code that decided it. Audits and
// the migration from format 1 are built on it.
package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/judge"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

// A Journal is where earlier entries are read again, for the payloads that a policy is shown.
type Journal interface {
	Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error)
}

// A Rebuilder keeps what it rebuilds in a scratch store, so its memory does not grow
// with a journal. It is not safe for concurrent use, or for use after an error.
type Rebuilder struct {
	reader *reader
	view   *state.View
}

// An InvalidEntryError says why an entry cannot be part of its journal.
type InvalidEntryError struct{ Reason string }

func (e *InvalidEntryError) Error() string { return e.Reason }

func invalidEntry(format string, args ...any) error {
	return &InvalidEntryError{Reason: fmt.Sprintf(format, args...)}
}

// New returns a rebuilder. Only [Rebuilder.Decide] needs the journal.
func New(scratch Scratch, journal Journal) *Rebuilder {
	return &Rebuilder{reader: &reader{scratch: scratch, journal: journal}}
}

// maxViewWeight keeps the records at hand within a processor's cache.
const maxViewWeight = 1 << 20

// prepare loads the view of an entry's mission, and checks that the entry is well formed and comes next.
func (r *Rebuilder) prepare(ctx context.Context, entry *model.Entry) error {
	if r.view != nil && (r.view.Mission != entry.Mission || r.view.Weight() > maxViewWeight) {
		if err := r.Flush(ctx); err != nil {
			return err
		}
	}
	if r.view == nil {
		r.view = state.New(entry.Mission)
		if err := r.view.Begin(ctx, r.reader, nil, nil); err != nil {
			return err
		}
	}
	switch head := &r.view.Head; {
	case entry.Seq != head.Seq+1:
		return invalidEntry("it is entry %d, where entry %d should be", entry.Seq, head.Seq+1)
	case entry.Prev != head.Hash:
		return invalidEntry("it does not link to the entry before it")
	case (entry.Kind == model.MissionEntry) != (r.view.Contract == nil):
		return invalidEntry("a journal has one mission entry, and starts with it")
	case entry.Time.Less(head.Time) || entry.Time.Less(entry.QueryTime()):
		return invalidEntry("its time goes back")
	case entry.Format < head.Format:
		return invalidEntry("its format goes back")
	case entry.Contract != nil && entry.Contract.MissionID != entry.Mission:
		return invalidEntry("its contract is for mission %q", entry.Contract.MissionID)
	case !wellFormed(entry):
		return invalidEntry("its kind does not match its content")
	}
	return nil
}

// Decide puts the next entry to an authorizer as the engine would have, and returns nil
// if the engine did not ask or the payload is not on record. Call it before
// [Rebuilder.Apply]. If the authorizer fails, the error is a refusal and the replay can go on.
func (r *Rebuilder) Decide(ctx context.Context, entry *model.Entry, authorizer model.Authorizer, timeout time.Duration) (*model.Decision, error) {
	if err := r.prepare(ctx, entry); err != nil {
		return nil, err
	}
	asked := entry.Decision != nil || entry.Refusal != nil && entry.Refusal.Code == model.ErrAuthorization
	if !asked || entry.Excerpt != nil || entry.Erased {
		return nil, nil
	}
	if entry.Action() != nil {
		r.view.CacheContent(entry)
	}
	if entry.Type != model.TypeCreateMission && r.view.LacksPayload(entry) {
		return nil, r.view.Err()
	}
	queries := r.view.Queries(entry, entry.QueryTime())
	if err := r.view.Err(); err != nil {
		return nil, err
	}
	return judge.Judge{Authorizer: authorizer, Timeout: timeout}.Ask(ctx, queries...)
}

// UseCandidateMemory replaces an entry's charges and facts with those of the decision that
// [Rebuilder.Decide] returned. Call it for every entry, before [Rebuilder.Apply]. It returns the names of the
// facts that stay as recorded, since the result that they are made of is not on record.
func (r *Rebuilder) UseCandidateMemory(entry *model.Entry, decision *model.Decision) (lost []string) {
	return r.view.ReplaceMemory(entry, decision)
}

// Command returns the next entry's command, with its payload if an earlier entry has that.
// Call it after [Rebuilder.Decide].
func (r *Rebuilder) Command(entry *model.Entry) finite.Command {
	admit, ok := entry.Parsed.(*finite.Admit)
	if !ok {
		return entry.Parsed
	}
	whole := *admit
	whole.Action = *model.Unpacked(*r.view.WholeAction(entry))
	return &whole
}

// Apply checks a mission's next entry and rebuilds its effect. The error is an
// [*InvalidEntryError] if the fault is the entry's.
func (r *Rebuilder) Apply(ctx context.Context, entry *model.Entry) error {
	if err := r.prepare(ctx, entry); err != nil {
		return err
	}
	v := r.view
	changes, err := check(v, entry)
	if err == nil {
		v.Enact(entry, changes)
	}
	switch {
	case errors.Is(v.Err(), model.ErrStoreUnavailable):
		return v.Err()
	case err != nil:
		return err
	case v.Err() != nil:
		return invalidEntry("%v", v.Err())
	case entry.Revision != v.Head.Revision:
		return invalidEntry("it claims revision %d, where replay reaches %d", entry.Revision, v.Head.Revision)
	}
	return nil
}

// Flush writes what has been rebuilt so far to the scratch store.
func (r *Rebuilder) Flush(ctx context.Context) error {
	v := r.view
	if r.view = nil; v == nil {
		return nil
	}
	writes, err := v.Writes()
	if err != nil || len(writes) == 0 {
		return err
	}
	return r.reader.write(ctx, v.Mission, writes)
}
