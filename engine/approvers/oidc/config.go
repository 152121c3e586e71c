package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/internal/loopback"
)

// Config says whose tokens are accepted. Issuer and Audience are required.
type Config struct {
	// Provider selects a preset, which gives the defaults of the claims below and
	// knows how that provider marks a person.
	Provider Provider
	// Issuer is the issuer's URL, exactly as in its tokens' "iss" claim. It must
	// be https, or http on a loopback address.
	Issuer string
	// Audience must be in a token's "aud" claim. With [Cognito] it is a resource
	// server, and a token without "aud" must have one of that server's scopes.
	Audience string
	// PersonClients are the OAuth clients that people sign in through. Any other
	// client's token is an agent's or a machine's. List no client that an agent
	// can get tokens from.
	PersonClients []string
	// SubjectClaim names the claim that is the same for one person through every
	// client. Claims are named as for [Token.Claim]. The default is "sub". A client's
	// own token that lacks the claim has the client as its subject. Changing it gives people new ids.
	//
	// At Okta and Entra "sub" may differ between clients. With neither this nor Provider, their
	// users' tokens are therefore accepted only from the first of PersonClients.
	SubjectClaim string
	// PersonClaim, if set, names a claim without which a token is not a person's. It
	// must hold one of PersonValues or, with none, be neither empty, zero nor false.
	// [Dex] needs the people's connector as its one value, and [Google] their domains.
	PersonClaim  string
	PersonValues []string
	// RolesClaim names the claim with the caller's roles. The default is "roles".
	RolesClaim string
	// ApproveClaim names the claim that holds "approve:<name>" for each requirement
	// that a person may answer. The default is the token's scopes, or with IDTokens its roles.
	ApproveClaim string
	// IDTokens has people sign in with the ID token, for an issuer whose access tokens
	// are opaque. An ID token alone is still no person's credential; see [Verifier.Credential].
	IDTokens bool
	// HTTPClient reaches the issuer. The default is [http.DefaultClient].
	HTTPClient *http.Client
	// Timeout bounds one fetch of the issuer's keys, discovery included. The
	// default is 5 seconds.
	Timeout time.Duration
	// KeyLifetime is how long fetched keys are trusted, and so the longest that a
	// key works after the issuer withdraws it. The default is 5 minutes. A new key works on first use.
	KeyLifetime time.Duration
}

func (c Config) withDefaults() Config {
	p := c.preset()
	c.PersonClients, c.PersonValues = slices.Clone(c.PersonClients), slices.Clone(c.PersonValues)
	c.SubjectClaim, c.PersonClaim = cmp.Or(c.SubjectClaim, p.subject), cmp.Or(c.PersonClaim, p.person)
	c.RolesClaim, c.ApproveClaim = cmp.Or(c.RolesClaim, p.roles, "roles"), cmp.Or(c.ApproveClaim, p.approve)
	if c.IDTokens = c.IDTokens || p.idTokens; c.IDTokens {
		c.ApproveClaim = cmp.Or(c.ApproveClaim, c.RolesClaim)
	}
	c.HTTPClient = cmp.Or(c.HTTPClient, http.DefaultClient)
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.KeyLifetime = cmp.Or(c.KeyLifetime, 5*time.Minute)
	return c
}

func (c Config) validate() error {
	switch {
	case c.Issuer == "":
		return errors.New("the issuer is required")
	case strings.ContainsAny(c.Issuer, "?#"):
		return errors.New("the issuer's URL cannot have a query or a fragment")
	case strings.HasSuffix(c.Issuer, discoveryPath):
		return fmt.Errorf("give the issuer's URL without %s", discoveryPath)
	case c.Audience == "":
		return errors.New("the audience is required, or tokens meant for other services would pass")
	case slices.Contains(c.PersonClients, ""):
		return errors.New("the list of people's clients has an empty id")
	case c.Timeout < 0:
		return fmt.Errorf("the time-out %v is negative", c.Timeout)
	case c.KeyLifetime < 0:
		return fmt.Errorf("the key lifetime %v is negative", c.KeyLifetime)
	}
	if err := c.checkAddress(c.Issuer); err != nil {
		return fmt.Errorf("issuer: %w", err)
	}
	return c.validateProvider()
}

// checkAddress refuses a URL where keys or codes could be read or swapped on the
// way. An https issuer cannot lead to plain http, even on loopback.
func (c Config) checkAddress(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return fmt.Errorf("not a URL: %w", errors.Unwrap(err))
	case u.User != nil:
		return fmt.Errorf("%q cannot have a user or password", u.Redacted())
	case u.Scheme == "https" && u.Hostname() != "":
		return nil
	case u.Scheme == "http" && loopback.IsHost(u.Hostname()) && strings.HasPrefix(c.Issuer, "http:"):
		return nil
	}
	return fmt.Errorf("%q is not an https URL; http is only for an issuer on loopback", address)
}
