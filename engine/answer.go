package engine

import (
	"cmp"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// MaxNoteRunes is the longest note or reason that an answer may carry.
const MaxNoteRunes = 2000

// Prove checks a credential against a request's requirement, for [Engine.Approve]
// or [Engine.Reject]. Unlike a bare [approvers.Approvers.Check], it puts a denial
// on record, as NOT_AUTHENTICATED, NOT_AUTHORIZED or VERIFIER_UNAVAILABLE.
func Prove[C any](ctx context.Context, e *Engine, by *approvers.Approvers[C], credential C, requestID string) (approvers.Proof, error) {
	var requirement approvers.Requirement
	err := e.readRequest(ctx, Principal{}, requestID, func(t *turn) error {
		requirement = t.RequestWithoutContent(requestID).Requirement
		return nil
	})
	if err != nil {
		return approvers.Proof{}, err
	}
	proof, denied := by.Check(ctx, credential, requirement)
	if denied == nil {
		return proof, nil
	}
	code := ErrVerifierUnavailable
	if errors.Is(denied, approvers.ErrNotAuthenticated) {
		code = ErrNotAuthenticated
	} else if errors.Is(denied, approvers.ErrNotAuthorized) {
		code = ErrNotAuthorized
	}
	return approvers.Proof{}, e.inRequest(context.WithoutCancel(ctx), Principal{}, requestID, queue.Ordinary, func(t *turn) error {
		entry := t.newEntry(Principal{}, "")
		entry.RequestID, entry.Answer = requestID, &Answer{Verifier: by.Name(), Time: entry.Time}
		return t.refuse(entry, model.Refuse(code, "%s", model.BoundText(denied.Error())).Because(denied))
	})
}

// inRequest submits a job about a request, which its mission may not have.
func (e *Engine) inRequest(ctx context.Context, who Principal, id string, lane queue.Lane, decide func(*turn) error) error {
	found := false
	err := e.inMission(ctx, model.RequestMission(id), job{
		who: who, lane: lane, keys: func(v *state.View) []store.Key { return v.RequestKeys(id) },
		decide: func(t *turn) error {
			found = true
			return decide(t)
		},
	})
	if !found && CodeOf(err) == finite.ErrNotFound {
		return model.NotFound("request", id)
	}
	return err
}

// Approve gives one person's approval, and returns the request as it then stands. Once all of a call's requests
// have their quorums, the same call passes, and later ones too if every answer is a standing one. Approving a
// proposal applies its command, in the reviewer's name.
//
// Whatever the policy says, only a person may answer, and never the requester, the subject of the call's grant or
// the subject of a proposed grant.
func (e *Engine) Approve(ctx context.Context, requestID string, proof approvers.Proof, terms Terms) (Request, error) {
	return e.answer(ctx, TypeApprove, requestID, proof, terms)
}

// Reject ends a request, and the others for the same call. Until the request would have expired, its requester
// gets APPROVAL_REJECTED, with the reason, for the same payload or identity, in any run and for any amount.
func (e *Engine) Reject(ctx context.Context, requestID string, proof approvers.Proof, reason string) (Request, error) {
	return e.answer(ctx, TypeReject, requestID, proof, Terms{Note: reason})
}

func (e *Engine) answer(ctx context.Context, queryType, id string, proof approvers.Proof, terms Terms) (answered Request, err error) {
	reviewer := PrincipalOf(proof.Reviewer())
	lane := queue.Person
	if queryType == TypeReject {
		lane = queue.Stop
	}
	err = e.inRequest(ctx, reviewer, id, lane, func(t *turn) error {
		entry := t.newEntry(reviewer, queryType)
		t.Expire(id, e.config.Host, entry.Time)
		entry.RequestID, entry.Answer = id, &Answer{Reviewer: reviewer.ID, Verifier: proof.Verifier(), Approved: queryType == TypeApprove, Time: entry.Time}
		// The terms are cut to size before they are checked, because a refused answer goes on record too.
		entry.Answer.Terms = Terms{
			Note: model.BoundText(terms.Note), Uses: model.Capped(terms.Uses), ExpiresAt: model.Capped(terms.ExpiresAt), Standing: terms.Standing,
		}
		if err := t.answer(entry, proof, terms); err != nil {
			return t.refuse(entry, err)
		}
		answered = *t.Request(id)
		return nil
	})
	if err != nil {
		return Request{}, err
	}
	return answered, nil
}

// checkProof returns the outline of a request, if the proof is good for it.
func (t *turn) checkProof(id string, proof approvers.Proof) (*Request, error) {
	request := t.RequestWithoutContent(id)
	if request == nil {
		return nil, model.NotFound("request", id)
	}
	if err := approvers.Accept(t.e.config.Approvers, proof, request.Requirement); err != nil {
		return nil, model.Refuse(ErrProofInvalid, "%s", err.Error()).Because(err)
	}
	return request, nil
}

func (t *turn) answer(entry *Entry, proof approvers.Proof, terms Terms) error {
	id, answer := entry.RequestID, entry.Answer
	request, err := t.checkProof(id, proof)
	if err != nil {
		return err
	}
	if err := checkTerms(terms, request, entry.Time); err != nil {
		return err
	}
	if offer := request.Standing; terms.Standing && offer != nil {
		answer.Uses, answer.ExpiresAt = cmp.Or(terms.Uses, finite.Q(offer.Uses)), cmp.Or(terms.ExpiresAt, offer.For.After(entry.Time))
	}
	if err := t.authorize(entry); err != nil {
		return err
	}
	t.Expire(id, t.e.config.Host, entry.Time)
	if err := state.CheckAnswerable(t.RequestWithoutContent(id), entry.Principal, entry.Answer.Approved, entry.Time, model.Format); err != nil {
		return err
	}
	entry.Decision.Context.DecisionClass, answer.Time = finite.Human, entry.Time
	if err := state.CheckStandingTerms(request, answer); err != nil {
		return err
	}
	return t.recordAnswer(entry)
}

// recordAnswer records an answer and, if it is the last one needed, the approval or the proposed command. If the
// core refuses that command, it records nothing.
func (t *turn) recordAnswer(entry *Entry) (err error) {
	var changes *finite.Changes
	id := entry.RequestID
	applied := &Entry{Format: model.Format, Time: entry.Time, Principal: entry.Principal, RequestID: id, Parsed: t.OutcomeOf(id, *entry.Answer)}
	if applied.Parsed != nil {
		if changes, err = t.Check(applied); err != nil {
			return err
		}
	}
	entry.Kind = AnswerEntry
	if t.Record(entry); changes != nil {
		t.Accept(applied, changes)
		t.CloseCovered(id, t.e.config.Host, entry.Time)
	}
	return nil
}

func checkTerms(t Terms, request *Request, now finite.Quantity) error {
	switch {
	case !utf8.ValidString(t.Note):
		return model.Refuse(finite.ErrInvalidUnicode, "the note or reason is not valid UTF-8")
	case utf8.RuneCountInString(t.Note) > MaxNoteRunes:
		return model.Refuse(finite.ErrInputLimit, "the note or reason has %d characters; the limit is %d", utf8.RuneCountInString(t.Note), MaxNoteRunes)
	case model.MaxQuantity.Less(t.Uses) || model.MaxQuantity.Less(t.ExpiresAt):
		return model.Refuse(finite.ErrInvalidRecord, "uses and expiresAt may have at most %d digits", finite.MaxDigits)
	case !t.ExpiresAt.IsZero() && !now.Less(t.ExpiresAt):
		return model.Refuse(finite.ErrInvalidRecord, "expiresAt is %s, which is not after the present time, %s", t.ExpiresAt, now)
	case request.Proposal != nil && (finite.Q(1).Less(t.Uses) || !t.ExpiresAt.IsZero()):
		return model.Refuse(finite.ErrInvalidRecord, "a proposal is applied once and as proposed, so its approval takes no uses or expiry")
	}
	return nil
}
