package server

import (
	"context"
	"io"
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
	// body holds one byte more than the limit if the request is too large.
	body []byte
	hold *inflight.Hold
}

// An endpoint returns the status and body of a success.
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

const (
	// requestBytes is what a request weighs without its body, and bodyCopies how many
	// times over a body is held on its way to the store.
	requestBytes = 32 << 10
	bodyCopies   = 10
	// maxDiscardBytes is how much of a body that is not wanted is read and dropped.
	// Many clients look at no reply until they have sent everything.
	maxDiscardBytes = 16 << 20
)

// readBody takes room for the body before it reads any. A caller who may not enter
// the mission is refused whatever they send, so a long body of theirs is left out.
func (x *exchange) readBody() error {
	limit := int64(finite.MaxInputBytes)
	outsider := x.mission() != "" && !x.who.MayEnter(x.mission())
	if outsider {
		limit = engine.MaxRefusedBytes
	}
	if x.ContentLength >= 0 {
		limit = min(limit, x.ContentLength)
	}
	err := x.hold.Take(x.Context(), requestBytes+bodyCopies*int(limit))
	if err == nil {
		if x.body, err = io.ReadAll(io.LimitReader(x.Body, limit+1)); err != nil {
			return refuse(finite.ErrInvalidJSON, "the body did not arrive whole, so nothing was decided")
		}
		if int64(len(x.body)) <= limit {
			x.hold.Shrink(requestBytes + bodyCopies*len(x.body))
			return nil
		}
	}
	if outsider {
		x.body = nil
	}
	if x.hold.Shrink(len(x.body)); x.ContentLength <= maxDiscardBytes {
		_, _ = io.CopyN(io.Discard, x.Body, maxDiscardBytes) // The refusal follows either way.
	}
	return err
}

// maxParsingBytes bounds the bodies that the server parses itself at one time. The engine parses commands.
const maxParsingBytes = 64 << 20

// parseBody waits briefly for room to parse a body.
func parseBody[T any](s *Server, x *exchange, parse func([]byte) (T, error)) (parsed T, err error) {
	weight := 0
	if len(x.body) <= finite.MaxInputBytes {
		weight = finite.Weight(x.body)
	}
	if full := s.parsing.Use(x.ctx, weight, func() { parsed, err = parse(x.body) }); full != nil {
		return parsed, full
	}
	return parsed, err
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
