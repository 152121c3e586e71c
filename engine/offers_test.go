package engine_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// withOffer makes every call need an approval, which may stand for calls of the same order if the offer has Same.
func withOffer(t *testing.T, offer engine.Offer) *world {
	w := newWorld(t)
	w.amend(func(query *engine.Query, decision *engine.Decision) error {
		if query.Action != nil {
			decision.Approvals, decision.Standing = []approvers.Requirement{{Name: "lead"}}, new(offer)
			if offer.Same != "" {
				decision.Standing.Value, _ = query.Action.Payload.Value()["order"].(string)
			}
		}
		return nil
	})
	return w
}

func requestFor(w *world, order string, amount uint64) string {
	w.t.Helper()
	_, err := w.begin(bot, engine.Call{Action: refund(order), Amount: q(amount)})
	return wantCode(w.t, engine.ErrApprovalRequired, err).Requests[0].ID
}

func TestGuarantee4AnAnswerServesOnceUnlessItStandsAndThenAsOftenAsOffered(t *testing.T) {
	for standing, calls := range map[bool]int{false: 1, true: 3} {
		w := withOffer(t, engine.Offer{Uses: 3, For: hour})
		testkit.Must(w.approve("ann", requestFor(w, "A", 5), engine.Terms{Standing: standing}))
		for range calls {
			testkit.Check(t, beginRefund(w, "", "A").report(host, engine.Report{Effect: finite.Applied}))
		}
		requestFor(w, "A", 5)
	}
}

func TestGuarantee4ACoveredCallIsNotTriedAgainForMoreThanWasApproved(t *testing.T) {
	w := withOffer(t, engine.Offer{Uses: 3, For: hour})
	testkit.Must(w.approve("ann", requestFor(w, "A", 5), engine.Terms{Standing: true}))
	testkit.Check(t, beginRefund(w, "B", "B").report(host, engine.Report{Effect: finite.NotApplied}))
	w.refused(finite.ErrApprovalInvalid, bot, &finite.Retry{OperationID: "B", AttemptID: "larger", Amount: q(6)})
	w.ok(bot, &finite.Retry{OperationID: "B", AttemptID: "same", Amount: q(5)})
}

func TestGuarantee4AStandingApprovalTellsApartValuesTooLongToShow(t *testing.T) {
	w, long := withOffer(t, engine.Offer{Uses: 3, For: hour, Same: "payload.order"}), strings.Repeat("x", 10_000)
	testkit.Must(w.approve("ann", requestFor(w, long+"A", 5), engine.Terms{Standing: true}))
	requestFor(w, long+"B", 5)
}

func TestAnOfferOfNoUsesOrNoTimeIsNone(t *testing.T) {
	for _, offer := range []engine.Offer{{Uses: 3}, {For: hour}} {
		w := withOffer(t, offer)
		testkit.Equal(t, "the request's offer", testkit.Must(w.Request(w.ctx, owner, requestFor(w, "A", 5))).Standing, nil)
	}
}

func TestGuarantee4OfTwoRejectionsTheOneThatEndsLastStands(t *testing.T) {
	w := withOffer(t, engine.Offer{})
	earlier := requestFor(w, "A", 5)
	w.now.Add(12 * hour)
	for _, request := range []string{requestFor(w, "A", 6), earlier} {
		testkit.Must(w.Reject(w.ctx, request, w.proof("ann", request), ""))
	}
	w.now.Add(13 * hour)
	wantCode(t, engine.ErrApprovalRejected, testkit.ErrorOf(w.Begin(w.ctx, bot, engine.Call{Mission: "m", Action: refund("A")})))
}
