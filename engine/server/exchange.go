package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/inflight"
)

// An exchange is an API request that has been read and whose caller is known.
type exchange struct {
	*http.Request
	writer http.ResponseWriter
	ctx    context.Context
	caller identity.Caller
	who    engine.Principal
	query  url.Values
	// body is cut to one byte over the limit, which is enough to refuse it.
	body []byte
	hold *inflight.Hold
}

// An endpoint serves one route for a known caller.
type endpoint func(*exchange) (reply, error)

func (s *Server) authenticated(serve endpoint) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.config.Identities.Identify(r.Context(), bearerToken(r))
		if err != nil {
			return err
		}
		return s.serveExchange(&exchange{Request: r, writer: w, caller: caller, who: caller.Principal}, serve)
	}
}

func (s *Server) serveExchange(x *exchange, serve endpoint) (err error) {
	x.traceCaller()
	if x.query, err = url.ParseQuery(x.URL.RawQuery); err != nil {
		return refuse(finite.ErrInvalidRecord, "the query string is malformed: %.200s", err)
	}
	x.hold = s.pools.For(x.who)
	defer x.hold.Release()
	if x.Method != http.MethodPost {
		err = x.hold.Take(x.Context(), inflight.ReadBytes)
	} else if err = x.checkConditions(); err == nil {
		err = x.readBody()
	}
	if err != nil {
		return err
	}
	var cancel context.CancelFunc
	x.ctx, cancel = context.WithTimeout(x.Context(), decideTimeout)
	defer cancel()
	result, err := serve(x)
	if err != nil {
		return err
	}
	body, err := result.encode()
	if err != nil {
		return err
	}
	// A caller who is slow to read holds no more than the reply.
	x.hold.Shrink(len(body) + len(x.body))
	result.send(x.writer, body)
	return nil
}

// checkConditions keeps a dryRun or If-Match that is misspelt, or that the route
// would ignore, from turning into a plain write.
func (x *exchange) checkConditions() error {
	isCommand := strings.HasSuffix(x.URL.EscapedPath(), "/commands")
	for name, values := range x.query {
		switch {
		case name != "dryRun" || !isCommand:
			return refuse(finite.ErrInvalidRecord, "this route has no query parameter %.100q; the only one on a POST is dryRun, for a command", name)
		case len(values) > 1:
			return refuse(finite.ErrInvalidRecord, "the query parameter %q is repeated", name)
		}
	}
	if !isCommand && x.Header["If-Match"] != nil {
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

func (x *exchange) mission() string { return x.PathValue("mission") }
