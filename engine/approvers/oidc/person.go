package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Entra's facets for an agent, and for the user account that an agent may have.
const agentFacet, agentUserFacet = "11", "13"

func (c claims) hasFacet(name, facet string) bool {
	return slices.Contains(strings.Fields(c.text(name)), facet)
}

// hasAgentSubject reports whether the subject is an Entra agent, or an agent's user account.
func (c claims) hasAgentSubject() bool {
	return c.hasFacet("xms_sub_fct", agentFacet) || c.hasFacet("xms_sub_fct", agentUserFacet)
}

func (c claims) isDelegated() bool {
	return c.has("act") || c.hasFacet("xms_act_fct", agentFacet) && !c.hasAgentSubject()
}

// whyNoPerson returns "" for a person's token.
func (c Config) whyNoPerson(t Token) string {
	switch preset := c.preset().person; {
	case t.Delegated:
		return `it is delegated (it has an "act" claim, or names an agent as its actor)`
	case t.Client == "":
		return "it does not name one client in " + strings.Join(clientClaims, ", ")
	case !slices.Contains(c.PersonClients, t.Client):
		return fmt.Sprintf("its client %q is not listed as one that people sign in through", t.Client)
	case c.isClientCredentials(t):
		return fmt.Sprintf("it was issued to the client %q itself", t.Client)
	case preset != "" && !t.claims.isTruthy(preset):
		return fmt.Sprintf("it lacks the %q claim, which %s gives to people", preset, c.Provider)
	case len(c.PersonValues) > 0 && !slices.ContainsFunc(c.PersonValues, func(value string) bool { return t.Has(c.PersonClaim, value) }):
		return fmt.Sprintf("its %q claim is none of %q", c.PersonClaim, c.PersonValues)
	case c.PersonClaim != "" && !t.claims.isTruthy(c.PersonClaim):
		return fmt.Sprintf("it lacks the %q claim, which marks a person", c.PersonClaim)
	case c.PersonClaim == "" && strings.EqualFold(t.claims.text("typ"), "Bearer") && !t.claims.isKeycloakUser():
		return `it has neither "auth_time" nor "preferred_username", so it may be a service account's`
	}
	return ""
}

// isClientCredentials recognises the client-credentials grant, which a listed client
// may use too. It goes by the token's shape, so it needs no preset.
func (c Config) isClientCredentials(t Token) bool {
	claim := t.claims.text
	isGrant := func(name string) bool { return strings.ReplaceAll(claim(name), "-", "_") == "client_credentials" }
	noScope := !t.fromSignIn && !slices.ContainsFunc(t.Scopes, func(scope string) bool { return scope != "/" })
	return claim("sub") == t.Client || // RFC 9068, Cognito
		strings.HasSuffix(claim("sub"), "@clients") || isGrant("gty") || isGrant("grant_type") || // Auth0 and others
		(c.Provider == Okta || t.claims.has("cid") && t.claims.has("ver")) && !t.claims.has("uid") || // Okta
		claim("idtyp") == "app" || noScope && t.claims.has("oid") && (c.Provider == Entra || t.claims.has("tid") || claim("oid") == claim("sub")) || // Entra
		t.claims.hasAgentSubject() || // Entra
		t.claims.has("clientHost") || strings.HasPrefix(strings.ToLower(claim("preferred_username")), "service-account-") // Keycloak
}

// isKeycloakUser is needed because a service account without the default mappers has no mark of its own.
func (c claims) isKeycloakUser() bool {
	return slices.ContainsFunc([]string{"auth_time", "nonce", "preferred_username"}, c.isTruthy)
}

// subject returns who the token stands for, within its issuer.
func (c Config) subject(t Token) (string, error) {
	name := cmp.Or(c.SubjectClaim, "sub")
	subject := t.claims.text(name)
	switch _, present := t.claims.find(name); {
	case !present && name != "sub" && t.Client != "" && !t.Delegated && c.isClientCredentials(t):
		// Its "sub" could be made to spell a person's id.
		return t.Client, nil
	case subject == "":
		return "", fmt.Errorf("the token needs a string as its %q claim", name)
	case name == "email" && !t.claims.isTruthy("email_verified"):
		return "", errors.New(`the token's "email" claim is not verified, so it identifies nobody`)
	case c.SubjectClaim == "":
		return subject, c.checkOneSubject(t)
	}
	return subject, nil
}

// checkOneSubject keeps a person to one principal where the config has not said
// which claim is stable, and the token shows that "sub" may differ between clients.
func (c Config) checkOneSubject(t Token) error {
	if len(c.PersonClients) == 0 || t.Client == c.PersonClients[0] || c.isClientCredentials(t) {
		return nil
	}
	for provider, mark := range map[Provider]string{Okta: "cid", Entra: "tid"} {
		stable := presets[provider].subject
		if t.claims.has(mark) && t.claims.has(stable) && t.claims.text(stable) != t.claims.text("sub") {
			return fmt.Errorf(`the token's "sub" may differ from the same person's at the client %q, which would make them two principals; `+
				`set the provider to %s, which identifies people by %q, or the subject claim to "sub" if that is the same everywhere`, c.PersonClients[0], provider, stable)
		}
	}
	return nil
}
