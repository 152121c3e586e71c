package main

import (
	"fmt"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

// statusRows say where a request stands, and what that lets its requester do.
func statusRows(r client.RequestDetails) [][]string {
	rows := [][]string{{"request", r.ID}, {"status", statusText(r.RequestDetails)}, {"page", r.URL}}
	given := r.Approval
	switch {
	case r.Stands:
		rows = append(rows, []string{"allows", standingText(r.RequestDetails)})
	case given != nil && given.Usable(r.Now):
		uses := given.Uses.Sub(finite.Q(given.Served))
		rows = append(rows, []string{"allows", fmt.Sprintf("exactly this call, %s×, until %s", uses, deadlineText(r.Now, given.ExpiresAt))})
	}
	if slices.ContainsFunc(r.Answers, func(a engine.Answer) bool { return a.Standing }) && r.Status != engine.Rejected {
		if given == nil {
			rows = append(rows, []string{"note", "It will stand for later calls only if everyone who approves says so."})
		} else if given.Standing == nil {
			rows = append(rows, []string{"note", "It does not stand for later calls, as not everyone who approved said so."})
		}
	}
	if r.Outlook != nil && !r.Outlook.Passes {
		for _, obstacle := range r.Obstacles {
			rows = append(rows, []string{"warning", obstacle})
		}
	}
	return rows
}

// statusWord is a request's status or, once it has an approval, what has become of that.
func statusWord(r engine.RequestDetails) string {
	switch given := r.Approval; {
	case given == nil:
	case given.Void:
		return "void, since it was given before a restore"
	case given.Withdrawn && given.Served > 0:
		return "used, then withdrawn"
	case given.Withdrawn:
		return "withdrawn"
	case r.Stands:
		return "approved, standing"
	case given.Served > 0:
		return "approved, used"
	case !given.Usable(r.Now):
		return "approved, expired unused"
	}
	return string(r.Status)
}

func statusText(r engine.RequestDetails) string {
	text := statusWord(r)
	switch {
	case r.Status == engine.Pending:
		text = fmt.Sprintf("pending, with %d of %d approvals; answer by %s", len(r.Answers), r.Requirement.Quorum, deadlineText(r.Now, r.AnswerBy))
	case r.Status == engine.Covered:
		text = "covered by a standing approval"
	case r.Status == engine.Superseded:
		text = "superseded; the requester may ask again"
	case r.Status == engine.Approved && r.Action != nil && r.ApprovalID == "":
		text = "approved; the call still waits for another request"
	}
	if r.Outlook != nil && !r.Outlook.Passes && (r.Approval == nil || r.Approval.Usable(r.Now)) {
		text += "; BUT " + outlookText(r)
	}
	return text
}

// outlookText is for a request that has an outlook.
func outlookText(r engine.RequestDetails) string {
	what := "the call"
	if r.Proposal != nil {
		what = "the proposal"
	} else if r.Approval != nil && r.Approval.Served > 0 {
		what = "a repeat of the call"
	}
	switch {
	case r.Outlook.Code != "":
		return fmt.Sprintf("%s would be refused now, with %s", what, r.Outlook.Code)
	case !r.Outlook.Passes:
		return what + " does not give what it seems to"
	case r.Status == engine.Approved && len(r.Outlook.AlsoNeeds) == 0:
		return what + " would pass now"
	}
	text := what + " would pass now, once approved"
	for _, need := range r.Outlook.AlsoNeeds {
		text += fmt.Sprintf("; it also needs %q", need.Name)
	}
	return text
}

// standingText says what a request's standing approval still allows.
func standingText(r engine.RequestDetails) string {
	given := r.Approval
	if given == nil || given.Standing == nil {
		return ""
	}
	return laterCallsText(r.Request, given.Standing.Uses-given.Standing.Covered-1) + ", until " + deadlineText(r.Now, given.ExpiresAt)
}

func laterCallsText(r engine.Request, calls uint64) string {
	which := "with any payload"
	if r.Standing != nil && r.Standing.Same == "payload" && r.Action != nil {
		which = "with exactly this payload: " + payloadText(r.Action.Payload)
	} else if r.Standing != nil && r.Standing.Same != "" {
		which = fmt.Sprintf("where %s is %s", r.Standing.Same, r.Standing.Value)
	}
	if r.Standing != nil && r.Standing.Limits != nil {
		which += ", past the limit " + namesText(r.Standing.Limits)
	}
	return fmt.Sprintf("%q may make %s of %s without asking, %s, each for at most %s, in run %q",
		principalText(r.Requester), counted(calls, "more call", "more calls"), askedText(r), which, r.Amount, r.RunID)
}
