package oidc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// clockSkew lets a new token in although the issuer's clock is ahead. Expiry
// gets no such allowance.
const clockSkew = time.Minute

// Issuers differ in where they name the client that a token was issued to.
var clientClaims = []string{"client_id", "azp", "cid", "appid"}

// readToken applies every rule but the signature.
func (c Config) readToken(header jose.Header, payload claims, now time.Time) (Token, error) {
	if payload.text("iss") != c.Issuer {
		return Token{}, fmt.Errorf("the token's issuer is not %q", c.Issuer)
	}
	audiences, err := payload.list("aud")
	if err != nil {
		return Token{}, err
	}
	if !slices.Contains(audiences, c.Audience) {
		return Token{}, fmt.Errorf("the token's audience is not %q", c.Audience)
	}
	token := Token{Issuer: c.Issuer, Subject: payload.text("sub"), Client: payload.client(), claims: payload}
	if token.Expiry, err = payload.checkPeriod(now); err != nil {
		return Token{}, err
	}
	if token.Subject == "" {
		return Token{}, errors.New(`the token needs a string as its "sub" claim`)
	}
	if payload.has("cnf") {
		return Token{}, errors.New(`the token is bound to a key by its "cnf" claim; send a bearer token`)
	}
	forClient := slices.ContainsFunc(audiences, func(audience string) bool {
		return audience == token.Client || slices.Contains(c.PersonClients, audience)
	})
	if !isAccessToken(header, payload, forClient) {
		return Token{}, errors.New("the token is an ID token or of some other type; send an access token")
	}
	if token.Scopes, err = payload.scopes(); err != nil {
		return Token{}, err
	}
	if token.Roles, err = payload.list(c.RolesClaim); err != nil {
		return Token{}, err
	}
	token.whyNoPerson = c.whyNoPerson(token)
	token.Person = token.whyNoPerson == ""
	return token, nil
}

func (c claims) checkPeriod(now time.Time) (expiry time.Time, err error) {
	if expiry, err = c.date("exp"); err != nil {
		return time.Time{}, err
	}
	if !now.Before(expiry) {
		return time.Time{}, fmt.Errorf("the token expired at %s", expiry.UTC().Format(time.RFC3339))
	}
	if c.has("nbf") {
		start, err := c.date("nbf")
		if err != nil {
			return time.Time{}, err
		}
		if now.Add(clockSkew).Before(start) {
			return time.Time{}, fmt.Errorf("the token is not valid before %s", start.UTC().Format(time.RFC3339))
		}
	}
	return expiry, nil
}

// client returns "" unless the token names exactly one client.
func (c claims) client() string {
	var named []string
	for _, name := range clientClaims {
		if c.has(name) {
			named = append(named, c.text(name))
		}
	}
	if named = slices.Compact(named); len(named) != 1 {
		return ""
	}
	return named[0]
}

// isAccessToken believes an issuer that labels its tokens. An unlabelled token
// is an ID token if it has a claim peculiar to those, or is addressed to a
// client and grants no scope.
func isAccessToken(header jose.Header, payload claims, forClient bool) bool {
	mediaType, _ := header.ExtraHeaders[jose.HeaderType].(string)
	switch strings.TrimPrefix(strings.ToLower(mediaType), "application/") {
	case "at+jwt": // RFC 9068
		return true
	case "", "jwt":
	default:
		return false
	}
	switch {
	case payload.has("token_use"): // Cognito
		return payload.text("token_use") == "access"
	case payload.has("typ"): // Keycloak
		return strings.EqualFold(payload.text("typ"), "Bearer")
	case slices.ContainsFunc([]string{"nonce", "at_hash", "c_hash", "s_hash"}, payload.has):
		return false
	}
	return !forClient || payload.has("scope") || payload.has("scp")
}

// whyNoPerson returns "" for a person's token.
func (c Config) whyNoPerson(t Token) string {
	switch {
	case t.claims.has("act"):
		return `it is delegated (it has an "act" claim)`
	case t.Client == "":
		return "it does not name one client in " + strings.Join(clientClaims, ", ")
	case !slices.Contains(c.PersonClients, t.Client):
		return fmt.Sprintf("its client %q is not listed as one that people sign in through", t.Client)
	case isClientsOwn(t):
		return fmt.Sprintf("it was issued to the client %q itself", t.Client)
	}
	return ""
}

// isClientsOwn recognises the client-credentials grant, which a listed client
// may use too.
func isClientsOwn(t Token) bool {
	isGrant := func(name string) bool {
		return strings.ReplaceAll(t.claims.text(name), "-", "_") == "client_credentials"
	}
	return t.Subject == t.Client || // RFC 9068, Okta, Cognito
		t.Subject == t.Client+"@clients" || isGrant("gty") || isGrant("grant_type") || // Auth0 and others
		t.claims.text("idtyp") == "app" || t.claims.text("oid") == t.Subject && len(t.Scopes) == 0 || // Entra ID
		t.claims.has("clientHost") || strings.EqualFold(t.claims.text("preferred_username"), "service-account-"+t.Client) // Keycloak
}
