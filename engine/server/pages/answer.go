package pages

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// An answerForm is kept as typed, so that it can be shown again.
type answerForm struct {
	Note, Uses, Minutes string
	// Standing says that the button for later calls was pressed. That button has fields of its own.
	Standing                      bool
	StandingUses, StandingMinutes string
}

func (v *visit) answerForm() answerForm {
	return answerForm{
		Note: v.field("note"), Uses: v.field("uses"), Minutes: v.field("minutes"),
		Standing: v.field("standing") == "true", StandingUses: v.field("standing-uses"), StandingMinutes: v.field("standing-minutes"),
	}
}

// terms returns zero for what was left empty.
func (f answerForm) terms() (uses, millis finite.Quantity, err error) {
	if f.Standing {
		// A standing approval defaults to the most that is offered, so a number typed in the other fields still narrows it.
		f.Uses, f.Minutes = cmp.Or(f.StandingUses, f.Uses), cmp.Or(f.StandingMinutes, f.Minutes)
	}
	if uses, err = parsePositive("number of calls", f.Uses); err != nil {
		return uses, millis, err
	}
	minutes, err := parsePositive("number of minutes", f.Minutes)
	if err != nil {
		return uses, millis, err
	}
	const maxMinutes = 366 * 24 * 60
	if finite.Q(maxMinutes).Less(minutes) {
		return uses, millis, invalid(fmt.Sprintf("An approval given here lasts at most %d minutes, which is a year.", maxMinutes))
	}
	return uses, finite.Q(minutes.Big().Uint64() * minuteMillis), nil
}

// matches reports whether an approval is the one that this form would give.
func (f answerForm) matches(answer *engine.Answer, offer *engine.Offer) bool {
	uses, millis, err := f.terms()
	if f.Standing && offer != nil {
		uses, millis = cmp.Or(uses, finite.Q(offer.Uses)), cmp.Or(millis, finite.Q(uint64(offer.For)))
	}
	if err != nil || !answer.Approved || answer.Note != f.Note || answer.Standing != f.Standing || answer.Uses != uses {
		return false
	}
	if millis.IsZero() {
		return answer.ExpiresAt.IsZero()
	}
	// The minutes were counted from just before the answer.
	latest := answer.Time.Add(millis)
	return !latest.Less(answer.ExpiresAt) && latest.Less(answer.ExpiresAt.Add(finite.Q(minuteMillis)))
}

// lastAnswerOf returns nil if the person has given none.
func lastAnswerOf(who string, answers []engine.Answer) *engine.Answer {
	for _, answer := range slices.Backward(answers) {
		if answer.Reviewer == who {
			return &answer
		}
	}
	return nil
}

func approve(v *visit) error {
	form := v.answerForm()
	return v.answer("approve", func(id string, proof approvers.Proof) error {
		uses, millis, err := form.terms()
		if err != nil {
			return err
		}
		terms := engine.Terms{Note: form.Note, Uses: uses, Standing: form.Standing}
		if !millis.IsZero() {
			// The expiry is by the mission's clock, which need not be this machine's.
			details, err := v.Engine.Request(v.ctx, engine.PrincipalOf(proof.Reviewer()), id)
			if err != nil {
				return err
			}
			terms.ExpiresAt = details.Now.Add(millis)
		}
		_, err = v.Engine.Approve(v.ctx, id, proof, terms)
		return err
	}, func(details *engine.RequestDetails, own *engine.Answer) bool {
		return own != nil && form.matches(own, details.Standing) && (details.Approval == nil || !details.Approval.Withdrawn)
	})
}

func reject(v *visit) error {
	reason := v.field("note")
	return v.answer("reject", func(id string, proof approvers.Proof) error {
		if reason == "" {
			return invalid("A rejection needs a reason. The requester is told it, and can do better next time.")
		}
		_, err := v.Engine.Reject(v.ctx, id, proof, reason)
		return err
	}, func(_ *engine.RequestDetails, own *engine.Answer) bool {
		return own != nil && !own.Approved && own.Note == reason
	})
}

func retract(v *visit) error {
	return v.answer("retract", func(id string, proof approvers.Proof) error {
		_, err := v.Engine.Retract(v.ctx, id, proof)
		return err
	}, func(details *engine.RequestDetails, own *engine.Answer) bool {
		if own != nil && details.Approval != nil {
			return details.Approval.Withdrawn
		}
		return !details.Retractable && lastAnswerOf(v.caller.Principal.ID, details.Retracted) != nil && (own == nil || details.Status == engine.Superseded)
	})
}

// answer gives an answer through give. The engine checks the token first, so that a denial is recorded.
// If the answer is refused but done reports that it is already on record, as after a double click, that is a success.
func (v *visit) answer(result string, give func(id string, proof approvers.Proof) error, done func(*engine.RequestDetails, *engine.Answer) bool) error {
	id := v.r.PathValue("id")
	proof, err := engine.Prove(v.ctx, v.Engine, v.Identities.Approvers(), v.session.token, id)
	if err == nil {
		err = give(id, proof)
	}
	if err == nil {
		return v.redirectWithResult(result, requestPath(id)+v.inboxView())
	}
	// The refusal goes on the request's own page, if the person may read that.
	refused := failureOf(err)
	if refused.Status == http.StatusUnauthorized || refused.Status == http.StatusServiceUnavailable || v.identify() != nil {
		return err
	}
	if refused.Status != http.StatusForbidden {
		if details, err := v.request(); err == nil && done(&details, lastAnswerOf(v.caller.Principal.ID, details.Answers)) {
			return v.redirectWithResult(result, requestPath(id)+v.inboxView())
		}
	}
	if v.renderRequest(refused) != nil {
		return err
	}
	return nil
}

// withdraw ends a request's approval, whoever gave it.
func withdraw(v *visit) error {
	details, err := v.request()
	if err != nil {
		return err
	}
	if details.Approval == nil {
		return v.renderRequest(stale("The request has no approval to end."))
	}
	if !details.Approval.Withdrawn {
		if _, err := v.Engine.Apply(v.ctx, v.caller.Principal, details.Mission, withdrawal(details.ApprovalID).Command); err != nil {
			return v.renderRequest(v.explain(err))
		}
	}
	if v.field("from") == "standing" {
		return v.redirectWithResult("withdraw", "/standing")
	}
	return v.redirectWithResult("withdraw", requestPath(details.ID)+v.inboxView())
}
