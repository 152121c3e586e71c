package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/testkit"
)

const revisionVariable = "GATE_TEST_SERVER_REVISION"

// TestMain lets the test binary stand in for a stdio server.
func TestMain(m *testing.M) {
	if revision := os.Getenv(revisionVariable); revision != "" {
		fmt.Println("a banner, which is not MCP")
		if err := sdkServer(revision).Run(context.Background(), &mcp.StdioTransport{}); err != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func textOf(result *mcp.CallToolResult) string { return result.Content[0].(*mcp.TextContent).Text }

type order struct {
	Do     string `json:"do"`
	Region string `json:"region"`
}

func sdkServer(revision string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "files", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}})
	schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
	stopped := make(chan struct{}, 1)
	var handle mcp.ToolHandlerFor[order, any]
	handle = func(ctx context.Context, request *mcp.CallToolRequest, in order) (*mcp.CallToolResult, any, error) {
		progress := &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Progress: 1, Total: 2, Message: "half"}
		switch in.Do {
		case "wait":
			if err := request.Session.NotifyProgress(ctx, progress); err != nil {
				return nil, nil, err
			}
			<-ctx.Done()
			stopped <- struct{}{}
		case "await the stop":
			<-stopped
		case "add":
			mcp.AddTool(server, &mcp.Tool{Name: "read", InputSchema: schema}, handle)
		case "ask":
			_, roots := request.Session.ListRoots(ctx, nil) //nolint:staticcheck // Peers still use it.
			_, elicit := request.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Approve?"})
			_, sample := request.Session.CreateMessage(ctx, &mcp.CreateMessageParams{}) //nolint:staticcheck // Peers still use it.
			return textResult(fmt.Sprint(roots != nil, elicit != nil, sample != nil)), nil, nil
		case "exit":
			os.Exit(3)
		}
		return textResult(in.Do + in.Region), nil, nil
	}
	for _, name := range []string{"run", "write", "admin"} {
		mcp.AddTool(server, &mcp.Tool{Name: name, InputSchema: schema}, handle)
	}
	return server
}

func stdioServer(revision string) upstream.Target {
	return upstream.Command{Args: []string{testkit.Must(os.Executable())}, Env: []string{revisionVariable + "=" + revision, "GORACE=atexit_sleep_ms=0"}}
}

func httpServer(t testing.TB, revision string) upstream.Target {
	server, newest := sdkServer(revision), revision == "2026-07-28"
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: newest, PropagateRequestCancellation: newest})
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	return upstream.Endpoint{URL: listening.URL, Header: http.Header{"Authorization": {"Bearer secret"}}}
}

type sdkClient struct {
	testing.TB
	*mcp.ClientSession
	progress chan *mcp.ProgressNotificationParams
	changed  chan struct{}
}

func connectSDK(t testing.TB, transport mcp.Transport, revision string) *sdkClient {
	t.Helper()
	c := &sdkClient{TB: t, progress: make(chan *mcp.ProgressNotificationParams, 10), changed: make(chan struct{}, 1000)}
	client := mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { c.progress <- r.Params },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { c.changed <- struct{}{} },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	client.AddRoots(&mcp.Root{URI: "file:///"}) //nolint:staticcheck // Peers still use it.
	var err error
	c.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	testkit.Check(t, err)
	t.Cleanup(func() { c.Close() })
	testkit.Equal(t, "revision", c.InitializeResult().ProtocolVersion, revision)
	return c
}

func (p *pipe) transport() mcp.Transport { return &mcp.IOTransport{Reader: p.out, Writer: p.in} }

func (c *sdkClient) call(tool string, in any) string {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), testTimeout)
	defer cancel()
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: in})
	testkit.Check(c, err)
	return textOf(result)
}

func (c *sdkClient) tools() (names string) {
	for _, tool := range testkit.Must(c.ListTools(c.Context(), nil)).Tools {
		names += " " + tool.Name
	}
	return names
}

func TestEveryTransportAndRevision(t *testing.T) {
	for _, transport := range []string{"stdio", "http"} {
		for _, serverRevision := range []string{"2025-03-26", "2026-07-28"} {
			for _, clientRevision := range []string{"2024-11-05", "2025-11-25", "2026-07-28"} {
				t.Run(fmt.Sprintf("%s server %s client %s", transport, serverRevision, clientRevision), func(t *testing.T) {
					t.Parallel()
					target := stdioServer(serverRevision)
					if transport == "http" {
						target = httpServer(t, serverRevision)
					}
					w := newWorld(t)
					exercise(w, connectSDK(t, w.proxy(target).transport(), clientRevision))
				})
			}
		}
	}
}

func exercise(w *world, c *sdkClient) {
	testkit.Equal(w, "tools", c.tools(), " run write")
	testkit.Contains(w, c.call("write", order{Region: "zürich"}), waiting)
	w.approve()
	testkit.Equal(w, "the approved call", c.call("write", order{Region: "zürich"}), "zürich")
	testkit.Equal(w, "roots, elicitation and sampling are refused", c.call("run", order{Do: "ask"}), "true true true")

	testkit.Eventually(w, "the client hears of a new tool", func() bool {
		c.call("run", order{Do: "add"})
		select {
		case <-c.changed:
			return true
		case <-time.After(500 * time.Millisecond):
			return false
		}
	})
	testkit.Equal(w, "tools", c.tools(), " read run write")

	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "run", Arguments: order{Do: "wait"}, Meta: mcp.Meta{"progressToken": "mine"}})
		ended <- err
	}()
	progress := receive(w, c.progress)
	testkit.Equal(w, "progress", fmt.Sprint(progress.ProgressToken, " ", progress.Progress, progress.Total, " ", progress.Message), "mine 1 2 half")
	cancel()
	testkit.Equal(w, "cancelled", errors.Is(receive(w, ended), context.Canceled), true)
	testkit.Equal(w, "the server saw the cancellation", c.call("run", order{Do: "await the stop"}), "await the stop")
}

func TestAServerThatDiesLeavesAnUnknownOutcomeAndIsStartedAgain(t *testing.T) {
	w := newWorld(t)
	c := connectSDK(t, w.proxy(stdioServer("2025-11-25")).transport(), "2025-11-25")
	testkit.Contains(t, c.call("run", order{Do: "exit"}), "OUTCOME UNKNOWN", "was sent")
	testkit.Contains(t, c.call("run", order{Do: "exit"}), "OUTCOME UNKNOWN", "not executed")
	testkit.Equal(t, "another call", c.call("run", order{Do: "more"}), "more")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 1")
	testkit.Equal(t, "status", w.unresolved()[0].Attempt.Status, finite.AttemptUnknown)
}

func TestAnotherEnvironmentSharesNoApproval(t *testing.T) {
	w := newWorld(t)
	connect := func(variables ...string) *sdkClient {
		command := stdioServer("2025-11-25").(upstream.Command)
		command.Env = append(command.Env, variables...)
		return connectSDK(t, w.proxy(command).transport(), "2025-11-25")
	}
	connect("DATABASE=staging").call("write", order{Do: "drop"})
	w.approve()
	testkit.Contains(t, connect("DATABASE=production").call("write", order{Do: "drop"}), waiting)
	testkit.Equal(t, "the same again", connect("SHLVL=2", "DATABASE=staging").call("write", order{Do: "drop"}), "drop")
}
