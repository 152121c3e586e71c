package finite

import "fmt"

// A Code is the stable name of a refusal. It is an error, so that
// errors.Is(err, finite.ErrBudgetExhausted) tests for it.
type Code string

func (c Code) Error() string { return string(c) }

// Codes for input that is not a command.
const (
	ErrInputLimit         Code = "INPUT_LIMIT"
	ErrInvalidJSON        Code = "INVALID_JSON"
	ErrDuplicateKey       Code = "DUPLICATE_KEY"
	ErrInvalidUnicode     Code = "INVALID_UNICODE"
	ErrUnsafeNumber       Code = "UNSAFE_NUMBER"
	ErrInvalidRecord      Code = "INVALID_RECORD"
	ErrInvalidTime        Code = "INVALID_TIME"
	ErrInvalidContract    Code = "INVALID_CONTRACT"
	ErrUnsupportedCommand Code = "UNSUPPORTED_COMMAND"
)

// Codes for a command that the mission's state does not allow.
const (
	ErrNotFound               Code = "NOT_FOUND"
	ErrDuplicateID            Code = "DUPLICATE_ID"
	ErrExecutionBlocked       Code = "EXECUTION_BLOCKED"
	ErrDeadline               Code = "DEADLINE"
	ErrPolicyCheck            Code = "POLICY_CHECK_ERROR"
	ErrPolicyDenied           Code = "POLICY_DENIED"
	ErrAuthorityStale         Code = "AUTHORITY_STALE"
	ErrSubjectMismatch        Code = "SUBJECT_MISMATCH"
	ErrAuthorityDenied        Code = "AUTHORITY_DENIED"
	ErrAuthorityIndeterminate Code = "AUTHORITY_INDETERMINATE"
	ErrApprovalInvalid        Code = "APPROVAL_INVALID"
	ErrApprovalConsumed       Code = "APPROVAL_CONSUMED"
	ErrBudgetExhausted        Code = "BUDGET_EXHAUSTED"
	ErrGrantBudgetExhausted   Code = "GRANT_BUDGET_EXHAUSTED"
	ErrRevisionConflict       Code = "REVISION_CONFLICT"
	ErrUnsettledWork          Code = "UNSETTLED_WORK"
	ErrUnsafeRetry            Code = "UNSAFE_RETRY"
	ErrRetryLimit             Code = "RETRY_LIMIT"
	ErrAttemptState           Code = "ATTEMPT_STATE"
	ErrStaleOwner             Code = "STALE_OWNER"
	ErrResultConflict         Code = "RESULT_CONFLICT"
	ErrExposureExceeded       Code = "EXPOSURE_EXCEEDED"
	ErrCorrelationMismatch    Code = "CORRELATION_MISMATCH"
	ErrWaitExpired            Code = "WAIT_EXPIRED"
	ErrInvalidJoin            Code = "INVALID_JOIN"
	ErrJoinPending            Code = "JOIN_PENDING"
	ErrInvalidTransition      Code = "INVALID_TRANSITION"
	ErrInvalidWait            Code = "INVALID_WAIT"
	ErrCriteriaMismatch       Code = "CRITERIA_MISMATCH"
	ErrVerificationNotPassed  Code = "VERIFICATION_NOT_PASSED"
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
