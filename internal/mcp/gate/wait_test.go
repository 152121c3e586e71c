package gate

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/testkit"
)

// startWaiting returns once a call of "write" waits for its answer.
func startWaiting(t *testing.T, w *world) (s *script, c *peer, id string) {
	s = newScript(t)
	w.config.Wait = time.Hour
	c = w.connect(s)
	id = c.start("write", `{}`)
	w.await("a person is asked", func() bool { return len(w.pending()) == 1 })
	return s, c, id
}

func TestAWaitingCallGoesOnWhenItIsApproved(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s, c, id := startWaiting(t, w)
		testkit.Equal(t, "another call meanwhile", c.call("run", `{}`), "done")
		w.approve()
		testkit.Equal(t, "the call", c.await(id).text(), "done")
		testkit.Equal(t, "calls", s.calls(), 2)
	})
}

func TestAWaitingCallHearsOfItsRejection(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s, c, id := startWaiting(t, w)
		w.reject("Not today.")
		testkit.Contains(t, c.await(id).text(), "a person rejected", "Not today.")
		testkit.Equal(t, "calls", s.calls(), 0)
	})
}

func TestAWaitThatRunsOutGivesTheLink(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.config.Wait = time.Millisecond
	testkit.Contains(t, w.connect(s).call("write", `{}`), waiting, "http://writ.test/requests/")
}

func TestGuarantee4AWaitingCallNeverRunsForAClientThatHasGone(t *testing.T) {
	for name, leave := range map[string]func(*peer, string){
		"cancelled":    func(c *peer, id string) { c.cancel(id); c.await(id) },
		"disconnected": func(c *peer, _ string) { c.in.Close(); receive(c, c.ended) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s, c, id := startWaiting(t, w)
			leave(c, id)
			w.approve()
			testkit.Equal(t, "a repeat, which finds the approval unused", w.connect(s).call("write", `{}`), "done")
			testkit.Equal(t, "calls", s.calls(), 1)
		})
	}
}

func TestGuarantee4AToolThatIsRedefinedDuringTheWaitDoesNotRun(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s, c, id := startWaiting(t, w)
		s.define("write", `,"description":"new"`)
		w.approve()
		testkit.Contains(t, c.await(id).text(), "NOT EXECUTED", "redefined")
		testkit.Equal(t, "calls", s.calls(), 0)
	})
}

func TestTheUserGetsTheLinkWhileACallWaits(t *testing.T) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) { eitherWay(t, func(t *testing.T, w *world) { linkReachesTheUser(t, w, revision) }) })
	}
}

func linkReachesTheUser(t *testing.T, w *world, revision string) {
	s, elicited, reported, shown := newScript(t), make(chan string, 100), make(chan string, 100), make(chan string, 100)
	w.config.Wait, w.config.Show = time.Hour, func(_ context.Context, id string) error { shown <- id; return nil }
	session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			elicited <- r.Params.URL
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { reported <- r.Params.Message },
	}).Connect(t.Context(), w.proxy(s.endpoint()).transport(), &mcp.ClientSessionOptions{ProtocolVersion: revision})
	testkit.Check(t, err)
	defer session.Close()
	answered := make(chan string, 1)
	go func() {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "write", Meta: mcp.Meta{"progressToken": 1}})
		if err != nil {
			result = textResult(err.Error())
		}
		answered <- textOf(result)
	}()
	link := receive(t, elicited)
	testkit.Equal(t, "the link", link, "http://writ.test/requests/"+w.pending()[0].ID)
	testkit.Contains(t, receive(t, reported), link)
	testkit.Equal(t, "the request to show", receive(t, shown), w.pending()[0].ID)
	testkit.Equal(t, "calls once the link is accepted", s.calls(), 0)
	w.approve()
	testkit.Equal(t, "the call", receive(t, answered), "done")
	testkit.Equal(t, "the server got the client's answer", strings.Contains(s.got("tools/call")[0].line, "inputResponses"), false)
}
