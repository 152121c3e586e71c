package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// An Outlook says what would come of a request's call or proposal now, if everyone who is
// still asked approved. It is the outcome of the real decision, made on a copy of the mission.
type Outlook struct {
	Passes bool `json:"passes"`
	// Code is that of the refusal, if there would be one.
	Code finite.Code `json:"code,omitzero"`
	// AlsoNeeds are the call's other requirements that are not met yet.
	AlsoNeeds []approvers.Requirement `json:"alsoNeeds,omitempty"`
}

// outlook returns nil for a request that can lead to nothing more. It records simulated answers in the turn's
// view, so that view must not be used afterwards.
func (t *turn) outlook(r *Request) (outlook *Outlook, obstacles []string) {
	if given := t.Approval(r.ApprovalID); r.Status != Pending && r.Status != Approved || given != nil && given.Served > 0 && !given.Usable(t.Now()) {
		return nil, nil
	}
	outlook = &Outlook{}
	var err error
	if r.ApprovalID == "" {
		outlook.AlsoNeeds, err = t.simulateApprovals(r)
	}
	switch {
	case err != nil:
	case t.Head.Erasures > 0 && t.LacksPayload(&Entry{RequestID: r.ID}):
		return nil, nil
	case r.Action != nil:
		err = t.tryCall(r)
	default:
		obstacles = t.grantObstacles(r.Proposal.Command)
	}
	if err != nil {
		refusal := model.AsRefusal(err)
		outlook.Code, obstacles = refusal.Code, refusal.Reasons
	}
	outlook.Passes = len(obstacles) == 0
	return outlook, obstacles
}

// maxSimulatedQuorum bounds the work of an outlook.
const maxSimulatedQuorum = 100

// simulateApprovals gives, in the view alone, the answers that the requests for a call still lack.
func (t *turn) simulateApprovals(r *Request) (others []approvers.Requirement, err error) {
	for _, member := range t.PendingWith(r.ID) {
		if member.ID != r.ID {
			others = append(others, member.Requirement)
		}
		if member.Requirement.Quorum > maxSimulatedQuorum {
			return others, model.Refuse(ErrApprovalRequired, "It needs %d people, which is too many to tell what would follow.", member.Requirement.Quorum)
		}
		for n := len(member.Answers); n < member.Requirement.Quorum && err == nil; n++ {
			entry := t.newRequestEntry(Principal{ID: "reviewer-" + t.DerivedID("simulated", strconv.Itoa(n)), Kind: Human}, TypeApprove, member.ID)
			entry.Answer = &Answer{Reviewer: entry.Principal.ID, Approved: true, Time: entry.Time}
			err = t.recordAnswer(entry)
		}
	}
	return others, err
}

// admitOf returns the entry of a new call like a request's.
func (t *turn) admitOf(r *Request) *Entry {
	admit := &finite.Admit{
		RunID: r.RunID, OperationID: newID(), GrantID: r.GrantID, Subject: r.Subject, Action: *r.Action, Amount: r.Amount,
	}
	if covering := t.Covering(r.Subject, r.Action, t.Now()); r.AnyGrant && len(covering) > 0 {
		admit.GrantID = t.ChooseGrant(covering, r.Amount)
	}
	entry := t.newEntry(r.Requester, "admit")
	admit.AttemptID, entry.Parsed = admit.OperationID, admit
	// Only a bare admit can be in somebody else's run.
	if run := t.Run(r.RunID); run != nil && run.StartedBy == r.Requester.ID {
		entry.Via = model.ViaBegin
	}
	return entry
}

// dropStaleOffer removes a request's offer of a standing approval, or its claim to stand, if the policy now asks
// about its call on other terms.
func (t *turn) dropStaleOffer(d *RequestDetails) {
	if d.Standing == nil {
		return
	}
	entry := t.admitOf(&d.Request)
	if t.authorize(entry) != nil || !t.NeedsApproval(entry) {
		return
	}
	t.SetAsks(entry)
	t.SetMemory(entry, entry.Decision.Charges, nil)
	switch {
	case !slices.Equal(entry.MemoryRules, t.MemoryRulesOf(d.ID)): // Memory changed, not the policy, and it may change back.
	case d.Stands:
		d.Stands = t.StandingFor(entry) == d.ApprovalID
	case !t.OffersAsIn(entry, d.ID):
		d.Standing = nil
	}
}

// tryCall begins a request's call as a dry run.
func (t *turn) tryCall(r *Request) error {
	entry := t.admitOf(r)
	_, err := t.apply(entry, options{dryRun: true})
	refusal, _ := errors.AsType[*Refusal](err)
	if refusal == nil || refusal.Code != ErrApprovalRequired {
		return err
	}
	switch given := t.Approval(t.RequestWithoutContent(r.ID).ApprovalID); {
	case given == nil:
	case given.Void:
		return model.Refuse(ErrApprovalRequired, "The approval was given before the store was restored, so the agent would have to ask again.")
	case given.Withdrawn:
		return model.Refuse(ErrApprovalRequired, "The approval was withdrawn, so the agent would have to ask again.")
	case !given.Usable(t.Now()):
		return model.Refuse(ErrApprovalRequired, "The time that an approver gave has run out, so the agent would have to ask again.")
	}
	var told []string
	for _, ask := range entry.Decision.Asks {
		if ask.Remembers && ask.Message != "" && !slices.Contains(t.MemoryRulesOf(r.ID), ask.Rule) {
			told = append(told, model.BoundText(ask.Message))
		}
	}
	if told != nil {
		return &Refusal{Code: ErrApprovalRequired, Reasons: append([]string{"Since this was asked, another rule has come to ask too, so the agent would have to ask again."}, told...)}
	}
	asked := model.Refuse(ErrApprovalRequired, "The policy now asks for other approvals, so the agent would have to ask again.")
	for _, ref := range refusal.Requests {
		asked.Reasons = append(asked.Reasons, fmt.Sprintf("It asks for %q at version %d, with a quorum of %d.", ref.Requirement.Name, ref.Requirement.Version, ref.Requirement.Quorum))
	}
	return asked
}

// grantObstacles says why a grant that the core accepts would not give what it seems to.
func (t *turn) grantObstacles(proposed finite.Command) []string {
	issue, ok := proposed.(*finite.IssueGrant)
	if !ok {
		return nil
	}
	grant := t.Grant(issue.Grant.ID)
	switch {
	case grant == nil:
	case t.Head.State != finite.Open:
		return []string{fmt.Sprintf("The mission is %s, so nothing can be spent on the grant.", t.Head.State)}
	case grant.Revoked:
		return []string{"The grant has been revoked."}
	case !t.Now().Less(grant.ExpiresAt):
		return []string{"The grant's time has passed, so nothing can be spent on it."}
	case !t.Now().Less(grant.NotBefore) && grant.Available.Less(grant.Left()):
		return []string{fmt.Sprintf("Only %s of the grant's %s can be spent, since the mission or a grant above it has no more.", grant.Available, grant.Left())}
	}
	return nil
}

// answerBy returns the time after which an approval would come too late.
func (t *turn) answerBy(r *Request) finite.Quantity {
	by := model.Min(r.ExpiresAt, t.Contract.Deadline)
	for _, answer := range r.Answers {
		if !answer.ExpiresAt.IsZero() {
			by = model.Min(by, answer.ExpiresAt)
		}
	}
	if r.Action == nil {
		if issue, ok := r.Proposal.Command.(*finite.IssueGrant); ok {
			return model.Min(by, issue.Grant.ExpiresAt)
		}
		return by
	}
	// A grant lasts no longer than those above it.
	if covering := t.Covering(r.Subject, r.Action, t.Now()); r.AnyGrant && len(covering) > 0 {
		return model.Min(by, covering[len(covering)-1].ExpiresAt)
	} else if grant := t.Grant(r.GrantID); grant != nil {
		return model.Min(by, grant.ExpiresAt)
	}
	return by
}
