package gate

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/mcp/wire"
	"github.com/writ/writ/internal/testkit"
)

type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  struct {
		Code int `json:"code"`
	} `json:"error"`
	line string
}

func parseMessage(line []byte) (m message) {
	if err := json.Unmarshal(line, &m, wire.Verbatim); err != nil {
		panic(fmt.Sprintf("%v: %s", err, line))
	}
	m.line = string(line)
	return m
}

// text returns a tool result's first text.
func (m message) text() string {
	var result struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if json.Unmarshal(m.Result, &result, wire.Verbatim) != nil || len(result.Content) == 0 {
		return m.line
	}
	return result.Content[0].Text
}

const done = `"result":{"content":[{"type":"text","text":"done"}]}`

// A script is a server that writes its JSON by hand, over HTTP, in an older revision.
type script struct {
	url string
	// stop makes it unreachable.
	stop func()
	// header is what the next gate sends.
	header   http.Header
	arrivals signal

	mu       sync.Mutex
	tools    map[string]string
	received []message
	// answer returns a call's "result" or "error" member, or "" to break the connection.
	answer     func() string
	beforeList func()
	// status, if set, is the HTTP status of a call's answer.
	status int
}

func newScript(t testing.TB) *script {
	s := &script{tools: map[string]string{}, answer: func() string { return done }, beforeList: func() {}}
	for _, name := range []string{"run", "read", "pay", "write", "admin", "ungranted", "unlisted"} {
		s.define(name, "")
	}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url, s.stop = server.URL, server.Close
	return s
}

func (s *script) endpoint() upstream.Target { return upstream.Endpoint{URL: s.url, Header: s.header} }

func (s *script) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *script) define(name, more string) {
	s.change(func() { s.tools[name] = fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}%s}`, name, more) })
}

func (s *script) answerWith(member string) {
	s.change(func() { s.answer = func() string { return member } })
}

// hold makes calls wait until release is called.
func (s *script) hold(t testing.TB) (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	s.change(func() { s.answer = func() string { <-released; return done } })
	return release
}

func (s *script) got(method string) (found []message) {
	s.change(func() {
		for _, m := range s.received {
			if m.Method == method {
				found = append(found, m)
			}
		}
	})
	return found
}

func (s *script) calls() int { return len(s.got("tools/call")) }

// await waits until the script has received that many messages of a method.
func (s *script) await(t testing.TB, count int, method string) {
	t.Helper()
	s.arrivals.await(t, fmt.Sprintf("the server has %d of %s", count, method), func() bool { return len(s.got(method)) == count })
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	m := parseMessage(testkit.Must(io.ReadAll(r.Body)))
	var answer func() string
	var beforeList func()
	s.change(func() { s.received, answer, beforeList = append(s.received, m), s.answer, s.beforeList })
	s.arrivals.fire()
	member := `"result":{"from":"upstream","prompts":[{"name":"p","from":"upstream"}],"resources":[{"uri":"` + s.url + `","from":"upstream"}],` +
		`"resourceTemplates":[{"uriTemplate":"` + s.url + `/{id}","from":"upstream"}]}`
	switch m.Method {
	case "server/discover":
		member = `"error":{"code":-32601,"message":"no such method"}`
	case "initialize":
		member = `"result":{"protocolVersion":"2025-06-18","serverInfo":{"name":"files","version":"1"},
			"capabilities":{"tools":{},"prompts":{},"resources":{},"completions":{},"tasks":{}}}`
	case "tools/list":
		beforeList()
		member = s.page(strings.Contains(string(m.Params), "cursor"))
	case "tools/call":
		if member = answer(); member == "" {
			panic(http.ErrAbortHandler)
		}
	}
	if m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	s.change(func() {
		w.Header().Set("Mcp-Session-Id", "session")
		if m.Method == "tools/call" && s.status != 0 {
			w.WriteHeader(s.status)
		}
	})
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, member)
}

// page puts "write" alone on a second page.
func (s *script) page(second bool) string {
	var tools []string
	s.change(func() {
		for name, definition := range s.tools {
			if (name == "write") == second {
				tools = append(tools, definition)
			}
		}
	})
	if second {
		return `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
	}
	return `"result":{"nextCursor":"2","tools":[` + strings.Join(tools, ",") + `]}`
}

// A pipe is the client's end of a running proxy.
type pipe struct {
	in    io.WriteCloser
	out   io.ReadCloser
	stop  context.CancelFunc
	ended chan struct{}
}

func (w *world) dial(target upstream.Target) Upstream {
	w.Helper()
	server, err := upstream.Dial(w.Context(), target, nil)
	testkit.Check(w, err)
	return Upstream{Server: server, Resource: "files"}
}

// proxy starts a new gate, as a new process would.
func (w *world) proxy(target upstream.Target) *pipe { return w.proxyOf(w.dial(target)) }

func (w *world) proxyOf(upstreams ...Upstream) *pipe {
	proxy := testkit.Must(New(w.config)).Proxy(upstreams...)
	ctx, stop := context.WithCancel(context.Background())
	gateIn, in := io.Pipe()
	out, gateOut := io.Pipe()
	p := &pipe{in: in, out: out, stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		defer gateOut.Close()
		for _, server := range upstreams {
			defer server.Close()
		}
		if err := proxy.ServeStdio(ctx, gateIn, gateOut); err != nil {
			w.Error(err)
		}
	}()
	w.Cleanup(func() { stop(); in.Close(); out.Close(); <-p.ended })
	return p
}

// A peer is a client that writes its JSON by hand.
type peer struct {
	testing.TB
	*pipe
	greeting message
	lastID   int
	messages chan message
	early    map[string]message
}

func (w *world) connect(s *script) *peer {
	w.Helper()
	return w.connectTo(w.proxy(s.endpoint()))
}

func (w *world) connectTo(p *pipe) *peer {
	w.Helper()
	c := &peer{TB: w.TB, pipe: p, messages: make(chan message, 1000), early: map[string]message{}}
	go func() {
		lines := bufio.NewScanner(c.out)
		for lines.Buffer(nil, wire.MaxMessageBytes); lines.Scan(); {
			c.messages <- parseMessage(lines.Bytes())
		}
	}()
	c.greeting = c.ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{"roots":{},"sampling":{},"elicitation":{}},"clientInfo":{"name":"c","version":"1"}}`)
	c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *peer) write(line string) { testkit.Must(io.WriteString(c.in, line+"\n")) }

func (c *peer) send(method, params string) (id string) {
	c.lastID++
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params))
	return fmt.Sprint(c.lastID)
}

func (c *peer) await(id string) message {
	c.Helper()
	for {
		if m, ok := c.early[id]; ok {
			delete(c.early, id)
			return m
		}
		m := receive(c, c.messages)
		c.early[string(m.ID)] = m
	}
}

func (c *peer) ask(method, params string) message {
	c.Helper()
	return c.await(c.send(method, params))
}

func (c *peer) start(tool, arguments string) (id string) {
	return c.send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func (c *peer) call(tool, arguments string) string {
	c.Helper()
	return c.await(c.start(tool, arguments)).text()
}

func (c *peer) cancel(id string) {
	c.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
}

func setUp(t *testing.T) (*world, *script, *peer) {
	t.Parallel()
	w, s := newWorld(t), newScript(t)
	return w, s, w.connect(s)
}
