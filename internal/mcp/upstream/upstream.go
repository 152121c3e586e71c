// Package upstream connects a gate to an MCP server behind it, over stdio or
// streamable HTTP, in any protocol revision.
//
// Results stay as the server wrote them. The server is offered no client
// capability: it gets no roots, sampling or elicitation, since each would steer a
// tool without being decided.
package upstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
)

// startTimeout bounds a handshake. It leaves a package runner time to download the server.
const startTimeout = 2 * time.Minute

// A Target says how to reach a server. It is a [Command] or an [Endpoint].
type Target interface {
	connect(ctx context.Context, s *session) (mcp.Connection, error)
	identity() (Identity, error)
}

// An Identity tells apart servers that claim the same name. All of it is digests.
type Identity struct {
	// Server covers the command, or the URL.
	Server string
	// Environment covers the directory and variables, or the headers, which often pick the account.
	Environment string
	// Parts has each of those by name, so that a person can be told which one changed.
	Parts map[string]string
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// Info is what a server says of itself.
type Info struct {
	Name, Title, Version, Instructions string
	Prompts, Resources, Completions    bool
}

// A Server is a connection to an MCP server. While there is none, each request other
// than a tool call starts or dials the server again. It is safe for concurrent use.
type Server struct {
	// Hides, if set before the first use, picks the tools to leave out of its lists.
	Hides func(tool string) bool

	target   Target
	logger   *zerolog.Logger
	identity Identity
	info     atomic.Pointer[Info]
	watcher  atomic.Pointer[func(list string)]
	current  atomic.Pointer[session]
	catalog  atomic.Pointer[Catalog]

	// life ends with Close, and dialing is held while a session is replaced.
	life    context.Context
	end     context.CancelFunc
	dials   singleflight.Group
	dialing sync.Mutex
}

// New returns a server that is not connected yet. The logger may be nil. Close it when done.
func New(target Target, logger *zerolog.Logger) (*Server, error) {
	identity, err := target.identity()
	if err != nil {
		return nil, err
	}
	s := &Server{target: target, logger: cmp.Or(logger, new(zerolog.Nop())), identity: identity}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// Dial is [New] and [Server.Connect].
func Dial(ctx context.Context, target Target, logger *zerolog.Logger) (*Server, error) {
	s, err := New(target, logger)
	if err != nil {
		return nil, err
	}
	if err := s.Connect(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Connect starts or dials the server, and shakes hands. That goes on if ctx ends first.
func (s *Server) Connect(ctx context.Context) error {
	_, err := s.liveSession(ctx)
	return err
}

// Info returns what the server said at its first handshake, if there has been one.
func (s *Server) Info() Info { return *cmp.Or(s.info.Load(), &Info{}) }

// Identity returns the target's identity.
func (s *Server) Identity() Identity { return s.identity }

// Watch has changed called with "tools", "prompts" or "resources" when that list
// changes. It replaces any earlier watcher.
func (s *Server) Watch(changed func(list string)) { s.watcher.Store(&changed) }

func (s *Server) changed(list string) {
	if watcher := s.watcher.Load(); watcher != nil {
		(*watcher)(list)
	}
}

// Close ends the connection, and the server if it is a [Command].
func (s *Server) Close() error {
	s.end()
	s.dialing.Lock()
	defer s.dialing.Unlock()
	if current := s.current.Load(); current != nil {
		return current.close()
	}
	return nil
}

// Request sends a request that changes nothing, and returns its result. The error
// is a bare *jsonrpc.Error only if that is the server's answer.
func (s *Server) Request(ctx context.Context, method string, params, meta map[string]any) (result []byte, err error) {
	err = s.withSession(ctx, func(live *session) error {
		result, err = live.requestAllRounds(ctx, outgoing{method: method, params: params, meta: meta})
		return err
	})
	return result, err
}

// withSession calls use, and does so again on a new session if the first turns out to have ended.
func (s *Server) withSession(ctx context.Context, use func(*session) error) (err error) {
	for range 2 {
		var live *session
		if live, err = s.liveSession(ctx); err != nil {
			return err
		}
		if err = use(live); err == nil || ctx.Err() != nil || !live.ended() {
			break
		}
	}
	return err
}

// liveSession returns the current session, or opens one. The opening goes on if ctx ends, or a slow server would never
// be up in time.
func (s *Server) liveSession(ctx context.Context) (*session, error) {
	if current := s.current.Load(); current != nil && !current.ended() {
		return current, nil
	}
	select {
	case opened := <-s.dials.DoChan("", func() (any, error) { return nil, s.reopen() }):
		return s.current.Load(), opened.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Server) reopen() error {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	switch last := s.current.Load(); {
	case s.life.Err() != nil:
		return errNotSent
	case last != nil && !last.ended():
		return nil
	case last != nil:
		s.logger.Warn().Err(errors.Join(context.Cause(last.life), last.close())).Msg("the MCP server has gone; connecting again")
	}
	next, err := s.open(s.life)
	if err != nil {
		return err
	}
	s.info.CompareAndSwap(nil, &next.info)
	s.current.Store(next)
	s.changed("tools")
	return nil
}
