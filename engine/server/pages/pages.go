// Package pages serves the pages for people: a reviewer's inbox, requests and answers,
// and an owner's missions, with their calls, spending, limits and facts.
//
//	handler, err := pages.New(pages.Config{Engine: e, Identities: identities, PublicURL: "https://writ.example.com"})
//
// Mount the handler, or give it to package server as Config.Pages. The pages load nothing
// from other sites, and work without JavaScript. Times are in UTC.
//
// The pages have no authority of their own. Every read and every button goes through the engine as
// the person who is signed in, and a button that the policy would refuse them is left out.
//
// # Sessions
//
// A session is the person's token, in HttpOnly, SameSite=Lax cookies that are Secure and __Host- under
// https. It is checked on every visit, so any replica can serve it. A page also takes Authorization: Bearer.
//
// A session lasts as long as the token, which is not refreshed, and at most 12 hours. Signing out removes the
// cookies and revokes nothing. The cookies may have 23,400 bytes, which a proxy in front must accept. Browsers
// send cookies to every port of a host, so give the service a host name of its own.
//
// Every form must come from the pages' own origin and, once signed in, have the session's CSRF token.
// The content security policy allows only the pages' own files, and no framing.
//
// # Limits
//
// A form or an address may have 32 KiB. One visit reads at most 5,000 requests, and fewer if they are very
// large; the next page goes on from there.
//
// What agents write is never markup. Control, invisible and look-alike characters are shown as escapes in a
// box. A payload is always shown whole: as rows, then as JSON below 6 levels or after 5,000 rows, and all
// as JSON in ASCII if it has over 20,000 escapes and runs of right-to-left text.
package pages

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/inflight"
	"github.com/writ/writ/engine/server/internal/publicurl"
	"github.com/writ/writ/internal/loopback"
)

// Config is what the pages are made from. Engine, Identities and PublicURL are required.
type Config struct {
	Engine *engine.Engine
	// Identities must be those whose approvers the engine has.
	Identities *identity.Identities
	// PublicURL is where browsers reach the pages. If it has a path, whatever is in
	// front of the handler must strip that.
	PublicURL string
	// Dev is for a single process on loopback. It refuses any other Host, and accepts the link from
	// [SignInURL]. The session's cookie is then encrypted, ends with the process, and is sent only under
	// /session/SECRET/, so that no other server on the machine gets it.
	Dev bool
	// SignIn, if set, offers sign-in through the issuer of Identities. Sign-in by
	// token is always offered.
	SignIn *SignIn
	// Logger gets the causes of failures, which pages do not show. The default is silent.
	Logger *zerolog.Logger
}

// sessionPrefix and a secret are the path of a development server's private site.
const sessionPrefix = "/session/"

// A site is all the pages, under one path.
type site struct {
	Config
	publicURL, base string
	// private is the site that has the sessions. It is this one, except in development. There it
	// is a copy under a secret path, since browsers send a cookie to every port of a host.
	private     *site
	cookies     cookies
	templates   map[string]*template.Template
	crossOrigin *http.CrossOriginProtection
	routes      *http.ServeMux
	pools       *inflight.Pools
}

// New returns the handler of all the pages. It makes no network call.
func New(config Config) (http.Handler, error) {
	s, err := newSite(config)
	if err == nil {
		s.pools = inflight.New()
		err = s.mount()
	}
	if err == nil && config.Dev {
		err = s.mountPrivate()
	}
	if err != nil {
		return nil, fmt.Errorf("pages: %w", err)
	}
	return s, nil
}

func (s *site) mountPrivate() error {
	private, secret := *s, rand.Text()
	private.base += sessionPrefix + secret
	private.cookies.path = private.base + "/"
	s.private, private.private = &private, &private
	public := s.routes
	s.routes = http.NewServeMux()
	s.routes.Handle("/", public)
	s.routes.HandleFunc(sessionPrefix+"{secret}/", func(w http.ResponseWriter, r *http.Request) {
		// After a restart, an open page has an old secret and must sign in again.
		target, given := public, r.PathValue("secret")
		if hmac.Equal([]byte(given), []byte(secret)) {
			target = private.routes
		}
		http.StripPrefix(sessionPrefix+given, target).ServeHTTP(w, r)
	})
	return private.mount()
}

func (s *site) mount() (err error) {
	s.routes = http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /signin":                                    showSignIn,
		"POST /signin":                                   signInByToken,
		"GET /signin/oidc":                               startOIDC,
		"GET " + callbackPath:                            finishOIDC,
		"POST /signout":                                  withSession(signOut),
		"GET /assets/{name}":                             serveAsset,
		"GET /{$}":                                       signedIn(showInbox),
		"GET /answers":                                   signedIn(showAnswers),
		"GET /standing":                                  signedIn(showStanding),
		"GET /requests/{id}":                             signedIn(showRequest),
		"GET /requests/{id}/state":                       signedIn(showRequestState),
		"GET /requests/{id}/next":                        signedIn(showNext),
		"POST /requests/{id}/approve":                    withSession(approve),
		"POST /requests/{id}/reject":                     withSession(reject),
		"POST /requests/{id}/retract":                    withSession(retract),
		"POST /requests/{id}/withdraw":                   signedIn(withdraw),
		"GET /new-mission":                               signedIn(showNewMission),
		"POST /new-mission":                              signedIn(createMission),
		"GET /missions":                                  signedIn(showMissions),
		"GET /missions/{mission}":                        signedIn(showMission),
		"GET /missions/{mission}/calls":                  signedIn(showCalls),
		"GET /missions/{mission}/calls/{entry}":          signedIn(showCall),
		"GET /missions/{mission}/operations/{operation}": signedIn(showOperation),
		"GET /missions/{mission}/memory":                 signedIn(showMemory),
		"GET /missions/{mission}/journal":                signedIn(showJournal),
		"GET /missions/{mission}/{control}":              signedIn(confirmControl),
		"POST /missions/{mission}/{control}":             signedIn(applyControl),
		"/":                                              showNoPage,
	} {
		s.routes.Handle(pattern, s.serve(handle))
	}
	s.templates, err = parseTemplates(s.base)
	return err
}

func newSite(config Config) (*site, error) {
	if config.Engine == nil || config.Identities == nil {
		return nil, errors.New("both Config.Engine and Config.Identities are required")
	}
	cleaned, err := publicurl.Clean(config.PublicURL)
	if err != nil {
		return nil, errors.New("the public URL must be an http or https address with no user, query or fragment, such as https://writ.example.com")
	}
	public, _ := url.Parse(cleaned) // Clean has parsed it.
	if config.Dev && !loopback.Is(public.Host) {
		return nil, fmt.Errorf("development mode is for loopback, and the public URL's host is %q", public.Host)
	}
	if err := config.SignIn.check(config.Identities); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, new(zerolog.Nop()))
	origin, base := public.Scheme+"://"+public.Host, strings.TrimRight(public.EscapedPath(), "/")
	s := &site{Config: config, publicURL: origin + base, base: base, crossOrigin: http.NewCrossOriginProtection()}
	s.private = s
	// A proxy may rewrite the Host that a browser's Origin is compared with.
	if err := s.crossOrigin.AddTrustedOrigin(origin); err != nil {
		return nil, err
	}
	s.cookies, err = newCookies(s.publicURL, config.Dev)
	return s, err
}

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"X-Frame-Options":              "DENY",
	"X-Content-Type-Options":       "nosniff",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// With no-referrer, browsers would blank the Origin that forms are checked by.
	"Referrer-Policy": "same-origin",
	"Cache-Control":   "no-store",
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	// Any other name is a web site that has pointed its DNS at this machine.
	if s.Dev && !loopback.Is(r.Host) {
		http.Error(w, "A development server answers only to a loopback address or localhost.", http.StatusForbidden)
		return
	}
	if len(r.URL.Path)+len(r.URL.RawQuery) > maxInputBytes {
		http.Error(w, "The address is too long.", http.StatusRequestURITooLong)
		return
	}
	s.routes.ServeHTTP(w, r)
}
