package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// An Adapter carries out actions. An error or a panic means that the outcome is unknown, and the call keeps its
// amount reserved; to say that nothing happened, return [NotApplied]. It must not start an effect once its context
// has ended, because the call may then be reconciled as not applied.
type Adapter func(ctx context.Context, dispatch Dispatch) (Outcome, error)

// Applied says that the effect took place, at a cost.
func Applied(cost finite.Quantity) Outcome { return Outcome{Effect: finite.Applied, Cost: cost} }

// NotApplied says that the effect did not take place and will not, at no cost.
func NotApplied() Outcome { return Outcome{Effect: finite.NotApplied} }

// Do begins a call, runs the adapter, and finishes the call as the host. The adapter's
// context ends no later than the dispatch's deadline.
//
// With a nil error the outcome is applied or not applied, and on record. With an
// error, the outcome's effect is empty if the adapter did not run; otherwise it
// is unknown, or is what the adapter reported but the engine could not settle.
//
// Repeating an operation id with the same principal, action and amount returns
// the recorded outcome, or retries one that was not applied. It never runs the
// adapter for an effect that may have happened.
func (e *Engine) Do(ctx context.Context, who Principal, call Call, adapter Adapter) (Outcome, error) {
	if adapter == nil {
		return Outcome{}, model.Refuse(finite.ErrInvalidRecord, "a call needs an adapter")
	}
	call.OperationID = cmp.Or(call.OperationID, newID())
	e.runningCalls.add(call.Mission, call.OperationID, 1)
	defer e.runningCalls.add(call.Mission, call.OperationID, -1)
	dispatch, err := e.Begin(ctx, who, call)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Recorded != nil {
		if refusal.Code == ErrAlreadyApplied {
			err = nil
		}
		return refusal.Recorded.Outcome, err
	} else if err != nil {
		return Outcome{}, err
	}

	effectCtx, cancel := context.WithDeadline(ctx, dispatch.Ends)
	defer cancel()
	if err := effectCtx.Err(); err != nil {
		return Outcome{}, errors.Join(err, settleFailure(e.settle(ctx, dispatch, NotApplied())))
	}
	outcome, failure := adapter.run(effectCtx, dispatch)
	err = e.settle(ctx, dispatch, outcome)
	if failure != nil {
		return outcome, outcomeUnknown(dispatch).Because(errors.Join(failure, err))
	}
	return outcome, err
}

// settleFailure does not wrap the failure, so that its code is not taken for the call's own.
func settleFailure(failure error) error {
	if failure == nil {
		return nil
	}
	return errors.New("the attempt keeps its budget until it is reconciled: " + failure.Error())
}

// settle finishes a call as the host, whether or not the caller is still there.
func (e *Engine) settle(ctx context.Context, dispatch Dispatch, outcome Outcome) error {
	_, err := e.Finish(context.WithoutCancel(ctx), e.config.Host, dispatch.Mission, dispatch.OperationID,
		Report{Ticket: dispatch.Ticket, Effect: outcome.Effect, Cost: &outcome.Cost, Result: outcome.Result, Failed: outcome.Failed})
	return err
}

// run turns an error, a panic or an invalid effect into an unknown outcome and its cause.
func (a Adapter) run(ctx context.Context, dispatch Dispatch) (outcome Outcome, err error) {
	defer func() {
		if err != nil {
			outcome = Outcome{Effect: finite.Unknown}
		}
	}()
	defer model.RecoverAs(&err)
	outcome, err = a(ctx, dispatch)
	if err == nil && outcome.Effect != finite.Applied && outcome.Effect != finite.NotApplied {
		err = fmt.Errorf("the adapter reported the effect %.40q", outcome.Effect)
	}
	return outcome, err
}

// runningCalls counts the calls of Do in this process that may be running each operation.
type runningCalls struct {
	mu    sync.Mutex
	calls map[[2]string]int
}

func (x *runningCalls) add(mission, operationID string, calls int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.calls == nil {
		x.calls = map[[2]string]int{}
	}
	key := [2]string{mission, operationID}
	if x.calls[key] += calls; x.calls[key] == 0 {
		delete(x.calls, key)
	}
}

func (x *runningCalls) has(mission, operationID string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.calls[[2]string{mission, operationID}] > 0
}
