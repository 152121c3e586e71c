package pages

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/writ/writ/engine/server/identity"
)

// SignIn is the OAuth client that people sign in through, by the code flow with PKCE. Its redirect URI is
// the public URL followed by "/signin/callback". A sign-in must end within ten minutes.
//
// /signin/oidc?show=token signs a person in and shows their token, for the command line.
type SignIn struct {
	// ClientID must be one of the issuer's person clients in the identities.
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are asked for besides "openid" and those that the provider's preset needs.
	Scopes []string
	// Parameters go with the authorization and token requests. Many issuers need
	// "resource" or "audience" in order to give a JWT access token.
	Parameters map[string]string
}

const (
	callbackPath = "/signin/callback"
	// Each sign-in in progress has a cookie of its own, so that tabs do not disturb each other.
	flowPrefix   = "signin-"
	flowLifetime = 10 * time.Minute
	maxFlows     = 8
)

var flowParameters = []string{
	"client_id", "client_secret", "code", "code_challenge", "code_challenge_method", "code_verifier",
	"grant_type", "redirect_uri", "response_mode", "response_type", "scope", "state",
}

func (s *SignIn) check(identities *identity.Identities) error {
	switch {
	case s == nil:
		return nil
	case identities.Verifier() == nil:
		return errors.New("sign-in by OIDC needs an issuer among the identities")
	case s.ClientID == "":
		return errors.New("sign-in by OIDC needs a client id")
	}
	for name := range s.Parameters {
		if slices.Contains(flowParameters, name) {
			return fmt.Errorf("the sign-in parameter %q is part of the flow, and cannot be set", name)
		}
	}
	return nil
}

// options returns the configured parameters and then the flow's own, which therefore win.
func (s *SignIn) options(flow ...oauth2.AuthCodeOption) (options []oauth2.AuthCodeOption) {
	for name, value := range s.Parameters {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	return append(options, flow...)
}

func (v *visit) oauthClient() (*oauth2.Config, error) {
	if v.SignIn == nil {
		return nil, errNoPage
	}
	endpoint, err := v.Identities.Verifier().Endpoint(v.ctx)
	if v.SignIn.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: v.SignIn.ClientID, ClientSecret: v.SignIn.ClientSecret, Scopes: v.Identities.Verifier().SignInScopes(v.SignIn.Scopes...),
		Endpoint: endpoint, RedirectURL: v.publicURL + callbackPath,
	}, err
}

func startOIDC(v *visit) error {
	v.next = localPage(v.r.URL.Query().Get("next"))
	client, err := v.oauthClient()
	if err != nil {
		return err
	}
	v.removeOldFlows()
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	flow := url.Values{"verifier": {verifier}, "next": {v.next}}
	if v.r.URL.Query().Get("show") == "token" {
		flow.Set("show", "token")
	}
	v.cookies.set(v.w, flowPrefix+state, flow.Encode(), flowLifetime)
	options := append(v.accountOptions(), v.SignIn.options(v.Identities.Verifier().SignInOptions(verifier)...)...)
	http.Redirect(v.w, v.r, client.AuthCodeURL(state, options...), http.StatusSeeOther)
	return nil
}

// removeOldFlows makes room for one more. Browsers send the oldest cookie first.
func (v *visit) removeOldFlows() {
	flows := slices.DeleteFunc(v.r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, v.cookies.prefix+flowPrefix) })
	for _, old := range flows[:max(len(flows)-maxFlows+1, 0)] {
		v.cookies.remove(v.w, strings.TrimPrefix(old.Name, v.cookies.prefix))
	}
}

func finishOIDC(v *visit) error {
	query := v.r.URL.Query()
	name := flowPrefix + query.Get("state")
	flow, _ := url.ParseQuery(v.cookies.get(v.r, name))
	v.next = flow.Get("next")
	if flow.Get("verifier") == "" {
		return &failure{Status: http.StatusUnauthorized, Reasons: []string{"That sign-in was not started in this browser, or took more than ten minutes."}}
	}
	v.cookies.remove(v.w, name)
	if code := query.Get("error"); code != "" {
		return refusedByIssuer(code, query.Get("error_description"))
	}
	client, err := v.oauthClient()
	if err != nil {
		return err
	}
	ctx := context.WithValue(v.ctx, oauth2.HTTPClient, v.Identities.Verifier().HTTPClient())
	token, err := client.Exchange(ctx, query.Get("code"), v.SignIn.options(oauth2.VerifierOption(flow.Get("verifier")))...)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The error's own text may quote the response, and with it a token.
		if refused.ErrorCode != "" {
			return refusedByIssuer(refused.ErrorCode, "")
		}
		err = fmt.Errorf("the token endpoint answered with status %d", refused.Response.StatusCode)
	}
	if err != nil {
		return &failure{Status: http.StatusServiceUnavailable, Title: "The identity provider did not answer", Reasons: []string{"Try again in a moment."}, cause: err}
	}
	credential := v.Identities.Verifier().Credential(token, flow.Get("verifier"))
	if flow.Has("show") {
		return v.showToken(credential)
	}
	return v.startSession(session{token: credential})
}

// showToken gives a person their token for the command line. It is not a
// download, which any link could leave where an agent can read it.
func (v *visit) showToken(token string) error {
	if _, err := v.Identities.Identify(v.ctx, token); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Cache-Control", "no-store")
	_, _ = fmt.Fprintln(v.w, token) // Only the browser can fail here.
	return nil
}

func refusedByIssuer(code, description string) error {
	return &failure{Status: http.StatusUnauthorized, Reasons: []string{strings.TrimSpace("The identity provider refused the sign-in (" + code + "). " + description)}}
}

// accountOptions have the issuer ask again who the person is, if they want another account.
func (v *visit) accountOptions() []oauth2.AuthCodeOption {
	if v.query("account") != "other" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("prompt", "login")}
}
