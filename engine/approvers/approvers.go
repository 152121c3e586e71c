// Package approvers checks who answers a request for approval.
//
// A host calls [New] once, at start-up, and gives the result both to its engine
// and to the code that receives answers. That code passes each credential to
// [Approvers.Check] and hands the resulting [Proof] to the engine, which takes
// it only if it is fresh, comes from the engine's own approvers and was checked
// for the requirement that the request waits for.
//
//	people := approvers.New("sessions", verifySession)
//	writ, err := engine.New(engine.Config{Store: store, Authorizer: rules, Approvers: people})
//	proof, err := people.Check(ctx, session, request.Requirement)
package approvers

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"time"
)

const (
	// DefaultProofLifetime is how long a proof is good for unless
	// [Approvers.WithProofLifetime] says otherwise.
	DefaultProofLifetime = 60 * time.Second
	// Forever is the lifetime of proofs that never expire.
	Forever time.Duration = math.MaxInt64

	maxNameBytes = 64
)

// identity is compared by address, so it cannot be copied from a name.
type identity struct{ name string }

// Approvers turn a credential of type C, such as a bearer token or a session,
// into a [Proof]. They are safe for concurrent use if their verify function is.
type Approvers[C any] struct {
	identity *identity
	lifetime time.Duration
	verify   func(context.Context, C, Requirement) (Reviewer, error)
}

// New makes approvers that are distinct from all others, whatever their name.
// The name is recorded with every answer. New panics unless it has 1 to 64
// bytes and verify is not nil.
//
// verify authenticates the credential and decides whether it may answer the
// requirement. It refuses with a [*Denial], whose reason must not quote the
// credential. It runs on the caller's goroutine, so it must bound its own
// network calls.
func New[C any](name string, verify func(ctx context.Context, credential C, r Requirement) (Reviewer, error)) *Approvers[C] {
	if name == "" || len(name) > maxNameBytes {
		panic(fmt.Sprintf("approvers.New: the name must have 1 to %d bytes, not %d", maxNameBytes, len(name)))
	}
	if verify == nil {
		panic("approvers.New: the verify function is nil")
	}
	return &Approvers[C]{identity: &identity{name}, lifetime: DefaultProofLifetime, verify: verify}
}

// Name returns the name given to [New].
func (a *Approvers[C]) Name() string {
	if id, _ := a.terms(); id != nil {
		return id.name
	}
	return ""
}

// WithProofLifetime returns the same approvers with another lifetime, and
// leaves a as it was. Each accepts the other's proofs; the lifetime that counts
// is that of the value the engine holds. It panics unless d is positive.
func (a *Approvers[C]) WithProofLifetime(d time.Duration) *Approvers[C] {
	if d <= 0 {
		panic(fmt.Sprintf("approvers: the proof lifetime must be positive, not %v; use approvers.Forever for no limit", d))
	}
	changed := *a
	changed.lifetime = d
	return &changed
}

// Check verifies a credential for one answer to r. Its error is always a
// [*Denial]. If verify panics, or fails without saying which denial it means,
// the kind is [KindUnavailable] and the cause is kept out of the reason.
func (a *Approvers[C]) Check(ctx context.Context, credential C, r Requirement) (proof Proof, err error) {
	id, _ := a.terms()
	if id == nil {
		return Proof{}, Unavailable("there are no approvers; make them with approvers.New")
	}
	defer func() {
		if value := recover(); value != nil {
			cause := fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			proof, err = Proof{}, Unavailable("the verifier panicked").WithCause(cause)
		}
	}()
	if err := ctx.Err(); err != nil {
		return Proof{}, asDenial(err)
	}
	reviewer, err := a.verify(ctx, credential, r)
	if err != nil {
		return Proof{}, asDenial(err)
	}
	if reviewer.Subject == "" {
		return Proof{}, NotAuthenticated("the credential names no subject")
	}
	return Proof{madeBy: id, madeAt: time.Now(), reviewer: reviewer.clone(), requirement: r}, nil
}

// Authority is any [*Approvers], whatever its type of credential. It is what an
// engine holds in order to call [Accept].
type Authority interface {
	Name() string
	terms() (*identity, time.Duration)
}

func (a *Approvers[C]) terms() (*identity, time.Duration) {
	if a == nil {
		return nil, 0
	}
	return a.identity, a.lifetime
}
