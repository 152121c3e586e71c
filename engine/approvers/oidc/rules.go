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

// readToken applies every rule but the signature. secret is what came with an ID token.
func (c Config) readToken(header jose.Header, payload claims, secret string, now time.Time) (token Token, err error) {
	if payload.text("iss") != c.Issuer {
		return Token{}, fmt.Errorf("the token's issuer is not %q", c.Issuer)
	}
	token = Token{Issuer: c.Issuer, Client: payload.client(), Delegated: payload.isDelegated(), fromSignIn: secret != "", claims: payload}
	if token.Scopes, err = payload.scopes(); err != nil {
		return Token{}, err
	}
	if c.Provider == Cognito {
		token.Scopes = ownScopes(token.Scopes, c.Audience)
	}
	if c.Provider == Google && !payload.hasGoogleManagedEmail() {
		delete(payload, "email_verified")
	}
	audiences, err := payload.list("aud")
	if err != nil {
		return Token{}, err
	}
	// An ID token names its client as its audience.
	if (token.fromSignIn || c.preset().idTokens) && len(audiences) == 1 && !slices.ContainsFunc(clientClaims, payload.has) {
		token.Client = audiences[0]
	}
	if token.fromSignIn {
		err = c.checkSignIn(token, audiences, secret)
	} else {
		err = c.checkBearer(header, token, audiences)
	}
	if err != nil {
		return Token{}, err
	}
	if token.Expiry, err = payload.checkPeriod(now); err != nil {
		return Token{}, err
	}
	if token.Subject, err = c.subject(token); err != nil {
		return Token{}, err
	}
	if payload.has("cnf") {
		return Token{}, errors.New(`the token is bound to a key by its "cnf" claim; send a bearer token`)
	}
	if token.Roles, err = payload.list(c.RolesClaim); err != nil {
		return Token{}, err
	}
	if token.Rights, err = c.rights(token); err != nil {
		return Token{}, err
	}
	token.whyNoPerson = c.whyNoPerson(token)
	if token.Person = token.whyNoPerson == ""; token.fromSignIn && !token.Person {
		return Token{}, errors.New("the ID token is not a person's: " + token.whyNoPerson)
	}
	return token, nil
}

// checkSignIn requires an ID token from the sign-in that had the secret.
func (c Config) checkSignIn(t Token, audiences []string, secret string) error {
	switch {
	case !slices.Contains(audiences, t.Client):
		return errors.New("the ID token's audience is not the client that it was issued to")
	case t.claims.text("nonce") != nonceOf(secret):
		return errors.New("the ID token is from another sign-in")
	}
	return nil
}

// checkBearer requires a token that is meant for this audience, and is a credential by itself.
func (c Config) checkBearer(header jose.Header, t Token, audiences []string) error {
	if c.Provider == Cognito && audiences == nil {
		if len(t.Scopes) == 0 {
			return fmt.Errorf("the token has no audience, and no scope that starts with %q", c.Audience+"/")
		}
		audiences = []string{c.Audience}
	}
	// Each of Entra's access tokens names its client.
	forClient := c.Provider == Entra && t.Client == "" || slices.ContainsFunc(audiences, func(audience string) bool {
		return audience == t.Client || slices.Contains(c.PersonClients, audience)
	})
	switch {
	case c.preset().idTokens && slices.Contains(c.PersonClients, t.Client):
		return errors.New("an ID token alone is not a person's credential; sign in, and send the token that the sign-in gives")
	case !slices.Contains(audiences, c.Audience):
		return fmt.Errorf("the token's audience is not %q", c.Audience)
	case !c.preset().idTokens && !isAccessToken(header, t.claims, forClient):
		return errors.New("the token is an ID token or of some other type; send an access token")
	}
	return nil
}

func (c Config) rights(t Token) (rights []string, err error) {
	if rights = t.Scopes; c.ApproveClaim != "" && c.ApproveClaim != "scope" && c.ApproveClaim != "scp" {
		rights, err = t.claims.list(c.ApproveClaim)
	}
	return slices.DeleteFunc(slices.Clone(rights), func(right string) bool { return !strings.HasPrefix(right, "approve:") }), err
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
