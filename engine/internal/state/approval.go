package state

import (
	"slices"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// NeedsApproval reports whether the call of an entry that has its decision needs one.
func (v *View) NeedsApproval(entry *model.Entry) bool {
	return len(entry.Decision.Approvals) > 0 || v.Contract.RequiresApproval
}

// reduceCovered is the core's decision, if the operation's approval covers what
// the policy asks for now.
func (v *View) reduceCovered(entry *model.Entry, requester, payloadKey string) (*finite.Changes, error) {
	changes, err := v.reduce(entry.Parsed, entry)
	if err != nil {
		return nil, v.explainVoid(entry, err)
	}
	needed := entry.Decision.Approvals
	if id := changes.Operation.ApprovalID; id != "" {
		given := v.approvals.value(id)
		if given.PayloadKey != payloadKey || entry.PayloadAt != 0 && entry.PayloadAt != given.PayloadAt {
			return nil, model.Refuse(finite.ErrApprovalInvalid, "approval %q is for another action; ask for a new one", id)
		}
		if err = given.checkCovers(entry, requester, changes.Attempt.Amount); err == nil && given.StandingID != "" {
			err = v.checkCovered(entry, &given)
		}
	} else if len(needed) > 0 {
		err = model.Refuse(finite.ErrApprovalInvalid, "the policy now asks for approval %q, which operation %q does not have; admit the action as a new operation",
			needed[0].Name, changes.Operation.ID)
	} else if entry.PayloadAt != 0 {
		err = model.Refuse(finite.ErrApprovalInvalid, "operation %q has the payload of a request, but no approval", changes.Operation.ID)
	}
	if err != nil {
		return nil, err
	}
	return changes, nil
}

func (a *approval) checkCovers(entry *model.Entry, requester string, amount finite.Quantity) error {
	if a.Requester != requester {
		return model.Refuse(finite.ErrApprovalInvalid, "approval %q was given to someone other than %q; ask for your own", a.ID, requester)
	}
	if a.Amount.Less(amount) {
		return model.Refuse(finite.ErrApprovalInvalid, "approval %q covers an amount of %s, not %s; admit the action as a new operation", a.ID, a.Amount, amount)
	}
	if !subset(entry.MemoryRules, a.MemoryRules) {
		return model.Refuse(finite.ErrApprovalInvalid, "a limit or a fact now asks for approval too, and those who gave approval %q were not told of it; "+
			"admit the action as a new operation", a.ID)
	}
	for _, need := range entry.Decision.Approvals {
		if !slices.ContainsFunc(a.Requirements, func(met approvers.Requirement) bool {
			return met.Name == need.Name && met.Version >= need.Version && met.Quorum >= need.Quorum
		}) {
			return model.Refuse(finite.ErrApprovalInvalid, "the policy now asks for approval %q at version %d from %d people, which approval %q does not cover; "+
				"admit the action as a new operation", need.Name, need.Version, need.Quorum, a.ID)
		}
	}
	return nil
}

func callApprovalsID(requester, runID, fingerprint string) string {
	return Digest(requester, runID, fingerprint)
}

// ChooseApproval makes an entry's admit name the approval that lets it pass, if it needs
// one, or none. The one that the caller named comes first, then the one for the least amount.
func (v *View) ChooseApproval(entry *model.Entry) {
	sent := entry.Parsed.(*finite.Admit)
	if !v.NeedsApproval(entry) {
		return
	}
	var best approval
	for _, id := range v.callApprovals.value(callApprovalsID(entry.Principal.ID, sent.RunID, sent.Action.Fingerprint())).IDs {
		candidate := v.usableApproval(id, entry.Time)
		if candidate == nil || candidate.checkCovers(entry, entry.Principal.ID, sent.Amount) != nil {
			continue
		}
		if id == sent.ApprovalID || best.ID == "" || best.ID != sent.ApprovalID && candidate.Amount.Less(best.Amount) {
			best = *candidate
		}
	}
	if entry.PayloadAt = best.PayloadAt; best.ID != sent.ApprovalID {
		chosen := *sent
		chosen.ApprovalID, entry.Parsed, entry.SentApprovalID = best.ID, &chosen, &sent.ApprovalID
	}
}

// usableApproval returns nil for one that cannot serve another operation. One that had
// expired when its payload was erased does not come back if the clock does.
func (v *View) usableApproval(id string, now finite.Quantity) *approval {
	given := v.approval(id)
	if given == nil || !given.Usable(now) || v.Head.Erasures > 0 && v.contentAt(given.PayloadAt).erased {
		return nil
	}
	return given
}
