package gate

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session ends when it has been idle for sessionTimeout, or when its agent has opened maxSessions newer ones.
const (
	sessionTimeout = 8 * time.Hour
	maxSessions    = 64
)

// An httpSession is a session of the SDK's, with a context that ends its requests. The SDK waits for those before it
// closes the session.
type httpSession struct {
	*mcp.ServerSession
	life context.Context
	end  context.CancelFunc
}

// cancelWithClient is middleware that cancels a request when its session ends, or when its client hangs up, since no
// stream can be resumed.
func (f *httpFront) cancelWithClient(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		x := exchangeOf(request.GetExtra())
		if x == nil || strings.HasPrefix(method, "notifications/") {
			return next(ctx, method, request)
		}
		if session, ok := request.GetSession().(*mcp.ServerSession); ok && method == "initialize" && !x.stateless {
			f.trackSession(x.who.ID, session)
		}
		f.handling.RLock()
		defer f.handling.RUnlock()
		x.cancelled = ctx.Done()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(x.ctx, cancel)()
		if session := f.session(x.who.ID, request.GetSession().ID()); session != nil {
			defer context.AfterFunc(session.life, cancel)()
		}
		return next(ctx, method, request)
	}
}

func (f *httpFront) session(agent, id string) *httpSession {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, session := range f.sessions[agent] {
		if session.ID() == id {
			return session
		}
	}
	return nil
}

// trackSession notes an agent's session until it ends, and ends the oldest of too many. Clients often leave theirs open.
func (f *httpFront) trackSession(agent string, opened *mcp.ServerSession) {
	if f.session(agent, opened.ID()) != nil {
		return
	}
	session := &httpSession{ServerSession: opened}
	session.life, session.end = context.WithCancel(context.Background())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sessions[agent] = append(f.sessions[agent], session)
	if over := len(f.sessions[agent]) - maxSessions; over > 0 {
		// Those before it are already closing.
		f.sessions[agent][over-1].end()
		go f.sessions[agent][over-1].Close()
	}
	go func() {
		_ = session.Wait() // However it ends, it no longer counts.
		session.end()
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.sessions[agent] = slices.DeleteFunc(f.sessions[agent], func(other *httpSession) bool { return other == session }); len(f.sessions[agent]) == 0 {
			delete(f.sessions, agent)
		}
	}()
}
