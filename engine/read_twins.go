package engine

import (
	"slices"
	"strconv"

	"github.com/writ/writ/engine/finite"
)

// A Twin is another request or a call that has the same effect as a request's, by its payload or its identity.
type Twin struct {
	// State is a request's status, or "run" once its approval is used or for a call that needed none.
	// An approval that can no longer be used is "expired".
	State string `json:"state"`
	// RequestID or CallID is set.
	RequestID string          `json:"requestId,omitzero"`
	CallID    string          `json:"callId,omitzero"`
	Time      finite.Quantity `json:"time"`
	Requester string          `json:"requester"`
	RunID     string          `json:"runId"`
	Action    finite.Action   `json:"action"`
	Amount    finite.Quantity `json:"amount"`
	// Answers have a rejection's reason.
	Answers []Answer `json:"answers,omitempty"`
}

// TwinRun is the state of a twin that was allowed to run.
const TwinRun = "run"

// twins returns, newest first, those that a reader of the request may see.
func (t *turn) twins(who Principal, r *Request, history History) (twins []Twin, err error) {
	add := func(twin Twin, requester Principal) {
		var allowed bool
		if allowed, err = t.mayReadRelated(who, r, requester, twin.Action); allowed {
			twins = append(twins, twin)
		}
	}
	ran := t.Operation(history.LastOperation)
	for _, id := range slices.Backward(t.TwinsOf(r.ID)) {
		if t.Weight() > 2*maxPageBytes {
			break
		}
		other := t.Request(id)
		if other == nil || err != nil {
			return nil, err
		}
		twin := Twin{
			State: string(other.Status), RequestID: id, Time: other.CreatedAt, Requester: other.Requester.ID, RunID: other.RunID,
			Action: *other.Action, Amount: other.Amount, Answers: other.Answers,
		}
		switch given := t.Approval(other.ApprovalID); {
		case given != nil && given.Served > 0:
			twin.State = TwinRun
		case given != nil && !given.Usable(t.Now()) || other.Status == Pending && t.Overdue(id):
			twin.State = string(Expired)
		}
		if ran != nil && ran.ApprovalID != "" && ran.ApprovalID == other.ApprovalID {
			twin.CallID, ran = ran.ID, nil
		}
		add(twin, other.Requester)
	}
	if ran != nil && err == nil && (ran.ApprovalID == "" || ran.ApprovalID != r.ApprovalID) {
		add(Twin{
			State: TwinRun, CallID: ran.ID, Time: history.LastAppliedAt, Requester: ran.Requester.ID, RunID: ran.RunID,
			Action: ran.Action, Amount: t.LastAttempt(ran.ID).Amount,
		}, ran.Requester)
	}
	slices.SortStableFunc(twins, func(a, b Twin) int { return b.Time.Compare(a.Time) })
	return twins, err
}

// mayReadRelated asks whether a principal could read another call, if it were a request with the same requirement
// as r.
func (t *turn) mayReadRelated(who Principal, r *Request, requester Principal, action finite.Action) (bool, error) {
	query := t.ReadOfAction(who, requester, action)
	query.Requirement = &r.Requirement
	return t.allowsQueries(query)
}

// maxCallsBefore is how many of a requester's calls are shown with its request.
const maxCallsBefore = 5

// callsBefore returns, newest first, the requester's last calls before a request, of those that its reader may see.
func (t *turn) callsBefore(who Principal, r *Request) ([]CallRecord, error) {
	page := Page{After: strconv.FormatUint(t.OpenedAt(r.ID), 10), Limit: maxCallsBefore}
	list, err := t.callPage(&CallFilter{Requester: r.Requester.ID}, page, func(_ *Entry, call *CallRecord) (bool, error) {
		return t.mayReadRelated(who, r, r.Requester, finite.Action{Capability: call.Capability, Resource: call.Resource, Payload: call.payload()})
	})
	return list.Items, err
}
