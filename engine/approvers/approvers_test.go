package approvers_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
)

var (
	refund = approvers.Requirement{Name: "refund", Version: 2, Quorum: 1}
	lead   = approvers.Reviewer{Subject: "lead"}
)

func bySubject(_ context.Context, subject string, _ approvers.Requirement) (approvers.Reviewer, error) {
	return approvers.Reviewer{Subject: subject}, nil
}

func TestMistakesInSourceCodePanic(t *testing.T) {
	for name, c := range map[string]struct {
		call func()
		want string
	}{
		"empty name":        {func() { approvers.New("", bySubject) }, "1 to 64 bytes, not 0"},
		"65 bytes":          {func() { approvers.New(strings.Repeat("a", 65), bySubject) }, "not 65"},
		"33 wide letters":   {func() { approvers.New(strings.Repeat("é", 33), bySubject) }, "not 66"},
		"no function":       {func() { approvers.New[string]("a", nil) }, "nil"},
		"zero lifetime":     {func() { approverstest.Trusting().WithProofLifetime(0) }, "Forever"},
		"negative lifetime": {func() { approverstest.Trusting().WithProofLifetime(-1) }, "Forever"},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); got == "<nil>" || !strings.Contains(got, c.want) {
					t.Errorf("panic = %s, want one with %q", got, c.want)
				}
			}()
			c.call()
		})
	}
}

func TestNamesOfOneTo64BytesAreKept(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("é", 32)} {
		if got := approvers.New(name, bySubject).Name(); got != name {
			t.Errorf("Name() = %q, want %q", got, name)
		}
	}
}

func TestGuarantee1AFailedCheckGivesOneDenialAndNoProof(t *testing.T) {
	const secret = "s3cret-credential"
	leaky := errors.New("cannot look up " + secret)
	returns := func(err error) func() error { return func() error { return err } }
	for name, c := range map[string]struct {
		verify      func() error
		want        error
		text        string
		secretCause bool
	}{
		"not authenticated": {returns(approvers.NotAuthenticated("forged")), approvers.ErrNotAuthenticated, "not authenticated: forged", false},
		"not authorized":    {returns(approvers.NotAuthorized("no scope")), approvers.ErrNotAuthorized, "not authorized: no scope", false},
		"unavailable":       {returns(approvers.Unavailable("down").WithCause(leaky)), approvers.ErrUnavailable, "unavailable: down", true},
		"wrapped denial":    {returns(fmt.Errorf("%s: %w", secret, approvers.NotAuthorized("no scope"))), approvers.ErrNotAuthorized, "not authorized: no scope", false},
		"wrapped sentinel":  {returns(fmt.Errorf("%s: %w", secret, approvers.ErrNotAuthenticated)), approvers.ErrNotAuthenticated, "not authenticated: the verifier refused the credential", true},
		"bare sentinel":     {returns(approvers.ErrNotAuthorized), approvers.ErrNotAuthorized, "not authorized: the verifier refused the credential", false},
		"unclassified":      {returns(leaky), approvers.ErrUnavailable, "unavailable: the verifier failed", true},
		"unknown kind":      {returns(&approvers.Denial{Kind: "maybe"}), approvers.ErrUnavailable, "unavailable: the verifier failed", false},
		"nil denial":        {returns((*approvers.Denial)(nil)), approvers.ErrUnavailable, "unavailable: the verifier returned a nil *Denial as its error", false},
		"time-out":          {returns(context.DeadlineExceeded), approvers.ErrUnavailable, "unavailable: the check timed out", false},
		"panic":             {func() error { panic(secret) }, approvers.ErrUnavailable, "unavailable: the verifier panicked", true},
		"panic with denial": {func() error { panic(approvers.NotAuthorized("no")) }, approvers.ErrUnavailable, "unavailable: the verifier panicked", false},
		"cause of another kind": {
			returns(approvers.Unavailable("down").WithCause(approvers.NotAuthenticated("the directory refused us"))),
			approvers.ErrUnavailable, "unavailable: down", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := approvers.New("desk", func(context.Context, string, approvers.Requirement) (approvers.Reviewer, error) {
				return lead, c.verify()
			})
			proof, err := a.Check(t.Context(), secret, refund)
			denial, ok := err.(*approvers.Denial) //nolint:errorlint // the error itself must be the denial
			if !ok || err.Error() != c.text {
				t.Fatalf("error = %T %v, want %s", err, err, c.text)
			}
			for _, kind := range []error{approvers.ErrNotAuthenticated, approvers.ErrNotAuthorized, approvers.ErrUnavailable} {
				if got := errors.Is(err, kind); got != errors.Is(c.want, kind) {
					t.Errorf("errors.Is(%v) = %v", kind, got)
				}
			}
			if got := strings.Contains(fmt.Sprint(denial.Unwrap()), secret); got != c.secretCause {
				t.Errorf("cause = %v", denial.Unwrap())
			}
			if approvers.Accept(a, proof, refund) == nil {
				t.Error("the proof was accepted")
			}
		})
	}
}

func TestCheckGivesNoProofWithoutSubjectContextOrApprovers(t *testing.T) {
	a := approverstest.Trusting()
	if _, err := a.Check(t.Context(), approvers.Reviewer{Issuer: "https://a.example"}, refund); !errors.Is(err, approvers.ErrNotAuthenticated) {
		t.Errorf("no subject: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.Check(ctx, lead, refund); !errors.Is(err, approvers.ErrUnavailable) || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	for _, none := range []*approvers.Approvers[string]{nil, {}} {
		if _, err := none.Check(t.Context(), "lead", refund); !errors.Is(err, approvers.ErrUnavailable) {
			t.Errorf("approvers %v: %v", none, err)
		}
	}
}
