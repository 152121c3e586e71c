package scenario

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

// A lister is an authorizer that can say what a case without a contract is about.
type lister interface {
	Listing() policy.Listing
}

var (
	defaultBudget, _ = finite.ParseQuantity("1000000000000000000000000000000")
	defaultDeadline  = finite.Millis(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
)

// defaultContract returns the contract of a case that gives none. The mission has the case's name.
func defaultContract(c *Case, listing policy.Listing) (finite.Contract, error) {
	if len(listing.Capabilities) == 0 {
		return finite.Contract{}, errorAt(c.Position, `the case needs "contract", since the policy lists no capability in writ/permissions/data.json`)
	}
	name := []rune(cmp.Or(c.Name, "scenario"))
	mission := string(name[:min(len(name), finite.MaxTextRunes)])
	return finite.NewContract(mission, defaultBudget, defaultDeadline, listing.Capabilities, listing.Resources), nil
}

// grantAgents gives each agent a grant, with its own id, over the whole contract. The policy is
// not asked. The sender is recorded as an owner, so that a replay finds nothing out of place.
func (b *engineBackend) grantAgents(ctx context.Context, contract finite.Contract) error {
	owner := engine.Principal{ID: playerHost.ID, Kind: engine.Human, Roles: b.listing.OwnerRoles}
	for _, id := range slices.Sorted(maps.Keys(b.principals)) {
		if b.principals[id].Kind != engine.Agent {
			continue
		}
		if _, err := b.engine.Apply(withoutPolicy(ctx), owner, b.mission, &finite.IssueGrant{Grant: contract.NewGrant(id, id, contract.Budget)}); err != nil {
			return err
		}
	}
	return nil
}
