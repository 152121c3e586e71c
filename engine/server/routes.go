package server

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/loopback"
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
		{post, "/v1/missions/{mission}/calls", s.authenticated(s.beginCall)},
		{post, "/v1/missions/{mission}/calls/{call}/finish", s.authenticated(s.finishCall)},
		{get, "/v1/missions/{mission}/calls", s.authenticated(s.listCalls)},
		{post, "/v1/missions/{mission}/commands", s.authenticated(s.applyCommand)},
		{post, "/v1/missions", s.authenticated(s.createMission)},
		{get, "/v1/missions", s.authenticated(s.listMissions)},
		{get, "/v1/missions/{mission}", s.authenticated(s.readMission)},
		{get, "/v1/missions/{mission}/runs", s.authenticated(s.listRuns)},
		{get, "/v1/missions/{mission}/grants", s.authenticated(s.listGrants)},
		{get, "/v1/missions/{mission}/operations", s.authenticated(s.listOperations)},
		{get, "/v1/missions/{mission}/operations/{operation}", s.authenticated(s.readOperation)},
		{get, "/v1/missions/{mission}/unresolved", s.authenticated(s.listUnresolved)},
		{get, "/v1/missions/{mission}/journal", s.authenticated(s.listJournal)},
		{get, "/v1/missions/{mission}/journal/{entry}/call", s.authenticated(s.readCall)},
		{get, "/v1/missions/{mission}/spending", s.authenticated(s.listSpending)},
		{get, "/v1/missions/{mission}/counts", s.authenticated(s.listCounts)},
		{get, "/v1/missions/{mission}/facts", s.authenticated(s.listFacts)},
		{post, "/v1/missions/{mission}/facts/clear", s.authenticated(s.clearFacts)},
		{post, "/v1/missions/{mission}/proposals", s.authenticated(s.propose)},
		{get, "/v1/requests", s.authenticated(s.listRequests((*engine.Engine).Requests))},
		{get, "/v1/standing", s.authenticated(s.listRequests((*engine.Engine).Standing))},
		{get, "/v1/answered", s.authenticated(s.listRequests((*engine.Engine).Answered))},
		{get, "/v1/requests/{request}", s.authenticated(s.readRequest)},
		{post, "/v1/requests/{request}/approve", s.answerHandler(s.approve)},
		{post, "/v1/requests/{request}/reject", s.answerHandler(s.reject)},
		{post, "/v1/requests/{request}/retract", s.answerHandler(s.retract)},
		{get, "/v1/me", s.authenticated(s.readCaller)},
		{get, "/v1/openapi.json", serveOpenAPI},
		{get, "/healthz", serveHealth},
		{get, "/readyz", s.serveReadiness},
		{get, "/metrics", s.serveMetrics},
	}
}

func (s *Server) newMux() *http.ServeMux {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range s.routeTable() {
		pattern := route.method + " " + route.path
		mux.Handle(pattern, s.instrument(pattern, route.serveUnescaped))
		methods[route.path] = append(methods[route.path], route.method)
	}
	// The mux's own refusals would be in plain text.
	for path, allowed := range methods {
		mux.Handle(path, s.instrument(unknownRoute, func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(ErrMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
		}))
	}
	rest := s.instrument(unknownRoute, noRoute)
	mux.Handle("/v1", rest)
	mux.Handle("/v1/", rest)
	if s.config.Pages != nil {
		rest = s.instrument(pagesRoute, s.servePage)
	}
	mux.Handle("/", rest)
	return mux
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r = escapeIDs(r)
	switch {
	case s.config.LoopbackOnly && !loopback.Is(r.Host):
		s.instrument(unknownRoute, func(http.ResponseWriter, *http.Request) error {
			return refuse(engine.ErrNotAuthorized, "this server answers only to a loopback address; use %s", s.config.PublicURL)
		}).ServeHTTP(w, r)
	case strings.HasPrefix(r.URL.Path, "/v1/") && strings.Contains(r.URL.Path, "//"):
		// An id was left out, and the mux would redirect to some other route.
		s.instrument(unknownRoute, noRoute).ServeHTTP(w, r)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// instrument adds metrics, a span and the writing of errors to a handler. The name is a metric's label, so it holds no id.
func (s *Server) instrument(name string, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorder, began := &statusRecorder{ResponseWriter: w}, time.Now()
		r = s.startSpan(r, name)
		err := handle(recorder, r)
		if err != nil {
			s.writeProblem(recorder, r, name, err)
		}
		status := cmp.Or(recorder.status, http.StatusOK)
		s.metrics.observe(name, status, time.Since(began))
		endSpan(r, status, err)
	})
}

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(finite.ErrNotFound, "there is no route %.300q; /v1/openapi.json lists them", r.URL.Path)
}

// escapeIDs leaves an API path escaped, since the mux would take the ids "/", "." and ".." for parts of the path.
func escapeIDs(r *http.Request) *http.Request {
	if !strings.HasPrefix(r.URL.Path, "/v1/") {
		return r
	}
	segments := strings.Split(r.URL.EscapedPath(), "/")
	for i, segment := range segments {
		if segment == "." || segment == ".." {
			segments[i] = strings.Repeat("%2E", len(segment))
		}
	}
	escaped := *r
	escaped.URL = &url.URL{Path: strings.Join(segments, "/"), RawQuery: r.URL.RawQuery}
	return &escaped
}

// serveUnescaped undoes [escapeIDs] in the path's values.
func (route route) serveUnescaped(w http.ResponseWriter, r *http.Request) error {
	for segment := range strings.SplitSeq(route.path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			id, _ := url.PathUnescape(r.PathValue(name)) // An escaped path always unescapes.
			r.SetPathValue(name, id)
		}
	}
	return route.handle(w, r)
}
