package finite

import "fmt"

// A Code is the stable name of a refusal. It is an error, so that
// errors.Is(err, finite.ErrBudgetExhausted) tests for it.
type Code string

func (c Code) Error() string { return string(c) }

// Codes for input that is not a command.
const (
	// ErrInputLimit means that the input is too large or too deeply nested.
	ErrInputLimit Code = "INPUT_LIMIT"
	// ErrInvalidJSON means that the input is not one JSON value.
	ErrInvalidJSON Code = "INVALID_JSON"
	// ErrDuplicateKey means that an object repeats a key. In the engine it may also mean that keys in a payload or
	// preconditions differ only by case.
	ErrDuplicateKey Code = "DUPLICATE_KEY"
	// ErrInvalidUnicode means that a string holds invalid UTF-8 or half a surrogate pair.
	ErrInvalidUnicode Code = "INVALID_UNICODE"
	// ErrUnsafeNumber means that a number cannot be kept exactly, or is a fraction where none is allowed.
	ErrUnsafeNumber Code = "UNSAFE_NUMBER"
	// ErrInvalidRecord means that the command type is unknown, or a field is unknown, missing or of the wrong form.
	ErrInvalidRecord Code = "INVALID_RECORD"
	// ErrInvalidTime means that the time is not a quantity.
	ErrInvalidTime Code = "INVALID_TIME"
	// ErrInvalidContract means that the contract has no criteria, or maxAttempts is 0.
	ErrInvalidContract Code = "INVALID_CONTRACT"
	// ErrUnsupportedCommand means that the command is for triggers or graphs.
	ErrUnsupportedCommand Code = "UNSUPPORTED_COMMAND"
)

// Codes for a command that the mission's state does not allow.
const (
	// ErrNotFound means that there is no such mission, record or request. In the bare core it may also mean that the
	// contract requires an approval and none is named.
	ErrNotFound Code = "NOT_FOUND"
	// ErrDuplicateID means that the id is already in use.
	ErrDuplicateID Code = "DUPLICATE_ID"
	// ErrExecutionBlocked means that the state of the mission or run does not allow the command, or a run is started
	// after the deadline. In the engine it may also mean that a run that the principal started is paused.
	ErrExecutionBlocked Code = "EXECUTION_BLOCKED"
	// ErrDeadline means that the mission's deadline has come, or a wait's deadline is not between now and the
	// mission's.
	ErrDeadline Code = "DEADLINE"
	// ErrPolicyCheck means that the verdict's mandatoryChecksOk is false.
	ErrPolicyCheck Code = "POLICY_CHECK_ERROR"
	// ErrPolicyDenied means that the verdict's policy is not ALLOW.
	ErrPolicyDenied Code = "POLICY_DENIED"
	// ErrAuthorityStale means that the verdict is older than the contract allows, or is dated in the future.
	ErrAuthorityStale Code = "AUTHORITY_STALE"
	// ErrSubjectMismatch means that the grant is for another subject.
	ErrSubjectMismatch Code = "SUBJECT_MISMATCH"
	// ErrAuthorityDenied means that a grant in the chain is revoked, outside its validity or does not list the action;
	// or a new grant exceeds its parent or the contract. In the engine it may also mean that the policy or a mandatory
	// check refused, or the reviewer is the requester or is not a person.
	ErrAuthorityDenied Code = "AUTHORITY_DENIED"
	// ErrAuthorityIndeterminate means that a new grant has another profile, or is never valid.
	ErrAuthorityIndeterminate Code = "AUTHORITY_INDETERMINATE"
	// ErrApprovalInvalid means that the approval is withdrawn, has expired, or is for another run or action. In the
	// engine it may also mean that it is for another requester or a smaller amount, or does not cover what the policy
	// now requires.
	ErrApprovalInvalid Code = "APPROVAL_INVALID"
	// ErrApprovalConsumed means that the approval has served all its uses.
	ErrApprovalConsumed Code = "APPROVAL_CONSUMED"
	// ErrBudgetExhausted means that the amount is more than the mission has left.
	ErrBudgetExhausted Code = "BUDGET_EXHAUSTED"
	// ErrGrantBudgetExhausted means that the amount is more than the grant, or an ancestor, has left.
	ErrGrantBudgetExhausted Code = "GRANT_BUDGET_EXHAUSTED"
	// ErrRevisionConflict means that the expected plan, verification revision or mission revision is not the current
	// one.
	ErrRevisionConflict Code = "REVISION_CONFLICT"
	// ErrUnsettledWork means that work is outstanding, so the run cannot complete or the mission cannot close.
	ErrUnsettledWork Code = "UNSETTLED_WORK"
	// ErrUnsafeRetry means that the operation is not known to have had no effect.
	ErrUnsafeRetry Code = "UNSAFE_RETRY"
	// ErrRetryLimit means that the operation has had maxAttempts attempts.
	ErrRetryLimit Code = "RETRY_LIMIT"
	// ErrAttemptState means that a dispatch names an attempt that is not PREPARED, or an outcome names one that was
	// never dispatched.
	ErrAttemptState Code = "ATTEMPT_STATE"
	// ErrStaleOwner means that the attempt was prepared in an earlier segment of the run.
	ErrStaleOwner Code = "STALE_OWNER"
	// ErrResultConflict means that the attempt is already settled with another effect or cost.
	ErrResultConflict Code = "RESULT_CONFLICT"
	// ErrExposureExceeded means that the cost is above what the attempt reserved. The engine counts the excess as
	// spent, and admits nothing more on that grant.
	ErrExposureExceeded Code = "EXPOSURE_EXCEEDED"
	// ErrCorrelationMismatch means that the correlation is not the wait's.
	ErrCorrelationMismatch Code = "CORRELATION_MISMATCH"
	// ErrWaitExpired means that the wait was canceled, or its deadline has come.
	ErrWaitExpired Code = "WAIT_EXPIRED"
	// ErrInvalidJoin means that the join lists no waits, or another run's.
	ErrInvalidJoin Code = "INVALID_JOIN"
	// ErrJoinPending means that too few of the waits are satisfied.
	ErrJoinPending Code = "JOIN_PENDING"
	// ErrInvalidTransition means that the run cannot move to that state from its present one.
	ErrInvalidTransition Code = "INVALID_TRANSITION"
	// ErrInvalidWait means that the run has an open attempt or no pending wait, so it cannot be WAITING.
	ErrInvalidWait Code = "INVALID_WAIT"
	// ErrCriteriaMismatch means that the results are not exactly the contract's criteria.
	ErrCriteriaMismatch Code = "CRITERIA_MISMATCH"
	// ErrVerificationNotPassed means that the verification to be accepted is not PASSED.
	ErrVerificationNotPassed Code = "VERIFICATION_NOT_PASSED"
)

// A Refusal says why input or a command was turned down. Its reason names
// fields and compares ids, amounts and times, but never quotes a payload's
// values, so it is safe to log.
type Refusal struct {
	Code   Code
	Reason string
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Reason }

// Unwrap returns the code.
func (r *Refusal) Unwrap() error { return r.Code }

func refuse(code Code, format string, args ...any) error {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// quote bounds text that has not passed a length check yet.
func quote(text string) string {
	if len(text) > 120 {
		return fmt.Sprintf("%.100q…", text)
	}
	return fmt.Sprintf("%q", text)
}
