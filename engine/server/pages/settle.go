package pages

import (
	"fmt"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

func settlement(attemptID string) engine.Intent {
	return engine.Intent{Command: &finite.Settle{AttemptID: attemptID, Effect: finite.Unknown}}
}

func settleControl(v *visit, c *control) error {
	c.Title, c.Button, c.hasFields = "What came of this attempt?", "Settle", true
	attempt, err := v.findAttempt(c)
	if err != nil {
		return err
	}
	settle, unreadable := c.readSettlement(v.field("effect"), v.field("cost"))
	if attempt.Effect != finite.Unknown {
		// After an overrun, a settlement at the amount reserved leaves the reported cost on record.
		c.done = unreadable == nil && attempt.ActualCost != nil && attempt.Effect == settle.Effect &&
			(*attempt.ActualCost == settle.ActualCost || *attempt.ActualCost == settle.ActualCost.Add(attempt.Excess))
		if !c.done {
			return stale(fmt.Sprintf("Attempt %q is not waiting to be settled.", attempt.ID))
		}
	}
	c.command = settlement(attempt.ID).Command
	c.apply = func() error {
		if unreadable != nil {
			return unreadable
		}
		return v.send(c, settle)
	}
	return nil
}

// MostCost is the amount of the attempt to be settled or, after an overrun, the cost that was reported.
func (c *control) MostCost() finite.Quantity {
	return model.Max(c.Operation.Attempt.Amount, c.Operation.Attempt.ReportedCost)
}

func (c *control) readSettlement(effect, cost string) (settle *finite.Settle, err error) {
	settle = &finite.Settle{AttemptID: c.Operation.Attempt.ID, Effect: finite.Effect(effect)}
	switch {
	case settle.Effect != finite.Applied && settle.Effect != finite.NotApplied:
		return nil, invalid("Say whether it took effect.")
	case cost != "":
		settle.ActualCost, err = parseNumber("cost", cost)
	case settle.Effect == finite.Applied:
		settle.ActualCost = c.MostCost()
	}
	// The engine would take a higher cost for an overrun and hold the grant, which a typing error should not do.
	if err != nil || c.MostCost().Less(settle.ActualCost) {
		return nil, invalid(fmt.Sprintf("The cost must be a whole number from 0 to %s, the most that was reserved or reported.", c.MostCost()))
	}
	return settle, nil
}

// maxFreeTries is how often an attempt is looked at again while its mission keeps changing.
const maxFreeTries = 20

func freeControl(v *visit, c *control) error {
	c.Title, c.Button = "Free this attempt?", "Free"
	if err := v.findUndispatched(c); err != nil {
		return err
	}
	c.command = &finite.Settle{AttemptID: c.Operation.Attempt.ID, Effect: finite.NotApplied}
	// If the attempt were dispatched meanwhile, this command would wrongly record that it had no
	// effect. So it is sent only for the revision at which the attempt was seen undispatched.
	c.apply = func() (err error) {
		for range maxFreeTries {
			if err = v.send(c, c.command, engine.IfRevision(c.Mission.Revision)); engine.CodeOf(err) != finite.ErrRevisionConflict {
				return err
			}
			if c.Mission, err = v.mission(); err != nil {
				return err
			}
			if err = v.findUndispatched(c); err != nil || c.done {
				return err
			}
		}
		return stale(fmt.Sprintf("The mission is too busy. Writ frees the attempt by itself %.0f minutes after it was admitted.", engine.DispatchWindow.Minutes()))
	}
	return nil
}

func (v *visit) findUndispatched(c *control) error {
	attempt, err := v.findAttempt(c)
	if err != nil {
		return err
	}
	c.done = attempt.Status == finite.AttemptFailed
	if !c.done && attempt.Status != finite.AttemptPrepared {
		return stale(fmt.Sprintf("Attempt %q has been dispatched, so it may have taken effect.", attempt.ID))
	}
	return nil
}

// findAttempt reads the attempt that a link names, which must be its operation's last.
func (v *visit) findAttempt(c *control) (*engine.Attempt, error) {
	operation, err := v.Engine.Operation(v.ctx, v.caller.Principal, c.Mission.ID, decodeID(v.query("operation")))
	if err != nil {
		return nil, err
	}
	if id := decodeID(v.query("attempt")); operation.Attempt.ID != id {
		return nil, stale(fmt.Sprintf("Attempt %q is not the last one of its call.", id))
	}
	c.Operation = &operation
	return &operation.Attempt, nil
}
