package state

import (
	"cmp"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// Queries returns what the authorizer must allow for an entry's principal to do
// what it describes. Live decisions and replays share it.
func (v *View) Queries(entry *model.Entry, now finite.Quantity) []*model.Query {
	query := v.newQuery(entry, now)
	switch {
	case entry.Type == model.TypePropose:
		query.Requester, query.Proposed = &query.Principal, &model.Proposal{Command: entry.Parsed, Document: entry.Document.Unpacked()}
		v.addCommand(query, entry.Parsed)
	case entry.Via == model.ViaRequester:
		// The ticket is the requester's authority, so the policy is asked only whether it may read the call.
		query.Type = model.TypeRead
		v.addCommand(query, entry.Parsed)
	case entry.Parsed != nil:
		query.Command, query.Dispatches = v.asSent(entry), entry.Via == model.ViaBegin
		v.addCommand(query, query.Command)
		v.addMemory(query, entry)
	case entry.OperationID != "":
		v.addOperation(query, entry.OperationID, v.calls.value(entry.OperationID).Last.Amount)
	case entry.RequestID != "":
		r := v.request(entry.RequestID)
		if r == nil {
			break
		}
		v.addRequest(query, r)
		if r.Proposal != nil && entry.Type != model.TypeRead {
			command := r.Proposal.Command
			return append([]*model.Query{query}, v.Queries(&model.Entry{Principal: entry.Principal, Type: command.Type(), Parsed: command}, now)...)
		}
		if entry.Type == model.TypeApprove {
			answer := model.Answer{Reviewer: entry.Principal.ID}
			if entry.Answer != nil {
				answer = *entry.Answer
			}
			query.Command = &finite.Approve{Approval: approvalFor(&r.Request, []model.Answer{answer}, now)}
		}
	}
	return []*model.Query{query}
}

// addMemory and the other add methods fill in a query's fields from the records that it involves.
func (v *View) addMemory(query *model.Query, entry *model.Entry) {
	if settle, ok := entry.Parsed.(*finite.Settle); ok && v.setsFacts(entry) {
		query.Result = v.resultFor(entry, settle.AttemptID)
	}
	if query.Result != nil || finite.VerdictOf(entry.Parsed) != nil {
		query.Memory = &memoryReader{view: v, who: v.callerOf(entry), now: query.Now}
	}
}

// PriceQuery asks what an admit costs. Call done once it is answered.
func (v *View) PriceQuery(entry *model.Entry, admit *finite.Admit) (query *model.Query, done func()) {
	who := caller{entry.Principal.ID, admit.RunID}
	if earlier := v.calls.get(admit.OperationID); earlier != nil {
		who.run = earlier.Run
	}
	memory := &memoryReader{view: v, who: who, now: entry.Time}
	return &model.Query{Requester: &entry.Principal, Action: model.Unpacked(admit.Action), Now: entry.Time, Memory: memory}, func() { _ = memory.Close() }
}

// ReadOfAction asks whether a principal may read a requester's action that no record holds.
func (v *View) ReadOfAction(who, requester model.Principal, action finite.Action) *model.Query {
	query := v.newQuery(&model.Entry{Principal: who, Type: model.TypeRead}, v.Now())
	query.Action, query.Subject = model.Unpacked(action), requester.ID
	addRequester(query, &requester)
	return query
}

// ReadOfOwnGrant asks whether a grant's subject may read it.
func (v *View) ReadOfOwnGrant(who model.Principal, id string) *model.Query {
	query := v.newQuery(&model.Entry{Principal: who, Type: model.TypeRead}, v.Now())
	if v.addGrant(query, id); query.Grant != nil && query.Grant.Subject == who.ID {
		query.Requester = &query.Principal
	}
	return query
}

// asSent returns an entry's command as its sender gave it, with a payload that lasts as long as the query.
func (v *View) asSent(entry *model.Entry) finite.Command {
	admit, ok := entry.Parsed.(*finite.Admit)
	if !ok {
		return entry.Parsed
	}
	sent := *admit
	if sent.Action = *model.Unpacked(*v.WholeAction(entry)); entry.SentApprovalID != nil {
		sent.ApprovalID = *entry.SentApprovalID
	}
	return &sent
}

func (v *View) newQuery(entry *model.Entry, now finite.Quantity) *model.Query {
	contract, summary := v.Contract, v.Head.Summary
	if entry.Type == model.TypeCreateMission {
		contract, summary = entry.Contract, finite.Summary{State: finite.Open}
	}
	return &model.Query{
		Principal: entry.Principal, Type: entry.Type, Now: now,
		Mission: model.QueryMission{
			ID: contract.MissionID, State: summary.State, Resources: contract.Resources,
			Budget: contract.Budget, Spent: summary.Spent, Reserved: summary.Reserved, SuspendedBy: v.Head.SuspendedBy,
		},
	}
}

func (v *View) addCommand(query *model.Query, command finite.Command) {
	switch c := command.(type) {
	case *finite.Admit:
		query.Requester, query.Action, query.Subject, query.Amount = &query.Principal, &c.Action, c.Subject, c.Amount
		v.addGrant(query, c.GrantID)
	case *finite.Retry:
		v.addOperation(query, c.OperationID, c.Amount)
	case *finite.Dispatch:
		v.addAttempt(query, c.AttemptID)
	case *finite.Settle:
		v.addAttempt(query, c.AttemptID)
	case *finite.IssueGrant:
		query.Grant, query.ParentGrant = &c.Grant, v.grantTerms(c.Grant.ParentID)
	case *finite.RevokeGrant:
		v.addGrant(query, c.GrantID)
	case *finite.WithdrawApproval:
		query.Approvers = v.approvals.value(c.ApprovalID).Approvers
	}
	v.addRun(query, v.runOf(command))
}

// runOf returns the run that a command names, itself or through a wait or approval.
func (v *View) runOf(command finite.Command) string {
	switch c := command.(type) {
	case *finite.StartRun:
		return c.RunID
	case *finite.ContinueRun:
		return c.RunID
	case *finite.ActivatePlan:
		return c.RunID
	case *finite.Approve:
		return c.Approval.RunID
	case *finite.WithdrawApproval:
		return v.approvals.value(c.ApprovalID).RunID
	case *finite.Admit:
		return c.RunID
	case *finite.Wait:
		return c.RunID
	case *finite.Resume:
		return v.waits.value(c.WaitID).RunID
	case *finite.Join:
		return c.RunID
	case *finite.Transition:
		return c.RunID
	case *finite.Verify:
		return c.RunID
	case *finite.Accept:
		return c.RunID
	case *finite.Invalidate:
		return c.RunID
	}
	return ""
}

func (v *View) addAttempt(query *model.Query, id string) {
	if operationID, found := v.findAttempt(id); found != nil {
		v.addOperation(query, operationID, found.Amount)
	}
}

func (v *View) addOperation(query *model.Query, id string, amount finite.Quantity) {
	c := v.calls.get(id)
	if c == nil {
		return
	}
	query.Action, query.Subject, query.Amount = model.Unpacked(v.actionOf(c)), cmp.Or(c.Subject, c.Requester), amount
	addRequester(query, &v.contentAt(c.Entry).principal)
	v.addRun(query, c.Run)
	v.addGrant(query, c.Grant)
}

func (v *View) addRequest(query *model.Query, r *request) {
	query.Requirement = &r.Requirement
	addRequester(query, &r.Requester)
	if r.Proposal != nil {
		query.Proposed = &model.Proposal{Command: r.Proposal.Command, Document: v.contentAt(r.Entry).document.Unpacked()}
		v.addCommand(query, r.Proposal.Command)
		return
	}
	query.Action, query.Subject, query.Amount = model.Unpacked(v.contentAt(r.PayloadAt).action), r.Subject, r.Amount
	v.addRun(query, r.RunID)
	v.addGrant(query, r.GrantID)
}

// addRequester prefers the caller's present roles to those on record.
func addRequester(query *model.Query, recorded *model.Principal) {
	query.Requester = recorded
	if recorded.ID == query.Principal.ID {
		query.Requester = &query.Principal
	}
}

func (v *View) addRun(query *model.Query, id string) {
	if id == "" {
		return
	}
	if run := v.runs.get(id); run != nil {
		query.Run = &model.QueryRun{ID: id, State: run.State, StartedBy: run.StartedBy, PausedBy: run.PausedBy}
	}
}

func (v *View) addGrant(query *model.Query, id string) {
	if query.Grant = v.grantTerms(id); query.Grant != nil {
		query.ParentGrant = v.grantTerms(query.Grant.ParentID)
	}
}

func (v *View) grantTerms(id string) *finite.Grant {
	if id == "" {
		return nil
	}
	return v.grants.get(id)
}
