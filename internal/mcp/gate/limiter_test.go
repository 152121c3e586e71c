package gate

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

func TestAClientHasOnlySoMuchInFlight(t *testing.T) {
	for name, test := range map[string]struct{ calls, padding int }{"calls": {128, 0}, "bytes": {8, 1_000_000}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t), newScript(t)
			w.grantAmply(agent.ID)
			w.config.Caller = as(Caller{Principal: agent, Mission: "m"})
			c, release := w.connect(s), s.hold(t)
			arguments := func(n int) string { return fmt.Sprintf(`{"n":%d,"pad":%q}`, n, strings.Repeat("x", test.padding)) }
			var ids []string
			for n := range test.calls {
				ids = append(ids, c.start("run", arguments(n)))
			}
			testkit.Contains(t, c.await(c.start("write", arguments(-1))).line, "NOT EXECUTED", `"code":"OVERLOADED"`, "again")
			release()
			for _, id := range ids {
				testkit.Equal(t, "a call that was let in", c.await(id).text(), "done")
			}
			testkit.Contains(t, c.call("write", arguments(-1)), waiting)
		})
	}
}

func TestOneBusyCallerOfAGoServerShutsOutNoOther(t *testing.T) {
	w := newWorld(t)
	w.grantAmply("2025-06-18")
	w.grantAmply("2025-11-25")
	w.config.Caller = func(_ context.Context, request mcp.Request) (Caller, error) {
		who := agent
		who.ID = request.GetSession().(*mcp.ServerSession).InitializeParams().ProtocolVersion
		return Caller{Principal: who, Mission: "m"}, nil
	}
	started := make(chan struct{}, 8)
	var calls sync.WaitGroup
	defer calls.Wait()
	released := make(chan struct{})
	defer close(released)
	server := w.gated(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		started <- struct{}{}
		<-released
		return textResult("done"), nil
	})
	busy, other := inMemory(t, server, "2025-06-18"), inMemory(t, server, "2025-11-25")
	large := strings.Repeat("x", 1_000_000)
	for n := range 8 {
		calls.Go(func() {
			testkit.Equal(t, "a call that was let in", busy.call("run", order{Do: large, Region: fmt.Sprint(n)}), "done")
		})
	}
	for range 8 {
		receive(t, started)
	}
	testkit.Contains(t, busy.call("write", order{Do: large}), "NOT EXECUTED", "OVERLOADED")
	testkit.Contains(t, other.call("write", order{Do: large}), waiting)
}

func TestALongMessageIsRefusedWithoutBeingCopied(t *testing.T) {
	c := newWorld(t).connect(newScript(t))
	const size = 8 << 20
	send := func(method string) (allocated uint64) {
		// The id comes last, as the TypeScript SDK writes it.
		line := fmt.Appendf(nil, `{"method":%q,"params":{"name":"run","arguments":{"a":%q}},"jsonrpc":"2.0","id":"long"}`+"\n", method, strings.Repeat("x", size))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		testkit.Must(c.in.Write(line))
		testkit.Contains(t, c.await(`"long"`).line, "INPUT_LIMIT")
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	send("tools/call") // The first one grows the buffer.
	for _, method := range []string{"tools/call", "tools/list"} {
		if allocated := send(method); allocated > size/4 {
			t.Errorf("refusing %s took %d bytes", method, allocated)
		}
	}
}

func TestARequestIDInUseIsRefusedAndTakesNoRoom(t *testing.T) {
	_, s, c := setUp(t)
	release := s.hold(t)
	id := c.start("run", `{}`)
	for range 200 {
		c.write(`{"jsonrpc":"2.0","id":` + id + `,"method":"ping"}`)
		testkit.Equal(t, "code", c.await("null").Error.Code, -32600)
	}
	release()
	testkit.Equal(t, "the call", c.await(id).text(), "done")
	testkit.Equal(t, "the next", c.call("run", `{}`), "done")
}

type countedCosts struct {
	*policy.Policy
	count atomic.Int32
}

func (p *countedCosts) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	p.count.Add(1)
	return p.Policy.Cost(ctx, query)
}

func TestAHiddenToolIsDeniedOnRecordWithoutBeingPriced(t *testing.T) {
	w := newWorld(t)
	costs := &countedCosts{Policy: testPolicy()}
	w.useEngine(func(config *engine.Config) { config.Authorizer = costs })
	c := w.connect(newScript(t))
	testkit.Equal(t, "a listed tool", c.call("run", `{}`), "done")
	entries := func() uint64 { return testkit.Must(w.engine.Mission(t.Context(), host, "m")).Entries }
	before := entries()
	for _, tool := range []string{"admin", "ungranted", "unlisted"} {
		testkit.Contains(t, c.call(tool, `{}`), "is denied")
	}
	testkit.Equal(t, "costs worked out", costs.count.Load(), 1)
	testkit.Equal(t, "refusals on record", entries()-before, 3)
}

func TestTheAgentIsToldToRepeatACallThatWasShed(t *testing.T) {
	for _, code := range []finite.Code{"OVERLOADED", "RATE_LIMITED"} {
		headline, next := advice(code)
		testkit.Contains(t, headline+next, "NOT EXECUTED", "same call again")
	}
}
