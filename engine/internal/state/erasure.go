package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A Subject is the call or the request that an entry is about. Both are empty if it stands alone.
type Subject struct{ Operation, Request string }

// SubjectOf returns what an entry is about, and the Seq of the entry that has the payload or
// document of that. All entries with one such origin are erased together.
func (v *View) SubjectOf(entry *model.Entry) (subject Subject, origin uint64) {
	subject = Subject{Operation: entry.OperationID, Request: entry.RequestID}
	if admit, ok := entry.Parsed.(*finite.Admit); ok {
		if entry.Kind == model.CommandEntry {
			subject.Operation = admit.OperationID
		}
		return subject, cmp.Or(entry.PayloadAt, entry.Seq)
	}
	if id, ok := v.OperationAbout(entry.Parsed); ok {
		subject.Operation = id
	}
	switch {
	case entry.Request != nil:
		origin = entry.PayloadAt
	case subject.Operation != "":
		c := v.calls.value(subject.Operation)
		origin = cmp.Or(c.PayloadAt, c.Entry)
	case subject.Request != "":
		if r := v.request(subject.Request); r != nil {
			origin = r.PayloadAt
		}
	}
	return subject, cmp.Or(origin, entry.Seq)
}

// LacksPayload reports whether an entry is about a payload or document that was erased from an earlier entry.
func (v *View) LacksPayload(entry *model.Entry) bool {
	_, origin := v.SubjectOf(entry)
	return origin != entry.Seq && v.contentAt(origin).erased
}

// IsFor reports whether an operation is for an action. Once it is erased, its preconditions cannot be told.
func (v *View) IsFor(operationID string, action *finite.Action) bool {
	if fingerprint := v.Operation(operationID).Fingerprint; fingerprint != "" {
		return fingerprint == action.Fingerprint()
	}
	return v.calls.value(operationID).PayloadKey == v.PayloadKey(action)
}

// StillOpen says why people or a policy may yet need a subject's payload, and what would end that, or returns "".
// It first closes a request whose time is up.
func (v *View) StillOpen(subject Subject, by model.Principal, now finite.Quantity) string {
	if subject.Operation != "" && v.HasOperation(subject.Operation) && v.LastAttempt(subject.Operation).Status.Open() {
		return fmt.Sprintf("call %q is not settled; finish or settle it", subject.Operation)
	}
	if subject.Request == "" || v.request(subject.Request) == nil {
		return ""
	}
	v.Expire(subject.Request, by, now)
	r := v.request(subject.Request)
	if slices.Contains(v.groups.value(groupID(&r.Request)).IDs, r.ID) {
		return fmt.Sprintf("request %q waits for answers; reject it, or let it expire", r.ID)
	}
	if given := v.approval(r.ApprovalID); given != nil && (given.Usable(now) || v.Stands(given.ID)) {
		return fmt.Sprintf("approval %q can still be used; withdraw it, or let it expire", given.ID)
	}
	return ""
}

func (v *View) enactErasure(entry *model.Entry) {
	if slices.ContainsFunc(entry.Erases, func(seq uint64) bool { return seq == 0 || seq >= entry.Seq }) {
		v.Fail("it erases an entry that is not before it")
	}
	v.Head.Erasures++
	v.ForgetContents()
}

// Pruned reports whether the mission was closed and then removed.
func (v *View) Pruned() bool { return v.pruned.get(onlyID) != nil }
