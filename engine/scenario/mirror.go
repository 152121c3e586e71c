package scenario

import (
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A mirror is a mission in memory, indexed so that any one record can be shown
// in the protocol's form without a pass over the others.
type mirror struct {
	*finite.State
	attemptsOf map[string][]string      // by operation
	servedBy   map[string][]string      // operations, by approval
	namesOf    map[string][]finite.Name // by run
}

func newMirror(state *finite.State) *mirror {
	m := &mirror{State: state, attemptsOf: map[string][]string{}, servedBy: map[string][]string{}, namesOf: map[string][]finite.Name{}}
	for id, attempt := range state.Attempts {
		add(m.attemptsOf, attempt.OperationID, id)
	}
	for id, operation := range state.Operations {
		add(m.servedBy, operation.ApprovalID, id)
	}
	for name := range state.Names {
		add(m.namesOf, name.RunID, name)
	}
	return m
}

func add[T any](index map[string][]T, key string, value T) { index[key] = append(index[key], value) }

func (m *mirror) apply(data []byte, now finite.Quantity) error {
	command, err := finite.ParseCommand(data, m.Contract.ParseOptions())
	if err != nil {
		return err
	}
	if err := m.ApplyJSON(data, now); err != nil {
		return err
	}
	m.index(command)
	return nil
}

// follow applies the command of an entry that the engine accepted.
func (m *mirror) follow(entry *engine.Entry) error {
	verdict, command, attemptID := finite.Allowed(entry.QueryTime()), entry.Parsed, ""
	switch c := command.(type) {
	case *finite.Admit:
		c = new(*c)
		c.Verdict, command, attemptID = verdict, c, c.AttemptID
	case *finite.Retry:
		c = new(*c)
		c.Verdict, command, attemptID = verdict, c, c.AttemptID
	case *finite.Dispatch:
		c = new(*c)
		c.Verdict, command = verdict, c
	}
	if err := m.Apply(command, entry.Time); err != nil {
		return err
	}
	if m.index(command); entry.Via == model.ViaBegin {
		return m.Apply(&finite.Dispatch{AttemptID: attemptID, Verdict: verdict}, entry.Time)
	}
	return nil
}

func (m *mirror) index(command finite.Command) {
	switch c := command.(type) {
	case *finite.Admit:
		add(m.attemptsOf, c.OperationID, c.AttemptID)
		add(m.servedBy, c.ApprovalID, c.OperationID)
	case *finite.Retry:
		add(m.attemptsOf, c.OperationID, c.AttemptID)
	case *finite.ContinueRun:
		add(m.namesOf, c.RunID, finite.Name{RunID: c.RunID, Kind: finite.SegmentName, ID: c.SegmentID})
	case *finite.ActivatePlan:
		add(m.namesOf, c.RunID, finite.Name{RunID: c.RunID, Kind: finite.PlanName, ID: c.PlanID})
	}
}

// partAt returns a state that agrees with the whole one at a path, and holds little else.
func (m *mirror) partAt(path []string) *finite.State {
	if len(path) == 0 {
		return m.State
	}
	part := &finite.State{Summary: m.Summary}
	// within reports whether the path may lead into a field of its record.
	within := func(field string) bool { return len(path) < 3 || path[2] == field }
	switch path[0] {
	case "contract":
		part.Contract = m.Contract
	case "grants":
		part.Grants = selected(m.Grants, path)
	case "attempts":
		part.Attempts = selected(m.Attempts, path)
	case "waits":
		part.Waits = selected(m.Waits, path)
	case "assessments":
		part.Assessments = selected(m.Assessments, path)
	case "runs":
		if part.Runs = selected(m.Runs, path); within("segments") || within("planIds") {
			part.Names = related(m.Names, m.namesOf, part.Runs)
		}
	case "approvals":
		if part.Approvals = selected(m.Approvals, path); within("operations") {
			part.Operations = related(m.Operations, m.servedBy, part.Approvals)
		}
	case "operations":
		if m.addOperations(part, path); within("attemptIds") {
			part.Attempts = related(m.Attempts, m.attemptsOf, part.Operations)
		}
	}
	return part
}

// addOperations adds operations, and the approvals without which they would show none.
func (m *mirror) addOperations(part *finite.State, path []string) {
	part.Operations, part.Approvals = map[string]*finite.Operation{}, map[string]*finite.ApprovalRecord{}
	for id, operation := range selected(m.Operations, path) {
		shown := *operation
		if approval := m.Approvals[shown.ApprovalID]; approval != nil {
			// A later use would pad the approval's list, which is not being asked for.
			part.Approvals[shown.ApprovalID], shown.ApprovalUse = approval, 1
		}
		part.Operations[id] = &shown
	}
}

// selected returns the record that a path names, or all of them if it names none.
func selected[T any](records map[string]*T, path []string) map[string]*T {
	if len(path) < 2 {
		return records
	}
	if record := records[path[1]]; record != nil {
		return map[string]*T{path[1]: record}
	}
	return nil
}

func related[K comparable, V, O any](records map[K]V, index map[string][]K, owners map[string]O) map[K]V {
	found := map[K]V{}
	for owner := range owners {
		for _, key := range index[owner] {
			found[key] = records[key]
		}
	}
	return found
}
