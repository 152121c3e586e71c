package pages

import (
	"fmt"
	"html/template"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A requestRow holds no payload, so that a list of large ones needs little memory.
type requestRow struct {
	ID, Mission, Requester, Requirement string
	Headline                            headline
	// Amount is a call's, or the most that a proposal would let be spent. It is nil if there is none.
	Amount                   *finite.Quantity
	CreatedAt, AnswerBy, Now finite.Quantity
	Answers, Quorum          int
	Brief                    template.HTML
}

func newRequestRow(details *engine.RequestDetails) requestRow {
	row := requestRow{
		ID: details.ID, Mission: details.Mission, Requester: details.Requester.ID, Requirement: details.Requirement.Name,
		Headline: headlineOf(&details.Request), CreatedAt: details.CreatedAt, AnswerBy: details.AnswerBy, Now: details.Now,
		Answers: len(details.Answers), Quorum: details.Requirement.Quorum,
	}
	if details.Action != nil {
		row.Amount, row.Brief = new(details.Amount), brief(&details.Action.Payload)
		return row
	}
	switch command := details.Proposal.Command.(type) {
	case *finite.IssueGrant:
		row.Amount = new(command.Grant.Limit)
	case *finite.AmendMission:
		row.Amount = command.Budget
	}
	return row
}

// Urgent says that less than an hour is left for an answer.
func (r requestRow) Urgent() bool { return r.AnswerBy.Less(r.Now.Add(finite.Q(hourMillis))) }

// A headline names a request in a few words: Verb, Preposition and Object.
type headline struct {
	Proposal                  bool
	Verb, Preposition, Object string
}

func (h headline) String() string { return fmt.Sprint(h.Verb, " ", h.Preposition, " ", h.Object) }

func headlineOf(request *engine.Request) headline {
	if request.Action != nil {
		return headline{Verb: request.Action.Capability, Preposition: "on", Object: request.Action.Resource}
	}
	switch command := request.Proposal.Command.(type) {
	case *finite.IssueGrant:
		return headline{Proposal: true, Verb: "New grant", Preposition: "for", Object: command.Grant.Subject}
	case *finite.ActivatePlan:
		return headline{Proposal: true, Verb: "New plan", Preposition: "for run", Object: command.RunID}
	case *finite.AmendMission:
		return headline{Proposal: true, Verb: "Amendment", Preposition: "of mission", Object: request.Mission}
	default:
		return headline{Proposal: true, Verb: command.Type(), Preposition: "in", Object: request.Mission}
	}
}
