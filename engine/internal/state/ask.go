package state

import (
	"fmt"
	"slices"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// RequireApproval opens the requests of an admit that lacks nothing else, unless
// it is a dry run, and returns its refusal.
func (v *View) RequireApproval(entry *model.Entry, dryRun bool) error {
	admit, needed := entry.Parsed.(*finite.Admit), neededBy(entry)
	var refs []model.RequestRef
	if dryRun {
		for _, requirement := range needed {
			refs = append(refs, model.RequestRef{Requirement: requirement})
		}
		return approvalRequired(entry.Decision, refs)
	}
	again := v.whyAskedAgain(entry, admit)
	refs, err := v.Ask(entry, model.Request{
		Requester: entry.Principal, Action: new(model.Packed(admit.Action)), Fingerprint: admit.Action.Fingerprint(), Amount: admit.Amount,
		RunID: admit.RunID, GrantID: admit.GrantID, Subject: admit.Subject, OperationID: admit.OperationID,
		AnyGrant: entry.AnyGrant, Standing: entry.Decision.Standing, Reasons: again,
	}, needed)
	if err != nil {
		return err
	}
	refusal := approvalRequired(entry.Decision, refs)
	refusal.Reasons = append(refusal.Reasons, again...)
	return refusal
}

// Ask makes sure that there is one open request for each requirement, and returns the pending ones. The draft says
// what they are about. The cause is the entry of the call that needs them, and Ask sets its PayloadAt.
func (v *View) Ask(cause *model.Entry, draft model.Request, needed []approvers.Requirement) (refs []model.RequestRef, err error) {
	for _, item := range v.backlogs.value(draft.Requester.ID).Requests {
		if !cause.Time.Less(item.ExpiresAt) {
			v.Expire(item.ID, cause.Principal, cause.Time)
		}
	}
	v.expire(&draft, cause.Principal, cause.Time)

	group := v.group(&draft)
	kept, superseded := v.splitGroup(group, needed, cause)
	if len(kept) == len(needed) && quorumsMet(kept) {
		// Every request that is still needed is approved, but only a new answer makes an approval, so they are all asked
		// again.
		kept, superseded = nil, append(superseded, kept...)
	}
	pending := len(v.backlogs.value(draft.Requester.ID).Requests) - len(pendingOf(superseded))
	if opening := len(needed) - len(kept); opening > 0 && pending+opening > model.MaxPendingRequests {
		return nil, model.Refuse(model.ErrTooManyRequests, "%q has %d requests pending and this call needs %d more; the limit is %d. Wait for answers first",
			draft.Requester.ID, pending, opening, model.MaxPendingRequests)
	}

	for _, r := range superseded {
		v.Record(&model.Entry{Kind: model.ClosureEntry, Time: cause.Time, Principal: cause.Principal, RequestID: r.ID, Closed: model.Superseded})
	}
	if len(kept) > 0 && draft.Action != nil {
		cause.PayloadAt = kept[0].PayloadAt
	}
	draft.Mission, draft.Status, draft.Requester = v.Mission, model.Pending, draft.Requester.Clone()
	draft.PolicyRevision = cause.Decision.Context.PolicyRevision
	draft.CreatedAt, draft.ExpiresAt = cause.Time, model.Later(cause.Time, model.RequestLifetime)
	given := draft.Reasons
	for _, requirement := range needed {
		if !slices.ContainsFunc(kept, func(r *request) bool { return r.Requirement == requirement }) {
			draft.ID, draft.Requirement, draft.Reasons = v.nextRequestID(), requirement, slices.Concat(cause.Decision.ReasonsFor(requirement.Name), given)
			v.openRequest(cause, draft)
		}
	}
	for _, r := range pendingOf(v.group(&draft)) {
		refs = append(refs, r.Ref())
	}
	return refs, v.err
}

func (v *View) openRequest(cause *model.Entry, r model.Request) {
	opening := &model.Entry{
		Kind: model.RequestEntry, Time: cause.Time, Principal: cause.Principal, RequestID: r.ID, Request: &r,
		PayloadAt: cause.PayloadAt, PayloadKey: cause.PayloadKey, IdentityKey: cause.IdentityKey, StandingKey: v.standingKey(cause),
		MemoryRules: cause.MemoryRules,
	}
	if r.Proposal != nil {
		// A proposal is not refused, so its request entry carries the decision.
		opening.Type, opening.Decision, opening.AskedAt = cause.Type, cause.Decision, cause.AskedAt
	}
	if v.Record(opening); cause.PayloadAt == 0 && r.Action != nil {
		cause.PayloadAt = opening.Seq
	}
}

// splitGroup keeps the requests whose approval could still let the call pass.
func (v *View) splitGroup(group []*request, needed []approvers.Requirement, cause *model.Entry) (kept, superseded []*request) {
	standingKey := v.standingKey(cause)
	lapsed := func(answer model.Answer) bool {
		return !answer.ExpiresAt.IsZero() && !cause.Time.Less(answer.ExpiresAt)
	}
	for _, r := range group {
		if slices.Contains(needed, r.Requirement) && r.StandingKey == standingKey && subset(cause.MemoryRules, r.MemoryRules) && !slices.ContainsFunc(r.Answers, lapsed) {
			kept = append(kept, r)
		} else {
			superseded = append(superseded, r)
		}
	}
	return kept, superseded
}

func pendingOf(requests []*request) []*request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.Status != model.Pending })
}

// Expire closes a request's group if any member's time is up. Putting that on
// record is what keeps it expired when the clock steps back.
func (v *View) Expire(id string, by model.Principal, now finite.Quantity) {
	if r := v.request(id); r != nil {
		v.expire(&r.Request, by, now)
	}
}

func (v *View) expire(of *model.Request, by model.Principal, now finite.Quantity) {
	if member := v.overdue(of, now); member != nil {
		v.Record(&model.Entry{Kind: model.ClosureEntry, Time: now, Principal: by, RequestID: member.ID, Closed: model.Expired})
	}
}

// Overdue reports whether [View.Expire] would close the request.
func (v *View) Overdue(id string) bool {
	r := v.request(id)
	return r != nil && v.overdue(&r.Request, v.Now()) != nil
}

// ForgetRequest makes a view that ignores changes read a request again.
func (v *View) ForgetRequest(id string) { v.requests.forget(model.RequestKey(id)) }

func (v *View) overdue(of *model.Request, now finite.Quantity) *request {
	for _, member := range v.group(of) {
		if !now.Less(member.ExpiresAt) {
			return member
		}
	}
	return nil
}

func approvalRequired(decision *model.Decision, requests []model.RequestRef) *model.Refusal {
	refusal := &model.Refusal{Code: model.ErrApprovalRequired, Reasons: slices.Clone(decision.Reasons), Requests: requests}
	for _, r := range requests {
		people := "a person"
		if r.Requirement.Quorum > 1 {
			people = fmt.Sprintf("%d people", r.Requirement.Quorum)
		}
		refusal.Reasons = append(refusal.Reasons,
			fmt.Sprintf("needs approval %q from %s; send the same call again once it is given", r.Requirement.Name, people))
	}
	return refusal
}

// neededBy returns what people must meet for an entry's call.
func neededBy(entry *model.Entry) []approvers.Requirement {
	if needed := entry.Decision.Approvals; len(needed) > 0 {
		return needed
	}
	return []approvers.Requirement{{Name: model.DefaultRequirement, Version: 1, Quorum: 1}}
}
