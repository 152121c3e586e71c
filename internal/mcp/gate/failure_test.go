package gate

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestACallThatTheServerTurnsAwayIsNotAppliedAndSaysWhy(t *testing.T) {
	const signIn = `"error":{"code":-32042,"message":"Sign in.","data":{"elicitations":[{"url":"javascript:x"},{"url":"https://id.test/start?s=1"}]}}`
	for _, test := range []struct {
		status       int
		answer, told string
	}{
		{401, done, "HTTP 401. Its credential is missing"},
		{403, `"error":{"code":-32602,"message":"no"}`, "HTTP 403"},
		{429, done, "too many requests"},
		{413, done, "too large"},
		{307, done, "final URL"},
		{400, `"error":{"code":-32020,"message":"no"}`, "headers"},
		{400, `"error":{"code":-32022,"message":"no"}`, "protocol revision"},
		{200, signIn, "\"Sign in.\".\nLink: https://id.test/start?s=1\nShow the user"},
	} {
		t.Run(fmt.Sprint(test.status, " ", test.told), func(t *testing.T) {
			w, s, c := setUp(t)
			s.change(func() { s.status = test.status })
			s.answerWith(test.answer)
			refused := c.await(c.start("run", `{}`))
			testkit.Contains(t, refused.text(), "NOT EXECUTED", test.told)
			testkit.Contains(t, refused.line, `"code":"SERVER_REFUSED"`)
			testkit.Equal(t, "books", w.books(), "spent 0, reserved 0")
			s.change(func() { s.status = 0 })
			s.answerWith(done)
			testkit.Equal(t, "the repeat", c.call("run", `{}`), "done")
		})
	}
}

func TestAServerThatCannotBeReachedHoldsNoBudget(t *testing.T) {
	w, s, c := setUp(t)
	c.call("run", `{}`)
	s.stop()
	http.DefaultTransport.(*http.Transport).CloseIdleConnections()
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED", "cannot be reached")
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}

func TestACallThatFindsItsSessionGoneRunsOnceInANewOne(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			eitherWay(t, func(t *testing.T, w *world) {
				s := newScript(t)
				c := w.connect(s)
				c.call("write", `{}`)
				w.approve()
				var turnedAway atomic.Bool
				s.change(func() {
					s.answer = func() string {
						if turnedAway.Swap(true) {
							s.change(func() { s.status = 0 })
							return done
						}
						s.change(func() { s.status = status })
						return `"id":"server-error","error":{"code":-32000,"message":"No valid session ID"}`
					}
				})
				testkit.Equal(t, "the approved call", c.call("write", `{}`), "done")
				testkit.Equal(t, "sessions", len(s.got("initialize")), 2)
				testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
			})
		})
	}
}

func TestACallIsContinuedWithTheServersOwnState(t *testing.T) {
	w, s, c := setUp(t)
	s.change(func() {
		s.answer = func() string {
			if s.calls() < 3 {
				return fmt.Sprintf(`"result":{"resultType":"input_required","requestState":"round %d"}`, s.calls())
			}
			return done
		}
	})
	testkit.Equal(t, "result", c.call("run", `{"a":1}`), "done")
	testkit.Contains(t, s.got("tools/call")[2].line, `"requestState":"round 2"`, `"arguments":{"a":1}`)
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}

func TestARefusalOfALaterRoundFreesNothing(t *testing.T) {
	w, s, c := setUp(t)
	s.change(func() {
		s.answer = func() string {
			if s.calls() == 2 {
				s.change(func() { s.status = http.StatusNotFound })
			}
			return `"result":{"resultType":"input_required","requestState":"s"}`
		}
	})
	testkit.Contains(t, c.call("run", `{}`), "OUTCOME UNKNOWN")
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 1")
	testkit.Equal(t, "requests", s.calls(), 2)
}

func TestARepeatableCallNeverNeedsAPerson(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s := newScript(t)
		c := w.connect(s)
		for _, answer := range []string{`"error":{"code":-32603,"message":"no"}`, ""} {
			s.answerWith(answer)
			testkit.Contains(t, c.call("read", `{}`), "FAILED", "safe to make it again")
		}
		release := s.hold(t)
		cancelled, first := c.start("read", `{}`), c.start("read", `{}`)
		s.await(t, 4, "tools/call")
		c.cancel(cancelled)
		c.await(cancelled)
		second := c.start("read", `{}`)
		s.await(t, 5, "tools/call")
		release()
		testkit.Equal(t, "results", c.await(first).text()+c.await(second).text(), "donedone")
		testkit.Equal(t, "books", w.books(), "spent 5, reserved 0")
	})
}

func TestWithoutAHostsTokenEveryCallIsChargedAndNoneIsBlocked(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.useService().HostToken = ""
	c := w.connect(s)
	s.change(func() { s.status = http.StatusTooManyRequests })
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED")
	s.change(func() { s.status = 0 })
	testkit.Equal(t, "the repeat", c.call("run", `{}`), "done")
	testkit.Equal(t, "books", w.books(), "spent 2, reserved 0")
	s.answerWith(`"error":{"code":-32020,"message":"no"}`)
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED", "headers")
}

func TestGuarantee1NothingRunsWithoutTheService(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	remote, other := w.useService(), newScript(t)
	other.stop()
	remote.URL = other.url
	testkit.Contains(t, w.connect(s).call("run", `{}`), "NOT EXECUTED", "could not be decided")
	testkit.Equal(t, "calls", s.calls(), 0)
}

func TestALongResultThatNobodyCollectedIsNotStored(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s, released := newScript(t), make(chan struct{})
		s.change(func() {
			s.answer = func() string {
				<-released
				return `"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", 5<<20) + `"}]}`
			}
		})
		c := w.connect(s)
		id := c.start("run", `{}`)
		s.await(t, 1, "tools/call")
		c.cancel(id)
		s.await(t, 1, "notifications/cancelled")
		close(released)
		c.await(id)
		testkit.Contains(t, c.call("run", `{}`), "has already run")
		stored := 0
		for _, entry := range testkit.Journal(w.store, "m") {
			stored += len(entry.Line()) + len(entry.Result)
		}
		testkit.Equal(t, "the journal is small", stored < 64<<10, true)
		testkit.Equal(t, "calls", s.calls(), 1)
	})
}

type countedReads struct {
	engine.Store
	records *atomic.Int64
}

func (s countedReads) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	s.records.Add(int64(len(keys)))
	return s.Store.Read(ctx, mission, keys)
}

func (s countedReads) Scan(ctx context.Context, scan engine.Range) ([]engine.Row, error) {
	rows, err := s.Store.Scan(ctx, scan)
	s.records.Add(int64(len(rows)))
	return rows, err
}

func TestUnknownOutcomesAddNoWorkToAGate(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.widen(finite.AmendMission{Actions: []string{"later"}})
	reads := func(unknown int) int64 {
		for n := range unknown {
			call := engine.Call{Mission: "m", Action: testkit.Must(finite.NewAction("run", "files", map[string]int{"n": n, "of": unknown}))}
			begun := testkit.Must(w.engine.Begin(t.Context(), agent, call))
			testkit.Must(w.engine.Finish(t.Context(), host, "m", begun.OperationID, engine.Report{Effect: finite.Unknown}))
		}
		var records atomic.Int64
		w.useEngine(func(config *engine.Config) { config.Store = countedReads{config.Store, &records} })
		testkit.Equal(t, "result", w.connect(s).call("run", `{}`), "done")
		return records.Load()
	}
	if few, many := reads(1), reads(500); many > 2*few {
		t.Errorf("a gate's start and first call read %d records beside one unknown outcome, and %d beside 500", few, many)
	}
}
