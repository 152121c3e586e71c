//go:build unix

package mcp_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

const (
	testTimeout = time.Minute
	waiting     = "waiting for a person"
	serverName  = "secure-filesystem-server"
)

// npmProgram returns the script of one of the MCP project's packages.
func npmProgram(t testing.TB, name string) string {
	t.Helper()
	script := testkit.Must(filepath.Abs("node_modules/@modelcontextprotocol/" + name + "/dist/index.js"))
	testkit.NeedProgram(t, "node")
	testkit.Need(t, "`npm ci` to have been run in test/mcp", testkit.ErrorOf(os.Stat(script)))
	return script
}

// A site is a directory in which the filesystem server is given "work".
type site struct {
	testing.TB
	root string
	// server notes its environment in the file "environment", and what it is sent in "sent".
	server []string
}

func newSite(t testing.TB) *site {
	t.Helper()
	s := &site{TB: t, root: testkit.Must(filepath.EvalSymlinks(t.TempDir()))}
	testkit.Check(t, os.Mkdir(s.path("work"), 0o700))
	t.Cleanup(func() { s.writ("stop", "--dir", s.path("state")) })
	s.server = []string{"sh", "-c", `env >"$0"; tee -a "$1" | node "$2" "$3"`, s.path("environment"), s.path("sent"), npmProgram(t, "server-filesystem"), s.path("work")}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.root, name) }

func (s *site) write(name, text string) {
	testkit.Check(s, os.WriteFile(s.path(name), []byte(text), 0o600))
}

// read returns "" for a file that is not there.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

// callsSent counts the calls that have reached the server. tee notes each just after passing it on.
func (s *site) callsSent(want int) {
	s.Helper()
	count := func() int { return strings.Count(s.read("sent"), `"method":"tools/call"`) }
	testkit.Eventually(s, "the calls are noted", func() bool { return count() >= want })
	testkit.Equal(s, "calls sent", count(), want)
}

func (s *site) gate(flags ...string) []string {
	return slices.Concat([]string{writbin.Path(s), "mcp"}, flags, []string{"--"}, s.server)
}

func (s *site) devGate(flags ...string) []string {
	return s.gate(append([]string{"--dev", "--dir", s.path("state"), "--listen", "127.0.0.1:0"}, flags...)...)
}

var servingAt = regexp.MustCompile(`"url":"(http://[^"]+/mcp)"`)

// serve starts a gate over HTTP, and returns its URL.
func (s *site) serve(environ []string, flags ...string) (url string) {
	s.Helper()
	cmd := prepare(s, slices.Concat([]string{writbin.Path(s), "mcp", "--http", "127.0.0.1:0"}, flags), environ)
	testkit.Check(s, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	s.Cleanup(func() { testkit.Check(s, errors.Join(cmd.Process.Signal(syscall.SIGTERM), <-ended)) })
	testkit.Eventually(s, "the gate serves", func() bool {
		if match := servingAt.FindSubmatch(testkit.Must(os.ReadFile(cmd.Stderr.(*os.File).Name()))); match != nil {
			url = string(match[1])
		}
		return url != "" || len(ended) > 0
	})
	testkit.Equal(s, "the gate has ended", url == "", false)
	return url
}

func (s *site) writ(args ...string) string {
	s.Helper()
	output, err := exec.Command(writbin.Path(s), args...).CombinedOutput()
	if err != nil {
		s.Fatalf("writ %s: %v\n%s", args, err, output)
	}
	return string(output)
}

// initPolicy writes "policy", in which the given tools need no approval.
func (s *site) initPolicy(free ...string) (output string) {
	s.Helper()
	output = s.writ(append([]string{"mcp", "init", s.path("policy"), "--"}, s.server...)...)
	const file = "policy/writ/permissions/data.json"
	for _, tool := range free {
		entry := `"` + tool + `": {"roles": ["agent"]`
		s.write(file, strings.Replace(s.read(file), entry+`, "approval": {"name": "tool-call"}`, entry, 1))
	}
	return output
}

// An api is a service, and the tokens of its principals.
type api struct {
	testing.TB `json:"-"`
	URL        string
	Tokens     map[string]string
}

func (s *site) devAPI() api {
	s.Helper()
	a := api{TB: s.TB}
	testkit.Check(s, json.Unmarshal([]byte(s.read("state/dev.json")), &a))
	return a
}

func (a api) do(who, method, path, body string) (status int, answer []byte) {
	request := testkit.Must(http.NewRequestWithContext(a.Context(), method, a.URL+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+a.Tokens[who])
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	testkit.Check(a, err)
	defer response.Body.Close()
	return response.StatusCode, testkit.Must(io.ReadAll(response.Body))
}

func (a api) ok(who, method, path, body string) []byte {
	a.Helper()
	status, answer := a.do(who, method, path, body)
	if status/100 != 2 {
		a.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

type request struct{ ID, URL string }

func (a api) pending() []request {
	a.Helper()
	var list struct{ Requests []request }
	testkit.Check(a, json.Unmarshal(a.ok("reviewer", http.MethodGet, "/v1/requests", ""), &list))
	return list.Requests
}

func (a api) approveTheRequest() {
	a.Helper()
	pending := a.pending()
	testkit.Equal(a, "pending requests", len(pending), 1)
	a.ok("reviewer", http.MethodPost, "/v1/requests/"+pending[0].ID+"/approve", "")
}
