package pages

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

type requestPage struct {
	engine.RequestDetails
	Headline headline
	State    string
	// View is the inbox's order and filters.
	View string
	// At most one of NewGrant, NewPlan and Amendment is set.
	NewGrant  *finite.Grant
	NewPlan   *finite.ActivatePlan
	Amendment *finite.AmendMission
	Meter     meter
	InFlight  uint64
	TwinRows  []twinRow
	// TwinStates counts the twins in each state.
	TwinStates map[string]uint64
	Calls      []callRow
	// Approvals are this request's so far, and Earlier has those of the call's other requests too.
	Approvals int
	Earlier   []engine.Answer

	MayApprove, MayReject, MayWithdraw, MayReadMission bool
	// WhyNot tells the reader of a pending request why they cannot approve it.
	WhyNot string
	// Failure and Form are those of an answer that did not count.
	Failure *failure
	Form    answerForm
}

// Blocked says that the call would be refused, or the proposal give less than it seems to, whoever approves.
func (p requestPage) Blocked() bool { return p.Outlook != nil && !p.Outlook.Passes }

// Repeats says that a call with the same effect has run, may have, or is approved to.
func (p requestPage) Repeats() bool {
	return p.History.Applied+p.InFlight+p.TwinStates[string(engine.Approved)]+p.TwinStates[string(engine.Covered)] > 0
}

// CanStand says that every approval so far lets the request's offer be taken.
func (p requestPage) CanStand() bool {
	return !slices.ContainsFunc(p.Earlier, func(answer engine.Answer) bool { return !answer.Standing })
}

// Shared says that other people's terms count too.
func (p requestPage) Shared() bool {
	return p.Requirement.Quorum > 1 || len(p.Earlier) > 0 || p.Outlook != nil && len(p.Outlook.AlsoNeeds) > 0
}

func (v *visit) request() (engine.RequestDetails, error) {
	return v.Engine.Request(v.ctx, v.caller.Principal, v.r.PathValue("id"))
}

func showRequest(v *visit) error { return v.renderRequest(nil) }

func (v *visit) renderRequest(refused *failure) error {
	details, err := v.request()
	if err != nil {
		return err
	}
	page := requestPage{
		RequestDetails: details, Headline: headlineOf(&details.Request), State: stateOf(&details), View: v.inboxView(),
		Failure: refused, Form: v.answerForm(),
	}
	page.setProposalAndMeter()
	page.setRelated()
	if details.Status == engine.Pending {
		v.setAnswerButtons(&page)
	}
	v.setLinks(&page)
	return v.render(refused.statusOr(http.StatusOK), "request", page.Headline.String(), page)
}

func (p *requestPage) setProposalAndMeter() {
	if p.Proposal != nil {
		p.NewPlan, _ = p.Proposal.Command.(*finite.ActivatePlan)
		p.Amendment, _ = p.Proposal.Command.(*finite.AmendMission)
		if issue, ok := p.Proposal.Command.(*finite.IssueGrant); ok {
			p.NewGrant = &issue.Grant
		}
	}
	if p.Grant != nil {
		var asked finite.Quantity
		if p.Status == engine.Pending {
			asked = p.Amount
		}
		p.Meter = newMeter(p.Grant.Limit, p.Grant.Spent, p.Grant.Reserved, asked)
	}
}

func (p *requestPage) setRelated() {
	for _, attempts := range p.History.InFlight {
		p.InFlight += attempts
	}
	p.Earlier = slices.DeleteFunc(slices.Clone(p.Answers), func(answer engine.Answer) bool { return !answer.Approved })
	p.Approvals = len(p.Earlier)
	p.Earlier = append(p.Earlier, p.Beside...)
	p.TwinStates = map[string]uint64{}
	for _, twin := range p.Twins {
		p.TwinRows = append(p.TwinRows, newTwinRow(twin, &p.Request))
		p.TwinStates[twin.State]++
	}
	for _, call := range p.Before {
		p.Calls = append(p.Calls, newCallRow(call, p.Now))
	}
}

func (v *visit) setAnswerButtons(page *requestPage) {
	who := v.caller.Principal
	switch {
	case approvers.MayBeSame(who.ID, page.Requester.ID) || approvers.MayBeSame(who.ID, page.Subject):
		page.WhyNot = "You asked for this, so somebody else must answer it."
	case page.NewGrant != nil && approvers.MayBeSame(who.ID, page.NewGrant.Subject):
		page.WhyNot = "This grant is for you, so somebody else must answer."
	case who.Kind != engine.Human:
		page.WhyNot = "Only a person can answer."
	case !v.caller.MayAnswer(page.Requirement):
		page.WhyNot = fmt.Sprintf("You cannot answer: your sign-in lacks the scope %s.", page.Requirement.Scope())
	case slices.ContainsFunc(page.Answers, func(answer engine.Answer) bool { return approvers.MayBeSame(answer.Reviewer, who.ID) }):
		page.WhyNot, page.MayReject = "You have approved. The request now waits for other people.", true
	case !page.Answerable:
		page.WhyNot = "The policy does not let you answer this request."
	default:
		page.MayApprove, page.MayReject = true, true
	}
}

func (v *visit) setLinks(page *requestPage) {
	page.Retractable = v.mayRetract(&page.RequestDetails)
	checks := []permissionCheck{{&page.MayReadMission, engine.Intent{}}}
	if given := page.Approval; given != nil && !page.Retractable && (page.Stands || given.Usable(page.Now)) {
		checks = append(checks, permissionCheck{&page.MayWithdraw, withdrawal(given.ID)})
	}
	for i, twin := range page.TwinRows {
		intent := engine.Intent{RequestID: twin.RequestID}
		if twin.RequestID == "" {
			intent.OperationID = twin.CallID
		}
		checks = append(checks, permissionCheck{&page.TwinRows[i].Readable, intent})
	}
	v.checkPermissions(page.Mission, checks...)
}

func (v *visit) mayRetract(details *engine.RequestDetails) bool {
	return details.Retractable && v.caller.MayAnswer(details.Requirement)
}

func withdrawal(approvalID string) engine.Intent {
	return engine.Intent{Command: &finite.WithdrawApproval{ApprovalID: approvalID}}
}

// numbers are left out of a request's state, since one in an obstacle may count down, as to the end of a rejection.
var numbers = regexp.MustCompile(`\d\S*`)

// stateOf returns a digest that changes whenever a request's page goes out of date.
func stateOf(details *engine.RequestDetails) string {
	state := sha256.New()
	fmt.Fprintln(state, details.Status, details.Outlook, details.History.Applied, details.History.InFlight)
	fmt.Fprintln(state, numbers.ReplaceAllString(fmt.Sprint(details.Obstacles), ""))
	for _, answer := range slices.Concat(details.Answers, details.Beside) {
		fmt.Fprintln(state, answer.Reviewer, answer.Time)
	}
	for _, twin := range details.Twins {
		fmt.Fprintln(state, twin.RequestID, twin.State)
	}
	return fmt.Sprintf("%.8x", state.Sum(nil))
}

func showRequestState(v *visit) error {
	details, err := v.request()
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(v.w, stateOf(&details)) // fails only if the browser has gone
	return nil
}
