package gate

import (
	"context"

	"github.com/writ/writ/engine"
)

// Requests and approvals are bound to a run and to preconditions. Under store format 1 the gate chose both
// differently, so this file keeps the requests and approvals from that format working.

// runOf returns the run that a gate started for the caller under store format 1, or "" to let the engine choose.
func (e *Embedded) runOf(ctx context.Context, caller Caller) (id string, err error) {
	key := [2]string{caller.Mission, caller.Principal.ID}
	if known, ok := e.runs.Load(key); ok {
		return known.(string), nil
	}
	for run, err := range engine.All(func(page engine.Page) (engine.List[engine.Run], error) {
		return e.Engine.Runs(ctx, e.host(), caller.Mission, page)
	}) {
		if err != nil {
			return "", err
		}
		if run.StartedBy == caller.Principal.ID && run.ID == Prefixed("mcp:", run.StartedBy) {
			id = run.ID
			break
		}
	}
	e.runs.Store(key, id)
	return id, nil
}

// askedUnderFormat1 reports whether a call with the preconditions of that format has an approval, or waits for one.
func (e *Embedded) askedUnderFormat1(ctx context.Context, caller Caller, call engine.Call) bool {
	if call.RunID, _ = e.runOf(ctx, caller); call.RunID == "" {
		return false
	}
	if tried, err := e.Engine.Begin(ctx, caller.Principal, call, engine.DryRun()); engine.CodeOf(err) != engine.ErrApprovalRequired {
		return err == nil && tried.ApprovalID != ""
	}
	fingerprint := call.Action.Fingerprint()
	for request, err := range engine.All(func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		return e.Engine.Requests(ctx, e.host(), caller.Mission, page)
	}) {
		if err == nil && request.Fingerprint == fingerprint {
			return true
		}
	}
	return false
}
