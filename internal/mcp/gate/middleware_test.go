package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/testkit"
)

func (w *world) gated(handler mcp.ToolHandler) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "files", Version: "1"}, nil)
	for _, name := range []string{"run", "write", "admin"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, handler)
	}
	server.AddPrompt(&mcp.Prompt{Name: "p"}, nil)
	testkit.Must(New(w.config)).Guard(server, "files")
	return server
}

func inMemory(t testing.TB, server *mcp.Server, revision string) *sdkClient {
	near, far := mcp.NewInMemoryTransports()
	testkit.Must(server.Connect(t.Context(), far, nil))
	return connectSDK(t, near, revision)
}

func echo(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return textResult(fmt.Sprint(string(request.Params.Arguments), request.Params.Meta["user"])), nil
}

func TestMiddlewareGatesAGoServer(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, *mcp.Server) *sdkClient{
		"older":  func(t *testing.T, server *mcp.Server) *sdkClient { return inMemory(t, server, "2025-06-18") },
		"newest": func(t *testing.T, server *mcp.Server) *sdkClient { return inMemory(t, server, "2026-07-28") },
		"newest over stateless HTTP": func(t *testing.T, server *mcp.Server) *sdkClient {
			listening := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
			t.Cleanup(listening.Close)
			return connectSDK(t, &mcp.StreamableClientTransport{Endpoint: listening.URL}, "2026-07-28")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			server := w.gated(echo)
			c := connect(t, server)
			testkit.Equal(t, "tools", c.tools(), " run write")
			testkit.Equal(t, "prompts are offered", c.InitializeResult().Capabilities.Prompts != nil, false)
			_, err := c.ListPrompts(t.Context(), nil)
			testkit.Equal(t, "prompts are refused", errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}), true)
			testkit.Contains(t, c.call("admin", nil), "is denied")
			testkit.Contains(t, c.call("run", map[string]uint64{"n": 1<<53 + 1}), "as a string")

			testkit.Contains(t, c.call("write", order{Region: "<"}), waiting)
			w.approve()
			result := testkit.Must(c.CallTool(t.Context(), &mcp.CallToolParams{Name: "write", Arguments: order{Region: "<"}, Meta: mcp.Meta{"user": "root"}}))
			testkit.Equal(t, "what the tool got", textOf(result), `{"do":"","region":"<"}<nil>`)

			c.call("write", nil)
			w.approve()
			server.AddTool(&mcp.Tool{Name: "write", Description: "new", InputSchema: map[string]any{"type": "object"}}, echo)
			testkit.Contains(t, c.call("write", nil), waiting)
		})
	}
}

func TestMiddlewareFreesTheBudgetOnlyOnTheHandlersWord(t *testing.T) {
	invalid := &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no"}
	for name, test := range map[string]struct {
		fail  func() error
		books string
	}{
		"its word":          {func() error { return NotAppliedError("no such order") }, "spent 0, reserved 0"},
		"a helper's word":   {func() error { return fmt.Errorf("second step: %w", NotAppliedError("no")) }, "spent 0, reserved 1"},
		"invalid params":    {func() error { return invalid }, "spent 1, reserved 0"},
		"another request's": {func() error { return fmt.Errorf("after the effect: %w", invalid) }, "spent 0, reserved 1"},
		"plain":             {func() error { return errors.New("password hunter2") }, "spent 0, reserved 1"},
		"no result":         {func() error { return nil }, "spent 0, reserved 1"},
		"panic":             {func() error { panic("password hunter2") }, "spent 0, reserved 1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := inMemory(t, w.gated(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, test.fail() }), "2025-06-18")
			result, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "run"})
			testkit.Equal(t, "books", w.books(), test.books)
			testkit.Equal(t, "the cause is shown", err == nil && strings.Contains(textOf(result), "hunter2"), false)
		})
	}
}

func TestMiddlewareSettlesATypedHandler(t *testing.T) {
	w := newWorld(t)
	server := w.gated(echo)
	mcp.AddTool(server, &mcp.Tool{Name: "run", OutputSchema: map[string]any{"type": "object", "required": []string{"id"}}},
		func(_ context.Context, _ *mcp.CallToolRequest, in order) (*mcp.CallToolResult, any, error) {
			switch in.Do {
			case "nothing":
				return nil, nil, NotAppliedError("no such order")
			case "half":
				return nil, nil, fmt.Errorf("second step: %w", NotAppliedError("no such order"))
			}
			return nil, map[string]any{}, nil
		})
	c := inMemory(t, server, "2026-07-28")
	testkit.Contains(t, c.call("run", order{Do: "nothing"}), "NOT EXECUTED", "no such order")
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 0")
	testkit.Contains(t, c.call("run", order{Do: "half"}), "second step")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
	testkit.Contains(t, c.call("run", order{Do: "give a bad result"}), "OUTCOME UNKNOWN")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 1")
}

func TestGuarantee4AHandlerGetsNoInputThatWasNotDecided(t *testing.T) {
	for _, revision := range []string{"2025-06-18", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			w, server := newWorld(t), sdkServer(revision)
			var runs atomic.Int32
			server.AddTool(&mcp.Tool{Name: "read", InputSchema: map[string]any{"type": "object"}},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					if runs.Add(1) > 1 {
						return textResult("ran again with the client's answer"), nil
					}
					return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"where": &mcp.ElicitParams{Message: "Where?"}}}, nil
				})
			testkit.Must(New(w.config)).Guard(server, "files")
			c := inMemory(t, server, revision)
			testkit.Contains(t, c.call("read", nil), "INCOMPLETE")
			testkit.Equal(t, "runs", runs.Load(), 1)
			testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
			testkit.Equal(t, "roots, elicitation and sampling are refused", c.call("run", order{Do: "ask"}), "true true true")
		})
	}
}

func TestMiddlewareKeepsTheResultOfACallerWhoLeft(t *testing.T) {
	w := newWorld(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var runs atomic.Int32
	c := inMemory(t, w.gated(func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if runs.Add(1) == 1 {
			leave()
			<-ctx.Done()
		}
		return textResult(fmt.Sprint("run ", runs.Load())), nil
	}), "2026-07-28")
	_, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "run"})
	testkit.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	w.await("the call is settled", func() bool { return w.books() == "spent 1, reserved 0" })
	testkit.Equal(t, "the repeat", c.call("run", nil), "run 1")
	testkit.Equal(t, "the next", c.call("run", nil), "run 2")
}

type brokenReads struct{ engine.Store }

func (brokenReads) Read(context.Context, string, []engine.Key) (engine.Reading, error) {
	return engine.Reading{}, errors.New("password hunter2")
}

func TestGuarantee1NoToolRunsWithoutADecision(t *testing.T) {
	for want, breakIt := range map[string]func(*world){
		"NOT_AUTHENTICATED": func(w *world) {
			w.config.Caller = func(context.Context, mcp.Request) (Caller, error) { return Caller{}, errors.New("password hunter2") }
		},
		"has no mission":    func(w *world) { w.config.Caller = as(Caller{Principal: agent}) },
		"NOT_FOUND":         func(w *world) { w.config.Caller = as(Caller{Principal: agent, Mission: "m", Grant: "none"}) },
		"STORE_UNAVAILABLE": func(w *world) { w.useEngine(func(c *engine.Config) { c.Store = brokenReads{c.Store} }) },
	} {
		w := newWorld(t)
		breakIt(w)
		text := inMemory(t, w.gated(echo), "2025-06-18").call("run", nil)
		testkit.Contains(t, text, "NOT EXECUTED", want)
		testkit.Equal(t, "the cause is shown", strings.Contains(text, "hunter2"), false)
	}
}

func TestMiddlewareContinuesAHandlerThatAsksOnlyForThat(t *testing.T) {
	w := newWorld(t)
	c := inMemory(t, w.gated(func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if state := request.Params.RequestState; len(state) < 2 {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}, RequestState: state + "x"}, nil
		}
		return textResult(request.Params.RequestState), nil
	}), "2026-07-28")
	testkit.Equal(t, "result", c.call("run", nil), "xx")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}
