package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A confirmer is an owner that provides the world's grant, and confirms calls with a function.
type confirmer func() error

func (confirmer) Provide(context.Context, engine.Principal, finite.Action, []string) (mission, grant string, err error) {
	return "m", "g", nil
}

func (c confirmer) Confirm(context.Context) error { return c() }

// A watchedTool is the one tool of a guarded server.
type watchedTool struct {
	*mcp.ClientSession
	runs     atomic.Int64
	unlisted atomic.Bool
	// cancel ends the context in which the gate handles the latest request.
	cancel atomic.Pointer[context.CancelFunc]
}

func watchTool(w *world, name string, run func()) *watchedTool {
	tool := &watchedTool{}
	server := mcp.NewServer(&mcp.Implementation{Name: "files"}, &mcp.ServerOptions{
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{}, nil
		},
	})
	server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		tool.runs.Add(1)
		run()
		return &mcp.CallToolResult{}, nil
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" && tool.unlisted.Load() {
				return nil, errors.New("the list is gone")
			}
			return next(ctx, method, request)
		}
	})
	testkit.Must(New(w.config)).Guard(server, "files")
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if method == "tools/call" {
				tool.cancel.Store(&cancel)
			}
			return next(ctx, method, request)
		}
	})
	near, far := mcp.NewInMemoryTransports()
	testkit.Must(server.Connect(w.Context(), far, nil))
	tool.ClientSession = testkit.Must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(w.Context(), near, nil))
	w.Cleanup(func() { _ = tool.Close() })
	return tool
}

// answerTo returns the text of a call's result, or of its error.
func (tool *watchedTool) answerTo(ctx context.Context, name string) string {
	result, err := tool.CallTool(ctx, &mcp.CallToolParams{Name: name})
	if err != nil || len(result.Content) == 0 {
		return fmt.Sprint(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func (tool *watchedTool) wantNotRun(w *world) {
	w.Helper()
	testkit.Equal(w, "the tool's runs", tool.runs.Load(), 0)
	testkit.Equal(w, "the books", w.books(), "spent 0, reserved 0")
}

func TestACallThatItsOwnerDoesNotConfirmIsNotSent(t *testing.T) {
	w := newWorld(t)
	w.config.Owner = confirmer(func() error { return refuse(finite.ErrExecutionBlocked, "it was stopped") })
	tool := watchTool(w, "run", func() {})
	testkit.Contains(t, tool.answerTo(t.Context(), "run"), "it was stopped")
	tool.wantNotRun(w)
}

func TestACallWhoseClientLeftAfterItBeganIsNotSent(t *testing.T) {
	w := newWorld(t)
	var tool *watchedTool
	w.config.Owner = confirmer(func() error { (*tool.cancel.Load())(); return nil })
	tool = watchTool(w, "run", func() {})
	testkit.Contains(t, tool.answerTo(t.Context(), "run"), "canceled")
	tool.wantNotRun(w)
}

func TestGuarantee4ACallThatWaitedIsNotSentUnlessItsToolCanBeLookedAtAgain(t *testing.T) {
	w := newWorld(t)
	var tool *watchedTool
	approve := sync.OnceFunc(func() { tool.unlisted.Store(true); w.approve() })
	w.config.Owner, w.config.Wait = confirmer(func() error { return nil }), testTimeout
	w.config.Show = func(context.Context, string) error { approve(); return nil }
	tool = watchTool(w, "write", func() {})
	testkit.Contains(t, tool.answerTo(t.Context(), "write"), "NOT EXECUTED")
	tool.wantNotRun(w)
}

func TestGuarantee6AToolThatPanicsHasAnUnknownOutcome(t *testing.T) {
	w := newWorld(t)
	testkit.Contains(t, watchTool(w, "run", func() { panic("a bug") }).answerTo(t.Context(), "run"), "OUTCOME_UNKNOWN")
	testkit.Equal(t, "the attempt", w.unresolved()[0].Attempt.Status, finite.AttemptUnknown)
}

func TestWithResourcesAloneOnlyTheirCompletionPasses(t *testing.T) {
	w := newWorld(t)
	w.config.Resources = true
	tool := watchTool(w, "run", func() {})
	for reference, passes := range map[mcp.CompleteReference]bool{{Type: "ref/resource", URI: "file:///a"}: true, {Type: "ref/prompt", Name: "p"}: false} {
		_, err := tool.Complete(t.Context(), &mcp.CompleteParams{Ref: &reference, Argument: mcp.CompleteParamsArgument{Name: "a"}})
		testkit.Equal(t, reference.Type+" passes", err == nil, passes)
	}
}
