package identity

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// AllScopes lets a static token or a [Rule] answer every requirement. In an
// issuer's token it is an ordinary scope.
const AllScopes = "approve:*"

const tokenPrefix = "writ_"

var hashForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A StaticToken says whom one token stands for.
type StaticToken struct {
	// Hash is "sha256:" and the token's digest in hex, from [Hash] or `writ token`.
	Hash string `json:"hash"`
	// Issuer and Subject give the principal's id, by [approvers.PrincipalID]. Where
	// OIDC is configured, a person's token must name that issuer and their subject
	// there, so that they are one principal however they sign in.
	Issuer  string `json:"issuer,omitzero"`
	Subject string `json:"subject"`
	// SubjectClaim says which claim a person's Subject is from. It must be the
	// issuer's, so that a change there cannot leave the person with two ids. The default is "sub".
	SubjectClaim string `json:"subject_claim,omitzero"`
	// Kind is agent (the default), host or human. Roles and Attributes are for the policy.
	Kind       engine.Kind       `json:"kind,omitzero"`
	Roles      []string          `json:"roles,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	// Missions confines the token: nil is no limit, and an empty list allows none.
	Missions []string `json:"missions,omitzero"`
	// Scopes are what a person may answer: "approve:<requirement>" or [AllScopes].
	Scopes []string `json:"scopes,omitempty"`
	// Expires is zero for never. A config file may give a date, which means the start of that day in UTC.
	Expires time.Time `json:"expires,omitzero"`
}

// NewToken returns a random token of 260 bits.
func NewToken() string { return tokenPrefix + rand.Text() + rand.Text() }

// Hash returns "sha256:" and the token's digest in hex. It is a fast hash, so it
// protects only a token that cannot be guessed, such as one from [NewToken].
func Hash(token string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(token))) }

func (t StaticToken) check() error {
	switch {
	case !hashForm.MatchString(t.Hash):
		return errors.New(`hash must be "sha256:" and 64 hex digits, as printed by writ token; never list the token itself`)
	case t.Hash == Hash(""):
		return errors.New("hash is that of an empty token")
	case t.Subject == "" || !finite.IsText(approvers.PrincipalID(t.Issuer, t.Subject)):
		return fmt.Errorf("subject must have 1 to %d characters", finite.MaxTextRunes)
	case t.Kind != "" && !isKind(t.Kind):
		return fmt.Errorf("kind is %q; it must be human, agent or host", t.Kind)
	case t.Kind != engine.Human && len(t.Scopes) > 0:
		return errors.New("scopes are for answering requests, which needs kind human")
	}
	return checkScopes(t.Scopes)
}

func checkScopes(scopes []string) error {
	for _, scope := range scopes {
		if name, ok := strings.CutPrefix(scope, "approve:"); !ok || name == "" {
			return fmt.Errorf(`scope %q must be "approve:" and the name of a requirement, or %q`, scope, AllScopes)
		}
	}
	return nil
}

// checkPerson requires that a person has the same id with a static token as when they sign in.
func (i *Identities) checkPerson(t StaticToken) error {
	const consequence = "or they would be two principals and could approve their own requests"
	switch {
	case t.Kind != engine.Human:
		return nil
	case i.people == nil && i.issuerOf(approvers.PrincipalID(t.Issuer, t.Subject)) != nil:
		return errors.New("a person's token cannot name an issuer of workloads")
	case i.people == nil:
		return nil
	case t.Issuer != i.people.Issuer:
		return fmt.Errorf("a person's token needs issuer %q and their subject there, %s", i.people.Issuer, consequence)
	}
	if claim := i.people.verifier.SubjectClaim(); claim != cmp.Or(t.SubjectClaim, "sub") {
		return fmt.Errorf("the issuer identifies people by %[1]q: make that the token's subject and add subject_claim: %[1]s, %[2]s", claim, consequence)
	}
	return nil
}

func isKind(kind engine.Kind) bool {
	return kind == engine.Human || kind == engine.Agent || kind == engine.Host
}

func (t StaticToken) caller() (Caller, error) {
	if !t.Expires.IsZero() && !time.Now().Before(t.Expires) {
		return Caller{}, approvers.NotAuthenticated("the token has expired")
	}
	return Caller{
		Principal: engine.Principal{
			ID: approvers.PrincipalID(t.Issuer, t.Subject), Kind: cmp.Or(t.Kind, engine.Agent),
			Roles: slices.Clone(t.Roles), Attributes: maps.Clone(t.Attributes), Missions: slices.Clone(t.Missions),
		},
		Expires: t.Expires,
		issuer:  t.Issuer, subject: t.Subject,
		scopes: t.Scopes, allScopes: slices.Contains(t.Scopes, AllScopes),
	}, nil
}
