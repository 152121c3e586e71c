package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/identity"
)

// The names under which requests that match no route are counted.
const (
	pagesRoute   = "pages"
	unknownRoute = "unknown"
)

// A handler's error is written as a problem.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	handle       handler
}

func (s *Server) routeTable() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{post, "/v1/missions/{mission}/commands", s.authenticated(s.applyCommand)},
		{post, "/v1/missions", s.authenticated(s.createMission)},
		{get, "/v1/missions", s.authenticated(s.listMissions)},
		{get, "/v1/missions/{mission}", s.authenticated(s.readMission)},
		{get, "/v1/missions/{mission}/grants", s.authenticated(s.listGrants)},
		{get, "/v1/missions/{mission}/operations", s.authenticated(s.listOperations)},
		{get, "/v1/missions/{mission}/operations/{operation}", s.authenticated(s.readOperation)},
		{get, "/v1/missions/{mission}/unresolved", s.authenticated(s.listUnresolved)},
		{get, "/v1/missions/{mission}/journal", s.authenticated(s.listJournal)},
		{post, "/v1/missions/{mission}/proposals", s.authenticated(s.propose)},
		{get, "/v1/requests", s.authenticated(s.listRequests)},
		{get, "/v1/requests/{request}", s.authenticated(s.readRequest)},
		{post, "/v1/requests/{request}/approve", s.answering(s.approve)},
		{post, "/v1/requests/{request}/reject", s.answering(s.reject)},
		{get, "/v1/me", s.authenticated(s.readCaller)},
		{get, "/v1/openapi.json", serveOpenAPI},
		{get, "/healthz", serveHealth},
		{get, "/readyz", s.serveReadiness},
		{get, "/metrics", s.serveMetrics},
	}
}

// find picks a request's handler, and a name for it that holds no id.
// [http.ServeMux] would not do: it cannot match the id "/", and it answers a
// doubled slash with a redirect and a wrong method in plain text.
func (s *Server) find(r *http.Request) (string, handler) {
	path := r.URL.EscapedPath()
	var allowed []string
	for _, route := range s.routes {
		if !route.matches(path, nil) {
			continue
		}
		if r.Method == route.method || r.Method == http.MethodHead && route.method == http.MethodGet {
			route.matches(path, r.SetPathValue)
			return route.method + " " + route.path, route.handle
		}
		allowed = append(allowed, route.method)
	}
	if allowed == nil && s.config.Pages != nil && !strings.HasPrefix(path+"/", "/v1/") {
		return pagesRoute, s.servePage
	}
	return unknownRoute, func(w http.ResponseWriter, _ *http.Request) error {
		if allowed == nil {
			return refuse(finite.ErrNotFound, "there is no route %.300q; /v1/openapi.json lists them", path)
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return refuse(ErrMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
	}
}

func (r route) matches(escapedPath string, set func(name, value string)) bool {
	if strings.Count(escapedPath, "/") != strings.Count(r.path, "/") {
		return false
	}
	for want := range strings.SplitSeq(r.path, "/") {
		var got string
		got, escapedPath, _ = strings.Cut(escapedPath, "/")
		name, wild := strings.CutPrefix(want, "{")
		if wild && got == "" || !wild && got != want {
			return false
		}
		if wild && set != nil {
			value, _ := url.PathUnescape(got) // An escaped path always unescapes.
			set(strings.TrimSuffix(name, "}"), value)
		}
	}
	return true
}

// A call is an API request that has been read and whose caller is known.
type call struct {
	*http.Request
	ctx    context.Context
	caller identity.Caller
	who    engine.Principal
	query  url.Values
	// body holds one byte more than the limit if the request is too large.
	body []byte
}

// An endpoint returns the status and body of a success.
type endpoint func(*call) (reply, error)

func (s *Server) authenticated(serve endpoint) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.config.Identities.Identify(r.Context(), bearerToken(r))
		if err != nil {
			return err
		}
		return serveCall(w, &call{Request: r, caller: caller, who: caller.Principal}, serve)
	}
}

func serveCall(w http.ResponseWriter, c *call, serve endpoint) (err error) {
	if c.query, err = url.ParseQuery(c.URL.RawQuery); err != nil {
		return refuse(finite.ErrInvalidRecord, "the query string is malformed: %.200s", err)
	}
	if c.Method == http.MethodPost {
		if err := c.checkConditions(); err != nil {
			return err
		}
		if c.body, err = readBody(c.Request); err != nil {
			return err
		}
	}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.Context(), decideTimeout)
	defer cancel()
	result, err := serve(c)
	if err != nil {
		return err
	}
	return result.write(w)
}

// checkConditions keeps a dryRun or If-Match that is misspelt, or that the route
// would ignore, from turning into a plain write.
func (c *call) checkConditions() error {
	isCommand := strings.HasSuffix(c.URL.EscapedPath(), "/commands")
	for name, values := range c.query {
		switch {
		case name != "dryRun" || !isCommand:
			return refuse(finite.ErrInvalidRecord, "this route has no query parameter %.100q; the only one on a POST is dryRun, for a command", name)
		case len(values) > 1:
			return refuse(finite.ErrInvalidRecord, "the query parameter %q is repeated", name)
		}
	}
	if !isCommand && c.Header["If-Match"] != nil {
		return refuse(finite.ErrInvalidRecord, "only a command takes If-Match; send this without it")
	}
	return nil
}

// bearerToken returns "" unless the request has exactly one.
func bearerToken(r *http.Request) string {
	values := r.Header.Values("Authorization")
	if len(values) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
