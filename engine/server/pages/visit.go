package pages

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/inflight"
)

// maxInputBytes bounds a form and an address. It has room for the longest note,
// percent-encoded, or token, and no more, since anybody can send one.
const maxInputBytes = 32 << 10

// pageBytes is about what it takes to lay out the largest payload.
const pageBytes = 32 << 20

// A visit is one HTTP request, and who makes it once that is known.
type visit struct {
	*site
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	session session
	caller  identity.Caller
	// hold is the memory reserved for the page, once the caller is known.
	hold *inflight.Hold
	// next is the page to return to if the person must sign in first.
	next string
}

// A handler either responds, or returns an error that is shown as a page.
type handler func(*visit) error

func (s *site) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, ctx: r.Context(), w: w, r: r, next: r.URL.RequestURI()}
		defer v.release()
		err := v.readForm()
		if err == nil {
			err = handle(v)
		}
		if err != nil {
			v.showFailure(err)
		}
	}
}

func (v *visit) readForm() error {
	if !v.posted() {
		return nil
	}
	// An answer's form is on its request's page. Any other has the address of its own page.
	if id := v.r.PathValue("id"); id != "" {
		v.next = requestPath(id) + v.inboxView()
	}
	if v.crossOrigin.Check(v.r) != nil {
		return &failure{Status: http.StatusForbidden, Title: "This form came from another site", Reasons: []string{"Nothing was changed."}}
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxInputBytes)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &failure{Status: http.StatusRequestEntityTooLarge, Title: "The form is too large", Reasons: []string{"The limit is 32 KiB. Nothing was changed."}}
	}
	if err != nil {
		return &failure{Status: http.StatusBadRequest, Title: "The form could not be read", Reasons: []string{"Nothing was changed."}}
	}
	return nil
}

func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// field returns what was typed: browsers send each line break as CRLF.
func (v *visit) field(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n"))
}

func (v *visit) readSession() {
	if scheme, token, _ := strings.Cut(v.r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		v.session = session{token: strings.TrimSpace(token)}
	} else if v.site == v.private {
		v.session = v.cookies.readSession(v.r)
	}
}

// withSession requires a token, and that a form came from a page shown to its
// holder. It leaves checking the token to the handler.
func withSession(handle handler) handler {
	return func(v *visit) error {
		v.readSession()
		if v.session.token == "" {
			return &failure{Status: http.StatusUnauthorized}
		}
		if v.posted() {
			if err := v.session.checkForm(v.field("csrf")); err != nil {
				return err
			}
		}
		return handle(v)
	}
}

func signedIn(handle handler) handler {
	return withSession(func(v *visit) error {
		if err := v.identify(); err != nil {
			return err
		}
		return handle(v)
	})
}

// identify checks the session's token, and reserves memory for the page. Only a known caller can get a large one.
func (v *visit) identify() (err error) {
	if v.caller, err = v.Identities.Identify(v.ctx, v.session.token); err != nil || v.hold != nil {
		return err
	}
	v.hold = v.pools.For(v.caller.Principal)
	return v.hold.Take(v.ctx, pageBytes)
}

func (v *visit) release() {
	if v.hold != nil {
		v.hold.Release()
	}
}

func (v *visit) redirect(path string) error { return v.redirectTo(v.site, path) }

func (v *visit) redirectTo(s *site, path string) error {
	v.w.Header().Set("Location", s.base+path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}
