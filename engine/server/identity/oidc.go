package identity

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/oidc"
)

// OIDC says whose access tokens are accepted, and how their claims are read.
// Claims are named as for [oidc.Token.Claim].
type OIDC struct {
	// Issuer, Audience, PersonClients and RolesClaim are as in [oidc.Config].
	Issuer        string   `json:"issuer"`
	Audience      string   `json:"audience"`
	PersonClients []string `json:"person_clients"`
	RolesClaim    string   `json:"roles_claim"`
	// HostClients are the OAuth clients whose tokens are a host's. Any other token
	// that is not a person's is an agent's, and so is every delegated one.
	HostClients []string `json:"host_clients"`
	// KindClaim, if set, names a claim that holds human, agent or host. Where
	// present it overrides the client's kind, but cannot make a token a person's.
	KindClaim string `json:"kind_claim"`
	// MissionsClaim names the claim that confines a token to some missions. The
	// default is "missions". A token without it is not confined.
	MissionsClaim string `json:"missions_claim"`
	// AttributeClaims names the string claim behind each attribute.
	AttributeClaims map[string]string `json:"attribute_claims"`
	HTTPClient      *http.Client      `json:"-"`
}

func (o *OIDC) verifier() (*oidc.Verifier, error) {
	for _, client := range o.HostClients {
		if client == "" || slices.Contains(o.PersonClients, client) {
			return nil, fmt.Errorf("oidc: host client %q is empty, or is also one that people sign in through", client)
		}
	}
	return oidc.NewVerifier(oidc.Config{
		Issuer: o.Issuer, Audience: o.Audience, PersonClients: o.PersonClients, RolesClaim: o.RolesClaim, HTTPClient: o.HTTPClient,
	})
}

func (o *OIDC) caller(ctx context.Context, verifier *oidc.Verifier, raw string) (Caller, error) {
	token, err := verifier.Verify(ctx, raw)
	if err != nil {
		return Caller{}, err
	}
	who := engine.Principal{ID: token.ID(), Roles: token.Roles}
	if who.Kind, err = o.kind(token); err != nil {
		return Caller{}, err
	}
	if who.Missions, err = token.Strings(cmp.Or(o.MissionsClaim, "missions")); err != nil {
		return Caller{}, err
	}
	if who.Attributes, err = o.attributes(token); err != nil {
		return Caller{}, err
	}
	return Caller{Principal: who, Expires: token.Expiry, issuer: token.Issuer, subject: token.Subject, scopes: token.Scopes}, nil
}

func (o *OIDC) kind(token oidc.Token) (engine.Kind, error) {
	kind := engine.Agent
	if token.Person {
		kind = engine.Human
	} else if slices.Contains(o.HostClients, token.Client) {
		kind = engine.Host
	}
	if o.KindClaim != "" {
		if _, err := token.Claim(o.KindClaim, &kind); err != nil {
			return "", err
		}
		if !isKind(kind) {
			return "", approvers.NotAuthenticated(fmt.Sprintf("the token's %q claim is not human, agent or host", o.KindClaim))
		}
	}
	delegated, err := token.Claim("act", new(jsontext.Value))
	if delegated || kind == engine.Human && !token.Person {
		kind = engine.Agent
	}
	return kind, err
}

func (o *OIDC) attributes(token oidc.Token) (map[string]string, error) {
	var attributes map[string]string
	for name, claim := range o.AttributeClaims {
		var value string
		found, err := token.Claim(claim, &value)
		if err != nil {
			return nil, err
		}
		if found {
			if attributes == nil {
				attributes = map[string]string{}
			}
			attributes[name] = value
		}
	}
	return attributes, nil
}
