package state

import (
	"cmp"
	"errors"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// This file holds what the engine adds to the core's rules. Where the core would refuse a command for its
// attempt's or operation's state, that refusal comes first. An entry of format 1 is held to the rules of that
// format.

// ErrNeedsApproval means that an admit lacks nothing but an approval. It comes with the changes that it would make.
var ErrNeedsApproval = errors.New("it has no approval")

// Check returns what an entry's command changes, or why it cannot be accepted.
// The entry has its decision and its keys.
func (v *View) Check(entry *model.Entry) (*finite.Changes, error) {
	if v.Head.Held && (finite.VerdictOf(entry.Parsed) != nil || entry.Type == "startRun") {
		return nil, heldRefusal()
	}
	switch c := entry.Parsed.(type) {
	case *finite.StartRun:
		changes, err := v.reduce(c, entry)
		if err == nil && entry.Format == model.Format {
			err = cmp.Or(v.checkNotHalted(entry, entry.Principal.ID), v.checkNoPausedRun(entry.Principal.ID))
		}
		return changes, err
	case *finite.IssueGrant:
		changes, err := v.reduce(c, entry)
		if err == nil && entry.Principal.Kind == model.Agent {
			err = v.checkNotHalted(entry, entry.Principal.ID)
		}
		return changes, err
	case *finite.Approve:
		if entry.Via == model.ViaStanding {
			if err := v.checkCover(entry, &c.Approval); err != nil {
				return nil, err
			}
		} else if entry.RequestID == "" {
			return nil, model.Refuse(model.ErrProofRequired, "an approval is made by answering its request with a checked credential, not by a command")
		}
	case *finite.Admit:
		return v.checkAdmit(entry, c)
	case *finite.Retry:
		return v.checkRetry(entry, c)
	case *finite.Dispatch:
		return v.checkDispatch(entry, c)
	case *finite.Settle:
		return v.checkSettle(entry, c)
	}
	return v.reduce(entry.Parsed, entry)
}

// SetKeys gives an entry that has its decision the keys by which its action is compared with others.
func (v *View) SetKeys(entry *model.Entry) {
	if action := entry.Action(); action != nil {
		entry.PayloadKey, entry.IdentityKey = cmp.Or(entry.PayloadKey, v.PayloadKey(action)), v.identityKey(action, entry.Decision)
	} else if finite.VerdictOf(entry.Parsed) != nil {
		about := v.callOf(entry)
		entry.IdentityKey = v.identityKey(&finite.Action{Capability: about.Capability, Resource: about.Resource}, entry.Decision)
	}
}

func (v *View) checkAdmit(entry *model.Entry, admit *finite.Admit) (*finite.Changes, error) {
	requester := entry.Principal.ID
	if v.calls.get(admit.OperationID) != nil {
		return v.reduce(admit, entry)
	}
	if err := cmp.Or(
		v.checkMayJoinRun(entry, admit.RunID),
		v.checkAction(entry, requester, entry.PayloadKey, admit.Action.Capability),
		v.checkNoOverrun(admit.GrantID),
		v.checkLimits(entry),
	); err != nil {
		return nil, err
	}
	if admit.ApprovalID == "" && v.NeedsApproval(entry) {
		waived := *v.Contract
		waived.RequiresApproval = false
		changes, err := v.reduceUnder(&waived, admit, entry)
		return changes, cmp.Or(err, ErrNeedsApproval)
	}
	return v.reduceCovered(entry, requester, entry.PayloadKey)
}

func (v *View) checkRetry(entry *model.Entry, retry *finite.Retry) (*finite.Changes, error) {
	c := v.calls.value(retry.OperationID)
	if c.Last.Status == finite.AttemptFailed {
		if err := cmp.Or(v.checkOperation(entry, retry.OperationID, &c), v.checkNoOverrun(c.Grant), v.checkLimits(entry)); err != nil {
			return nil, err
		}
	}
	return v.reduceCovered(entry, c.Requester, c.PayloadKey)
}

func (v *View) checkDispatch(entry *model.Entry, dispatch *finite.Dispatch) (*finite.Changes, error) {
	id, found := v.findAttempt(dispatch.AttemptID)
	if found == nil || found.Status != finite.AttemptPrepared {
		return v.reduce(dispatch, entry)
	}
	c := v.calls.value(id)
	if err := cmp.Or(v.checkOperation(entry, id, &c), v.checkStillCounted(entry, found)); err != nil {
		return nil, err
	}
	return v.reduceCovered(entry, c.Requester, c.PayloadKey)
}

func (v *View) checkOperation(entry *model.Entry, id string, c *call) error {
	if c.Disputed {
		return model.Refuse(model.ErrOutcomeUnknown, "an attempt of operation %q was settled as not applied and then reported as applied, "+
			"so it is not tried again; a person must look", id)
	}
	return v.checkAction(entry, c.Requester, c.PayloadKey, c.Capability)
}

// checkAction refuses the action of a halted requester, one that may be happening already, and one that a person
// rejected. It compares payloads as well as identities, so that a new policy with another identity forgets
// nothing.
func (v *View) checkAction(entry *model.Entry, requester, payloadKey, capability string) error {
	if err := v.checkNotHalted(entry, requester); err != nil {
		return err
	}
	for _, key := range keysOf(payloadKey, entry.IdentityKey) {
		if !entry.Decision.Repeatable && v.inFlight.value(key)[requester] > 0 {
			return model.Refuse(model.ErrOutcomeUnknown, "an identical %q call by %q is in flight or its outcome is unknown; "+
				"it may have taken effect, so wait until a host or an owner settles it", capability, requester)
		}
		if err := v.CheckNotRejected(entry, requester, key); err != nil {
			return err
		}
	}
	return nil
}

func keysOf(payloadKey, identityKey string) []string {
	if identityKey == "" {
		return []string{payloadKey}
	}
	return []string{payloadKey, identityKey}
}

// CheckNotRejected refuses what a person has turned down, in any run and for any amount.
func (v *View) CheckNotRejected(entry *model.Entry, requester, key string) error {
	if !entry.Time.Less(v.Head.RejectionsUntil) {
		return nil
	}
	var rejected rejection
	for _, other := range v.rejections.value(Digest(requester, key)) {
		if rejected.Until.Less(other.Until) {
			rejected = other
		}
	}
	if !entry.Time.Less(rejected.Until) {
		return nil
	}
	// In format 1 a rejection bound the whole fingerprint, which only an admit has at hand.
	if action := entry.Action(); entry.Format < model.Format && (action == nil || action.Fingerprint() != rejected.Fingerprint) {
		return nil
	}
	left, _ := rejected.Until.Sub(entry.Time).Uint64()
	refusal := model.Refuse(model.ErrApprovalRejected, "a reviewer rejected this, which stands for another %s; do not repeat it",
		(time.Duration(left) * time.Millisecond).Round(time.Second))
	// An entry that is being verified has its line, and its journal may not be at hand.
	if entry.Line() == nil {
		if reason := v.contentAt(rejected.AnswerAt).note; reason != "" {
			refusal.Reasons = []string{refusal.Reasons[0] + ". The reviewer wrote:", reason}
		}
	}
	refusal.Requests = []model.RequestRef{rejected.Request}
	return refusal
}

func (v *View) checkNoOverrun(grantID string) error {
	for grant := range v.chain(grantID) {
		if v.usages.value(grant.ID).Overruns > 0 {
			return model.Refuse(finite.ErrExposureExceeded, "an attempt on grant %q cost more than it reserved; the grant admits nothing until an owner settles it", grant.ID)
		}
	}
	return nil
}
