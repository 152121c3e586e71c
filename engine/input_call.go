package engine

import (
	"context"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// MaxWait is the longest that a call in JSON may wait for approval.
const MaxWait = 300 * time.Second

func (e *Engine) receiveCall(ctx context.Context, who Principal, call Call) (input, error) {
	call.hasAmount = !call.Amount.IsZero()
	size := len(call.Action.Payload.String()) + len(call.Action.Preconditions.String())
	return e.parseWithinLimits(ctx, who, call.Mission, size, weightOf(&call.Action), func() input {
		if err := call.check(); err != nil {
			return input{err: err}
		}
		return call.input()
	})
}

func (c *Call) check() error {
	for _, field := range [...]struct {
		name, text string
		required   bool
	}{
		{"capability", c.Action.Capability, true}, {"resource", c.Action.Resource, true},
		{"operation id", c.OperationID, false}, {"run id", c.RunID, false}, {"grant id", c.GrantID, false},
	} {
		if (field.required || field.text != "") && !finite.IsText(field.text) {
			return model.Refuse(finite.ErrInvalidRecord, "the call's %s must be valid text of 1 to %d characters", field.name, finite.MaxTextRunes)
		}
	}
	if model.MaxQuantity.Less(c.Amount) {
		return model.Refuse(finite.ErrInvalidRecord, "the call's amount may have at most %d digits", finite.MaxDigits)
	}
	if c.Timeout < 0 {
		return model.Refuse(finite.ErrInvalidRecord, "the call's time-out is negative")
	}
	return nil
}

func (c *Call) input() input {
	admit := &finite.Admit{RunID: c.RunID, OperationID: c.OperationID, GrantID: c.GrantID, Action: *model.Unpacked(c.Action), Amount: c.Amount}
	in := admitInput(admit, func() error {
		return model.Refuse(finite.ErrUnsafeNumber, `the call holds a number that is not an integer, and the contract's features do not include "fractions". Send it as a string`)
	})
	in.call = Call{Timeout: c.Timeout, Wait: c.Wait, OnWait: c.OnWait, hasAmount: c.hasAmount}
	return in
}

func parseCall(data []byte) input {
	sent, err := finite.ParseCall(data)
	if err != nil {
		return input{err: err}
	}
	call := Call{Action: sent.Action, OperationID: sent.ID, RunID: sent.Run, GrantID: sent.Grant, hasAmount: sent.Amount != nil}
	if call.hasAmount {
		call.Amount = *sent.Amount
	}
	seconds, fits := sent.WaitSeconds.Uint64()
	if !fits || seconds > uint64(MaxWait.Seconds()) {
		return input{err: model.Refuse(finite.ErrInvalidRecord, `field "waitSeconds" is %s; the most is %.0f`, sent.WaitSeconds, MaxWait.Seconds())}
	}
	call.Wait = time.Duration(seconds) * time.Second
	return call.input()
}
