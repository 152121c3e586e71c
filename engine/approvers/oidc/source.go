package oidc

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/approvers"
)

const (
	discoveryPath    = "/.well-known/openid-configuration"
	maxResponseBytes = 1 << 20
	minRSABits       = 2048
)

// source reads what an issuer publishes.
type source struct {
	issuer string
	client *http.Client
}

func newSource(config Config) source {
	client := *config.HTTPClient
	client.Transport = guardedTransport{config.checkAddress, cmp.Or(client.Transport, http.DefaultTransport)}
	client.Timeout = min(cmp.Or(client.Timeout, config.Timeout), config.Timeout)
	return source{issuer: config.Issuer, client: &client}
}

// fetch repeats discovery each time, since the key set's address may change.
func (s source) fetch(ctx context.Context) (*publication, error) {
	provider, err := gooidc.NewProvider(gooidc.ClientContext(ctx, s.client), s.issuer)
	if err != nil {
		return nil, unavailable("cannot discover the issuer", err)
	}
	var metadata struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil || metadata.KeysURL == "" {
		return nil, approvers.Unavailable("the issuer's discovery document has no jwks_uri").WithCause(err)
	}
	keys, err := s.fetchKeys(ctx, metadata.KeysURL)
	if err != nil {
		return nil, unavailable("cannot fetch the issuer's keys", err)
	}
	return &publication{keys: keys, endpoint: provider.Endpoint()}, nil
}

func (s source) fetchKeys(ctx context.Context, address string) ([]jose.JSONWebKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", response.StatusCode)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := json.UnmarshalRead(response.Body, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("the response is not a key set")
	}
	var keys []jose.JSONWebKey
	for _, encoded := range set.Keys {
		// A key of an unknown type must not disable the others (RFC 7517, section 5).
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && isSigningKey(key) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func isSigningKey(key jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok && public.N.BitLen() < minRSABits {
		return false
	}
	return key.IsPublic() && (key.Use == "" || key.Use == "sig")
}

// unavailable returns a denial that shows its cause. That is safe, because no caller's token is ever
// sent to the issuer. The text is cut and quoted since it can hold a whole error page.
func unavailable(what string, cause error) error {
	return approvers.Unavailable(fmt.Sprintf("%s: %.300q", what, cause.Error())).WithCause(cause)
}

// guardedTransport checks each address, redirects included, and bounds each response.
type guardedTransport struct {
	checkAddress func(string) error
	next         http.RoundTripper
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.checkAddress(request.URL.String()); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}
