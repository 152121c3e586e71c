package engine

import (
	"bytes"
	"context"
	"crypto/subtle"
	"strings"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

const (
	// MaxResultBytes is the longest result that goes on record with its call. A longer one is left out.
	MaxResultBytes = 1 << 20
	// MaxKeptBytes is the longest result that is kept for a requester who has not received it.
	MaxKeptBytes = 64 << 20
)

// A Report says what came of a call.
type Report struct {
	// Ticket is the dispatch's. Without it, a host may report that nothing happened
	// only after the deadline, and a requester may report nothing.
	Ticket string
	// Effect is [finite.Applied], [finite.NotApplied] or [finite.Unknown].
	Effect finite.Effect
	// Cost defaults to the amount if the call was applied, and else to zero.
	Cost *finite.Quantity
	// Result is returned when the call is repeated, and Failed says that the tool ran and reported an error.
	Result []byte
	Failed bool
	// Observed, if set, is the result as the policy's facts see it. It does not go on record.
	Observed []byte
	// Unreceived says that the requester did not get the result of an applied call. Its
	// next identical call is then ALREADY_APPLIED with that result, once, under any id.
	Unreceived bool
}

// Finish settles a call, and returns its outcome as it is then on record. Sending the
// same again changes nothing.
//
// A host or an owner may report anything. The requester itself may report only that the call was applied at its
// full amount, or that its outcome is unknown. A cost above the amount is counted, and the error is
// EXPOSURE_EXCEEDED; the call stays open and holds its grant. It is then settled again, by an owner, who may
// correct the cost, or by a host as applied, which keeps it.
//
// A host's or an owner's report replaces the result that the requester gave. If a call that was settled as not
// applied is then reported as applied, the error is RESULT_CONFLICT, the cost is counted, and the call is never
// tried again.
func (e *Engine) Finish(ctx context.Context, who Principal, mission, operationID string, report Report) (outcome Outcome, err error) {
	if report.Effect != finite.Applied && report.Effect != finite.NotApplied && report.Effect != finite.Unknown {
		return Outcome{}, model.Refuse(finite.ErrInvalidRecord, "the effect is %.40q; it must be applied, not applied or unknown", report.Effect)
	}
	if report.Cost != nil && model.MaxQuantity.Less(*report.Cost) {
		return Outcome{}, model.Refuse(finite.ErrInvalidRecord, "the cost may have at most %d digits", finite.MaxDigits)
	}
	if !finite.IsText(operationID) {
		return Outcome{}, model.NotFound("call", operationID)
	}
	if len(report.Observed) == 0 {
		report.Observed = report.Result
	}
	if len(report.Result) > MaxKeptBytes || len(report.Result) > MaxResultBytes && !report.Unreceived {
		report.Result = nil
	}
	// Facts see at most MaxResultBytes. One byte more is kept, to show that the result was longer.
	report.Result, report.Observed = bytes.Clone(report.Result), bytes.Clone(report.Observed[:min(len(report.Observed), MaxResultBytes+1)])
	j := commandJob(who, &finite.Settle{}, func(t *turn) (err error) {
		entry := t.newEntry(who, "settle")
		outcome, err = t.finish(entry, operationID, report)
		return t.conclude(entry, err, options{})
	})
	j.keys = func(v *state.View) []store.Key { return []store.Key{{Kind: state.KindCall, ID: operationID}} }
	if err := e.inMission(ctx, mission, j); err != nil {
		return Outcome{}, err
	}
	return outcome, nil
}

func (t *turn) finish(entry *Entry, operationID string, report Report) (Outcome, error) {
	if err := t.checkPrincipal(entry.Principal); err != nil {
		return Outcome{}, err
	}
	attempt, err := t.attemptFor(operationID, report.Ticket)
	if err != nil {
		return Outcome{}, err
	}
	settle := &finite.Settle{AttemptID: attempt.ID, Effect: report.Effect}
	if report.Cost != nil && report.Effect != finite.Unknown {
		settle.ActualCost = *report.Cost
	} else if report.Effect == finite.Applied {
		settle.ActualCost = attempt.Amount
	}
	if entry.Parsed, entry.Failed = settle, report.Failed; len(report.Observed) > 0 {
		entry.Observed = report.Observed
	}
	err = t.authorizeReport(entry, &attempt, report.Ticket != "")
	if entry.Observed = nil; err != nil {
		return Outcome{}, err
	}
	repeat := attempt.Status == finite.AttemptUnknown && report.Effect == finite.Unknown ||
		!attempt.Status.Open() && attempt.Effect == report.Effect &&
			(settle.ActualCost == *attempt.ActualCost || settle.ActualCost == attempt.ActualCost.Sub(attempt.Excess))
	if !repeat || entry.Via == model.ViaFinish && t.AwaitsConfirmation(attempt.ID) {
		if !report.Unreceived {
			entry.Result = report.Result
		}
		entry.Withheld = !bytes.Equal(report.Observed, entry.Result)
		if _, err := t.accept(entry, options{}); err != nil {
			return Outcome{}, err
		}
	}
	if report.Unreceived && report.Effect == finite.Applied {
		kept := t.newEntry(entry.Principal, "")
		kept.OperationID, kept.Result = operationID, report.Result
		if err := t.Keep(kept); err != nil {
			return Outcome{}, err
		}
	}
	return t.Attempt(attempt.ID).Outcome(), nil
}

// authorizeReport notes in the entry on whose authority the report is made.
func (t *turn) authorizeReport(entry *Entry, attempt *Attempt, hasTicket bool) error {
	who := entry.Principal
	own := hasTicket && t.RequesterOf(attempt.OperationID) == who.ID
	if entry.Via = model.ViaFinish; hasTicket && who.Kind == Agent {
		entry.Via = model.ViaRequester
	}
	err := t.authorize(entry)
	if CodeOf(err) == finite.ErrAuthorityDenied && own && entry.Via == model.ViaFinish {
		entry.Via = model.ViaRequester
		err = t.authorize(entry)
	}
	switch {
	case err != nil || hasTicket || who.Kind == Human:
		return err
	case who.Kind == Agent:
		entry.Decision = nil
		return model.Refuse(ErrTicketInvalid, "an agent needs the ticket that it got when it began call %q", attempt.OperationID)
	case entry.Parsed.(*finite.Settle).Effect == finite.NotApplied && attempt.Effect == finite.Unknown && t.mayStillRun(*attempt):
		return stillRunning(*attempt)
	}
	return nil
}

// mayStillRun uses the clock, not the mission's time, which one jump of the clock could move past every deadline
// for good.
func (t *turn) mayStillRun(attempt Attempt) bool {
	return !attempt.Deadline.Less(t.Clock()) || t.e.runningCalls.has(t.Mission, attempt.OperationID)
}

func stillRunning(attempt Attempt) error {
	return model.Refuse(ErrOutcomeUnknown, "attempt %q has not taken effect yet, but still may; try again once it has ended and its deadline, %s, has passed",
		attempt.ID, attempt.Deadline)
}

// ticket returns a secret that only this attempt has, followed by the attempt's id if that is not the operation's.
func (t *turn) ticket(operationID, attemptID string, deadline finite.Quantity) string {
	signature := t.DerivedID("ticket "+deadline.String(), attemptID)
	if attemptID == operationID {
		return signature
	}
	return signature + "." + attemptID
}

// attemptFor returns the attempt that a ticket is for or, without one, the operation's last.
func (t *turn) attemptFor(operationID, ticket string) (Attempt, error) {
	if !t.HasOperation(operationID) {
		return Attempt{}, model.NotFound("call", operationID)
	}
	if ticket == "" {
		return t.LastAttempt(operationID), nil
	}
	attemptID := operationID
	if _, named, ok := strings.Cut(ticket, "."); ok && finite.IsText(named) {
		attemptID = named
	}
	attempt := t.Attempt(attemptID)
	if attempt.OperationID != operationID || subtle.ConstantTimeCompare([]byte(ticket), []byte(t.ticket(operationID, attemptID, attempt.Deadline))) != 1 {
		return Attempt{}, model.Refuse(ErrTicketInvalid, "that is not a ticket for call %q; send the one that came when it began", operationID)
	}
	return attempt, nil
}

func (t *turn) dispatchOf(attempt Attempt) Dispatch {
	operation := t.Operation(attempt.OperationID)
	if operation == nil {
		t.Fail("attempt %q has no operation", attempt.ID)
		return Dispatch{}
	}
	return Dispatch{
		Mission: t.Mission, OperationID: operation.ID, AttemptID: attempt.ID, Ticket: t.ticket(operation.ID, attempt.ID, attempt.Deadline),
		Action: operation.Action, Amount: attempt.Amount, ApprovalID: operation.ApprovalID,
		IdempotencyKey: t.idempotencyKey(operation.ID), Deadline: attempt.Deadline,
	}
}

func outcomeUnknown(dispatch Dispatch) *Refusal {
	return model.Refuse(ErrOutcomeUnknown, "attempt %q of operation %q may have taken effect; it holds %s of the budget until it is reconciled or settled",
		dispatch.AttemptID, dispatch.OperationID, dispatch.Amount)
}
