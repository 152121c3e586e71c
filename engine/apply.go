package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/ratelimit"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// A Receipt describes an accepted command.
type Receipt struct {
	// Revision, Spent and Reserved are the mission's, after the command.
	Revision       uint64          `json:"revision,string"`
	Spent          finite.Quantity `json:"spent"`
	Reserved       finite.Quantity `json:"reserved"`
	Reasons        []string        `json:"reasons"`
	PolicyRevision string          `json:"policyRevision"`
	// ApprovalID is the approval that an admit, retry or dispatch relied on.
	ApprovalID string `json:"approvalId,omitzero"`
	// Deadline and IdempotencyKey belong to a dispatch; see [Dispatch].
	Deadline       finite.Quantity `json:"deadline,omitzero"`
	IdempotencyKey string          `json:"idempotencyKey,omitzero"`
}

// An ApplyOption changes how one command or call is decided.
type ApplyOption func(*options)

type options struct {
	revision *uint64
	dryRun   bool
	// timeout sets the deadline of a dispatch.
	timeout time.Duration
}

func optionsOf(given []ApplyOption) (o options) {
	for _, option := range given {
		option(&o)
	}
	return o
}

// IfRevision refuses with REVISION_CONFLICT unless the mission is at that revision.
func IfRevision(revision uint64) ApplyOption { return func(o *options) { o.revision = &revision } }

// DryRun decides but changes and records nothing. What it returns permits nothing.
func DryRun() ApplyOption { return func(o *options) { o.dryRun = true } }

// Apply decides a command for a principal, and returns once it is durable. The command's context and verdict are
// replaced by the authorizer's. Keys in a payload or preconditions that differ only by case are DUPLICATE_KEY,
// since a policy would read one where encoding/json reads the other.
func (e *Engine) Apply(ctx context.Context, who Principal, mission string, command finite.Command, options ...ApplyOption) (Receipt, error) {
	in, err := e.receiveCommand(ctx, who, mission, command)
	if err != nil {
		return Receipt{}, err
	}
	return e.send(ctx, who, mission, in, optionsOf(options))
}

// ApplyJSON is [Engine.Apply] for a command's JSON, which is parsed strictly.
func (e *Engine) ApplyJSON(ctx context.Context, who Principal, mission string, command []byte, options ...ApplyOption) (Receipt, error) {
	in, err := e.receive(ctx, who, mission, command, parseCommand)
	if err != nil {
		return Receipt{}, err
	}
	return e.send(ctx, who, mission, in, optionsOf(options))
}

func (e *Engine) send(ctx context.Context, who Principal, mission string, in input, o options) (receipt Receipt, err error) {
	j := commandJob(who, in.command, func(t *turn) error {
		entry := t.newEntry(who, "")
		err := t.setCommand(entry, in)
		if err == nil {
			t.freeLapsed(entry, o)
			receipt, err = t.apply(entry, o)
		}
		return t.conclude(entry, err, o)
	})
	switch {
	case !o.dryRun:
	case !who.MayEnter(mission):
		return Receipt{}, model.OutsideMissions(who, mission)
	case j.lane != queue.Stop && e.limiter.Exhausted(who):
		return Receipt{}, e.limiter.Note(who, mission, ratelimit.Refusal())
	}
	if err := e.inMission(ctx, mission, j); err != nil {
		return Receipt{}, err
	}
	return receipt, nil
}

// conclude returns a decision's error, if any, as a refusal, which goes on record unless it is a dry run's.
func (t *turn) conclude(entry *Entry, err error, o options) error {
	switch {
	case err == nil:
		return nil
	case o.dryRun:
		return model.AsRefusal(err)
	}
	return t.refuse(entry, err)
}

// commandJob chooses a command's lane. An agent's commands never go ahead of others.
func commandJob(who Principal, command finite.Command, decide func(*turn) error) job {
	j := job{who: who, decide: decide, keys: func(v *state.View) []store.Key { return v.KeysFor(who.ID, command) }}
	if command != nil {
		j.what = command.Type()
	}
	if who.Kind != Agent && stops(command) {
		j.lane = queue.Stop
	} else if who.Kind == Human && (command == nil || finite.VerdictOf(command) == nil) {
		j.lane = queue.Person
	}
	return j
}

// stops reports whether a command takes authority away.
func stops(command finite.Command) bool {
	switch c := command.(type) {
	case *finite.RevokeGrant, *finite.WithdrawApproval:
		return true
	case *finite.SetMissionState:
		return c.State != finite.Open
	case *finite.Transition:
		return c.To == finite.RunPaused || c.To == finite.RunCanceling || c.To == finite.RunCanceled || c.To == finite.RunFailed
	}
	return false
}

// freeLapsed releases attempts that were never dispatched, before a command that they could block.
func (t *turn) freeLapsed(entry *Entry, o options) {
	switch entry.Parsed.(type) {
	case *finite.Admit, *finite.Retry, *finite.SetMissionState, *finite.Transition, *finite.AmendMission:
		if !o.dryRun && o.revision == nil {
			t.FreeLapsed(t.e.config.Host)
		}
	}
}

// apply takes an entry's command through the authorizer, the engine's rules and the
// core, and records it if it is accepted. Every command and call goes this way, once.
func (t *turn) apply(entry *Entry, o options) (Receipt, error) {
	if err := t.authorize(entry); err != nil {
		return Receipt{}, t.explainDenial(entry, err)
	}
	return t.accept(entry, o)
}

// accept is the part of apply that follows the permit.
func (t *turn) accept(entry *Entry, o options) (Receipt, error) {
	if o.revision != nil && *o.revision != t.Head.Revision {
		return Receipt{}, model.Refuse(finite.ErrRevisionConflict, "the mission is at revision %d, not the expected %d; read it again", t.Head.Revision, *o.revision)
	}
	hasVerdict := finite.VerdictOf(entry.Parsed) != nil
	if hasVerdict {
		t.SetKeys(entry)
		t.SetAsks(entry)
	}
	if entry.Action() != nil {
		t.ChooseApproval(entry)
	}
	if err := t.remember(entry, o); err != nil {
		return Receipt{}, err
	}
	changes, err := t.Check(entry)
	if errors.Is(err, state.ErrNeedsApproval) {
		changes, err = t.seekApproval(entry, changes, o)
	} else if err == nil && hasVerdict && t.Erased(changes.Operation.ID) {
		err = erasedPayload(changes.Operation.ID)
	}
	if err != nil {
		return Receipt{}, err
	}
	receipt, summary := Receipt{Reasons: entry.Decision.Reasons, PolicyRevision: entry.Decision.Context.PolicyRevision}, changes.Summary
	if hasVerdict {
		receipt.ApprovalID = changes.Operation.ApprovalID
	}
	if !o.dryRun {
		if entry.Via == model.ViaBegin || entry.Type == "dispatch" {
			entry.Deadline = model.Later(entry.Time, cmp.Or(o.timeout, t.e.config.EffectTimeout))
			receipt.Deadline, receipt.IdempotencyKey = entry.Deadline, t.idempotencyKey(changes.Operation.ID)
		}
		t.Accept(entry, changes)
		summary = t.Head.Summary
	}
	receipt.Revision, receipt.Spent, receipt.Reserved = summary.Revision, summary.Spent, summary.Reserved
	return receipt, nil
}

func erasedPayload(operationID string) error {
	return model.Refuse(finite.ErrUnsafeRetry, "the payload of operation %q is erased, so no policy can judge it again; use a new id", operationID)
}

// seekApproval lets an admit that lacks nothing else pass under a standing approval, or asks people.
func (t *turn) seekApproval(entry *Entry, changes *finite.Changes, o options) (*finite.Changes, error) {
	standingID := t.StandingFor(entry)
	switch {
	case standingID == "":
		return nil, t.RequireApproval(entry, o.dryRun)
	case o.dryRun:
		changes.Operation.ApprovalID = standingID
		return changes, nil
	}
	if err := t.Cover(entry, standingID); err != nil {
		return nil, err
	}
	return t.Check(entry)
}

func (t *turn) idempotencyKey(operationID string) string {
	return t.DerivedID("operation", operationID)
}

// explainDenial names a mistyped id as the cause of a denial: a policy that asks
// whose attempt or grant it is cannot allow one that does not exist. An agent is
// not told so about commands that are never its to send.
func (t *turn) explainDenial(entry *Entry, denied error) error {
	if CodeOf(denied) != finite.ErrAuthorityDenied || !entry.Principal.MayEnter(t.Mission) {
		return denied
	}
	switch c := entry.Parsed.(type) {
	case *finite.Dispatch:
		if t.OperationOf(c.AttemptID) == "" {
			return model.NotFound("attempt", c.AttemptID)
		}
	case *finite.Retry:
		if !t.HasOperation(c.OperationID) {
			return model.NotFound("operation", c.OperationID)
		}
	case *finite.Settle:
		if entry.Principal.Kind != Agent && t.OperationOf(c.AttemptID) == "" {
			return model.NotFound("attempt", c.AttemptID)
		}
	case *finite.RevokeGrant:
		if entry.Principal.Kind != Agent && t.Grant(c.GrantID) == nil {
			return model.NotFound("grant", c.GrantID)
		}
	}
	return denied
}
