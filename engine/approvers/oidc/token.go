package oidc

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine/approvers"
)

// Token is what a verified token says. It does not hold the credential.
type Token struct {
	// Subject is from [Config.SubjectClaim].
	Subject, Issuer string
	// Client is whom the token was issued to, from "client_id", "azp", "cid" or
	// "appid". It is empty if they are all absent, or disagree.
	Client string
	// Scopes are those in "scope" and "scp". With [Cognito] they are the audience's, without its prefix.
	Scopes []string
	// Rights are the values "approve:<name>" in [Config.ApproveClaim].
	Rights []string
	// Roles are those in [Config.RolesClaim].
	Roles  []string
	Expiry time.Time
	// Person is true if the token was issued to one of [Config.PersonClients], is
	// not that client's own, is not delegated, and has the claims that mark a person.
	Person bool
	// Delegated is true if an agent holds the token on its subject's behalf.
	Delegated bool

	fromSignIn  bool
	whyNoPerson string
	claims      claims
}

// ID returns the principal id of the token's subject. A delegated token has the
// id of the person who delegated, so they cannot approve what their agent asks.
func (t Token) ID() string { return approvers.PrincipalID(t.Issuer, t.Subject) }

// Reviewer returns who may answer r with this token. Its error is always an
// [*approvers.Denial]: not authorized unless the token is a person's and has
// r's scope among its rights, and not authenticated if it has expired since it was verified.
func (t Token) Reviewer(r approvers.Requirement) (approvers.Reviewer, error) {
	switch {
	case !time.Now().Before(t.Expiry):
		return approvers.Reviewer{}, approvers.NotAuthenticated("the token has expired")
	case !t.Person:
		return approvers.Reviewer{}, approvers.NotAuthorized(fmt.Sprintf("only a person may answer, and the token for %q is not a person's: %s",
			t.ID(), cmp.Or(t.whyNoPerson, "the host says so")))
	case !slices.Contains(t.Rights, r.Scope()):
		return approvers.Reviewer{}, approvers.NotAuthorized(fmt.Sprintf("the token for %q lacks the scope %q", t.ID(), r.Scope()))
	}
	return approvers.Reviewer{Subject: t.Subject, Issuer: t.Issuer, Roles: slices.Clone(t.Roles)}, nil
}

// Claim decodes a claim's JSON into the value that into points to, and reports
// whether the claim is present. name is a claim's whole name, such as "email" or
// "https://example.com/roles", or else a dotted path, such as
// "realm_access.roles". The error is a denial of the kind not authenticated.
func (t Token) Claim(name string, into any) (found bool, err error) {
	value, found := t.claims.find(name)
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(value, into); err != nil {
		return true, approvers.NotAuthenticated(fmt.Sprintf("the token's %q claim has the wrong type", name)).WithCause(err)
	}
	return true, nil
}

// Strings reads a claim, named as for [Token.Claim], that is one string or a
// list of them. The result is nil only if the claim is absent, which suits
// [approvers.Reviewer.Missions]. The error is a denial of the kind not
// authenticated.
func (t Token) Strings(name string) ([]string, error) {
	list, err := t.claims.list(name)
	if err != nil {
		return nil, approvers.NotAuthenticated(err.Error())
	}
	return list, nil
}

// Has reports whether a claim, named as for [Token.Claim], is the string value or a
// list that holds it. "email" counts only if the issuer says that it is verified.
func (t Token) Has(name, value string) bool {
	list, _ := t.claims.list(name) // A claim of another type holds no string.
	return slices.Contains(list, value) && (name != "email" || t.claims.isTruthy("email_verified"))
}
