package engine

import (
	"cmp"
	"context"
	"strconv"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// CallDetails are a call and all else that is on record about it.
type CallDetails struct {
	CallRecord
	Preconditions  finite.Object `json:"preconditions,omitzero"`
	GrantID        string        `json:"grantId,omitzero"`
	PolicyRevision string        `json:"policyRevision,omitzero"`
	// Attempt, with its result, and Approval are nil for a refused call.
	Attempt  *Attempt  `json:"attempt,omitzero"`
	Approval *Approval `json:"approval,omitzero"`
	// ApprovedIn is the request that its approval came from, if the reader may see that.
	ApprovedIn *AnsweredRequest `json:"approvedIn,omitzero"`
}

// An AnsweredRequest is a request's id and its answers.
type AnsweredRequest struct {
	ID      string   `json:"id"`
	Answers []Answer `json:"answers"`
}

// Call returns the call that an entry began or refused; see [CallRecord.Entry]. One that has been tried again is given at its last try.
func (e *Engine) Call(ctx context.Context, who Principal, mission string, seq uint64) (details CallDetails, err error) {
	err = e.read(ctx, who, mission, nil, func(t *turn) (err error) {
		if t.checkPrincipal(who) != nil {
			return t.authorizeRead(t.newEntry(who, TypeRead))
		}
		details, err = t.callDetails(who, seq)
		return err
	})
	if err != nil {
		return CallDetails{}, err
	}
	return details, nil
}

// callDetails gives the same error for a call that may not be read as for an entry that is not a call.
func (t *turn) callDetails(who Principal, seq uint64) (details CallDetails, err error) {
	absent := model.NotFound("call that you may read at entry", strconv.FormatUint(seq, 10))
	if seq == 0 || seq > t.Head.Seq {
		return details, absent
	}
	entry, err := t.EntryAt(seq)
	if err != nil {
		return details, model.Unavailable(err)
	}
	if id := operationBegunBy(entry); id != "" && t.LastAttempt(id).Entry > seq {
		return t.callDetails(who, t.LastAttempt(id).Entry)
	}
	call := t.callOf(entry)
	if call == nil || entry.Type == TypePropose {
		return details, absent
	}
	if allowed, err := t.mayReadEntry(who, entry); !allowed {
		return details, cmp.Or(err, error(absent))
	}
	if details.CallRecord = *call; entry.Decision != nil {
		details.PolicyRevision = entry.Decision.Context.PolicyRevision
	}
	if admit, ok := entry.Parsed.(*finite.Admit); ok {
		details.Preconditions, details.GrantID = t.WholeAction(entry).Preconditions, admit.GrantID
	}
	if operation := t.Operation(call.ID); operation != nil && entry.Kind == CommandEntry {
		details.Preconditions, details.GrantID = operation.Action.Preconditions, operation.GrantID
		details.Attempt, details.Approval = new(t.WithResult(t.LastAttempt(call.ID))), t.Approval(operation.ApprovalID)
	}
	if details.Approval != nil {
		details.ApprovedIn, err = t.approvedIn(who, details.Approval)
	}
	return details, err
}

func (t *turn) approvedIn(who Principal, given *Approval) (*AnsweredRequest, error) {
	id := t.RequestBehind(given)
	if id == "" {
		return nil, nil
	}
	if allowed, err := t.allows(t.newRequestEntry(who, TypeRead, id)); !allowed {
		return nil, err
	}
	return &AnsweredRequest{id, t.Request(id).Answers}, nil
}

// operationBegunBy returns the operation that an entry admitted or retried, or "".
func operationBegunBy(entry *Entry) (id string) {
	switch c := entry.Parsed.(type) {
	case *finite.Admit:
		id = c.OperationID
	case *finite.Retry:
		id = c.OperationID
	}
	if entry.Kind != CommandEntry {
		return ""
	}
	return id
}
