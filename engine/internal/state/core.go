package state

import (
	"cmp"
	"reflect"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// reduce asks the core what a command would change, on the verdict and in the context of an entry's decision.
func (v *View) reduce(command finite.Command, entry *model.Entry) (*finite.Changes, error) {
	return v.reduceUnder(v.Contract, command, entry)
}

func (v *View) reduceUnder(contract *finite.Contract, command finite.Command, entry *model.Entry) (*finite.Changes, error) {
	var context *finite.Context
	if entry.Decision != nil {
		context = &entry.Decision.Context
	}
	records := coreRecords{view: v}
	if admit, ok := command.(*finite.Admit); ok && (entry.PayloadAt != 0 || entry.Erased) {
		// The payload is the approval's own, as reduceCovered makes sure, and may not be at hand.
		records.approved = &admit.Action
	}
	return finite.Reduce(contract, v.Head.Summary, records, withAuthorization(command, context, finite.Allowed(entry.QueryTime())), entry.Time)
}

// withAuthorization returns a copy of a command with another context and verdict.
func withAuthorization(command finite.Command, context *finite.Context, verdict finite.Verdict) finite.Command {
	original := reflect.ValueOf(command).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	command = copied.Interface().(finite.Command)
	model.SetAuthorization(command, context, verdict)
	return command
}

// coreRecords shows the core its own part of each record. Operations have no payload.
type coreRecords struct {
	view     *View
	approved *finite.Action
}

func (r coreRecords) Run(id string) *finite.Run {
	if record := r.view.runs.get(id); record != nil {
		return &record.Run
	}
	return nil
}

func (r coreRecords) Grant(id string) *finite.GrantRecord {
	r.view.Prefetch(r.view.grants.key(id), r.view.usages.key(id))
	terms := r.view.grants.get(id)
	if terms == nil {
		return nil
	}
	used := r.view.usages.value(id)
	return &finite.GrantRecord{Grant: *terms, Revoked: used.Revoked, Spent: used.Spent, Reserved: used.Reserved}
}

func (r coreRecords) Approval(id string) *finite.ApprovalRecord {
	record := r.view.approval(id)
	if record == nil {
		return nil
	}
	shown := record.ApprovalRecord
	if r.approved != nil {
		shown.Fingerprint = r.approved.Fingerprint()
	}
	return &shown
}

func (r coreRecords) Operation(id string) *finite.Operation {
	c := r.view.calls.get(id)
	if c == nil {
		return nil
	}
	operation := &finite.Operation{
		ID: id, RunID: c.Run, GrantID: c.Grant, Subject: cmp.Or(c.Subject, c.Requester), ApprovalID: c.Approval,
		Action: finite.Action{Capability: c.Capability, Resource: c.Resource}, Effect: effects[c.Last.Status],
		ApprovalUse: c.ApprovalUse, Attempts: c.Last.Earlier + 1, LastAttemptID: cmp.Or(c.Last.ID, id),
	}
	if c.Approval != "" {
		operation.Fingerprint = r.view.approvals.value(c.Approval).Fingerprint
	}
	return operation
}

var effects = map[finite.AttemptStatus]finite.Effect{
	finite.AttemptPrepared: finite.NotDispatched, finite.AttemptDispatched: finite.Unknown, finite.AttemptUnknown: finite.Unknown,
	finite.AttemptSucceeded: finite.Applied, finite.AttemptFailed: finite.NotApplied,
}

func (r coreRecords) Attempt(id string) *finite.Attempt {
	operationID, found := r.view.findAttempt(id)
	if found == nil {
		return nil
	}
	return found.core(operationID)
}

func (a *attempt) core(operationID string) *finite.Attempt {
	shown := &finite.Attempt{
		ID: cmp.Or(a.ID, operationID), OperationID: operationID, Status: a.Status, Effect: effects[a.Status],
		Amount: a.Amount, Epoch: a.Epoch, Number: a.Earlier + 1,
	}
	if !a.Status.Open() {
		shown.ActualCost = new(a.Cost)
	}
	return shown
}

// findAttempt returns nil if there is no such attempt.
func (v *View) findAttempt(id string) (operationID string, found *attempt) {
	if !v.calls.holds(id) {
		v.Prefetch(v.calls.key(id), v.attempts.key(id))
	}
	if c := v.calls.get(id); c != nil && c.Last.ID == "" {
		return id, &c.Last
	}
	ref := v.attempts.get(id)
	if ref == nil {
		return "", nil
	}
	if ref.Past != nil {
		return ref.Operation, ref.Past
	}
	return ref.Operation, new(v.calls.value(ref.Operation).Last)
}

func (r coreRecords) Wait(id string) *finite.WaitRecord       { return r.view.waits.get(id) }
func (r coreRecords) Assessment(id string) *finite.Assessment { return r.view.assessments.get(id) }
func (r coreRecords) Used(name finite.Name) bool              { return r.view.names.get(nameID(name)) != nil }
