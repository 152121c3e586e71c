package state

import (
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// Snapshot loads a whole mission from a store, as the core would hold it. Its cost
// grows with the mission, and it fails with ErrConflict if the mission changes meanwhile.
func Snapshot(ctx context.Context, from store.Store, mission string) (*finite.State, error) {
	v := New(mission)
	if err := v.Begin(ctx, from, nil, nil); err != nil {
		return nil, err
	}
	if v.Contract == nil {
		return nil, model.NotFound("mission", mission)
	}
	state, err := finite.NewState(*v.Contract)
	if err != nil {
		return nil, err
	}
	state.Summary = v.Head.Summary
	addAttempt := func(id string) { state.Attempts[id] = new(v.Attempt(id).Attempt) }
	eachRecord(from, &v.runs, func(id string, run *model.Run) { state.Runs[id] = &run.Run })
	eachRecord(from, &v.grants, func(id string, _ *finite.Grant) { state.Grants[id] = coreRecords{view: v}.Grant(id) })
	eachRecord(from, &v.approvals, func(id string, a *approval) { state.Approvals[id] = &a.ApprovalRecord })
	eachRecord(from, &v.calls, func(id string, _ *call) {
		state.Operations[id] = &v.Operation(id).Operation
		addAttempt(state.Operations[id].LastAttemptID)
	})
	eachRecord(from, &v.attempts, func(id string, _ *attemptRef) { addAttempt(id) })
	eachRecord(from, &v.waits, func(id string, w *finite.WaitRecord) { state.Waits[id] = w })
	eachRecord(from, &v.assessments, func(id string, a *finite.Assessment) { state.Assessments[id] = a })
	eachRecord(from, &v.names, func(_ string, n *finite.UsedName) { state.Names[n.Name] = n.Position })
	if v.fetch(nil); v.err != nil {
		return nil, v.err
	}
	return state, nil
}

func eachRecord[T any](from store.Store, t *table[T], visit func(id string, record *T)) {
	for row, err := range store.Rows(t.view.ctx, from, t.kind, t.view.Mission) {
		if err != nil {
			t.view.Fail("%w", err)
		}
		if t.view.Load(t.kind, row); t.view.err != nil {
			return
		}
		// A record that was absent a moment ago shows a change, which the last read reports.
		if record := t.get(row.ID); record != nil {
			visit(row.ID, record)
		}
	}
}
