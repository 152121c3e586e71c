package approvers

import (
	"context"
	"errors"
)

// DenialKind says why a credential was refused.
type DenialKind string

const (
	// KindNotAuthenticated means that the credential identifies nobody (HTTP 401).
	KindNotAuthenticated DenialKind = "not authenticated"
	// KindNotAuthorized means that its holder may not give this answer (HTTP 403).
	KindNotAuthorized DenialKind = "not authorized"
	// KindUnavailable means that it could not be checked just now (HTTP 503).
	KindUnavailable DenialKind = "unavailable"
)

// Each of these matches, under [errors.Is], every [*Denial] of its kind.
var (
	ErrNotAuthenticated = errors.New(string(KindNotAuthenticated))
	ErrNotAuthorized    = errors.New(string(KindNotAuthorized))
	ErrUnavailable      = errors.New(string(KindUnavailable))
)

// Denial is the refusal of a credential.
type Denial struct {
	Kind DenialKind
	// Reason goes into the journal and logs, so it never holds the credential.
	Reason string

	cause error
}

// NotAuthenticated refuses a credential that is absent, malformed, forged,
// expired or meant for someone else.
func NotAuthenticated(reason string) *Denial {
	return &Denial{Kind: KindNotAuthenticated, Reason: reason}
}

// NotAuthorized refuses a genuine credential that does not cover the requirement.
func NotAuthorized(reason string) *Denial {
	return &Denial{Kind: KindNotAuthorized, Reason: reason}
}

// Unavailable reports that no decision was possible, and that a retry may help.
func Unavailable(reason string) *Denial {
	return &Denial{Kind: KindUnavailable, Reason: reason}
}

// WithCause returns a copy of d that unwraps to cause. The cause's text stays
// out of Reason and Error. A cause that is itself a denial is kept only as text,
// so that [errors.Is] finds one kind.
func (d *Denial) WithCause(cause error) *Denial {
	for _, kind := range []error{ErrNotAuthenticated, ErrNotAuthorized, ErrUnavailable} {
		if errors.Is(cause, kind) {
			cause = errors.New(cause.Error())
		}
	}
	return &Denial{Kind: d.Kind, Reason: d.Reason, cause: cause}
}

func (d *Denial) Error() string {
	if d.Reason == "" {
		return string(d.Kind)
	}
	return string(d.Kind) + ": " + d.Reason
}

// Unwrap returns the cause, if any. Its text may quote the credential.
func (d *Denial) Unwrap() error { return d.cause }

// Is reports whether target is the Err variable of d's kind.
func (d *Denial) Is(target error) bool { return d != nil && target == d.Kind.sentinel() }

func (k DenialKind) sentinel() error {
	switch k {
	case KindNotAuthenticated:
		return ErrNotAuthenticated
	case KindNotAuthorized:
		return ErrNotAuthorized
	case KindUnavailable:
		return ErrUnavailable
	}
	return nil
}

// asDenial returns the denial that a verifier's error stands for. It never takes a reason from an
// error's text, which may quote the credential.
func asDenial(err error) *Denial {
	if denial, ok := errors.AsType[*Denial](err); ok {
		if denial == nil {
			return Unavailable("the verifier returned a nil *Denial as its error")
		}
		if denial.Kind.sentinel() != nil {
			return denial
		}
	}
	switch {
	case errors.Is(err, ErrNotAuthenticated):
		return NotAuthenticated("the verifier refused the credential").WithCause(err)
	case errors.Is(err, ErrNotAuthorized):
		return NotAuthorized("the verifier refused the credential").WithCause(err)
	case errors.Is(err, context.DeadlineExceeded):
		return Unavailable("the check timed out").WithCause(err)
	case errors.Is(err, context.Canceled):
		return Unavailable("the check was cancelled").WithCause(err)
	}
	return Unavailable("the verifier failed").WithCause(err)
}
