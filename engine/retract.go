package engine

import (
	"context"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
)

// Retract takes back a person's own answer, and returns the request as it then stands.
//
// An approval no longer counts towards its quorum or, if that was met, is withdrawn, which
// stops a call that is not yet dispatched and ends a standing approval. After a rejection
// is taken back, its requester may ask again.
func (e *Engine) Retract(ctx context.Context, requestID string, proof approvers.Proof) (retracted Request, err error) {
	reviewer := PrincipalOf(proof.Reviewer())
	err = e.inRequest(ctx, reviewer, requestID, queue.Stop, func(t *turn) error {
		// Whoever may reject a request may take back their answer to it.
		entry := t.newRequestEntry(reviewer, TypeReject, requestID)
		if err := t.retract(entry, proof); err != nil {
			return t.refuse(entry, err)
		}
		retracted = *t.Request(requestID)
		return nil
	})
	if err != nil {
		return Request{}, err
	}
	return retracted, nil
}

func (t *turn) retract(entry *Entry, proof approvers.Proof) error {
	request, err := t.checkProof(entry.RequestID, proof)
	if err != nil {
		return err
	}
	if request.ApprovalID != "" && request.AnsweredBy(entry.Principal.ID) {
		entry.RequestID, entry.Parsed = "", &finite.WithdrawApproval{ApprovalID: request.ApprovalID}
		entry.Type = entry.Parsed.Type()
		_, err := t.apply(entry, options{})
		return err
	}
	if err := t.authorize(entry); err != nil {
		return err
	}
	if _, err := t.CheckRetractable(entry.RequestID, entry.Principal.ID, entry.Time); err != nil {
		return err
	}
	entry.Kind = model.RetractionEntry
	t.Record(entry)
	return nil
}
