package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

const decisionTimeout = 5 * time.Second

// A ChangeKind says how a decision would differ.
type ChangeKind string

// The kinds of change.
const (
	NewlyDenied  ChangeKind = "denied"
	NewlyAllowed ChangeKind = "allowed"
	// OtherApprovals means that both policies allow it, on different approvals.
	OtherApprovals ChangeKind = "approvals"
)

// A Change is a past decision that the candidate policy makes differently.
type Change struct {
	Kind      ChangeKind      `json:"change"`
	Mission   string          `json:"mission"`
	Seq       uint64          `json:"seq"`
	Time      finite.Quantity `json:"time"`
	Principal string          `json:"principal"`
	Type      string          `json:"type"`
	// Command is the command with its payload, or a new mission's contract. It is absent
	// for an answer or a read. Parsed is the same command as a value.
	Command jsontext.Value `json:"command,omitzero"`
	Parsed  finite.Command `json:"-"`
	// Code is the refusal on record, and empty if there was none.
	Code finite.Code `json:"code,omitzero"`
	// Reasons are the candidate's, and FormerReasons those on record.
	Reasons       []string `json:"reasons"`
	FormerReasons []string `json:"formerReasons"`
	// A requirement whose version or quorum differs is both added and dropped.
	Added   []approvers.Requirement `json:"approvalsAdded"`
	Dropped []approvers.Requirement `json:"approvalsDropped"`
}

// A Tally counts decisions, and those of them that would change.
type Tally struct {
	Missions         uint64 `json:"missions"`
	Entries          uint64 `json:"entries"`
	Decisions        uint64 `json:"decisions"`
	Changed          uint64 `json:"changed"`
	NewlyDenied      uint64 `json:"newlyDenied"`
	NewlyAllowed     uint64 `json:"newlyAllowed"`
	ApprovalsAdded   uint64 `json:"approvalsAdded"`
	ApprovalsDropped uint64 `json:"approvalsDropped"`
	// Skipped counts decisions whose command is not on record whole: it is erased, or only an excerpt.
	Skipped uint64 `json:"skipped,omitzero"`
	// LostFacts counts the facts that could not be worked out again; see [Replay.OnLostFact].
	LostFacts uint64 `json:"lostFacts,omitzero"`
}

// A Replay decides recorded history again under a candidate policy.
//
// Each decision is put to the candidate in the state that it really had, with its own principal
// and time, so a change does not ripple into later entries. Only memory is the candidate's own: it
// has the counts and facts of those calls that really ran, and that the candidate would have let run.
//
// It compares the policy's decisions, not the core's: a call that the budget refused counts as
// allowed. A candidate that fails on an entry, or takes over 5 seconds, denies it.
type Replay struct {
	Candidate engine.Authorizer
	// OnChange, if set, is told of each change. Its error ends the replay.
	OnChange func(Change) error
	// OnLostFact, if set, is told each time that a fact cannot be worked out again because
	// the call's result is not on record. The replay then goes by the fact that was recorded, if any.
	OnLostFact func(name string)
	// OnProgress, if set, is told the tally after each entry.
	OnProgress func(Tally)
}

// Run replays every mission in a store. A damaged journal ends it with a [*Fault].
func (r Replay) Run(ctx context.Context, store engine.Store) (Tally, error) {
	if r.Candidate == nil {
		return Tally{}, errors.New("a replay needs a candidate policy")
	}
	history, err := openHistory(ctx, store)
	if err != nil {
		return Tally{}, err
	}
	defer history.close()
	run := replayRun{Replay: r, history: history}
	history.visit = func(entry *engine.Entry) error { return run.visit(ctx, entry) }
	for mission, err := range unprunedMissions(ctx, store, journals(ctx, store)) {
		if err == nil {
			run.tally.Missions++
			err = history.catchUp(ctx, store, mission)
		}
		if err != nil {
			return run.tally, err
		}
	}
	return run.tally, nil
}

type replayRun struct {
	Replay
	history *history
	tally   Tally
	// inForce is the revision of the latest decision on record.
	inForce string
}

func (r *replayRun) visit(ctx context.Context, entry *engine.Entry) error {
	r.tally.Entries++
	decision, err := r.history.Decide(ctx, entry, r.Candidate, decisionTimeout)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, ok := errors.AsType[*engine.Refusal](err); ok && failure.Code != engine.ErrStoreUnavailable {
		// In production a policy that fails refuses.
		decision, err = &engine.Decision{Reasons: []string{cmp.Or[error](failure.Cause, failure).Error()}}, nil
	}
	if err == nil && decision != nil {
		err = r.compare(entry, *decision)
	} else if err == nil && entry.Decision != nil {
		r.tally.Skipped++
	}
	if err == nil {
		r.reportLostFacts(r.history.UseCandidateMemory(entry, decision))
	}
	if r.OnProgress != nil {
		r.OnProgress(r.tally)
	}
	return err
}

func (r *replayRun) compare(entry *engine.Entry, now engine.Decision) error {
	r.tally.Decisions++
	if entry.Decision != nil {
		r.inForce = entry.Decision.Context.PolicyRevision
	} else if r.inForce == now.Context.PolicyRevision {
		// The same policy gave no answer then, as on a time-out. That is not a change.
		return nil
	}
	change := changeOf(entry, now)
	if change.Kind == "" {
		return nil
	}
	r.tally.add(change)
	if r.OnChange == nil {
		return nil
	}
	if change.Parsed = r.history.Command(entry); change.Parsed != nil {
		var err error
		if change.Command, err = finite.MarshalCommand(change.Parsed); err != nil {
			return err
		}
	}
	return r.OnChange(change)
}

// changeOf compares a new decision with the one on record. The Kind is empty if they agree.
func changeOf(entry *engine.Entry, now engine.Decision) Change {
	var then engine.Decision
	if entry.Decision != nil {
		then = *entry.Decision
	} else {
		then.Reasons = []string{entry.Cause}
	}
	change := Change{
		Mission: entry.Mission, Seq: entry.Seq, Time: entry.Time, Principal: entry.Principal.ID, Type: entry.Type,
		Command: entry.Command, Reasons: now.Reasons, FormerReasons: then.Reasons,
	}
	if entry.Refusal != nil {
		change.Code = entry.Refusal.Code
	}
	if now.Permits() && slices.Contains([]string{"admit", "retry", "dispatch"}, entry.Type) {
		if change.Added = now.Approvals; then.Permits() {
			change.Added, change.Dropped = without(now.Approvals, then.Approvals), without(then.Approvals, now.Approvals)
		}
	}
	switch {
	case then.Permits() && !now.Permits():
		change.Kind = NewlyDenied
	case !then.Permits() && now.Permits():
		change.Kind = NewlyAllowed
	case len(change.Added)+len(change.Dropped) > 0:
		change.Kind = OtherApprovals
	}
	return change
}

func (r *replayRun) reportLostFacts(facts []string) {
	for _, name := range facts {
		if r.tally.LostFacts++; r.OnLostFact != nil {
			r.OnLostFact(name)
		}
	}
}

func (t *Tally) add(change Change) {
	t.Changed++
	switch change.Kind {
	case NewlyDenied:
		t.NewlyDenied++
	case NewlyAllowed:
		t.NewlyAllowed++
	case OtherApprovals:
		t.ApprovalsAdded += uint64(min(len(change.Added), 1))
		t.ApprovalsDropped += uint64(min(len(change.Dropped), 1))
	}
}

func without(all, some []approvers.Requirement) []approvers.Requirement {
	return slices.DeleteFunc(slices.Clone(all), func(r approvers.Requirement) bool { return slices.Contains(some, r) })
}
