package scenario

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

// ContractStep is the Step of the result that says whether a case's contract was accepted.
const ContractStep = -1

// A Result is what came of one step. Its texts may hold anything that the scenario does.
type Result struct {
	Case *Case
	// Step counts from 0.
	Step     int
	Position Position
	// Who is the principal's id, and What says in words what they did.
	Who, What string
	// Code is empty if the step was accepted.
	Code    finite.Code
	Reasons []string
	// Cause is the failure of the policy or the store behind a refusal.
	Cause error
	// Approver gave the approval that an accepted call, admit, retry or dispatch relied on, or the last answer that it needed.
	Approver string
	// Outcome says in words where an accepted call or finish step left its call.
	Outcome string

	Revision uint64
	// Budgets are the mission's, then that of any grant that the step drew on.
	// They are left out for a case without a contract.
	Budgets []Budget
	// State is the whole mission, if [Player.WithState] is set.
	State jsontext.Value
	// Explanations are those of each decision that the step took, in order, if [Player.Explain] is set.
	Explanations []*policy.Explanation
	// Mismatches say how the result differs from what the scenario expects.
	Mismatches []*Error

	// operationID is the call that the step began or finished.
	operationID string
	began       bool
}

// A Budget is a limit and what is neither spent nor reserved of it.
type Budget struct {
	// Grant is empty for the mission's budget.
	Grant       string
	Left, Limit finite.Quantity
}

// MarshalJSON writes the line that `writ run --json` prints.
func (r Result) MarshalJSON() ([]byte, error) {
	line := struct {
		Case         string                `json:"case"`
		Step         *int                  `json:"step"`
		Code         *finite.Code          `json:"code"`
		Reasons      []string              `json:"reasons"`
		Revision     *uint64               `json:"revision,string"`
		State        jsontext.Value        `json:"state,omitzero"`
		Explanations []*policy.Explanation `json:"explanations,omitempty"`
	}{Case: r.Case.Name, Reasons: r.Reasons, State: r.State, Explanations: r.Explanations}
	if r.Step != ContractStep {
		line.Step, line.Revision = &r.Step, &r.Revision
	}
	if r.Code != "" {
		line.Code = &r.Code
	}
	return json.Marshal(line, jsontext.AllowInvalidUTF8(true))
}

// checkRefusal notes a refusal, and whether the step expected it. It returns any other error.
func (r *Result) checkRefusal(outcome error, want finite.Code, at Position) error {
	if refusal, ok := errors.AsType[*engine.Refusal](outcome); ok {
		r.Code, r.Reasons = refusal.Code, refusal.Reasons
		if r.Code == engine.ErrAuthorization || r.Code == engine.ErrStoreUnavailable {
			r.Cause = refusal.Cause
		}
	} else if refusal, ok := errors.AsType[*finite.Refusal](outcome); ok {
		r.Code, r.Reasons = refusal.Code, []string{refusal.Reason}
	} else if outcome != nil {
		return outcome
	}
	switch {
	case r.Code == want:
	case want == "":
		r.mismatch(at, fmt.Sprintf("expected it to be accepted, but got %s", r.Code))
	case r.Code == "":
		r.mismatch(at, fmt.Sprintf("expected %s, but it was accepted", want))
	default:
		r.mismatch(at, fmt.Sprintf("expected %s, but got %s", want, r.Code))
	}
	return nil
}

func (r *Result) mismatch(at Position, how string) {
	r.Mismatches = append(r.Mismatches, &Error{Position: at, Cause: how})
}

// noteState notes what the state, after a step, says about the step's command.
func (r *Result) noteState(state *finite.State, command finite.Command) {
	r.Revision = state.Summary.Revision
	operation := operationOf(state, command, r.operationID)
	if approval := state.Approvals[operation.ApprovalID]; approval != nil && r.Code == "" && (r.began || command != nil && finite.VerdictOf(command) != nil) {
		r.Approver = approval.Approver
	}
	if r.Case.contract == nil {
		return
	}
	limit := state.Contract.Budget
	r.Budgets = []Budget{{Left: limit.Sub(state.Summary.Spent.Add(state.Summary.Reserved)), Limit: limit}}
	if admit, ok := command.(*finite.Admit); ok {
		operation.GrantID = admit.GrantID
	}
	if grant := state.Grants[operation.GrantID]; grant != nil {
		r.Budgets = append(r.Budgets, Budget{Grant: grant.ID, Left: grant.Left(), Limit: grant.Limit})
	}
}

// operationOf returns the operation that a command is about, or else that with the id, or the zero value.
func operationOf(state *finite.State, command finite.Command, operationID string) finite.Operation {
	var attemptID string
	switch c := command.(type) {
	case *finite.Admit:
		operationID = c.OperationID
	case *finite.Retry:
		operationID = c.OperationID
	case *finite.Dispatch:
		attemptID = c.AttemptID
	case *finite.Settle:
		attemptID = c.AttemptID
	}
	if attempt := state.Attempts[attemptID]; attempt != nil {
		operationID = attempt.OperationID
	}
	if operation := state.Operations[operationID]; operation != nil {
		return *operation
	}
	return finite.Operation{}
}
