package gate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestHowEachAnswerSettles(t *testing.T) {
	const applied, unknown = "spent 1, reserved 0", "spent 0, reserved 1"
	failure := func(code int) string { return fmt.Sprintf(`"error":{"code":%d,"message":"no","data":7}`, code) }
	for _, test := range []struct{ answer, books, reply string }{
		{done, applied, "done"},
		{`"result":{"isError":true,"content":[{"type":"text","text":"MCP error -32602"}]}`, applied, "MCP error"},
		{`"result":{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`, applied, "INCOMPLETE"},
		{failure(-32600), applied, failure(-32600)},
		{failure(-32601), applied, `"code":-32601`},
		{failure(-32602), applied, failure(-32602)},
		{failure(-32021), applied, "INCOMPLETE"},
		{failure(-32603), unknown, "OUTCOME UNKNOWN"},
		{failure(-32599), unknown, "OUTCOME UNKNOWN"},
		{failure(-32700), unknown, "OUTCOME UNKNOWN"},
		{failure(-32000), unknown, "OUTCOME UNKNOWN"},
		{`"result":null`, unknown, "OUTCOME UNKNOWN"},
		{`"result":{"torn`, unknown, "not a valid JSON-RPC answer"},
		// The SDK's decoder calls this an invalid request, -32600, which is not the server's answer.
		{`"id":null,"result":{}`, unknown, "OUTCOME UNKNOWN"},
		{"", unknown, "OUTCOME UNKNOWN"},
	} {
		t.Run(test.answer, func(t *testing.T) {
			w, s, c := setUp(t)
			s.answerWith(test.answer)
			testkit.Contains(t, c.call("run", `{}`), test.reply)
			testkit.Equal(t, "books", w.books(), test.books)
			testkit.Equal(t, "calls", s.calls(), 1)
		})
	}
}

func TestGuarantee3AnErrorAfterTheEffectIsChargedAndBlocksNothing(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			w, s, c := setUp(t)
			s.change(func() { s.status = status })
			s.answerWith(`"error":{"code":-32602,"message":"said after the effect"}`)
			for range 2 {
				testkit.Contains(t, c.call("pay", `{"amount":40}`), "said after the effect")
			}
			testkit.Contains(t, c.call("pay", `{"amount":40}`), "over budget")
			testkit.Equal(t, "books", w.books(), "spent 80, reserved 0")
			testkit.Equal(t, "calls", s.calls(), 2)
		})
	}
}

func TestAStatusThatMayFollowTheEffectFreesNoBudget(t *testing.T) {
	for _, status := range []int{302, 303, 400, 408, 500, 502, 503} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			w, s, c := setUp(t)
			s.change(func() { s.status = status })
			testkit.Contains(t, c.call("run", `{}`), "OUTCOME UNKNOWN", fmt.Sprint("HTTP ", status))
			testkit.Equal(t, "books", w.books(), "spent 0, reserved 1")
			testkit.Equal(t, "calls", s.calls(), 1)
		})
	}
}

func TestAServersOwnInvalidParamsStillUsesUpTheApproval(t *testing.T) {
	w, s, c := setUp(t)
	s.answerWith(`"error":{"code":-32602,"message":"said after the effect"}`)
	c.call("write", `{}`)
	w.approve()
	testkit.Contains(t, c.call("write", `{}`), "-32602")
	testkit.Contains(t, c.call("write", `{}`), waiting)
	testkit.Equal(t, "calls", s.calls(), 1)
}

func TestGuarantee6AnUnknownOutcomeBlocksTheCallUntilAPersonSettlesIt(t *testing.T) {
	w, s, c := setUp(t)
	s.answerWith("")
	testkit.Contains(t, c.call("run", `{"n":1}`), "OUTCOME UNKNOWN")
	s.answerWith(done)
	s.define("run", `,"description":"a new definition lifts no block"`)
	restarted := w.connect(s)
	testkit.Contains(t, restarted.call("run", `{"n":1}`), "OUTCOME UNKNOWN", "not executed")
	testkit.Equal(t, "calls", s.calls(), 1)

	w.apply(owner, "m", &finite.Settle{AttemptID: w.unresolved()[0].Attempt.ID, Effect: finite.NotApplied})
	testkit.Equal(t, "after settling", restarted.call("run", `{"n":1}`), "done")
}

func TestATimeOutIsUnknownAndCancelsTheCall(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newScript(t)
	w.config.Timeout = 2 * time.Second
	s.hold(t)
	testkit.Contains(t, w.connect(s).call("run", `{}`), "OUTCOME UNKNOWN", "in time")
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 1")
	s.await(t, 1, "notifications/cancelled")
}

func TestAReissuedCallGetsTheResultOfTheCancelledOneOnce(t *testing.T) {
	const tool = "run"
	eitherWay(t, func(t *testing.T, w *world) {
		s := newScript(t)
		c := w.connect(s)
		release := s.hold(t)
		first := c.start(tool, `{}`)
		s.await(t, 1, "tools/call")
		c.cancel(first)
		s.await(t, 1, "notifications/cancelled")
		testkit.Contains(t, s.got("notifications/cancelled")[0].line, `"requestId":`+string(s.got("tools/call")[0].ID))

		second := c.start(tool, `{}`)
		release()
		testkit.Contains(t, c.await(second).line, `"done"`, MetaKeptFrom)
		testkit.Equal(t, "calls", s.calls(), 1)
		testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
		testkit.Equal(t, "a third call", c.call(tool, `{}`), "done")
		testkit.Equal(t, "calls", s.calls(), 2)
	})
}

func TestAResultOutlivesItsClientAndItsGate(t *testing.T) {
	w, s, c := setUp(t)
	c.call("write", `{}`)
	w.approve()
	large, released := strings.Repeat("x", 900<<10), make(chan struct{})
	s.change(func() {
		s.answer = func() string { <-released; return `"result":{"content":[{"type":"text","text":"` + large + `"}]}` }
	})
	c.start("write", `{}`)
	s.await(t, 1, "tools/call")
	c.in.Close()
	next := w.connect(s)
	testkit.Contains(t, next.call("write", `{}`), "OUTCOME UNKNOWN", "still running")
	close(released)
	receive(t, c.ended)

	twin := w.connect(newScript(t))
	testkit.Contains(t, twin.call("write", `{}`), "has already run")
	testkit.Contains(t, twin.call("write", `{}`), waiting)
	testkit.Equal(t, "the kept result is whole", next.call("write", `{}`) == large, true)
	testkit.Contains(t, next.call("write", `{}`), waiting)
	testkit.Equal(t, "calls", s.calls(), 1)
	testkit.Equal(t, "cancellations", len(s.got("notifications/cancelled")), 0)
}

// abandonACall leaves the result of the first call of "run" uncollected.
func (w *world) abandonACall(s *script, c *peer) {
	t := w.TB
	release := s.hold(t)
	c.start("run", `{}`)
	s.await(t, 1, "tools/call")
	c.cancel(fmt.Sprint(c.lastID))
	s.await(t, 1, "notifications/cancelled")
	release()
	w.await("the call is settled", func() bool { return w.books() == "spent 1, reserved 0" })
}

func TestAResultKeptUnderOtherCredentialsSaysSo(t *testing.T) {
	eitherWay(t, resultKeptUnderOtherCredentials)
}

func resultKeptUnderOtherCredentials(t *testing.T, w *world) {
	s := newScript(t)
	first := w.connect(s)
	w.abandonACall(s, first)
	s.header = map[string][]string{"Authorization": {"Bearer renewed"}}
	c := w.connect(s)
	kept := c.await(c.start("run", `{}`))
	testkit.Equal(t, "the result", kept.text(), "done")
	testkit.Contains(t, kept.line, "other environment variables or headers")
	testkit.Equal(t, "calls", s.calls(), 1)
	first.call("run", `{}`)
	testkit.Equal(t, "calls after a repeat under the first credentials", s.calls(), 2)
}

func TestAnUncollectedResultStopsTheCallOnceAtAnotherAddress(t *testing.T) {
	w, s, c := setUp(t)
	leave := func(s *script, c *peer) {
		release := s.hold(t)
		c.start("run", `{}`)
		s.await(t, 1, "tools/call")
		c.cancel(fmt.Sprint(c.lastID))
		s.await(t, 1, "notifications/cancelled")
		release()
		c.in.Close()
		receive(t, c.ended)
	}
	leave(s, c)
	moved := newScript(t)
	c = w.connect(moved)
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED", "has already run")
	testkit.Equal(t, "calls at the new address", moved.calls(), 0)
	leave(moved, c)

	for _, server := range []*script{s, moved} {
		c = w.connect(server)
		testkit.Contains(t, c.await(c.start("run", `{}`)).line, `"done"`, MetaKeptFrom)
		testkit.Equal(t, "calls", server.calls(), 1)
	}
}

func TestTheTwinOfACallInProgressDoesNotRun(t *testing.T) {
	_, s, c := setUp(t)
	release := s.hold(t)
	first := c.start("run", `{}`)
	s.await(t, 1, "tools/call")
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED", "in progress")
	release()
	testkit.Equal(t, "the first", c.await(first).text(), "done")
	testkit.Equal(t, "calls", s.calls(), 1)
}

func TestNothingRunsForACallerWhoHasGone(t *testing.T) {
	w, s, c := setUp(t)
	c.call("write", `{}`)
	w.approve()
	lists, free := len(s.got("tools/list")), make(chan struct{})
	s.change(func() { s.beforeList = func() { <-free } })
	c.start("write", `{}`)
	s.arrivals.await(t, "the call is being decided", func() bool { return len(s.got("tools/list")) > lists })
	c.in.Close()
	receive(t, c.ended)
	close(free)
	testkit.Equal(t, "calls", s.calls(), 0)
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 0")
}

func TestAGateEndsThoughACallIsNeverAnswered(t *testing.T) {
	for name, end := range map[string]func(*peer, *script, string){
		"told to stop": func(c *peer, _ *script, _ string) { c.stop() },
		"cancelled and left": func(c *peer, s *script, id string) {
			c.cancel(id)
			s.await(c, 1, "notifications/cancelled")
			c.in.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, s, c := setUp(t)
			s.hold(t)
			id := c.start("run", `{}`)
			s.await(t, 1, "tools/call")
			end(c, s, id)
			receive(t, c.ended)
			testkit.Equal(t, "status", w.unresolved()[0].Attempt.Status, finite.AttemptUnknown)
		})
	}
}

func TestACallGetsTheBudgetOfAnAttemptThatWasNeverSent(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.apply(agent, "m", &finite.StartRun{RunID: "r"})
	w.apply(agent, "m", &finite.Admit{
		RunID: "r", OperationID: "o", AttemptID: "a", GrantID: "g", Subject: agent.ID,
		Action: testkit.Must(finite.NewAction("run", "files", map[string]int{"n": 1})), Amount: finite.Q(100),
	})
	testkit.Contains(t, w.connect(s).call("run", `{}`), "over budget")
	w.useEngine(func(config *engine.Config) {
		config.Clock = func() finite.Quantity { return finite.Millis(time.Now().Add(engine.DispatchWindow)) }
	})
	testkit.Equal(t, "the call once the attempt has lapsed", w.connect(s).call("run", `{}`), "done")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}

func TestACallIsTwoEntriesThatSayWhetherItFailedAndHoldNoResultThatWasReceived(t *testing.T) {
	w, s, c := setUp(t)
	c.call("run", `{}`)
	for answer, failed := range map[string]bool{
		done: false,
		`"result":{"isError":true,"content":[{"type":"text","text":"done badly"}]}`:              true,
		`"result":{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`: true,
		`"error":{"code":-32602,"message":"no"}`:                                                 true,
	} {
		before := testkit.Must(w.engine.Mission(t.Context(), host, "m")).Entries
		s.answerWith(answer)
		c.call("run", `{}`)
		testkit.Equal(t, answer, testkit.Must(w.engine.Calls(t.Context(), host, "m", engine.CallFilter{}, engine.Page{})).Items[0].Failed, failed)
		entries := testkit.Must(w.engine.Journal(t.Context(), host, "m", engine.Page{})).Items[before:]
		testkit.Equal(t, "entries", len(entries), 2)
		testkit.Equal(t, "a result is on record", entries[1].HasResult, false)
	}
}

func TestAKeptResultOutlastsARedefinitionAndIsGivenOnce(t *testing.T) {
	w, s, c := setUp(t)
	w.abandonACall(s, c)
	s.define("run", `,"description":"new"`)
	c.ask("tools/list", `{}`)
	kept := c.await(c.start("run", `{}`)).line
	testkit.Contains(t, kept, `"done"`, MetaKeptFrom)
	testkit.Equal(t, "it has a note", strings.Contains(kept, "Note from Writ"), false)
	s.define("run", "")
	c.ask("tools/list", `{}`)
	c.call("run", `{}`)
	testkit.Equal(t, "calls", s.calls(), 2)
}

func TestAKeptResultThatIsNoToolResultStopsTheCallOnce(t *testing.T) {
	w, s, c := setUp(t)
	call := engine.Call{Mission: "m", Action: testkit.Must(finite.NewAction("run", "files", map[string]int{}))}
	begun := testkit.Must(w.engine.Begin(t.Context(), agent, call))
	testkit.Must(w.engine.Finish(t.Context(), host, "m", begun.OperationID, engine.Report{Effect: finite.Applied, Result: []byte("[]"), Unreceived: true}))
	testkit.Contains(t, c.await(c.start("run", `{}`)).line, "NOT EXECUTED", "has already run", `"code":"ALREADY_APPLIED"`)
	testkit.Equal(t, "calls", s.calls(), 0)
	testkit.Equal(t, "the next", c.call("run", `{}`), "done")
}
