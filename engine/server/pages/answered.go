package pages

import (
	"net/http"
	"slices"

	"github.com/writ/writ/engine"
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
	row.Answer = *own
	if !own.Approved && details.Status == engine.Rejected {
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
