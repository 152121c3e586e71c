package pages

import (
	"fmt"
	"net/http"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// An answerForm is kept as typed, so that it can be shown again.
type answerForm struct{ Note, Uses, Minutes string }

func (v *visit) answerForm() answerForm {
	return answerForm{Note: v.field("note"), Uses: v.field("uses"), Minutes: v.field("minutes")}
}

func approve(v *visit) error {
	return v.answer(func(id string, proof approvers.Proof, form answerForm) error {
		terms, err := v.terms(id, engine.PrincipalOf(proof.Reviewer()), form)
		if err == nil {
			_, err = v.Engine.Approve(v.ctx, id, proof, terms)
		}
		return err
	})
}

func reject(v *visit) error {
	return v.answer(func(id string, proof approvers.Proof, form answerForm) error {
		if form.Note == "" {
			return invalid("A rejection needs a reason. The requester is told it, and can do better next time.")
		}
		_, err := v.Engine.Reject(v.ctx, id, proof, form.Note)
		return err
	})
}

// answer has the engine check the token before anything else does, so that a denial is on record.
func (v *visit) answer(give func(id string, proof approvers.Proof, form answerForm) error) error {
	id := v.r.PathValue("id")
	proof, err := engine.Prove(v.ctx, v.Engine, v.Identities.Approvers(), v.session.token, id)
	if err == nil {
		err = give(id, proof, v.answerForm())
	}
	if err == nil {
		return v.redirect(requestPath(id))
	}
	if status := failureOf(err).Status; status == http.StatusUnauthorized || status == http.StatusServiceUnavailable {
		return err
	}
	// The refusal goes on the request's own page, if the person may read that.
	if v.identify() != nil || v.renderRequest(failureOf(err)) != nil {
		return err
	}
	return nil
}

func (v *visit) terms(id string, reviewer engine.Principal, form answerForm) (terms engine.Terms, err error) {
	terms.Note = form.Note
	if terms.Uses, err = positive("number of uses", form.Uses); err != nil {
		return terms, err
	}
	minutes, err := positive("number of minutes", form.Minutes)
	if err != nil || minutes.IsZero() {
		return terms, err
	}
	const maxMinutes, minuteMillis = 366 * 24 * 60, 60_000
	if finite.Q(maxMinutes).Less(minutes) {
		return terms, invalid(fmt.Sprintf("An approval given here lasts at most %d minutes, which is a year.", maxMinutes))
	}
	// The expiry is by the mission's clock, which need not be this machine's.
	details, err := v.Engine.Request(v.ctx, reviewer, id)
	terms.ExpiresAt = details.Now.Add(finite.Q(minutes.Big().Uint64() * minuteMillis))
	return terms, err
}

// positive returns zero for an empty field.
func positive(what, typed string) (finite.Quantity, error) {
	if typed == "" {
		return finite.Quantity{}, nil
	}
	q, err := finite.ParseQuantity(typed)
	if err != nil || q.IsZero() {
		return q, invalid("The " + what + " must be a whole number from 1 up, in digits with no leading zero.")
	}
	return q, nil
}
