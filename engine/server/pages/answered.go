package pages

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// maxOwnAnswers is how many of a person's answers one visit puts in order of time.
const maxOwnAnswers = 1000

type answerRow struct {
	requestRow
	Answer engine.Answer
	// Since says what has become of the answer, and is empty if there is nothing to add.
	Since       string
	Retractable bool
}

type answersPage struct {
	Rows  []answerRow
	Pager pager
}

func showAnswers(v *visit) error {
	list := v.listing("/answers", "given")
	rows, further, err := readRows(list.from(maxOwnAnswers), func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		return v.Engine.Answered(v.ctx, v.caller.Principal, "", page)
	}, v.answerRow)
	if err != nil {
		return err
	}
	slices.SortStableFunc(rows, func(a, b answerRow) int { return b.Answer.Time.Compare(a.Answer.Time) })
	var page answersPage
	if page.Rows, page.Pager, err = paginate(list, rows, requestListSize, further); err != nil {
		return err
	}
	return v.render(http.StatusOK, "answers", "Your answers", page)
}

func (v *visit) answerRow(details engine.RequestDetails) (answerRow, bool) {
	row := answerRow{requestRow: newRequestRow(&details), Since: approvalStatus(&details), Retractable: v.mayRetract(&details)}
	own, retracted := lastAnswerOf(v.caller.Principal.ID, details.Answers), lastAnswerOf(v.caller.Principal.ID, details.Retracted)
	if own == nil || retracted != nil && own.Time.Less(retracted.Time) {
		own, row.Since = retracted, "taken back"
	}
	if own == nil {
		return row, false
	}
	if row.Answer = *own; !own.Approved && details.Status == engine.Rejected {
		row.Since = ""
	}
	return row, true
}

func approvalStatus(details *engine.RequestDetails) string {
	given := details.Approval
	switch {
	case details.Status == engine.Approved && details.Proposal != nil:
		return "applied"
	case details.Status == engine.Pending || details.Status == engine.Approved && given == nil:
		return "waits for others"
	case given == nil:
		return "the request is " + string(details.Status)
	case given.Withdrawn:
		return "withdrawn"
	case details.Stands:
		return "stands for later calls"
	case given.Served > 0:
		return "used"
	case given.Usable(details.Now):
		return "not used yet"
	}
	return "expired unused"
}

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

// Cover is what the request's standing approval would let through.
func (p requestPage) Coverage() coverage { return coverageOf(&p.Request) }

// covered counts the calls after the one that was asked about.
func covered(standing *engine.Standing) string {
	return fmt.Sprintf("%d of %s", standing.Covered, count(standing.Uses-1, "later call"))
}
