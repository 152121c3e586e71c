package engine

import (
	"slices"

	"github.com/writ/writ/engine/approvers"
)

// A Kind says what sort of party a principal is.
type Kind string

// The kinds of principal.
const (
	Human Kind = "human"
	Agent Kind = "agent"
	Host  Kind = "host"
)

// A Principal is a caller whom the host has authenticated. Nothing in a command
// can change it. It goes into the journal, so it must hold no secret.
type Principal struct {
	// ID is the same for one party however they sign in; see [approvers.PrincipalID].
	ID         string            `json:"id"`
	Kind       Kind              `json:"kind"`
	Roles      []string          `json:"roles"`
	Attributes map[string]string `json:"attributes,omitempty"`
	// Missions confines the principal to those listed. Nil is no limit, and an
	// empty list allows none.
	Missions []string `json:"missions,omitzero"`
}

// PrincipalOf returns the principal that a reviewer answers as.
func PrincipalOf(reviewer approvers.Reviewer) Principal {
	kind := Human
	if reviewer.Automated {
		kind = Agent
	}
	return Principal{ID: reviewer.ID(), Kind: kind, Roles: reviewer.Roles, Attributes: reviewer.Attributes, Missions: reviewer.Missions}
}

func (p Principal) mayEnter(mission string) bool {
	return p.Missions == nil || slices.Contains(p.Missions, mission)
}
