package engine

import (
	"context"

	"github.com/writ/writ/engine/finite"
)

// Snapshot loads a whole mission from a store, without asking any policy. It is
// for scenarios and tests: its cost grows with the mission, and it fails with
// [ErrConflict] if the mission changes meanwhile.
func Snapshot(ctx context.Context, store Store, mission string) (*finite.State, error) {
	v := newView(mission)
	if err := v.begin(ctx, store, nil, nil); err != nil {
		return nil, err
	}
	if v.contract == nil {
		return nil, notFound("mission", mission)
	}
	state, err := finite.NewState(*v.contract)
	if err != nil {
		return nil, err
	}
	state.Summary = v.head.Summary
	each(store, &v.runs, func(r run) { state.Runs[r.ID] = &r.Run })
	each(store, &v.grants, func(g Grant) { state.Grants[g.ID] = &g.GrantRecord })
	each(store, &v.approvals, func(a Approval) { state.Approvals[a.ID] = &a.ApprovalRecord })
	each(store, &v.operations, func(o Operation) { state.Operations[o.ID] = &o.Operation })
	each(store, &v.attempts, func(a Attempt) { state.Attempts[a.ID] = &a.Attempt })
	each(store, &v.waits, func(w finite.WaitRecord) { state.Waits[w.WaitID] = &w })
	each(store, &v.assessments, func(a finite.Assessment) { state.Assessments[a.RunID] = &a })
	each(store, &v.names, func(n finite.UsedName) { state.Names[n.Name] = n.Position })
	if v.fetch(nil); v.err != nil {
		return nil, v.err
	}
	return state, nil
}

func each[T any](store Store, t *table[T], visit func(T)) {
	for record, err := range All(func(page Page) (List[T], error) {
		return scan(t.view.ctx, store, t.kind, t.view.mission, page, decodeRow[T](t.kind))
	}) {
		if err != nil {
			t.view.fail("%w", err)
			return
		}
		visit(record)
	}
}
