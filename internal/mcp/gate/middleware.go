package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/upstream"
)

// errNoInput is what a handler gets in place of its client's answer.
var errNoInput = errors.New("a gated server may not ask its client for roots, sampling or elicitation, since the answer would steer a tool without being decided; take it as an argument")

// Guard adds the gate to a server, as middleware.
func (g *Gate) Guard(target *mcp.Server, resource string) {
	target.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		source := &guardedServer{next: next}
		list := func(ctx context.Context, request *mcp.ListToolsRequest, offered filter) (mcp.Result, error) {
			return source.page(ctx, request, resource, offered)
		}
		return backend{Gate: g, servers: []*server{{source: source, resource: resource}}, list: list, next: next}.handle
	})
	target.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != "ping" && !strings.HasPrefix(method, "notifications/") && ctx.Value(ownRequestKey{}) == nil {
				return nil, errNoInput
			}
			return next(ctx, method, request)
		}
	})
}

// A NotAppliedError is how a guarded server's handler says that it did nothing, and why.
type NotAppliedError string

func (e NotAppliedError) Error() string { return string(e) }

// saidNotApplied also looks in the result, where the SDK puts a typed handler's error.
func saidNotApplied(result mcp.Result, err error) (reason NotAppliedError, said bool) {
	if typed, _ := result.(*mcp.CallToolResult); typed != nil && err == nil {
		err = typed.GetError()
	}
	reason, said = err.(NotAppliedError) //nolint:errorlint // A wrapped one may be about one step of several.
	return reason, said
}

// A guardedServer is a server in this process, which is asked for its tools on every call.
type guardedServer struct {
	next mcp.MethodHandler
	last atomic.Pointer[upstream.Catalog]
}

func (g *guardedServer) lastList() (*upstream.Catalog, bool) { return g.last.Load(), false }

func (g *guardedServer) list(ctx context.Context, request *mcp.CallToolRequest) (*upstream.Catalog, error) {
	entries, err := upstream.AllPages("tools", false, func(cursor jsontext.Value) ([]byte, error) {
		params := &mcp.ListToolsParams{Meta: withProtocol(mcp.Meta{}, request.Params.Meta)}
		_ = json.Unmarshal(cursor, &params.Cursor) // The first page has none.
		return bodyOf(g.next(ctx, "tools/list", &mcp.ListToolsRequest{Session: request.Session, Params: params, Extra: request.Extra}))
	})
	if err != nil {
		return nil, err
	}
	catalog := &upstream.Catalog{Tools: upstream.ToolsOf(entries)}
	g.last.Store(catalog)
	return catalog, nil
}

func (g *guardedServer) run(ctx context.Context, _ *upstream.Catalog, call *toolCall, request *mcp.CallToolRequest) (result mcp.Result, err error) {
	withProtocol(request.Params.Meta, call.request.Params.Meta)
	if token := call.request.Params.GetProgressToken(); token != nil {
		request.Params.Meta["progressToken"] = token
	}
	_, err = upstream.Continue(ctx, nil, func(state *string) ([]byte, error) {
		if state != nil {
			request.Params.RequestState = *state
		}
		if result, err = g.next(ctx, "tools/call", request); err != nil || !needsInput(result) {
			return nil, err
		}
		return bodyOf(result, nil)
	})
	return result, err
}

// withProtocol adds to meta what the newest revision puts in every request in place of a handshake.
func withProtocol(meta, sent mcp.Meta) mcp.Meta {
	for _, key := range []string{mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities} {
		if value, ok := sent[key]; ok {
			meta[key] = value
		}
	}
	return meta
}

// page filters one page of the server's own list.
func (g *guardedServer) page(ctx context.Context, request *mcp.ListToolsRequest, resource string, offered filter) (mcp.Result, error) {
	result, err := g.next(ctx, "tools/list", request)
	body, err := bodyOf(result, err)
	if err != nil {
		return nil, err
	}
	entries, _, err := upstream.ParsePage(body, "tools")
	if err != nil {
		return nil, err
	}
	shown, err := offered(ctx, resource, upstream.ToolsOf(entries))
	if err != nil {
		return nil, err
	}
	typed, ok := result.(*mcp.ListToolsResult)
	if !ok {
		return privateResult(body).with("tools", shown), nil
	}
	// Later middleware may expect the SDK's type.
	filtered := *typed
	filtered.CacheScope = "private"
	filtered.Tools = slices.DeleteFunc(slices.Clone(typed.Tools), func(tool *mcp.Tool) bool {
		return !slices.ContainsFunc(shown, func(other upstream.Tool) bool { return other.Name == tool.Name })
	})
	return &filtered, nil
}
