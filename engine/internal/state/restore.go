package state

import (
	"errors"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A restored store may have forgotten any use, withdrawal or rejection. So its missions are
// held until somebody resumes each, and no answer from before counts.

var restorer = model.Principal{ID: "restore", Kind: model.Host}

// NeedsHold reports whether the mission has yet to be held for a restore.
func (v *View) NeedsHold(restore string) bool {
	return v.Contract != nil && v.Head.State != finite.Closed && v.Head.Restore != restore
}

// Hold suspends the mission and voids its approvals.
func (v *View) Hold(restore string) error {
	entry := &model.Entry{
		Format: model.Format, Time: v.Now(), Principal: restorer, Via: model.ViaRestore, Restore: restore,
		Parsed: &finite.SetMissionState{State: finite.Suspended},
	}
	changes, err := v.Check(entry)
	if err == nil {
		v.Accept(entry, changes)
	}
	return err
}

// CloseForRestore ends a pending request, given the id of its record, and the others for the same call.
func (v *View) CloseForRestore(key string) {
	if r := v.requests.get(key); r != nil && r.Status == model.Pending {
		for _, member := range v.group(&r.Request) {
			v.Record(&model.Entry{Kind: model.ClosureEntry, Time: v.Now(), Principal: restorer, RequestID: member.ID, Closed: model.Superseded})
		}
	}
}

func heldRefusal() error {
	return model.Refuse(finite.ErrExecutionBlocked, "the mission is held, because its store was restored and may have forgotten calls and revocations; "+
		"ask an owner to check it and resume it")
}

// approval returns an approval as it counts now, or nil.
func (v *View) approval(id string) *approval {
	given := v.approvals.get(id)
	if given != nil && given.Restores != v.Head.Restores {
		given = new(*given)
		given.Void, given.Withdrawn = true, true
	}
	return given
}

func voidRefusal(approvalID string) error {
	return model.Refuse(finite.ErrApprovalInvalid, "approval %q is void, because the store was restored after it was given; "+
		"admit the action as a new operation", approvalID)
}

// explainVoid names the restore as the cause, where the core has refused a void approval as withdrawn.
func (v *View) explainVoid(entry *model.Entry, refusal error) error {
	if v.Head.Restores == 0 || !errors.Is(refusal, finite.ErrApprovalInvalid) {
		return refusal
	}
	id := v.callOf(entry).Approval
	if admit, ok := entry.Parsed.(*finite.Admit); ok {
		id = admit.ApprovalID
	}
	if given := v.approval(id); given != nil && given.Void {
		return voidRefusal(id)
	}
	return refusal
}
