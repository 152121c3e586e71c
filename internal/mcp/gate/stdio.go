package gate

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/wire"
)

// maxRequestBytes has room for the largest arguments and what surrounds them.
const maxRequestBytes = finite.MaxInputBytes + 64<<10

var errSkipped = errors.New("the message is not for the SDK")

// A clientConn is a proxy's connection to its client. The SDK queues whatever it is
// given without limit, so this counts each request from when it is read until its
// answer is written, and passes on only the notifications that matter.
type clientConn struct {
	*wire.Conn
	limiter     limiter
	initialized bool

	mu   sync.Mutex
	open map[jsonrpc.ID]*exchange
}

// An exchange is a request whose answer the client does not have yet.
type exchange struct {
	// extra is what a handler knows its request by, since the SDK does not tell it the id.
	extra       mcp.RequestExtra
	release     func()
	cancelled   bool
	undelivered func()
}

// ServeStdio serves one client, which speaks MCP's stdio transport on in and out.
//
// It returns when the client has left and the calls that it had started are
// settled, or shortly after ctx ends; calls still running then have an unknown outcome.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	defer p.abort()
	client := newClientConn(in, out)
	defer client.abandon()
	p.gone = client.Done()
	session, err := p.newFront(client).Connect(p.life, client, nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		client.Close()
		time.AfterFunc(stopGrace, p.abort)
	})()
	if err := session.Wait(); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		p.gate.config.Logger.Warn().Err(err).Msg("the client's connection broke")
	}
	return nil
}

func newClientConn(in io.Reader, out io.Writer) *clientConn {
	c := &clientConn{Conn: wire.NewConn(out), open: map[jsonrpc.ID]*exchange{}}
	go c.Scan(in, c.decode)
	return c
}

func (c *clientConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *clientConn) decode(line []byte) (jsonrpc.Message, error) {
	if line = wire.HideIDs(line); len(line) > maxRequestBytes {
		return nil, c.refuseLong(line)
	}
	message, err := jsonrpc.DecodeMessage(line)
	request, _ := message.(*jsonrpc.Request)
	switch {
	case err != nil && !jsontext.Value(line).IsValid(wire.Verbatim):
		return nil, c.refuseLine(jsonrpc.CodeParseError, "the line is not JSON")
	case err != nil:
		return nil, c.refuseLine(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message; batches are not supported")
	case request == nil:
		return message, nil
	case request.IsCall():
		return request, c.begin(request, len(line))
	case request.Method == "notifications/initialized" && !c.initialized:
		c.initialized = true
		return request, nil
	case request.Method == "notifications/cancelled":
		return c.cancel(request)
	}
	return nil, errSkipped
}

// refuseLong refuses a request that is too long. It skips the parameters to find the id, which may come last.
func (c *clientConn) refuseLong(line []byte) error {
	var head struct {
		ID     shortValue `json:"id"`
		Method shortValue `json:"method"`
	}
	tooLong := refuse(finite.ErrInputLimit, "the request has %d bytes, and arguments may have %d", len(line), finite.MaxInputBytes)
	if json.Unmarshal(line, &head, wire.Verbatim) == nil {
		method, _ := head.Method.value.(string)
		if id, err := jsonrpc.MakeID(head.ID.value); err == nil && id.IsValid() {
			return c.refuseRequest(&jsonrpc.Request{ID: id, Method: method}, tooLong)
		}
	}
	return c.refuseLine(jsonrpc.CodeInvalidRequest, publicText(tooLong))
}

// shortValue is a JSON value that is decoded only if it is short.
type shortValue struct{ value any }

func (s *shortValue) UnmarshalJSON(text []byte) error {
	if len(text) > 1<<10 {
		return nil
	}
	return json.Unmarshal(text, &s.value)
}

// refuseLine answers a line that has no usable id. Like refuseRequest, it blocks the reader until the client takes the
// answer, and always returns an error so that the line is skipped.
func (c *clientConn) refuseLine(code int, text string) error {
	return errors.Join(errSkipped, c.WriteLine(errorWithoutID(code, text), nil))
}

func (c *clientConn) refuseRequest(request *jsonrpc.Request, why error) (err error) {
	response := &jsonrpc.Response{ID: request.ID}
	if request.Method != "tools/call" {
		response.Error = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: publicText(why)}
	} else if response.Result, err = plainRefusal(why).with("resultType", "complete").MarshalJSON(); err != nil {
		return err
	}
	return errors.Join(errSkipped, c.send(response, nil))
}

func (c *clientConn) begin(request *jsonrpc.Request, size int) error {
	c.mu.Lock()
	taken := c.open[request.ID] != nil
	c.mu.Unlock()
	if taken {
		return c.refuseLine(jsonrpc.CodeInvalidRequest, "the id belongs to a request that is still in progress")
	}
	release, err := c.limiter.acquire("", size)
	if err != nil {
		return c.refuseRequest(request, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	begun := &exchange{release: release}
	c.open[request.ID], request.Extra = begun, &begun.extra
	return nil
}

// cancel passes on the first cancellation of an open request, with nothing but the id. A result that is ready is kept
// before the next line is read, since that line may repeat the call.
func (c *clientConn) cancel(notice *jsonrpc.Request) (_ jsonrpc.Message, err error) {
	var params struct {
		ID shortValue `json:"requestId"`
	}
	if err := json.Unmarshal(notice.Params, &params, wire.Verbatim); err != nil {
		return nil, err
	}
	id, err := jsonrpc.MakeID(params.ID.value)
	c.mu.Lock()
	open := c.open[id]
	if err != nil || open == nil || open.cancelled {
		c.mu.Unlock()
		return nil, errSkipped
	}
	undelivered := open.undelivered
	open.cancelled, open.undelivered = true, nil
	c.mu.Unlock()
	if undelivered != nil {
		undelivered()
	}
	notice.Params, err = json.Marshal(map[string]any{"requestId": id.Raw()})
	return notice, err
}

func (c *clientConn) cancels(*mcp.RequestExtra, <-chan struct{}) bool { return !closed(c.Done()) }

func (c *clientConn) ifUndelivered(request *mcp.RequestExtra, keep func()) {
	var cancelled bool
	c.mu.Lock()
	for _, open := range c.open {
		if &open.extra != request {
			continue
		}
		if cancelled = open.cancelled; !cancelled {
			open.undelivered = keep
		}
	}
	c.mu.Unlock()
	if cancelled {
		keep()
	}
}

// Write counts an answer as delivered just before its last bytes are written. A later cancellation proves nothing, since
// clients also cancel calls whose results they have used.
func (c *clientConn) Write(_ context.Context, message jsonrpc.Message) error {
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return c.send(message, nil)
	}
	var undelivered func()
	err := c.send(message, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if open := c.open[response.ID]; open != nil {
			undelivered = open.undelivered
			open.release()
			delete(c.open, response.ID)
		}
	})
	if err != nil && undelivered != nil {
		undelivered()
	}
	return err
}

func (c *clientConn) send(message jsonrpc.Message, beforeEnd func()) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.WriteLine(wire.RestoreIDs(line), beforeEnd)
}

// abandon gives up the answers that the SDK did not write because the connection had ended.
func (c *clientConn) abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, open := range c.open {
		if delete(c.open, id); open.undelivered != nil {
			open.undelivered()
		}
	}
}
