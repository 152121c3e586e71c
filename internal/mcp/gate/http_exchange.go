package gate

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/mcp/wire"
)

// An httpExchange is one agent's HTTP request, and the writer of its reply.
type httpExchange struct {
	http.ResponseWriter
	ctx       context.Context
	who       engine.Principal
	token     string
	stateless bool
	// cancelled is closed when the client says that it cancels the request.
	cancelled <-chan struct{}

	mu    sync.Mutex
	ended bool
	// undelivered is set from when the answer is ready until it has been written.
	undelivered func()
}

type exchangeKey struct{}

const exchangeName = "exchange"

// tokenInfoOf hands the exchange to the SDK, which gives it back with the request.
func tokenInfoOf(ctx context.Context, _ string, _ *http.Request) (*auth.TokenInfo, error) {
	x := ctx.Value(exchangeKey{}).(*httpExchange)
	return &auth.TokenInfo{UserID: x.who.ID, Extra: map[string]any{exchangeName: x}}, nil
}

func exchangeOf(extra *mcp.RequestExtra) *httpExchange {
	if extra == nil || extra.TokenInfo == nil {
		return nil
	}
	x, _ := extra.TokenInfo.Extra[exchangeName].(*httpExchange)
	return x
}

// Bearer returns the agent that sent a request to [Proxy.ServeStreamable], and its token.
func Bearer(request mcp.Request) (engine.Principal, string, error) {
	x := exchangeOf(request.GetExtra())
	if x == nil {
		return engine.Principal{}, "", errors.New("the request came with no token")
	}
	return x.who, x.token, nil
}

// Unwrap is for [http.ResponseController].
func (x *httpExchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Write sends one whole message, and notes that the answer has been delivered.
func (x *httpExchange) Write(text []byte) (int, error) {
	control := http.NewResponseController(x.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // A connection that takes none is broken.
	err := x.ctx.Err()
	if err == nil {
		_, err = x.ResponseWriter.Write(wire.RestoreIDs(text))
	}
	if err == nil {
		err = control.Flush()
	}
	if err != nil {
		return 0, err
	}
	// A stream may be silent for longer.
	_ = control.SetWriteDeadline(time.Time{})
	x.mu.Lock()
	defer x.mu.Unlock()
	x.undelivered = nil
	return len(text), nil
}

func (x *httpExchange) ifUndelivered(keep func()) {
	x.mu.Lock()
	ended := x.ended
	x.undelivered = keep
	x.mu.Unlock()
	if ended {
		keep()
	}
}

func (x *httpExchange) end() {
	x.mu.Lock()
	keep := x.undelivered
	x.ended = true
	x.mu.Unlock()
	if keep != nil {
		keep()
	}
}
