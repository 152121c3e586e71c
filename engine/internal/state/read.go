package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// This file gives records as readers get them. What it returns shares nothing that can be changed.

// Run returns nil if there is no such run.
func (v *View) Run(id string) *model.Run {
	if run := v.runs.get(id); run != nil {
		return new(*run)
	}
	return nil
}

// Grant returns nil if there is no such grant.
func (v *View) Grant(id string) *model.Grant {
	record := coreRecords{view: v}.Grant(id)
	if record == nil {
		return nil
	}
	record.Actions, record.Resources = slices.Clone(record.Actions), slices.Clone(record.Resources)
	grant := &model.Grant{GrantRecord: *record, Overruns: v.usages.value(id).Overruns}
	if v.inForce(id, v.Now()) {
		grant.Available = model.Min(v.room(id), v.Left())
	}
	return grant
}

// Approval returns nil if there is no such approval.
func (v *View) Approval(id string) *model.Approval {
	record := v.approval(id)
	if record == nil {
		return nil
	}
	given := record.Approval
	given.Requirements, given.Approvers = slices.Clone(given.Requirements), slices.Clone(given.Approvers)
	if given.Standing != nil {
		given.Standing = new(*given.Standing)
	}
	return &given
}

// HasOperation reports whether there is such an operation, without reading its entry.
func (v *View) HasOperation(id string) bool { return v.calls.get(id) != nil }

// Operation returns nil if there is no such operation.
func (v *View) Operation(id string) *model.Operation {
	c := v.calls.get(id)
	if c == nil {
		return nil
	}
	admitted := v.contentAt(c.Entry)
	operation := &model.Operation{Operation: *coreRecords{view: v}.Operation(id), Requester: admitted.principal.Clone(), Disputed: c.Disputed}
	if operation.Action = *model.Unpacked(v.actionOf(c)); operation.Fingerprint == "" && !admitted.erased {
		operation.Fingerprint = operation.Action.Fingerprint()
	}
	return operation
}

// Erased reports whether an operation's payload is gone.
func (v *View) Erased(operationID string) bool {
	c := v.calls.get(operationID)
	return c != nil && v.contentAt(cmp.Or(c.PayloadAt, c.Entry)).erased
}

// RequesterOf returns whose operation it is, or "".
func (v *View) RequesterOf(operationID string) string { return v.calls.value(operationID).Requester }

// OperationOf returns the operation that an attempt belongs to, or "".
func (v *View) OperationOf(attemptID string) string {
	id, _ := v.findAttempt(attemptID)
	return id
}

// OperationAbout returns the operation that a retry, dispatch or settle is about, and false for any other command.
func (v *View) OperationAbout(command finite.Command) (id string, ok bool) {
	switch c := command.(type) {
	case *finite.Retry:
		return c.OperationID, true
	case *finite.Dispatch:
		return v.OperationOf(c.AttemptID), true
	case *finite.Settle:
		return v.OperationOf(c.AttemptID), true
	}
	return "", false
}

// Attempt returns an attempt without its result, or the zero value.
func (v *View) Attempt(id string) model.Attempt {
	operationID, found := v.findAttempt(id)
	if found == nil {
		return model.Attempt{}
	}
	shown := model.Attempt{
		Attempt: *found.core(operationID), Entry: cmp.Or(found.Retry, v.calls.value(operationID).Entry),
		Deadline: found.Deadline, ReportedCost: found.Reported, Excess: found.Excess, Failed: found.Failed,
	}
	if shown.ActualCost != nil {
		*shown.ActualCost = found.Cost.Add(found.Excess)
	}
	return shown
}

// LastAttempt returns an operation's last attempt without its result, or the zero value.
func (v *View) LastAttempt(operationID string) model.Attempt {
	if c := v.calls.get(operationID); c != nil {
		return v.Attempt(cmp.Or(c.Last.ID, operationID))
	}
	return model.Attempt{}
}

// WithResult returns the attempt with its result, if it has one.
func (v *View) WithResult(shown model.Attempt) model.Attempt {
	if _, found := v.findAttempt(shown.ID); found != nil && found.ResultAt != 0 {
		shown.Result = slices.Clone(v.contentAt(found.ResultAt).result)
	}
	return shown
}

// RequestWithoutContent returns a request without its payload, document, reasons and notes, or nil.
// It must not be modified.
func (v *View) RequestWithoutContent(id string) *model.Request {
	if r := v.request(id); r != nil {
		return &r.Request
	}
	return nil
}

// Request returns nil if there is no such request.
func (v *View) Request(id string) *model.Request {
	r := v.request(id)
	if r == nil {
		return nil
	}
	whole := r.Request
	whole.Requester, whole.Reasons, whole.Answers = r.Requester.Clone(), slices.Clone(v.contentAt(r.Entry).reasons), slices.Clone(r.Answers)
	if whole.Retracted, whole.Standing = slices.Clone(r.Retracted), r.Standing.WithValue(v.contentAt(r.Entry).same); r.Standing != nil {
		whole.Standing.AskedBy, whole.Standing.Limits = slices.Clone(r.Standing.AskedBy), slices.Clone(r.Standing.Limits)
	}
	if r.Action != nil {
		whole.Action = model.Unpacked(v.contentAt(r.PayloadAt).action)
	} else {
		whole.Proposal = &model.Proposal{Command: v.cloneCommand(r.Proposal.Command), Document: v.contentAt(r.Entry).document.Unpacked()}
	}
	for i, seq := range r.AnswersAt {
		whole.Answers[i].Note = v.contentAt(seq).note
	}
	return &whole
}

func (v *View) cloneCommand(command finite.Command) finite.Command {
	data, err := finite.MarshalCommand(command)
	if err == nil {
		command, err = finite.ParseCommand(data, finite.AnySize|finite.AllowAmendments)
	}
	if err != nil {
		v.Fail("a stored proposal is damaged: %s", err.Error())
	}
	return command
}

// HistoryOf tells how calls with the same effect as a request's have fared.
func (v *View) HistoryOf(requestID string) (history model.History) {
	r := v.request(requestID)
	for _, key := range keysOf(r.PayloadKey, r.IdentityKey) {
		done := v.applied.value(key)
		if history.Applied += done.Count; done.Count > 0 && !done.At.Less(history.LastAppliedAt) {
			history.LastOperation, history.LastAppliedAt = done.Operation, done.At
		}
		// An attempt is under way by both its keys.
		if underway := v.inFlight.value(key); len(underway) > 0 {
			history.InFlight = maps.Clone(underway)
		}
	}
	return history
}

// TwinsOf returns the last requests for other calls with the same effect as a request's, one for each call.
func (v *View) TwinsOf(requestID string) (ids []string) {
	r := v.request(requestID)
	calls := []uint64{r.PayloadAt}
	for _, key := range keysOf(r.PayloadKey, r.IdentityKey) {
		for _, id := range v.twins.value(key).IDs {
			other := v.request(id)
			if other == nil {
				continue
			}
			if at := slices.Index(calls, other.PayloadAt); at < 0 {
				calls, ids = append(calls, other.PayloadAt), append(ids, id)
			} else if at > 0 && (other.Status == model.Rejected || other.Status == model.Pending) {
				ids[at-1] = id
			}
		}
	}
	return ids
}

// ApprovalsBeside returns the approvals, without their notes, of the other requests for the same call as a pending request.
func (v *View) ApprovalsBeside(requestID string) (approvals []model.Answer) {
	r := v.request(requestID)
	if r.Status != model.Pending {
		return nil
	}
	for _, member := range v.group(&r.Request) {
		for _, answer := range member.Answers {
			if answer.Note = ""; member.ID != requestID && answer.Approved {
				approvals = append(approvals, answer)
			}
		}
	}
	return approvals
}

// RequestBehind returns the request whose last answer made an approval, or the standing one that it is under, or "".
func (v *View) RequestBehind(given *model.Approval) string {
	id := model.RequestID(v.Mission, strings.TrimPrefix(cmp.Or(given.StandingID, given.ID), approvalPrefix))
	if v.request(id) == nil {
		return ""
	}
	return id
}

// PendingWith returns the pending requests for the same call as a request, itself included. They must not be modified.
func (v *View) PendingWith(requestID string) (pending []*model.Request) {
	group := v.group(&v.request(requestID).Request)
	if slices.ContainsFunc(group, func(member *request) bool { return member.ID == requestID }) {
		for _, member := range pendingOf(group) {
			pending = append(pending, &member.Request)
		}
	}
	return pending
}

// OpenedAt returns the Seq of the entry that opened a request.
func (v *View) OpenedAt(requestID string) uint64 { return v.request(requestID).Entry }

// LastAnswered returns the request of a record of kind [KindAnswer], or "" if its reviewer has answered it again since.
func (v *View) LastAnswered(row store.Row) string {
	v.Load(KindAnswer, row)
	ref := v.answers.value(row.ID)
	r := v.request(ref.Request)
	if r == nil {
		return ""
	}
	for i, answer := range r.Answers {
		if r.AnswersAt[i] > ref.At && strings.HasPrefix(row.ID, AnswersOf(answer.Reviewer)) {
			return ""
		}
	}
	return r.ID
}

// RequestKeys are the records that a job about a request reads first.
func (v *View) RequestKeys(id string) []store.Key {
	return []store.Key{v.requests.key(model.RequestKey(id))}
}

// KeysFor returns the records that a command reads first.
func (v *View) KeysFor(who string, command finite.Command) []store.Key {
	switch c := command.(type) {
	case *finite.Admit:
		keys := append(make([]store.Key, 0, 8), v.calls.key(c.OperationID), v.attempts.key(cmp.Or(c.AttemptID, c.OperationID)), v.participants.key(who))
		if c.AttemptID != "" && c.AttemptID != c.OperationID {
			keys = append(keys, v.calls.key(c.AttemptID))
		}
		if v.Head.Nonce != "" {
			key := v.PayloadKey(&c.Action)
			keys = append(keys, v.inFlight.key(key), v.applied.key(key), v.spendings.key(spendingID(DayOf(v.Head.Time), c.Action.Capability)))
		}
		return keys
	case *finite.Retry:
		return []store.Key{v.calls.key(c.OperationID), v.calls.key(c.AttemptID), v.attempts.key(c.AttemptID)}
	case *finite.Dispatch:
		return []store.Key{v.calls.key(c.AttemptID), v.attempts.key(c.AttemptID)}
	case *finite.Settle:
		return []store.Key{v.calls.key(c.AttemptID), v.attempts.key(c.AttemptID)}
	}
	return nil
}

// Disputed reports whether an operation was settled as not applied, and then reported as applied.
func (v *View) Disputed(operationID string) bool { return v.calls.value(operationID).Disputed }
