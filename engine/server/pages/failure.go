package pages

import (
	"errors"
	"net/http"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A failure is an error as a person is told it. One with status 401 is shown on the sign-in page.
type failure struct {
	Status  int
	Title   string
	Code    finite.Code
	Reasons []string
	// cause is for the log only.
	cause error
}

func (f *failure) Error() string { return f.Title }

func (f *failure) statusOr(otherwise int) int {
	if f == nil {
		return otherwise
	}
	return f.Status
}

var errNoPage = &failure{Status: http.StatusNotFound, Title: "There is no such page"}

// showNoPage identifies the person first, so that the page's header can show who is signed in.
func showNoPage(v *visit) error {
	v.readSession()
	if v.session.token != "" {
		_ = v.identify() // The page is missing either way.
	}
	return errNoPage
}

const (
	titleStale       = "That page was out of date, so nothing was changed"
	titleUnavailable = "Writ cannot decide just now"
)

func stale(reason string) *failure {
	return &failure{Status: http.StatusConflict, Title: titleStale, Reasons: []string{reason}}
}

func invalid(reason string) *failure {
	return &failure{Status: http.StatusUnprocessableEntity, Title: "Nothing was changed", Reasons: []string{reason}}
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		f := &failure{Code: refusal.Code, Reasons: refusal.Reasons, cause: refusal.Cause}
		f.Status, f.Title = statusAndTitle(refusal.Code)
		return f
	}
	denial, ok := errors.AsType[*approvers.Denial](err)
	switch {
	case !ok:
		return &failure{Status: http.StatusServiceUnavailable, Title: titleUnavailable, Reasons: []string{"Try again in a moment."}, cause: err}
	case denial.Kind == approvers.KindUnavailable:
		return &failure{Status: http.StatusServiceUnavailable, Title: "Your sign-in cannot be checked just now", Reasons: []string{denial.Reason}, cause: denial}
	}
	return &failure{Status: http.StatusUnauthorized, Reasons: []string{"Your sign-in is no longer valid: " + denial.Reason + "."}}
}

func statusAndTitle(code finite.Code) (status int, title string) {
	switch code {
	case engine.ErrNotAuthenticated:
		return http.StatusUnauthorized, "Your answer was not counted"
	case engine.ErrNotAuthorized, engine.ErrProofInvalid, finite.ErrAuthorityDenied:
		return http.StatusForbidden, "You may not do this"
	case finite.ErrNotFound:
		return http.StatusNotFound, "Not found"
	case engine.ErrRequestClosed, engine.ErrAlreadyAnswered, finite.ErrRevisionConflict, finite.ErrResultConflict:
		return http.StatusConflict, titleStale
	case engine.ErrStoreUnavailable, engine.ErrVerifierUnavailable, engine.ErrAuthorization, engine.ErrOverloaded:
		return http.StatusServiceUnavailable, titleUnavailable
	case engine.ErrRateLimited:
		return http.StatusTooManyRequests, "Too many refusals"
	default:
		return http.StatusUnprocessableEntity, "Nothing was changed"
	}
}

// explain returns what to tell the person, and logs what only an operator should see.
func (v *visit) explain(err error) *failure {
	f := failureOf(err)
	if f.cause != nil && f.Status >= http.StatusInternalServerError && v.ctx.Err() == nil {
		v.Logger.Error().Err(f.cause).Str("route", v.r.Pattern).Str("code", string(f.Code)).Msg("page failed")
	}
	return f
}

type failurePage struct {
	Failure *failure
	// Back is the page of the form that failed, and Unsent the note typed there.
	Back, Unsent string
}

func (v *visit) showFailure(err error) {
	f := v.explain(err)
	if f.Status == http.StatusUnauthorized {
		page := v.signInPage()
		if len(f.Reasons) > 0 {
			page.Failure = f
		}
		v.rememberReturnPage()
		v.w.Header().Set("WWW-Authenticate", "Bearer")
		v.caller.Principal = engine.Principal{}
		err = v.render(f.Status, "signin", "Sign in", page)
	} else {
		if f.Status == http.StatusServiceUnavailable || f.Status == http.StatusTooManyRequests {
			v.w.Header().Set("Retry-After", "1")
		}
		page := failurePage{Failure: f, Unsent: v.field("note")}
		if v.posted() {
			page.Back = localPage(v.next)
		}
		err = v.render(f.Status, "failure", f.Title, page)
	}
	if err != nil {
		v.Logger.Error().Err(err).Msg("page failed")
		http.Error(v.w, f.Title, f.Status)
	}
}
