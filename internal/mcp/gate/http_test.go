package gate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/mcp/wire"
	"github.com/writ/writ/internal/testkit"
)

// A site is a gate over HTTP. The tokens of its agents, ann and bob, are their names.
type site struct {
	*world
	origin string
}

func (w *world) serve(target upstream.Target) site {
	w.grantAmply("ann")
	w.grantAmply("bob")
	w.config.Caller = func(_ context.Context, request mcp.Request) (Caller, error) {
		who, _, err := Bearer(request)
		return Caller{Principal: who, Mission: "m"}, err
	}
	listener, server := testkit.Must(net.Listen("tcp", "127.0.0.1:0")), w.dial(target)
	s := site{w, "http://" + listener.Addr().String()}
	config := HTTPConfig{Origins: []string{s.origin}, Issuers: []string{"https://id.test"}, Authenticate: func(_ context.Context, token string) (engine.Principal, error) {
		switch token {
		case "ann", "bob":
			return engine.Principal{ID: token, Kind: engine.Agent, Roles: agent.Roles}, nil
		case "owner":
			return owner, nil
		}
		return engine.Principal{}, engine.ErrNotAuthenticated
	}}
	ended, proxy := make(chan error), testkit.Must(New(w.config)).Proxy(server)
	go func() { ended <- proxy.ServeStreamable(w.Context(), listener, config) }()
	w.Cleanup(func() { testkit.Check(w, cmp.Or(<-ended, server.Close())) })
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// do sends pairs of header names and values.
func (s site) do(ctx context.Context, method, path, body string, headers ...string) reply {
	request := testkit.Must(http.NewRequestWithContext(ctx, method, s.origin+path, strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}
}

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`

func (s site) session(token string) string {
	return s.do(s.Context(), http.MethodPost, HTTPPath, initialize, "Authorization", "Bearer "+token).header.Get("Mcp-Session-Id")
}

// call uses the newest revision if there is no session.
func (s site) call(ctx context.Context, token, session, tool string) reply {
	headers, meta := []string{"Authorization", "Bearer " + token, "Mcp-Session-Id", session}, ""
	if session == "" {
		headers = append(headers[:2], "Mcp-Protocol-Version", wire.NewestRevision, "Mcp-Method", "tools/call", "Mcp-Name", tool)
		meta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
	}
	return s.do(ctx, http.MethodPost, HTTPPath, fmt.Sprintf(`{"jsonrpc":"2.0","id":1.5,"method":"tools/call","params":{"name":%q,"_meta":{%s}}}`, tool, meta), headers...)
}

func TestOnlyAgentsOfThisOriginAreServed(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(newScript(t).endpoint())
	for _, test := range []struct {
		status  int
		body    string
		headers []string
	}{
		{200, initialize, []string{"Origin", s.origin}},
		{403, initialize, []string{"Origin", "http://elsewhere.test"}},
		{403, initialize, []string{"Origin", "null"}},
		{403, initialize, []string{"Host", "elsewhere.test"}},
		{401, initialize, []string{"Authorization", ""}},
		{401, initialize, []string{"Authorization", "Bearer stranger"}},
		{403, initialize, []string{"Authorization", "Bearer owner"}},
		{400, " [" + initialize + "]", nil},
		{413, strings.Repeat(" ", maxRequestBytes) + initialize, nil},
	} {
		got := s.do(t.Context(), http.MethodPost, HTTPPath, test.body, append([]string{"Authorization", "Bearer ann"}, test.headers...)...)
		if testkit.Equal(t, fmt.Sprint(test.headers, got.body), got.status, test.status); got.status == http.StatusUnauthorized {
			testkit.Contains(t, got.header.Get("WWW-Authenticate"), `resource_metadata="`+s.origin+metadataPath+HTTPPath+`"`)
		}
	}
	for _, path := range []string{metadataPath, metadataPath + HTTPPath} {
		testkit.Contains(t, s.do(t.Context(), http.MethodGet, path, "").body, `"resource":"`+s.origin+HTTPPath+`"`, `"authorization_servers":["https://id.test"]`)
	}
}

func TestNoAgentGetsAnothersSessionOrApproval(t *testing.T) {
	t.Parallel()
	server := newScript(t)
	s := newWorld(t).serve(server.endpoint())
	ann := s.session("ann")
	testkit.Equal(t, "a call in another's session", s.call(t.Context(), "bob", ann, "run").status, http.StatusForbidden)
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		testkit.Equal(t, method, s.do(t.Context(), method, HTTPPath, "", "Authorization", "Bearer bob", "Mcp-Session-Id", ann).status, http.StatusForbidden)
	}
	testkit.Contains(t, s.call(t.Context(), "ann", ann, "write").body, waiting, `"id":1.5`)
	testkit.Equal(t, "the requester", s.pending()[0].Requester.ID, "ann")
	s.approve()
	testkit.Contains(t, s.call(t.Context(), "bob", "", "write").body, waiting, `"id":1.5`)
	testkit.Contains(t, s.call(t.Context(), "ann", "", "write").body, `"done"`)
	testkit.Equal(t, "calls", server.calls(), 1)
}

func TestTheResultOfAnAgentThatHungUpIsKeptForItAlone(t *testing.T) {
	for _, inSession := range []bool{true, false} {
		t.Run(fmt.Sprint("in a session: ", inSession), func(t *testing.T) {
			t.Parallel()
			server := newScript(t)
			s, session := newWorld(t).serve(server.endpoint()), ""
			if inSession {
				session = s.session("ann")
			}
			release := server.hold(t)
			ctx, hangUp := context.WithCancel(t.Context())
			go s.call(ctx, "ann", session, "run")
			server.await(t, 1, "tools/call")
			hangUp()
			testkit.Eventually(t, "the gate has seen her go", func() bool { return !strings.Contains(s.call(t.Context(), "ann", "", "run").body, "in progress") })
			release()
			s.await("the call is settled", func() bool { return s.books() == "spent 1, reserved 0" })
			testkit.Equal(t, "the server was told to stop", len(server.got("notifications/cancelled")) > 0, !inSession)

			testkit.Equal(t, "another agent got it", strings.Contains(s.call(t.Context(), "bob", "", "run").body, MetaKeptFrom), false)
			testkit.Contains(t, s.call(t.Context(), "ann", "", "run").body, MetaKeptFrom)
			testkit.Equal(t, "she got it twice", strings.Contains(s.call(t.Context(), "ann", "", "run").body, MetaKeptFrom), false)
			testkit.Equal(t, "calls", server.calls(), 3)
		})
	}
}

func TestGuarantee4AWaitEndsWhenItsAgentHangsUp(t *testing.T) {
	t.Parallel()
	w, server, shown := newWorld(t), newScript(t), make(chan context.Context, 100)
	w.config.Wait, w.config.Show = time.Hour, func(ctx context.Context, _ string) error { shown <- ctx; return nil }
	s := w.serve(server.endpoint())
	ctx, hangUp := context.WithCancel(t.Context())
	go s.call(ctx, "ann", s.session("ann"), "write")
	wait := receive(t, shown)
	hangUp()
	receive(t, wait.Done())
	w.approve()
	testkit.Contains(t, s.call(t.Context(), "ann", "", "write").body, `"done"`)
	testkit.Equal(t, "calls", server.calls(), 1)
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(request)
}

func TestEachRevisionOverHTTPAndNoAgentGetsAnothersProgress(t *testing.T) {
	for _, revision := range []string{"2025-03-26", "2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			s := newWorld(t).serve(stdioServer("2025-11-25"))
			connect := func(token bearer) *sdkClient {
				return connectSDK(t, &mcp.StreamableClientTransport{Endpoint: s.origin + HTTPPath, HTTPClient: &http.Client{Transport: token}}, revision)
			}
			ann, bob := connect("ann"), connect("bob")
			exercise(s.world, ann)
			testkit.Equal(t, "the other's call", bob.call("run", order{Do: "this"}), "this")
			testkit.Equal(t, "the other's progress", len(bob.progress), 0)
		})
	}
}

func TestAnAgentKeepsOnlySoManySessions(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(newScript(t).endpoint())
	bobs, oldest, second := s.session("bob"), s.session("ann"), s.session("ann")
	for range maxSessions - 1 {
		s.session("ann")
	}
	testkit.Eventually(t, "the oldest is gone", func() bool { return s.call(t.Context(), "ann", oldest, "admin").status == http.StatusNotFound })
	testkit.Contains(t, s.call(t.Context(), "ann", second, "run").body, `"done"`)
	testkit.Contains(t, s.call(t.Context(), "bob", bobs, "run").body, `"done"`)
}

func TestGuarantee4AWaitingCallEndsWithItsSession(t *testing.T) {
	for name, end := range map[string]func(site, string){
		"deleted": func(s site, id string) {
			s.do(s.Context(), http.MethodDelete, HTTPPath, "", "Authorization", "Bearer ann", "Mcp-Session-Id", id)
		},
		"crowded out": func(s site, _ string) {
			for range maxSessions {
				s.session("ann")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, server, answered := newWorld(t), newScript(t), make(chan reply, 1)
			w.config.Wait = time.Hour
			s := w.serve(server.endpoint())
			session := s.session("ann")
			go func() { answered <- s.call(t.Context(), "ann", session, "write") }()
			w.await("a person is asked", func() bool { return len(w.pending()) == 1 })
			go end(s, session)
			receive(t, answered)
			w.approve()
			testkit.Contains(t, s.call(t.Context(), "ann", "", "write").body, "done")
			testkit.Equal(t, "calls", server.calls(), 1)
		})
	}
}
