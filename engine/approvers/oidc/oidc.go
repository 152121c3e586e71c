// Package oidc checks JWTs from an OpenID Connect issuer.
//
// [NewApprovers] is all that a host needs in order to take answers from people:
// a token answers a requirement if it is genuine, is a person's and has the
// scope "approve:<name>". A [Verifier] identifies any caller, agents and hosts
// included. A [Provider] says how one product's tokens are read.
//
//	people, err := oidc.NewApprovers(oidc.Config{
//		Provider: oidc.Okta, Issuer: "https://login.example.com", Audience: "writ", PersonClients: []string{"console"},
//	})
//
// Tokens are not checked for revocation, so keep their lifetimes short.
//
// Nothing is fetched until the first token arrives, so a service can start
// while its issuer is down.
package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/writ/writ/engine/approvers"
)

const maxTokenBytes = 64 << 10

// A shared-secret algorithm here would let a published key be used to sign.
var asymmetricAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512,
	jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512,
	jose.EdDSA,
}

// NewApprovers returns approvers, named "oidc", whose credential is an access
// token without the "Bearer " prefix. It makes no network call.
func NewApprovers(config Config) (*approvers.Approvers[string], error) {
	v, err := NewVerifier(config)
	if err != nil {
		return nil, err
	}
	if len(config.PersonClients) == 0 {
		return nil, errors.New("oidc: nobody could approve: list the clients that people sign in through in PersonClients")
	}
	if config.Provider == Google && config.ApproveClaim == "" {
		return nil, errors.New("oidc: nobody could approve, since Google's tokens carry no rights; list people as callers in package engine/server/identity")
	}
	return approvers.New("oidc", func(ctx context.Context, raw string, r approvers.Requirement) (approvers.Reviewer, error) {
		token, err := v.Verify(ctx, raw)
		if err != nil {
			return approvers.Reviewer{}, err
		}
		return token.Reviewer(r)
	}), nil
}

// Verifier checks one issuer's tokens. It caches the issuer's keys and is
// safe for concurrent use.
type Verifier struct {
	config Config
	client *http.Client
	cache  *keyCache
}

// NewVerifier validates config. It makes no network call.
func NewVerifier(config Config) (*Verifier, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("oidc: %w", err)
	}
	config = config.withDefaults()
	source := newSource(config)
	return &Verifier{
		config: config,
		client: source.client,
		cache:  &keyCache{fetch: source.fetch, lifetime: config.KeyLifetime, timeout: config.Timeout},
	}, nil
}

// Verify checks an access token or the result of [Verifier.Credential], given
// without the "Bearer " prefix. Its error is always an [*approvers.Denial]: not
// authenticated if the token is at fault, and unavailable if the issuer's keys
// were needed and could not be had.
//
// A token is at fault if it is malformed, opaque, over 64 KiB, expired, for another issuer or
// audience, not signed by the issuer with an asymmetric algorithm, bound to a key by "cnf",
// or a person's ID token alone. Its "nbf" may be up to a minute ahead.
func (v *Verifier) Verify(ctx context.Context, raw string) (Token, error) {
	var secret string
	if v.config.IDTokens {
		raw, secret, _ = strings.Cut(raw, secretSeparator)
	}
	signed, err := parse(raw)
	if err != nil {
		return Token{}, err
	}
	// Claims come first, so that a token that no key could make good costs no
	// fetch and gets the same denial whether the issuer is up or down.
	var payload claims
	if err := json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &payload); err != nil {
		return Token{}, approvers.NotAuthenticated("the token's claims are not a JSON object with unique names").WithCause(err)
	}
	token, err := v.config.readToken(signed.Signatures[0].Protected, payload, secret, time.Now())
	if err != nil {
		return Token{}, approvers.NotAuthenticated(err.Error())
	}
	if err := v.cache.verify(ctx, signed); err != nil {
		return Token{}, err
	}
	return token, nil
}

func parse(raw string) (*jose.JSONWebSignature, error) {
	if raw == "" {
		return nil, approvers.NotAuthenticated("the token is empty")
	}
	if len(raw) > maxTokenBytes {
		return nil, approvers.NotAuthenticated(fmt.Sprintf("the token has %d bytes; the limit is %d", len(raw), maxTokenBytes))
	}
	signed, err := jose.ParseSignedCompact(raw, asymmetricAlgorithms)
	if _, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, approvers.NotAuthenticated("the token is not signed with an asymmetric algorithm").WithCause(err)
	}
	if err != nil {
		return nil, approvers.NotAuthenticated("the token is not a signed JWT").WithCause(err)
	}
	return signed, nil
}

// SubjectClaim returns the name of the claim that principal ids are made from.
func (v *Verifier) SubjectClaim() string { return cmp.Or(v.config.SubjectClaim, "sub") }

// Endpoint returns where a sign-in sends the browser and redeems its code. Its
// error is always an [*approvers.Denial] of the kind unavailable.
func (v *Verifier) Endpoint(ctx context.Context) (oauth2.Endpoint, error) {
	published, err := v.cache.current(ctx)
	if err != nil {
		return oauth2.Endpoint{}, err
	}
	endpoint := published.endpoint
	for _, address := range []string{endpoint.AuthURL, endpoint.TokenURL} {
		if err := v.config.checkAddress(address); err != nil {
			return oauth2.Endpoint{}, unavailable("the issuer's authorization_endpoint or token_endpoint is unusable", err)
		}
	}
	return endpoint, nil
}

// HTTPClient returns the client for other calls to the issuer, such as redeeming
// a code. It has the verifier's time-out, size limit and insistence on https.
func (v *Verifier) HTTPClient() *http.Client {
	client := *v.client
	return &client
}
