package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/internal/mcp/wire"
)

// HTTPPath is where a proxy serves MCP.
const HTTPPath = "/mcp"

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	readTimeout  = 30 * time.Second
	writeTimeout = time.Minute
)

// HTTPConfig says how a proxy serves streamable HTTP. Issuers is optional.
type HTTPConfig struct {
	// Origins are where clients reach it, such as https://mcp.example.com. The first is the one that it names.
	// A request with any other Host or Origin is refused.
	Origins []string
	// Issuers are the authorization servers from which clients can get a token.
	Issuers []string
	// Authenticate returns the holder of a bearer token.
	Authenticate func(ctx context.Context, token string) (engine.Principal, error)
}

// An httpFront gives each request to the SDK's handler for its revision, once it knows the agent.
type httpFront struct {
	HTTPConfig
	proxy               *Proxy
	stateful, stateless http.Handler
	limiter             limiter
	// handling is held for reading by each request that the gate works on.
	handling sync.RWMutex

	mu       sync.Mutex
	sessions map[string][]*httpSession
}

// ServeStreamable serves many agents until shortly after ctx ends. The gate's Caller learns who sent a request from [Bearer].
func (p *Proxy) ServeStreamable(ctx context.Context, listener net.Listener, config HTTPConfig) (err error) {
	f := &httpFront{HTTPConfig: config, proxy: p, sessions: map[string][]*httpSession{}}
	front := p.newFront(f)
	front.AddReceivingMiddleware(f.cancelWithClient)
	handler := func(stateless bool) http.Handler {
		// The SDK binds each session to the UserID that opened it, and takes that only from its own middleware.
		return auth.RequireBearerToken(tokenInfoOf, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(
			mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return front },
				&mcp.StreamableHTTPOptions{Stateless: stateless, SessionTimeout: sessionTimeout, DisableLocalhostProtection: true}))
	}
	f.stateful, f.stateless = handler(false), handler(true)
	web := &http.Server{
		Handler: f, ReadHeaderTimeout: readTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 96 << 10,
		ErrorLog: log.New(p.gate.config.Logger, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // Its only error is that of the listener, which is already closed.
	}
	p.abort()
	f.handling.Lock()
	defer f.handling.Unlock()
	for session := range front.Sessions() {
		go session.Close()
	}
	return err
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A client that sends no whole body must not hold its connection, whatever the answer.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	switch {
	case !f.isOwn(r):
		refuseHTTP(w, http.StatusForbidden, "this gate answers only at "+f.Origins[0]+", and to no web page of another origin")
	case r.URL.Path == metadataPath || r.URL.Path == metadataPath+HTTPPath:
		auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
			Resource: f.Origins[0] + HTTPPath, AuthorizationServers: f.Issuers, BearerMethodsSupported: []string{"header"},
		}).ServeHTTP(w, r)
	case r.URL.Path != HTTPPath:
		refuseHTTP(w, http.StatusNotFound, "MCP is served at "+f.Origins[0]+HTTPPath)
	default:
		if x := f.authenticate(w, r); x != nil {
			f.serve(x, r)
		}
	}
}

// isOwn reports whether a request's Host and Origin are the gate's. That keeps out other sites' pages, even after DNS
// rebinding.
func (f *httpFront) isOwn(r *http.Request) bool {
	hosted := slices.ContainsFunc(f.Origins, func(origin string) bool {
		own, err := url.Parse(origin)
		return err == nil && strings.EqualFold(own.Host, r.Host)
	})
	return hosted && !slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool { return !slices.Contains(f.Origins, origin) })
}

func refuseHTTP(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(errorWithoutID(jsonrpc.CodeInvalidRequest, text)) // The client may have left.
}

// authenticate returns the exchange of a request that an agent sent. It refuses any other request, and returns nil.
func (f *httpFront) authenticate(w http.ResponseWriter, r *http.Request) *httpExchange {
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", f.Origins[0]+metadataPath+HTTPPath)
	words := strings.Fields(strings.Join(r.Header.Values("Authorization"), " "))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		w.Header().Set("WWW-Authenticate", challenge)
		refuseHTTP(w, http.StatusUnauthorized, "send an agent's token, as Authorization: Bearer TOKEN")
		return nil
	}
	switch who, err := f.Authenticate(r.Context(), words[1]); {
	case errors.Is(err, approvers.ErrNotAuthenticated) || errors.Is(err, engine.ErrNotAuthenticated):
		w.Header().Set("WWW-Authenticate", challenge+`, error="invalid_token"`)
		refuseHTTP(w, http.StatusUnauthorized, "the token is not known, or has expired")
	case err != nil:
		f.proxy.gate.config.Logger.Error().Err(err).Msg("cannot check a token")
		refuseHTTP(w, http.StatusServiceUnavailable, "the token cannot be checked now; try again")
	case who.Kind != engine.Agent:
		refuseHTTP(w, http.StatusForbidden, fmt.Sprintf("the token stands for a %s, and the gate acts for agents", who.Kind))
	default:
		return &httpExchange{ResponseWriter: w, ctx: r.Context(), who: who, token: words[1], stateless: r.Header.Get("Mcp-Protocol-Version") >= wire.NewestRevision}
	}
	return nil
}

func (f *httpFront) serve(x *httpExchange, r *http.Request) {
	size := maxRequestBytes
	if r.ContentLength >= 0 {
		size = int(min(r.ContentLength, maxRequestBytes))
	}
	release, err := f.limiter.acquire(x.who.ID, size)
	if err != nil {
		x.Header().Set("Retry-After", "1")
		refuseHTTP(x, http.StatusTooManyRequests, publicText(err))
		return
	}
	defer release()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	switch {
	case err != nil:
		refuseHTTP(x, http.StatusBadRequest, "the body did not arrive whole")
	case len(body) > maxRequestBytes:
		refuseHTTP(x, http.StatusRequestEntityTooLarge, fmt.Sprintf("INPUT_LIMIT: a request may have %d bytes", maxRequestBytes))
	case jsontext.Value(body).Kind() == '[':
		refuseHTTP(x, http.StatusBadRequest, "send one JSON-RPC 2.0 message; batches are not supported")
	default:
		_ = http.NewResponseController(x).SetReadDeadline(time.Time{})
		r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
		r.Body = io.NopCloser(bytes.NewReader(wire.HideIDs(body)))
		defer x.end()
		if r.Method == http.MethodDelete {
			if session := f.session(x.who.ID, r.Header.Get("Mcp-Session-Id")); session != nil {
				session.end()
			}
		}
		if x.stateless {
			f.stateless.ServeHTTP(x, r)
		} else {
			f.stateful.ServeHTTP(x, r)
		}
	}
}

func (f *httpFront) ifUndelivered(request *mcp.RequestExtra, keep func()) {
	exchangeOf(request).ifUndelivered(keep)
}

// cancels implements transport. In the newest revision a client cancels by hanging up. In the others it sends a
// notification, which may come after it has hung up.
func (f *httpFront) cancels(request *mcp.RequestExtra, over <-chan struct{}) bool {
	x := exchangeOf(request)
	if x.stateless {
		return true
	}
	select {
	case <-x.cancelled:
		return !closed(over)
	case <-over:
		return false
	}
}
