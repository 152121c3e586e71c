package local

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/pages"
)

// controlPath takes a controlRequest from whoever holds the owner's token. Binaries of different
// versions meet here, so the meaning of Binary, Stop and the statuses must not change.
const controlPath = "/local"

// A controlRequest is what a client asks of the service. The zero value only keeps it running for shortStay.
type controlRequest struct {
	// Binary and Listen, if set, end a service whose binary or address differs, so that the client can start its own.
	Binary string `json:"binary,omitzero"`
	Listen string `json:"listen,omitzero"`
	Stop   bool   `json:"stop,omitzero"`
	// Policy becomes the policy of Missions.
	Policy   string   `json:"policy,omitzero"`
	Missions []string `json:"missions,omitempty"`
	Need     Need     `json:"need,omitzero"`
	// Stay keeps the service for as long as the reply is open.
	Stay bool `json:"stay,omitzero"`
	// Show is a request to open in a browser. The reply is 201 if the client should do so.
	Show string `json:"show,omitzero"`
}

// withControl adds controlPath to the service's routes, and notes each use of the service.
func (s *server) withControl(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-s.ready
		if r.URL.Path == controlPath {
			s.serveControl(w, r)
			return
		}
		// Only a browser says what a request is for, and only a page that has signed in is under /session.
		switch target := r.Header.Get("Sec-Fetch-Dest"); {
		case target == "empty" && strings.HasPrefix(r.URL.Path, "/session/"):
			defer s.activity.notePagePoll()()
		case target == "document":
			defer s.stay(longStay)()
		case target == "":
			defer s.stay(shortStay)()
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) stay(after time.Duration) (done func()) {
	if done, ok := s.activity.use(after); ok {
		return done
	}
	return func() {}
}

func (s *server) serveControl(w http.ResponseWriter, r *http.Request) {
	if !hmac.Equal([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.tokens.Owner)) {
		http.Error(w, "this takes the owner's token", http.StatusUnauthorized)
		return
	}
	var req controlRequest
	if err := json.UnmarshalRead(io.LimitReader(r.Body, finite.MaxInputBytes), &req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if req.Stop || req.Binary != "" && req.Binary != s.binary || req.Listen != "" && !s.isAt(req.Listen) {
		s.activity.end()
	}
	after := shortStay
	if req.Need.Agent != "" {
		after = longStay
	}
	done, ok := s.activity.use(after)
	if !ok {
		http.Error(w, "the service is ending", http.StatusServiceUnavailable)
		return
	}
	defer done()
	status, err := s.execute(r.Context(), req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.WriteHeader(status)
	if req.Stay && http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
		case <-s.activity.ended:
		}
	}
}

func (s *server) isAt(listen string) bool {
	address, err := net.ResolveTCPAddr("tcp", listen)
	return err == nil && address.String() == s.address
}

func (s *server) execute(ctx context.Context, req controlRequest) (status int, err error) {
	if req.Show != "" && s.activity.claimBrowser(req.Show) {
		link := pages.SignInURL(s.URL, s.tokens.Reviewer) + "&next=" + url.QueryEscape("/requests/"+url.PathEscape(req.Show))
		page := fmt.Appendf(nil, `<!doctype html><title>Writ</title><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
		return http.StatusCreated, os.WriteFile(filepath.Join(s.dir, signInFile), page, 0o600)
	}
	for _, mission := range req.Missions {
		if err := s.policies.bind(mission, req.Policy, s.save); err != nil {
			return 0, err
		}
	}
	if req.Need.Agent == "" {
		return http.StatusOK, nil
	}
	loaded, err := s.policies.load(req.Policy)
	if err == nil && req.Need.Capability != "" {
		err = s.provide(ctx, loaded, req.Need)
	}
	return http.StatusOK, err
}

func (s *server) provide(ctx context.Context, loaded *loadedPolicy, need Need) (err error) {
	key := [2]string{need.Mission, loaded.name}
	owner, known := s.owners.Load(key)
	if !known {
		config := OwnerConfig{Engine: s.Engine, Store: s.Store, Pricer: loaded.authorizer, Who: loaded.owner, Logger: &s.logger}
		if owner, err = NewOwner(ctx, config, Mission{ID: need.Mission}); err != nil {
			return err
		}
		owner, _ = s.owners.LoadOrStore(key, owner)
	}
	agent, action := engine.Principal{ID: need.Agent, Kind: engine.Agent}, finite.Action{Capability: need.Capability, Resource: need.Resource}
	_, revoked, err := owner.(*Owner).Provide(ctx, agent, action, need.Others)
	if revoked != "" {
		return errors.Join(err, refuse(finite.ErrAuthorityDenied, "a person revoked grant %q, which stops %q in mission %q", revoked, need.Agent, need.Mission))
	}
	return err
}
