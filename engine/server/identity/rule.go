package identity

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/oidc"
)

// A Rule accepts some of an issuer's tokens, and says what they get. A token has the roles and scopes of
// every rule that it matches. It may enter only the missions that all of those rules, and its own claim, allow.
type Rule struct {
	// Match has claims and their exact values, which a token must all have; see [oidc.Token.Has].
	// Where anybody can get a token, it must include a claim that a stranger cannot have:
	//
	//   - GitHub Actions: repository_id or repository_owner_id.
	//   - Google: sub, email or hd.
	//   - Kubernetes: sub, kubernetes.io.namespace or kubernetes.io.serviceaccount.uid.
	Match map[string]string `json:"match"`
	// Kind is host or agent. No rule makes a person, or makes a host of a person's or a delegated token.
	Kind  engine.Kind `json:"kind,omitzero"`
	Roles []string    `json:"roles,omitempty"`
	// Missions and Scopes are as in [StaticToken].
	Missions []string `json:"missions,omitzero"`
	Scopes   []string `json:"scopes,omitempty"`
}

// ownerClaims are the claims that tell one's own callers from strangers, where anybody can
// get a token for any audience. GitHub's names can be registered again, and its ids cannot.
var ownerClaims = map[oidc.Provider][]string{
	oidc.GitHubActions: {"repository_id", "repository_owner_id"},
	oidc.Google:        {"sub", "email", "hd"},
	oidc.Kubernetes:    {"sub", "kubernetes.io.namespace", "kubernetes.io.serviceaccount.uid"},
}

func checkRules(rules []Rule, provider oidc.Provider) error {
	if len(rules) == 0 {
		return errors.New("callers must say whose tokens are accepted, such as [{match: {sub: …}, roles: [support]}]")
	}
	for n, rule := range rules {
		if err := rule.check(ownerClaims[provider]); err != nil {
			return fmt.Errorf("callers[%d]: %w", n, err)
		}
	}
	return nil
}

func (r Rule) check(ownerClaims []string) error {
	for name, value := range r.Match {
		if value == "" || strings.Contains(value, "*") {
			return fmt.Errorf("match.%s is %q; it must be the claim's exact value, with no wildcard", name, value)
		}
	}
	switch {
	case len(r.Match) == 0:
		return errors.New("match needs a claim and its value")
	case ownerClaims != nil && !slices.ContainsFunc(ownerClaims, func(name string) bool { return r.Match[name] != "" }):
		return fmt.Errorf("match needs one of %s, or a stranger's token could meet it", strings.Join(ownerClaims, ", "))
	case r.Kind != "" && r.Kind != engine.Agent && r.Kind != engine.Host:
		return fmt.Errorf("kind is %q; it must be agent or host, or be left out. Only a token shows that its holder is a person", r.Kind)
	case r.Kind != "" && len(r.Scopes) > 0:
		return errors.New("scopes are for answering requests, which only people do")
	}
	return checkScopes(r.Scopes)
}

func (r Rule) matches(token oidc.Token) bool {
	for name, value := range r.Match {
		if !token.Has(name, value) {
			return false
		}
	}
	return true
}

// withRules returns the caller with what the rules give, in place of what the token claims.
func (c Caller) withRules(rules []Rule, token oidc.Token) (Caller, error) {
	who := &c.Principal
	who.Roles, c.scopes = nil, nil
	var kinds []engine.Kind
	for _, rule := range rules {
		if rule.matches(token) {
			kinds = append(kinds, rule.Kind)
			who.Roles = append(who.Roles, rule.Roles...)
			c.scopes = append(c.scopes, rule.Scopes...)
			who.Missions = intersectMissions(who.Missions, rule.Missions)
		}
	}
	switch {
	case len(kinds) == 0:
		return Caller{}, approvers.NotAuthenticated(fmt.Sprintf("the token for %q matches none of its issuer's callers", who.ID))
	case slices.Contains(kinds, engine.Agent):
		who.Kind = engine.Agent
	case slices.Contains(kinds, engine.Host) && !token.Person && !token.Delegated:
		who.Kind = engine.Host
	}
	slices.Sort(who.Roles)
	who.Roles, c.allScopes = slices.Compact(who.Roles), slices.Contains(c.scopes, AllScopes)
	return c, nil
}

// intersectMissions returns the missions that both lists allow. Nil allows all.
func intersectMissions(missions, limit []string) []string {
	if missions == nil {
		return slices.Clone(limit)
	}
	return slices.DeleteFunc(missions, func(id string) bool { return limit != nil && !slices.Contains(limit, id) })
}
