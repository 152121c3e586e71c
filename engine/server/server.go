// Package server is Writ's HTTP API, as an [http.Handler].
//
// Give [New] an engine and the callers' identities, and then mount the result or run it with [Server.Serve]:
//
//	api, err := server.New(server.Config{Engine: e, Identities: identities, PublicURL: "https://writ.example.com"})
//	err = api.Serve(ctx, listener)
//
// Callers send a bearer token, and every command and read passes the engine and its policy.
// The reference of the routes, their parameters, statuses and limits is openapi.json, which
// the handler serves at /v1/openapi.json.
//
// Package service builds a whole server from a config file, package dev builds
// one for development, and package client calls one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/ram"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/inflight"
	"github.com/writ/writ/engine/server/internal/publicurl"
)

const (
	// decideTimeout is how long a request may wait for its decision to begin. A call's waitSeconds is added to it.
	decideTimeout   = 15 * time.Second
	headerTimeout   = 10 * time.Second
	readTimeout     = 30 * time.Second
	writeTimeout    = 60 * time.Second
	idleTimeout     = 120 * time.Second
	shutdownTimeout = 20 * time.Second
	// maxHeaderBytes leaves room for the longest access token.
	maxHeaderBytes = 96 << 10
)

// Config is what a server is made from. Engine, Identities and PublicURL are required.
type Config struct {
	// Engine must have been given Identities.Approvers().
	Engine     *engine.Engine
	Identities *identity.Identities
	// PublicURL is where people reach the server. Links to requests start with it.
	PublicURL string
	// Pages, if set, gets every path outside /v1, /healthz, /readyz and /metrics.
	Pages http.Handler
	// PolicyReady and StoreReady, if set, say why /readyz should fail. Their errors
	// go to the log only.
	PolicyReady func() error
	StoreReady  func(context.Context) error
	// Metrics gets the server's metrics, and is served at /metrics to hosts or, with
	// PublicMetrics, to anyone. The default is a new registry.
	Metrics       *prometheus.Registry
	PublicMetrics bool
	// Tracing, if set, gets a span for each request to /v1, in the trace of its traceparent header. Besides the
	// route and the status, a span has writ.principal, writ.mission, writ.call, writ.capability, writ.resource
	// and a refusal's writ.code. It never has a payload, a result or a reason.
	Tracing trace.TracerProvider
	// LoopbackOnly refuses a request whose Host header names another machine, so
	// that a web page cannot reach the server by rebinding a name of its own.
	LoopbackOnly bool
	// Wrap, if set, returns what [Server.Serve] serves in place of the server itself.
	Wrap func(http.Handler) http.Handler
	// Logger gets the causes that callers are not told. The zero value is silent.
	Logger zerolog.Logger
}

// A Server answers HTTP requests. It is safe for concurrent use.
type Server struct {
	config  Config
	mux     *http.ServeMux
	metrics *metrics
	// These bound the memory of requests. Calls that may wait for approval use waitingPools.
	pools, waitingPools *inflight.Pools
	parsing             *ram.Budget
	// readinessLog is limited to about a line a second, since anybody may call /readyz.
	readinessLog zerolog.Logger
	// stopping ends once a shutdown has begun.
	stopping context.Context
	stop     context.CancelFunc
}

// New returns a server, to mount as a handler or to run with [Server.Serve].
func New(config Config) (*Server, error) {
	if config.Engine == nil || config.Identities == nil {
		return nil, errors.New("server: an engine and identities are required")
	}
	var err error
	if config.PublicURL, err = publicurl.Clean(config.PublicURL); err != nil {
		return nil, err
	}
	config.Metrics = cmp.Or(config.Metrics, prometheus.NewRegistry())
	s := &Server{config: config, pools: inflight.New(), waitingPools: inflight.New(), parsing: ram.NewBudget(maxParsingBytes)}
	s.readinessLog = config.Logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: 5 * time.Second})
	if s.metrics, err = newMetrics(config.Metrics); err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.mux = s.newMux()
	return s, nil
}

// RequestURL returns the address of a request's page. It carries no credential.
func (s *Server) RequestURL(id string) string {
	return s.config.PublicURL + "/requests/" + url.PathEscape(id)
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodGet {
		// A page that is still being read must not hold up a shutdown.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		r = r.WithContext(ctx)
	}
	s.config.Pages.ServeHTTP(w, r)
	return nil
}

// Serve answers on a listener until ctx ends. It allows 96 KiB of headers, 10 seconds to send them,
// 30 seconds for a whole request, and 120 seconds for an idle connection.
//
// Once ctx ends it accepts nothing new, and gives requests in progress 20 seconds to finish.
// A call that waits for approval gets APPROVAL_REQUIRED at once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	web := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(s.config.Logger, "", 0),
	}
	if s.config.Wrap != nil {
		web.Handler = s.config.Wrap(s)
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	s.stop()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if web.Shutdown(grace) != nil {
		s.config.Logger.Warn().Msg("closing connections whose requests did not finish in time")
		_ = web.Close() // Its only error is that of the listener, which is already closed.
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
