// Package identity tells who holds a bearer token: a static one that is listed by
// its hash, or a token from an OpenID Connect issuer.
//
// Make [Identities] from a [Config]. Give them to the server, and their approvers to the engine:
//
//	identities, err := identity.New(identity.Config{Tokens: []identity.StaticToken{{Hash: hash, Subject: "support-bot"}}})
//	e, err := engine.New(engine.Config{Store: store, Authorizer: authorizer, Approvers: identities.Approvers()})
//
// Nobody is human by default. A caller is human only if their static token is
// listed as a person's, or their token is a person's own at the one issuer of people.
//
// A principal's id is "issuer#subject", so no issuer can speak for another's callers.
// An issuer's tokens are not checked for revocation, so keep their lifetimes short.
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/oidc"
)

// Config lists the ways to authenticate. At least one is required.
type Config struct {
	// Tokens identify anyone by a random token.
	Tokens []StaticToken `json:"tokens"`
	// OIDC is the only issuer of people, since a person with two ids could approve their own request.
	OIDC *OIDC `json:"oidc"`
	// Workloads are further issuers, of agents and hosts only. No issuer may be listed twice.
	Workloads []Workload `json:"workloads"`
	// MoreTokens, if set, says whom a token stands for that is not listed. Its Hash is ignored.
	MoreTokens func(token string) (StaticToken, bool) `json:"-"`
	// MoreRoles, if set, adds to a caller's roles each time they are identified.
	MoreRoles func(engine.Principal) []string `json:"-"`
}

// Identities authenticate callers and check answers. They are safe for concurrent use.
type Identities struct {
	static     map[string]StaticToken
	issuers    []*issuer
	people     *issuer
	moreRoles  func(engine.Principal) []string
	moreTokens func(token string) (StaticToken, bool)
	approvers  *approvers.Approvers[string]
}

// New validates config. It makes no network call.
func New(config Config) (*Identities, error) {
	if len(config.Tokens) == 0 && config.OIDC == nil && len(config.Workloads) == 0 {
		return nil, errors.New("there is no way to authenticate callers: set oidc, or list tokens made by `writ token`")
	}
	i := &Identities{static: map[string]StaticToken{}, moreRoles: config.MoreRoles, moreTokens: config.MoreTokens}
	if config.OIDC != nil {
		people, err := config.OIDC.issuer()
		if err != nil {
			return nil, err
		}
		i.people, i.issuers = people, []*issuer{people}
	}
	for n, workload := range config.Workloads {
		next, err := workload.issuer()
		if err == nil && i.issuerOf(approvers.PrincipalID(workload.Issuer, "")) != nil {
			err = fmt.Errorf("the issuer %q is listed already, so the two would share principals", workload.Issuer)
		}
		if err != nil {
			return nil, fmt.Errorf("workloads[%d]: %w", n, err)
		}
		i.issuers = append(i.issuers, next)
	}
	for n, token := range config.Tokens {
		token.Hash = strings.ToLower(token.Hash)
		if err := cmp.Or(token.check(), i.checkPerson(token)); err != nil {
			return nil, fmt.Errorf("tokens[%d]: %w", n, err)
		}
		if _, repeated := i.static[token.Hash]; repeated {
			return nil, fmt.Errorf("tokens[%d]: an earlier token has the same hash", n)
		}
		i.static[token.Hash] = token
	}
	i.approvers = approvers.New("bearer", func(ctx context.Context, token string, r approvers.Requirement) (approvers.Reviewer, error) {
		caller, err := i.Identify(ctx, token)
		if err != nil {
			return approvers.Reviewer{}, err
		}
		return caller.reviewer(r)
	})
	return i, nil
}

// Approvers returns the one value to give both to [engine.Config] and to
// [engine.Prove]. Its credential is a token without the "Bearer " prefix.
func (i *Identities) Approvers() *approvers.Approvers[string] { return i.approvers }

// Verifier returns the verifier of people's tokens, for a sign-in, or nil if they have no issuer.
func (i *Identities) Verifier() *oidc.Verifier {
	if i.people == nil {
		return nil
	}
	return i.people.verifier
}

// Authenticate returns the principal that holds a token. Its error is always an
// [*approvers.Denial].
func (i *Identities) Authenticate(ctx context.Context, token string) (engine.Principal, error) {
	caller, err := i.Identify(ctx, token)
	return caller.Principal, err
}

// Identify is [Identities.Authenticate] that also tells what the token may answer.
func (i *Identities) Identify(ctx context.Context, token string) (caller Caller, err error) {
	// The look-up need not take constant time, since its timing could reveal only a hash.
	static, listed := i.static[Hash(token)]
	if !listed && i.moreTokens != nil {
		static, listed = i.moreTokens(token)
	}
	switch {
	case token == "":
		err = approvers.NotAuthenticated("there is no bearer token")
	case listed:
		caller, err = static.caller()
	case len(i.issuers) == 0 || strings.HasPrefix(token, tokenPrefix):
		err = approvers.NotAuthenticated("the token is not known")
	default:
		caller, err = i.verify(ctx, token)
	}
	if err != nil {
		return Caller{}, err
	}
	if i.moreRoles != nil {
		caller.Principal.Roles = append(caller.Principal.Roles, i.moreRoles(caller.Principal)...)
	}
	return caller, nil
}

// verify has a token checked by the issuer that it names, and by no other.
func (i *Identities) verify(ctx context.Context, token string) (Caller, error) {
	chosen := 0 // A token that names no issuer goes to the first, which says what is wrong with it.
	if len(i.issuers) > 1 {
		if named := unverifiedIssuer(token); named != "" {
			chosen = slices.IndexFunc(i.issuers, func(listed *issuer) bool { return listed.Issuer == named })
		}
	}
	if chosen < 0 {
		return Caller{}, approvers.NotAuthenticated("the token's issuer is none of those in oidc and workloads")
	}
	return i.issuers[chosen].caller(ctx, token)
}

// issuerOf returns the issuer whose principal an id is, or could be mistaken for.
func (i *Identities) issuerOf(id string) *issuer {
	named, _, _ := strings.Cut(id, "#")
	for _, listed := range i.issuers {
		if approvers.MayBeSame(named+"#", approvers.PrincipalID(listed.Issuer, "")) {
			return listed
		}
	}
	return nil
}

// A Caller is the holder of a valid token.
type Caller struct {
	Principal engine.Principal
	// Expires is zero for a token that never does.
	Expires time.Time

	issuer, subject string
	scopes          []string
	allScopes       bool
}

// MayAnswer reports whether the caller's token can prove an answer to r. Whether
// the answer counts is then up to the policy.
func (c Caller) MayAnswer(r approvers.Requirement) bool {
	_, err := c.reviewer(r)
	return err == nil
}

func (c Caller) reviewer(r approvers.Requirement) (approvers.Reviewer, error) {
	who := c.Principal
	switch {
	case who.Kind != engine.Human:
		return approvers.Reviewer{}, approvers.NotAuthorized(fmt.Sprintf("only a person may answer, and the token for %q is of kind %s", who.ID, who.Kind))
	case !c.allScopes && !slices.Contains(c.scopes, r.Scope()):
		return approvers.Reviewer{}, approvers.NotAuthorized(fmt.Sprintf("the token for %q lacks the scope %q", who.ID, r.Scope()))
	}
	return approvers.Reviewer{
		Issuer: c.issuer, Subject: c.subject,
		Roles: slices.Clone(who.Roles), Attributes: maps.Clone(who.Attributes), Missions: slices.Clone(who.Missions),
	}, nil
}
