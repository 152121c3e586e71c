package pages

import (
	"fmt"
	"net/http"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A coverage is what a standing approval lets through, or would.
type coverage struct {
	Requester, RunID string
	Headline         headline
	Amount           finite.Quantity
	Offer            *engine.Offer
}

type standingRow struct {
	requestRow
	Coverage coverage
	Approval *engine.Approval
	Givers   []namedPerson
	MayEnd   bool
}

type standingPage struct {
	Rows  []standingRow
	Pager pager
}

func showStanding(v *visit) error {
	list := v.listing("/standing", "standing")
	rows, next, err := readRows(list.from(requestListSize), func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		return v.Engine.Standing(v.ctx, v.caller.Principal, "", page)
	}, func(details engine.RequestDetails) (standingRow, bool) {
		row := standingRow{
			requestRow: newRequestRow(&details), Coverage: coverageOf(&details.Request), Approval: details.Approval,
			Givers: namePeople(details.Approval.Approvers, details.Answers),
		}
		v.checkPermissions(details.Mission, permissionCheck{&row.MayEnd, withdrawal(details.ApprovalID)})
		return row, true
	})
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "standing", "Standing approvals", standingPage{rows, list.pager(next)})
}

func coverageOf(request *engine.Request) coverage {
	return coverage{Requester: request.Requester.ID, RunID: request.RunID, Headline: headlineOf(request), Amount: request.Amount, Offer: request.Standing}
}

// Coverage is what the request's standing approval would let through.
func (p requestPage) Coverage() coverage { return coverageOf(&p.Request) }

// covered counts the calls after the one that was asked about.
func covered(standing *engine.Standing) string {
	return fmt.Sprintf("%d of %s", standing.Covered, count(standing.Uses-1, "later call"))
}
