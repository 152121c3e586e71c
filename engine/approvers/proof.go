package approvers

import (
	"fmt"
	"time"
)

// Proof shows that a credential was checked for one requirement. Only
// [Approvers.Check] makes one. It cannot be changed, and means nothing outside
// the process that made it.
type Proof struct {
	madeBy      *identity
	madeAt      time.Time
	reviewer    Reviewer
	requirement Requirement
}

// Reviewer returns a copy of whom the credential identified.
func (p Proof) Reviewer() Reviewer { return p.reviewer.clone() }

// Requirement returns what the credential was checked for.
func (p Proof) Requirement() Requirement { return p.requirement }

// Verifier returns the name of the approvers that made p, or "" for a zero Proof.
func (p Proof) Verifier() string {
	if p.madeBy == nil {
		return ""
	}
	return p.madeBy.name
}

// Accept returns nil if an engine that holds by may take p as an answer to r.
// Otherwise it returns the first that applies of [*NoApproversError],
// [*OtherApproversError], [*OtherRequirementError] and [*ProofExpiredError].
// The quorum plays no part, since it says nothing of who may answer.
func Accept(by Authority, p Proof, r Requirement) error {
	if by == nil {
		return &NoApproversError{}
	}
	id, lifetime := by.terms()
	if id == nil {
		return &NoApproversError{}
	}
	if p.madeBy != id {
		return &OtherApproversError{Verifier: p.Verifier()}
	}
	if p.requirement.Name != r.Name || p.requirement.Version != r.Version {
		return &OtherRequirementError{Proof: p.requirement, Request: r}
	}
	if age := time.Since(p.madeAt); age > lifetime {
		return &ProofExpiredError{Age: age, Lifetime: lifetime}
	}
	return nil
}

// NoApproversError means that the engine was given no approvers.
type NoApproversError struct{}

func (*NoApproversError) Error() string {
	return "the engine has no approvers and so takes no answers; set Approvers in its Config"
}

// OtherApproversError means that the engine's approvers did not make the proof.
type OtherApproversError struct {
	// Verifier names those that did. It is empty for a zero Proof.
	Verifier string
}

func (e *OtherApproversError) Error() string {
	if e.Verifier == "" {
		return "the proof is empty; get one from Check on the engine's approvers"
	}
	return fmt.Sprintf("the proof was made by other approvers (%q) than the engine's; call approvers.New once and use that value for both the engine and Check", e.Verifier)
}

// OtherRequirementError means that the proof was checked for another name or
// version than the request waits for.
type OtherRequirementError struct {
	Proof, Request Requirement
}

func (e *OtherRequirementError) Error() string {
	return fmt.Sprintf("the proof is for %q version %d, but the request needs %q version %d; call Check with the request's requirement",
		e.Proof.Name, e.Proof.Version, e.Request.Name, e.Request.Version)
}

// ProofExpiredError means that the proof is older than the engine's approvers allow.
type ProofExpiredError struct {
	Age, Lifetime time.Duration
}

func (e *ProofExpiredError) Error() string {
	return fmt.Sprintf("the proof is %v old and its lifetime is %v; call Check just before answering, or allow longer with WithProofLifetime", e.Age, e.Lifetime)
}
