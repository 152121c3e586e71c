// Package replay rebuilds missions from their journals, and holds each entry to the
// chain, the core and the engine's rules through the code that decided it. Audits and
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

// follow readies the view for an entry, which must be its mission's next.
func (r *Rebuilder) follow(ctx context.Context, entry *model.Entry) error {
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

func wellFormed(e *model.Entry) bool {
	switch {
	case (e.Kind == model.RefusalEntry) != (e.Refusal != nil), (e.Kind == model.ErasureEntry) != (len(e.Erases) > 0):
		return false
	case e.Excerpt != nil:
		return e.Kind == model.RefusalEntry
	case e.Kind == model.MissionEntry || e.Type == model.TypeCreateMission:
		return e.Contract != nil && e.Type == model.TypeCreateMission && (e.Kind == model.MissionEntry || e.Kind == model.RefusalEntry)
	case e.Kind == model.CommandEntry:
		return e.Parsed != nil && e.Parsed.Type() == e.Type && e.Request == nil && viaFits(e)
	}
	return e.Type != model.TypePropose || e.Parsed != nil
}

func viaFits(e *model.Entry) bool {
	switch e.Via {
	case "":
		return true
	case model.ViaBegin:
		return e.Format == model.Format && (e.Type == "admit" || e.Type == "retry")
	case model.ViaFinish, model.ViaRequester, model.ViaLapse:
		return e.Format == model.Format && e.Type == "settle"
	case model.ViaStanding:
		return e.Format == model.Format && e.Type == model.TypeApprove && e.RequestID == ""
	case model.ViaRestore:
		set, ok := e.Parsed.(*finite.SetMissionState)
		return e.Format == model.Format && ok && set.State == finite.Suspended && e.Restore != ""
	default:
		return e.Via == model.ViaMigration && e.Type == "amendMission"
	}
}

// Decide puts the next entry to an authorizer as the engine would have, and returns nil
// if the engine did not ask or the payload is not on record. Call it before
// [Rebuilder.Apply]. If the authorizer fails, the error is a refusal and the replay can go on.
func (r *Rebuilder) Decide(ctx context.Context, entry *model.Entry, authorizer model.Authorizer, timeout time.Duration) (*model.Decision, error) {
	if err := r.follow(ctx, entry); err != nil {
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

// Suppose makes the rebuilt memory that of another policy, given what [Rebuilder.Decide] returned.
// Call it for every entry, before [Rebuilder.Apply]. It returns the names of the facts
// that it takes from the record, since the result that they are made of is not there.
func (r *Rebuilder) Suppose(entry *model.Entry, decision *model.Decision) (lost []string) {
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
	if err := r.follow(ctx, entry); err != nil {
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

func check(v *state.View, entry *model.Entry) (*finite.Changes, error) {
	switch {
	case len(entry.Cleared) > 0 && (entry.Type != model.TypeClearFact || !entry.Permitted()):
		return nil, invalidEntry("it clears facts without a permit")
	case !entry.MemoryReplaced && !v.HasOwnMemory(entry):
		return nil, invalidEntry("its charges or facts are not those of its command")
	case entry.Kind != model.CommandEntry && entry.Kind != model.AnswerEntry && entry.Kind != model.RetractionEntry && entry.Kind != model.RequestEntry:
		return nil, nil
	}
	if entry.Kind != model.RequestEntry && !entry.Permitted() && !needsNoPermit(v, entry) {
		return nil, invalidEntry("it was accepted without a permit")
	}
	if err := checkKeys(v, entry); err != nil || entry.Kind != model.CommandEntry {
		return nil, err
	}
	changes, err := v.Check(entry)
	if core, ok := errors.AsType[*finite.Refusal](err); ok {
		return nil, invalidEntry("the core refuses its command: %v", core)
	} else if err != nil {
		return nil, invalidEntry("the engine refuses its command: %v", err)
	}
	return changes, nil
}

// needsNoPermit is true of commands whose own rules tie them to earlier entries.
func needsNoPermit(v *state.View, entry *model.Entry) bool {
	switch c := entry.Parsed.(type) {
	case *finite.Settle:
		return entry.Via == model.ViaLapse
	case *finite.SetMissionState:
		return entry.Via == model.ViaRestore
	case *finite.AmendMission:
		if entry.Via == model.ViaMigration {
			return v.Head.Format < model.Format && len(c.Actions)+len(c.Resources) == 0 && c.Deadline == nil && !v.Contract.Budget.Less(*c.Budget)
		}
	case *finite.Approve, *finite.IssueGrant, *finite.ActivatePlan:
	default:
		return false
	}
	return entry.Kind == model.CommandEntry && (entry.RequestID != "" || entry.Via == model.ViaStanding)
}

// checkKeys holds an entry's keys against its content. An entry of format 1 is given them.
func checkKeys(v *state.View, entry *model.Entry) error {
	// The admit that follows a covered call's approval has the payload, and must have the same key.
	if entry.Erased || entry.Via == model.ViaStanding {
		return nil
	}
	derived := *entry
	if entry.PayloadAt == 0 {
		derived.PayloadKey = ""
		if r := entry.Request; r != nil && r.Action != nil && r.Fingerprint != r.Action.Fingerprint() {
			return invalidEntry("its fingerprint is not its action's")
		}
	}
	if v.SetKeys(&derived); entry.Format < model.Format {
		entry.PayloadKey = derived.PayloadKey
	}
	// A request has the identity of the refusal that follows it.
	if derived.PayloadKey != entry.PayloadKey || derived.IdentityKey != entry.IdentityKey && entry.Request == nil {
		return invalidEntry("its keys are not those of its action")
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
