package identity

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/oidc"
)

// OIDC says whose tokens are accepted, and how their claims are read. Issuer and
// Audience are required. A claim's name may be a dotted path; see [oidc.Token.Claim].
type OIDC struct {
	// Provider picks a preset, which gives the defaults of the claims below: entra, okta,
	// auth0, keycloak, cognito, google or dex. See [oidc.Provider].
	Provider oidc.Provider `json:"provider"`
	// Issuer must equal a token's "iss", and be https, or http on loopback. Audience must be in its "aud".
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`
	// PersonClients are the OAuth clients that people sign in through. With none, nobody
	// is human. List no client that an agent can get tokens from.
	PersonClients []string `json:"person_clients"`
	// SubjectClaim names the claim that is the same for a person at every client. The default
	// is the preset's, or "sub". Changing it gives people new ids, which are not linked to the old ones.
	SubjectClaim string `json:"subject_claim"`
	// PersonClaim names a further claim that a person's token must have, and PersonValues the
	// values that count. With no values, any but an empty, zero or false one does.
	PersonClaim  string   `json:"person_claim"`
	PersonValues []string `json:"person_values"`
	// RolesClaim names the claim with the caller's roles. The default is the preset's, or "roles".
	RolesClaim string `json:"roles_claim"`
	// ApproveClaim names the claim that holds "approve:<requirement>", or is "scope" for
	// the token's scopes. The default is the preset's, or the scopes.
	ApproveClaim string `json:"approve_claim"`
	// IDTokens makes people sign in with the ID token, and takes their rights from their
	// roles. It is always on for Google and Dex.
	IDTokens bool `json:"id_tokens"`
	// Callers, if set, are the only tokens accepted, and give all their roles and rights.
	// They rule out RolesClaim and ApproveClaim, and Google requires them.
	Callers []Rule `json:"callers,omitzero"`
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
	// HTTPClient reaches the issuer. The default is [http.DefaultClient].
	HTTPClient *http.Client `json:"-"`
}

// An issuer is a checked config, and its verifier.
type issuer struct {
	OIDC
	verifier *oidc.Verifier
}

func (o OIDC) issuer() (*issuer, error) {
	for _, client := range o.HostClients {
		if client == "" || slices.Contains(o.PersonClients, client) {
			return nil, fmt.Errorf("oidc: host client %q is empty, or is also one that people sign in through", client)
		}
	}
	switch {
	case o.Provider == oidc.Kubernetes || o.Provider == oidc.GitHubActions:
		return nil, fmt.Errorf("oidc: %s has no people; list it under workloads", o.Provider)
	case o.Callers != nil && (o.RolesClaim != "" || o.ApproveClaim != ""):
		return nil, errors.New("oidc: with callers, roles and rights come from those alone; remove roles_claim and approve_claim, and match on the claim instead")
	case o.Callers != nil || o.Provider == oidc.Google:
		if err := checkRules(o.Callers, o.Provider); err != nil {
			return nil, fmt.Errorf("oidc: %w", err)
		}
	}
	return newIssuer(o)
}

func newIssuer(o OIDC) (*issuer, error) {
	verifier, err := oidc.NewVerifier(oidc.Config{
		Provider: o.Provider, Issuer: o.Issuer, Audience: o.Audience, PersonClients: o.PersonClients, IDTokens: o.IDTokens,
		SubjectClaim: o.SubjectClaim, PersonClaim: o.PersonClaim, PersonValues: o.PersonValues,
		RolesClaim: o.RolesClaim, ApproveClaim: o.ApproveClaim, HTTPClient: o.HTTPClient,
	})
	return &issuer{o, verifier}, err
}

// unverifiedIssuer returns a token's unverified "iss" claim, or "".
func unverifiedIssuer(token string) string {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Issuer string `json:"iss"`
	}
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Issuer
}

func (o *issuer) caller(ctx context.Context, raw string) (Caller, error) {
	token, err := o.verifier.Verify(ctx, raw)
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
	caller := Caller{Principal: who, Expires: token.Expiry, issuer: token.Issuer, subject: token.Subject, scopes: token.Rights}
	if o.Callers != nil {
		return caller.withRules(o.Callers, token)
	}
	return caller, nil
}

func (o *issuer) kind(token oidc.Token) (engine.Kind, error) {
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
	if token.Delegated || kind == engine.Human && !token.Person {
		kind = engine.Agent
	}
	return kind, nil
}

func (o *issuer) attributes(token oidc.Token) (map[string]string, error) {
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
