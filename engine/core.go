package engine

import (
	"reflect"

	"github.com/writ/writ/engine/finite"
)

// reduce asks the core what a command would change.
func (v *view) reduce(command finite.Command, now finite.Quantity) (*finite.Changes, error) {
	return finite.Reduce(v.contract, v.head.Summary, coreRecords{v}, command, now)
}

// stamped returns a copy of a command with another context and verdict.
func stamped(command finite.Command, context *finite.Context, verdict finite.Verdict) finite.Command {
	original := reflect.ValueOf(command).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	command = copied.Interface().(finite.Command)
	stamp(command, context, verdict)
	return command
}

func stamp(command finite.Command, context *finite.Context, verdict finite.Verdict) {
	finite.EnvelopeOf(command).Context = context
	if field := finite.VerdictOf(command); field != nil {
		*field = verdict
	}
}

// coreRecords shows the core its own part of each record.
type coreRecords struct{ view *view }

func (r coreRecords) Run(id string) *finite.Run {
	if record := r.view.runs.get(id); record != nil {
		return &record.Run
	}
	return nil
}

func (r coreRecords) Grant(id string) *finite.GrantRecord {
	if record := r.view.grants.get(id); record != nil {
		return &record.GrantRecord
	}
	return nil
}

func (r coreRecords) Approval(id string) *finite.ApprovalRecord {
	if record := r.view.approvals.get(id); record != nil {
		return &record.ApprovalRecord
	}
	return nil
}

func (r coreRecords) Operation(id string) *finite.Operation {
	if record := r.view.operations.get(id); record != nil {
		return &record.Operation
	}
	return nil
}

func (r coreRecords) Attempt(id string) *finite.Attempt {
	if record := r.view.attempts.get(id); record != nil {
		return &record.Attempt
	}
	return nil
}

func (r coreRecords) Wait(id string) *finite.WaitRecord       { return r.view.waits.get(id) }
func (r coreRecords) Assessment(id string) *finite.Assessment { return r.view.assessments.get(id) }
func (r coreRecords) Used(name finite.Name) bool              { return r.view.names.get(nameID(name)) != nil }
