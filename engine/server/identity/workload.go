package identity

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/writ/writ/engine/approvers/oidc"
)

// A Workload is an issuer of agents and hosts, such as a Kubernetes cluster. Its
// tokens are never a person's, and have only what its Callers give them.
type Workload struct {
	// These are as in [OIDC], and Provider may also be kubernetes or github-actions. Issuer, Audience and Callers are required.
	Provider        oidc.Provider     `json:"provider"`
	Issuer          string            `json:"issuer"`
	Audience        string            `json:"audience"`
	SubjectClaim    string            `json:"subject_claim"`
	AttributeClaims map[string]string `json:"attribute_claims"`
	Callers         []Rule            `json:"callers"`
	// CAFile holds the only authorities that the issuer's certificate may be from, in PEM.
	CAFile string `json:"ca_file"`
	// TokenFile holds a bearer token for fetching the issuer's keys. It is read at each fetch.
	TokenFile string `json:"token_file"`
}

func (w Workload) issuer() (*issuer, error) {
	if err := checkRules(w.Callers, w.Provider); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(w.Callers, func(rule Rule) bool { return len(rule.Scopes) > 0 }) {
		return nil, errors.New("scopes are for answering requests, which a workload never does")
	}
	transport := http.DefaultTransport
	if w.CAFile != "" {
		text, err := os.ReadFile(w.CAFile)
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("ca_file: %w", cmp.Or(err, fmt.Errorf("%s holds no certificate in PEM", w.CAFile)))
		}
		// Fetches are minutes apart, so no connection is kept.
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	}
	if w.TokenFile != "" {
		transport = withToken{w.TokenFile, transport}
	}
	return newIssuer(OIDC{
		Provider: w.Provider, Issuer: w.Issuer, Audience: w.Audience, SubjectClaim: w.SubjectClaim,
		AttributeClaims: w.AttributeClaims, Callers: w.Callers, HTTPClient: &http.Client{Transport: transport},
	})
}

// withToken sends a file's token to the issuer and to the address that it gives for its keys, but not after a redirect.
type withToken struct {
	file string
	next http.RoundTripper
}

func (t withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Response == nil {
		token, err := os.ReadFile(t.file)
		if err != nil {
			return nil, fmt.Errorf("token_file: %w", err)
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	return t.next.RoundTrip(request)
}
