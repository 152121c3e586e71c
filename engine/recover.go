package engine

import (
	"cmp"
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// Recover takes over a run after a crash. It starts a new segment, settles the
// attempts that this fences off as not applied, and returns those whose outcome
// is unknown, for [Engine.Reconcile] or a person.
func (e *Engine) Recover(ctx context.Context, mission, runID string) ([]OperationDetails, error) {
	var epoch uint64
	err := e.applyAsHost(ctx, mission, &finite.ContinueRun{RunID: runID, SegmentID: "segment-" + newID()}, func(t *turn) bool {
		if run := t.Run(runID); run != nil {
			epoch = run.Epoch + 1
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	var unresolved []OperationDetails
	for open, err := range All(func(page Page) (List[OperationDetails], error) { return e.openAttempts(ctx, mission, page, nil) }) {
		if err != nil {
			return nil, err
		}
		if open.RunID != runID {
			continue
		}
		if open.Attempt.Status != finite.AttemptPrepared {
			unresolved = append(unresolved, open)
		} else if open.Attempt.Epoch < epoch {
			err := e.applyAsHost(ctx, mission, &finite.Settle{AttemptID: open.Attempt.ID, Effect: finite.NotApplied}, func(t *turn) bool {
				return t.Attempt(open.Attempt.ID).Status == finite.AttemptPrepared
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return unresolved, nil
}

// applyAsHost applies a command if it is still wanted when its turn comes.
func (e *Engine) applyAsHost(ctx context.Context, mission string, command finite.Command, wanted func(*turn) bool) error {
	in, err := e.receiveCommand(ctx, e.config.Host, mission, command)
	if err != nil {
		return err
	}
	return e.inMission(ctx, mission, commandJob(e.config.Host, in.command, func(t *turn) error {
		entry := t.newEntry(e.config.Host, "")
		err := t.setCommand(entry, in)
		if err == nil && wanted(t) {
			_, err = t.apply(entry, options{})
		}
		return t.conclude(entry, err, options{})
	}))
}

// Reconcile asks what became of a dispatched attempt, and settles it as the host.
// The lookup must change nothing.
//
// An effect may still be on its way until the attempt's deadline, so "not
// applied" counts only if the question was put after that, and no adapter in this
// engine was still running it. Otherwise the error is OUTCOME_UNKNOWN.
func (e *Engine) Reconcile(ctx context.Context, mission, attemptID string, lookup Adapter) (Outcome, error) {
	var (
		attempt  Attempt
		dispatch Dispatch
		running  bool
	)
	err := e.read(ctx, e.config.Host, mission, nil, func(t *turn) error {
		if attempt = t.WithResult(t.Attempt(attemptID)); attempt.ID == "" {
			return model.NotFound("attempt", attemptID)
		}
		dispatch, running = t.dispatchOf(attempt), t.mayStillRun(attempt)
		return nil
	})
	switch {
	case err != nil:
		return Outcome{}, err
	case attempt.Status == finite.AttemptPrepared:
		return Outcome{}, model.Refuse(finite.ErrAttemptState, "attempt %q has not been dispatched; repeat its call, or recover its run", attemptID)
	case !attempt.Status.Open():
		return attempt.Outcome(), nil
	}

	lookupCtx, cancel := context.WithTimeout(ctx, e.config.EffectTimeout)
	defer cancel()
	outcome, failure := lookup.run(lookupCtx, dispatch)
	if failure != nil {
		return outcome, outcomeUnknown(dispatch).Because(failure)
	}
	if outcome.Effect == finite.NotApplied && running {
		return Outcome{Effect: finite.Unknown}, stillRunning(attempt)
	}
	return outcome, e.settle(ctx, dispatch, outcome)
}

// FreeLapsed frees, in every mission, attempts that have waited longer than
// [DispatchWindow] for their dispatch. The engine does so anyway before any command that
// they could stand in the way of; a service also calls this now and then, for idle missions.
func (e *Engine) FreeLapsed(ctx context.Context) error {
	// One row of each mission is enough, since the oldest comes first.
	for next := (store.Range{Kind: state.KindPrepared, Limit: 1}); ; {
		rows, err := e.config.Store.Scan(ctx, next)
		if err != nil {
			return cmp.Or(ctx.Err(), error(model.Unavailable(err)))
		}
		if len(rows) == 0 {
			return nil
		}
		next.AfterMission, next.AfterID = rows[0].Mission, "\xff"
		err = e.inMission(ctx, rows[0].Mission, job{who: e.config.Host, decide: func(t *turn) error {
			t.FreeLapsed(e.config.Host)
			return nil
		}})
		if err != nil {
			return err
		}
	}
}
