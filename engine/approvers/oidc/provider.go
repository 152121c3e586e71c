package oidc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Provider names the product behind an issuer, and so how its tokens are read.
//
//	provider  subject  a person's token has     roles               rights
//	none      sub      no sign of a machine     roles               scopes
//	auth0     sub      a user as its subject    permissions         permissions
//	cognito   sub      username                 cognito:groups      cognito:groups
//	dex       sub      the listed connector     groups              groups
//	entra     oid      scp, and no agent facet  roles               roles
//	google    sub      a listed domain in hd    none                none
//	keycloak  sub      auth_time                realm_access.roles  scopes
//	okta      uid      uid                      groups              scopes
//
// The presets for Dex 2.44 and Kubernetes 1.34 were run against the real servers. The others follow
// each provider's documentation.
type Provider string

// The providers that have a preset, and how to set each one up.
const (
	// Auth0 needs RBAC, permissions in the token, and the parameter audience in a sign-in.
	Auth0 Provider = "auth0"
	// Cognito needs the audience to be a resource server, one of whose scopes every client asks for.
	Cognito Provider = "cognito"
	// Dex needs the people's one connector in [Config.PersonValues].
	Dex Provider = "dex"
	// Entra needs version 2 tokens in the API's manifest, and app roles such as approve:refund.
	Entra Provider = "entra"
	// Google needs the people's domains in [Config.PersonValues]. Its tokens carry no rights.
	Google Provider = "google"
	// Keycloak needs an audience mapper, and each client scope limited to a role.
	Keycloak Provider = "keycloak"
	// Okta needs a custom authorization server that grants scopes by group.
	Okta Provider = "okta"

	// GitHubActions and Kubernetes have no people.
	GitHubActions Provider = "github-actions"
	Kubernetes    Provider = "kubernetes"
)

// A preset is what is particular to one provider's tokens.
type preset struct {
	// These are the defaults of the claims in [Config].
	subject, roles, approve string
	// person is a claim that the provider gives only to people.
	person string
	// personValuesHint is set if the config must list the values of that claim, and says what they are.
	personValuesHint string
	// idTokens is set where machines, like people, send an ID token.
	idTokens bool
	// scopes are what a sign-in asks for in order to get the claims above.
	scopes   []string
	noPeople bool
}

var presets = map[Provider]preset{
	"": {},
	// Without RBAC, "scope" is whatever the client asked for.
	Auth0: {subject: "sub", roles: "permissions", approve: "permissions"},
	// Scopes belong to a client, so they are the same for all its users.
	Cognito: {subject: "sub", roles: "cognito:groups", approve: "cognito:groups", person: "username"},
	// A person has another "sub" at each connector.
	Dex: {
		subject: "sub", roles: "groups", approve: "groups", person: "federated_claims.connector_id", personValuesHint: "the one connector that people sign in through",
		idTokens: true, scopes: []string{"email", "groups", "federated:id"},
	},
	// "sub" differs between applications, and "scp" is what the client has consent for.
	Entra: {subject: "oid", approve: "roles", person: "scp"},
	// Anybody can have a Google account.
	Google: {subject: "sub", person: "hd", personValuesHint: "your Workspace domains", idTokens: true, scopes: []string{"email"}},
	// A service account may have a session, but never signs in.
	Keycloak: {subject: "sub", roles: "realm_access.roles", person: "auth_time"},
	// "sub" is an expression that can differ between applications; "uid" is reserved.
	Okta:          {subject: "uid", roles: "groups", person: "uid"},
	GitHubActions: {subject: "sub", noPeople: true},
	Kubernetes:    {subject: "sub", noPeople: true},
}

func (c Config) preset() preset { return presets[c.Provider] }

func (c Config) validateProvider() error {
	p, known := presets[c.Provider]
	switch people := len(c.PersonClients) > 0; {
	case !known:
		return fmt.Errorf("the provider is %q; leave it out, or name one of %s", c.Provider, providerNames())
	case p.noPeople && people:
		return fmt.Errorf("%s has no people, so it has no clients that they sign in through", c.Provider)
	case c.IDTokens && c.Provider != "" && !p.idTokens:
		return fmt.Errorf("the preset for %s reads access tokens; to sign in with ID tokens, leave the provider out", c.Provider)
	case p.personValuesHint != "" && people && (c.PersonClaim != "" || len(c.PersonValues) == 0 || c.Provider == Dex && len(c.PersonValues) > 1):
		return fmt.Errorf("with %s, the person claim is %q, and its values (person_values) must be %s", c.Provider, p.person, p.personValuesHint)
	case len(c.PersonValues) > 0 && c.PersonClaim == "" && p.personValuesHint == "":
		return fmt.Errorf("the person values %q need a person claim", c.PersonValues)
	case slices.Contains(c.PersonValues, ""):
		return fmt.Errorf("the person values %q have an empty one", c.PersonValues)
	}
	return nil
}

func providerNames() string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(presets))[1:] {
		names = append(names, string(name))
	}
	return strings.Join(names, ", ")
}

// ownScopes returns the scopes of one of Cognito's resource servers, which are written "server/scope".
func ownScopes(scopes []string, server string) (own []string) {
	for _, scope := range scopes {
		if name, ok := strings.CutPrefix(scope, server+"/"); ok && !strings.Contains(name, "/") {
			own = append(own, name)
		}
	}
	return own
}

// hasGoogleManagedEmail is false for a private account under some other address, which may since have changed hands.
func (c claims) hasGoogleManagedEmail() bool {
	return c.isTruthy("hd") || strings.HasSuffix(c.text("email"), "@gmail.com") || strings.HasSuffix(c.text("email"), ".gserviceaccount.com")
}
