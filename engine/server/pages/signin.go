package pages

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
)

// SignInURL returns a link that signs its holder in to a development server. It
// holds the token, so it is for the terminal of the person who started the server.
func SignInURL(publicURL, token string) string {
	return strings.TrimRight(publicURL, "/") + "/signin?token=" + url.QueryEscape(token)
}

type signInPage struct {
	Failure *failure
	Next    string
	// OIDC is where a sign-in through the issuer starts.
	OIDC string
	Dev  bool
	// LinkToken came in a development server's link.
	LinkToken string
	// Resume is set where a browser that has signed in can find its session by itself.
	Resume bool
	// Unsent is the note of an answer that the session ended before.
	Unsent string
	// Undone says that the session ended before a form was sent.
	Undone bool
}

func (v *visit) signInPage() signInPage {
	page := signInPage{Next: localPage(v.next), Dev: v.Dev, Unsent: v.field("note")}
	page.Undone = v.posted() && v.r.URL.Path != "/signin" && v.r.URL.Path != "/signout"
	if page.Undone {
		path, query, _ := strings.Cut(page.Next, "?")
		page.Next = localPage(path + "?" + query + "&" + unsentParameter + "=1")
	}
	page.Resume = v.site != v.private && v.r.Method == http.MethodGet && v.r.URL.Path != "/signin"
	if v.SignIn != nil {
		// The sign-in's cookie must be set on the host that the issuer returns to.
		page.OIDC = v.publicURL + "/signin/oidc?next=" + url.QueryEscape(page.Next)
	}
	return page
}

// returnCookie holds the page that asked for a sign-in, since a development server's printed link cannot name it.
const returnCookie = "wanted"

func (v *visit) rememberReturnPage() {
	navigated := cmp.Or(v.r.Header.Get("Sec-Fetch-Mode"), "navigate") == "navigate"
	if page := localPage(v.next); v.Dev && navigated && !v.posted() && page != "/" {
		v.cookies.everywhere().set(v.w, returnCookie, url.QueryEscape(page), flowLifetime)
	}
}

func (v *visit) forgetReturnPage() {
	if v.cookies.get(v.r, returnCookie) != "" {
		v.cookies.everywhere().remove(v.w, returnCookie)
	}
}

func showSignIn(v *visit) error {
	remembered, _ := url.QueryUnescape(v.cookies.get(v.r, returnCookie))
	v.next = cmp.Or(v.query("next"), remembered)
	page := v.signInPage()
	if v.Dev {
		page.LinkToken = v.r.URL.Query().Get("token")
	}
	return v.render(http.StatusOK, "signin", "Sign in", page)
}

func signInByToken(v *visit) error {
	v.next = v.field("next")
	return v.startSession(session{token: strings.TrimPrefix(v.field("token"), "Bearer ")})
}

// startSession starts a session and returns to the page that asked for one.
func (v *visit) startSession(s session) error {
	caller, err := v.Identities.Identify(v.ctx, s.token)
	if denial, ok := errors.AsType[*approvers.Denial](err); ok && denial.Kind == approvers.KindNotAuthenticated {
		return &failure{Status: http.StatusUnauthorized, Reasons: []string{"You were not signed in: " + denial.Reason + "."}}
	}
	if err != nil {
		return err
	}
	if who := caller.Principal; who.Kind != engine.Human {
		return &failure{Status: http.StatusForbidden, Title: "These pages are for people",
			Reasons: []string{fmt.Sprintf("The token for %q is of kind %s. Sign in with a person's own.", who.ID, who.Kind)}}
	}
	if err := v.private.cookies.writeSession(v.w, v.r, s); err != nil {
		return err
	}
	return v.redirectTo(v.private, localPage(v.next))
}

func signOut(v *visit) error {
	v.cookies.removeChunks(v.w, v.r, 0)
	v.cookies.remove(v.w, resultCookie)
	return v.redirect("/signin")
}
