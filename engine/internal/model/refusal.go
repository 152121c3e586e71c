package model

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/ram"
)

// The codes that the engine adds to those of package finite. Test for any of
// them with errors.Is.
const (
	ErrAuthorization       finite.Code = "AUTHORIZATION_ERROR"
	ErrAttributionRequired finite.Code = "ATTRIBUTION_REQUIRED"
	ErrStoreUnavailable    finite.Code = "STORE_UNAVAILABLE"
	ErrOutcomeUnknown      finite.Code = "OUTCOME_UNKNOWN"
	ErrApprovalRequired    finite.Code = "APPROVAL_REQUIRED"
	ErrApprovalRejected    finite.Code = "APPROVAL_REJECTED"
	ErrTooManyRequests     finite.Code = "TOO_MANY_REQUESTS"
	ErrRequestClosed       finite.Code = "REQUEST_CLOSED"
	ErrAlreadyAnswered     finite.Code = "ALREADY_ANSWERED"
	ErrProofRequired       finite.Code = "PROOF_REQUIRED"
	ErrProofInvalid        finite.Code = "PROOF_INVALID"
	ErrNotAuthenticated    finite.Code = "NOT_AUTHENTICATED"
	ErrNotAuthorized       finite.Code = "NOT_AUTHORIZED"
	ErrVerifierUnavailable finite.Code = "VERIFIER_UNAVAILABLE"
	ErrOverloaded          finite.Code = ram.ErrFull
	ErrRateLimited         finite.Code = "RATE_LIMITED"
	ErrAlreadyApplied      finite.Code = "ALREADY_APPLIED"
	ErrTicketInvalid       finite.Code = "TICKET_INVALID"
	ErrLimitReached        finite.Code = "LIMIT_REACHED"
	ErrMemoryFull          finite.Code = "MEMORY_FULL"
)

// A Refusal says why the engine did not do what was asked. Every error of an
// engine is one, except that of a context which ended before anything was decided.
type Refusal struct {
	Code finite.Code `json:"code"`
	// Reasons are for the caller, who may be the agent.
	Reasons []string `json:"reasons,omitempty"`
	// Requests are those that people must still answer, with APPROVAL_REQUIRED,
	// or the one they rejected, with APPROVAL_REJECTED.
	Requests []RequestRef `json:"requests,omitempty"`
	// Recorded is the earlier call that this one repeats, with ALREADY_APPLIED or OUTCOME_UNKNOWN.
	Recorded *Recorded `json:"-"`
	// RetryAfter is how long it is until there is room, with LIMIT_REACHED, or zero for never.
	RetryAfter time.Duration `json:"-"`
	// Cause is the failure of a store, authorizer, verifier or adapter behind the
	// refusal. It is for the host, not the agent.
	Cause error `json:"-"`
}

// Recorded is what is known of an earlier call.
type Recorded struct {
	OperationID string
	Outcome
	// OtherPreconditions says that the call had the same payload, but other preconditions.
	OtherPreconditions bool
}

// An Outcome is what came of an attempt.
type Outcome struct {
	Effect finite.Effect
	Cost   finite.Quantity
	// Result is optional. It goes on record, and is returned again when the call is repeated.
	Result []byte
	// Failed says that the tool ran and reported an error.
	Failed bool
}

// A RequestRef names a request. A dry run opens none, so there the id is empty.
type RequestRef struct {
	ID          string                `json:"id"`
	Requirement approvers.Requirement `json:"requirement"`
}

// Message joins the reasons. Unlike Error it leaves out the cause, so the agent may read it.
func (r *Refusal) Message() string {
	var text strings.Builder
	for i, reason := range r.Reasons {
		if i > 0 && !strings.HasSuffix(r.Reasons[i-1], ".") && !strings.HasSuffix(r.Reasons[i-1], ":") {
			text.WriteString(";")
		}
		text.WriteString(" " + reason)
	}
	return strings.TrimPrefix(text.String(), " ")
}

// Error is for the host, since it includes the cause.
func (r *Refusal) Error() string {
	text := string(r.Code) + ": " + r.Message()
	if r.Cause != nil && !strings.Contains(text, r.Cause.Error()) {
		text += " (" + r.Cause.Error() + ")"
	}
	return text
}

// Unwrap returns the code and the cause.
func (r *Refusal) Unwrap() []error {
	if r.Cause == nil {
		return []error{r.Code}
	}
	return []error{r.Code, r.Cause}
}

// CodeOf returns the code of a refusal by the engine or the core, and "" for any other error.
func CodeOf(err error) finite.Code {
	code, _ := errors.AsType[finite.Code](err)
	return code
}

// Refuse returns a refusal with one reason.
func Refuse(code finite.Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reasons: []string{fmt.Sprintf(format, args...)}}
}

// Because sets the cause.
func (r *Refusal) Because(cause error) *Refusal {
	r.Cause = cause
	return r
}

// RetryAt sets how long it is from now until a time, unless that is zero.
func (r *Refusal) RetryAt(at, now finite.Quantity) *Refusal {
	const longest = math.MaxInt64 / uint64(time.Millisecond)
	millis, _ := Min(at.Sub(now), finite.Q(longest)).Uint64()
	r.RetryAfter = time.Duration(millis) * time.Millisecond
	return r
}

// NotFound is the refusal of an id that names nothing.
func NotFound(kind, id string) *Refusal {
	return Refuse(finite.ErrNotFound, "there is no %s %.300q", kind, id)
}

// Unavailable is the refusal that a failed store causes.
func Unavailable(cause error) *Refusal {
	return Refuse(ErrStoreUnavailable, "the store failed, so nothing is permitted; try again, and expect DUPLICATE_ID if a write did arrive").Because(cause)
}

// AsRefusal converts the core's refusals. Any other error is the store's.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if core, ok := errors.AsType[*finite.Refusal](err); ok {
		return &Refusal{Code: core.Code, Reasons: []string{core.Reason}}
	}
	return Unavailable(err)
}

// RecoverAs, when deferred, turns a panic into an error.
func RecoverAs(err *error) {
	if panicked := recover(); panicked != nil {
		*err = fmt.Errorf("panic: %v", panicked)
	}
}
