package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/testkit"
)

// dialHTTP connects to an SDK server. Whatever is put in the pointer answers in its place.
func dialHTTP(t *testing.T) (*Server, *mcp.Server, *atomic.Pointer[http.HandlerFunc]) {
	t.Helper()
	files := mcp.NewServer(&mcp.Implementation{Name: "files"}, nil)
	files.AddTool(&mcp.Tool{Name: "run", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return files }, nil)
	var instead atomic.Pointer[http.HandlerFunc]
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if other := instead.Load(); other != nil && r.Method == http.MethodPost {
			(*other)(w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listening.Close)
	server, err := Dial(t.Context(), Endpoint{URL: listening.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server, files, &instead
}

var run = Call{Tool: "run", Arguments: []byte("{}")}

func TestOnlyTheServersAnswerIsAJSONRPCError(t *testing.T) {
	const invalid = `{"jsonrpc":"2.0","id":3,"error":{"code":-32602,"message":"no"}}`
	for name, test := range map[string]struct {
		status     int
		kind, body string
		code       int64
	}{
		"an answer with status 400": {400, "application/json", invalid, -32602},
		"a bare 400":                {400, "text/plain", "no", 0},
		"a gateway's failure":       {502, "application/json", invalid, 0},
		"a redirect":                {307, "text/plain", "", 0},
		"a stream that ends":        {200, "text/event-stream", "", 0},
		"a message with no id":      {200, "application/json", `{"jsonrpc":"2.0","result":{}}`, 0},
	} {
		server, _, instead := dialHTTP(t)
		catalog := testkit.Must(server.Tools(t.Context()))
		var posts atomic.Int32
		instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			posts.Add(1)
			w.Header().Set("Content-Type", test.kind)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
			_, _ = w.Write([]byte(test.body))
		})))
		_, err := catalog.Call(t.Context(), run)
		var code int64
		if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
			code = answer.Code
		}
		if err == nil || errors.Is(err, errNotSent) || code != test.code || posts.Load() != 1 {
			t.Errorf("%s: got %v with code %d after %d posts, want code %d after one", name, err, code, posts.Load(), test.code)
		}
	}
}

func TestAny404InASessionOpensANewOne(t *testing.T) {
	for _, body := range []string{"", "not found", `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`} {
		server, _, instead := dialHTTP(t)
		first := testkit.Must(server.Tools(t.Context()))
		instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			instead.Store(nil)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, body)
		})))
		second := testkit.Must(server.Tools(t.Context()))
		testkit.Equal(t, "it is the same session", second.session.conn.SessionID() == first.session.conn.SessionID(), false)
		testkit.Must(second.Call(t.Context(), run))
		testkit.Equal(t, "a call of the old list", testkit.ErrorOf(first.Call(t.Context(), run)), error(errNotSent))
	}
}

func TestAListIsCurrentUntilTheServerSaysOtherwise(t *testing.T) {
	server, files, _ := dialHTTP(t)
	testkit.Must(server.Tools(t.Context()))
	_, current := server.LastTools()
	testkit.Equal(t, "a new list is current", current, true)
	changed := make(chan string, 1)
	server.Watch(func(list string) {
		select {
		case changed <- list:
		default:
		}
	})
	// A change is announced only once the stream is open, and the server does not show when that is.
	testkit.Eventually(t, "a change is announced", func() bool {
		files.AddTool(&mcp.Tool{Name: "new", InputSchema: map[string]any{"type": "object"}}, nil)
		select {
		case <-changed:
			return true
		case <-time.After(100 * time.Millisecond):
			return false
		}
	})
	_, current = server.LastTools()
	testkit.Equal(t, "it is current after a change", current, false)
}

func TestAServerThatCannotBeUsedIsNamedAtOnceWithTheWayForward(t *testing.T) {
	stream := func(w http.ResponseWriter, r *http.Request, event string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, event)
		testkit.Check(t, http.NewResponseController(w).Flush())
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	const endpoint = "event: endpoint\ndata: /messages\n\n"
	for name, test := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"a redirect": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/mcp/?key=hunter2", http.StatusTemporaryRedirect)
		}, `/mcp/".`},
		"an old server": {func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				stream(w, r, endpoint)
			}
			w.WriteHeader(http.StatusMethodNotAllowed)
		}, "older HTTP+SSE"},
		"an old server that takes any method": {func(w http.ResponseWriter, r *http.Request) { stream(w, r, endpoint) }, "older HTTP+SSE"},
		"a web page":                          {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, `"text/html", which is not MCP`},
		"an event that is not JSON":           {func(w http.ResponseWriter, r *http.Request) { stream(w, r, "data: {\"result\": NaN}\n\n") }, "no NaN"},
		"another's answer": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":77,"result":{}}`)
		}, "not a valid JSON-RPC answer"},
		"no credential": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }, "renew the header"},
	} {
		t.Run(name, func(t *testing.T) {
			listening := httptest.NewServer(test.serve)
			defer listening.Close()
			ctx, cancel := context.WithTimeout(t.Context(), startTimeout/2)
			defer cancel()
			failure := fmt.Sprint(testkit.ErrorOf(Dial(ctx, Endpoint{URL: listening.URL}, nil)))
			testkit.Contains(t, failure, test.want)
			testkit.Equal(t, "a secret is shown", strings.Contains(failure, "hunter2"), false)
		})
	}
}
