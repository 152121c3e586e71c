//go:build unix

package hook

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/hook/starter"
	"github.com/writ/writ/internal/testkit"
)

type object = map[string]any

// hidden is in every file that must not be read freely.
const hidden = "HIDDEN"

// A world is a home folder with a project in it.
type world struct {
	testing.TB
	root, home, project string
}

func newWorld(t testing.TB) *world {
	root := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	w := &world{TB: t, root: root, home: root + "/home", project: root + "/home/app"}
	for _, name := range []string{"CDPATH", "RIPGREP_CONFIG_PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", w.home)
	for _, name := range strings.Fields(`../notes.txt ../.ssh/id_rsa ../.writ/tokens.json ../other/deep/x ../other/a.txt .env build/server.pem`) {
		w.write(name, hidden+" a\n")
	}
	for _, name := range strings.Fields(`a.txt 3 src/main.go src/a.txt docs/guide.md .env.example`) {
		w.write(name, "a line\nsrc\n")
	}
	w.write(".gitignore", ".env\n/build/\n")
	w.write(".git/config", "[core]\n\thooksPath = tools/hooks\n[include]\n\tpath = ../tools/git.conf\n[remote \"origin\"]\n\turl = git@example.com:a/b\n")
	w.write(".claude/settings.json", "{}")
	for link, target := range map[string]string{
		"out": "../other/deep", "note": "../notes.txt", "-v": "../notes.txt", "dangling": "../new.txt", "loop": "loop", "alias": ".env", "code": "src",
		"docs/up": "..", ".git/hooks/pre-commit": "../../tools/check.sh", ".gemini": "tools/gemini", "../.codex/hooks.json": "../app/tools/codex.json",
	} {
		w.link(link, target)
	}
	return w
}

func (w *world) path(name string) string {
	name = filepath.Join(w.project, name)
	testkit.Check(w, os.MkdirAll(filepath.Dir(name), 0o700))
	return name
}

func (w *world) write(name, text string) {
	testkit.Check(w, os.WriteFile(w.path(name), []byte(text), 0o700))
}

func (w *world) link(name, target string) { testkit.Check(w, os.Symlink(target, w.path(name))) }

func (w *world) config(client string) Config {
	return Config{
		Client: testkit.Must(ClientNamed(client)), Project: w.project, Timeout: DefaultTimeout,
		Tickets: w.home + "/.writ/tickets", Private: []string{w.home + "/.writ", w.project + "/rules"},
	}
}

// event returns the event before a tool, with some members added or replaced.
func (w *world) event(client, tool string, input any, more object) string {
	members := object{"hook_event_name": w.config(client).Client.before, "session_id": "s", "cwd": w.project, "tool_name": tool, "tool_input": input}
	for name, value := range more {
		members[name] = value
	}
	return string(testkit.Must(json.Marshal(members)))
}

func (w *world) action(client, text string) (finite.Action, error) {
	config := w.config(client)
	e, err := config.Client.readEvent(strings.NewReader(text))
	if err != nil {
		return finite.Action{}, err
	}
	return config.Client.actionOf(e, testkit.Must(config.workspaceConfig(e)))
}

type verdict string

const (
	free   verdict = "free"
	asks   verdict = "asks"
	denied verdict = "denied"
)

var agent = engine.Principal{ID: "coder", Kind: engine.Agent, Roles: []string{"agent"}}

var starterEngine = sync.OnceValue(func() *testkit.Engine {
	dir := testkit.Must(os.MkdirTemp("", "starter"))
	defer os.RemoveAll(dir)
	testkit.Must(starter.Write(dir))
	e := testkit.NewEngine(engine.Config{Authorizer: testkit.Must(policy.Load(os.DirFS(dir)))})
	grantAll(e.Engine, engine.Principal{ID: "pat", Kind: engine.Human, Roles: []string{"owner"}}, agent.ID)
	return e
})

func grantAll(e *engine.Engine, owner engine.Principal, subject string) {
	contract := finite.NewContract("m", finite.Q(100), finite.Q(99999999999999), Capabilities(), []string{Resource})
	testkit.Must(e.CreateMission(context.Background(), owner, contract))
	testkit.Must(e.Apply(context.Background(), owner, "m", &finite.IssueGrant{Grant: contract.NewGrant("g", subject, finite.Q(100))}))
}

// decide returns what the starter makes of an event, and the payload that it saw.
func (w *world) decide(client, event string) (verdict, string) {
	action, err := w.action(client, event)
	if err != nil {
		return denied, err.Error()
	}
	_, err = starterEngine().Begin(context.Background(), agent, engine.Call{Mission: "m", Action: action}, engine.DryRun())
	switch engine.CodeOf(err) {
	case engine.ErrApprovalRequired:
		return asks, action.Payload.String()
	case finite.ErrAuthorityDenied:
		return denied, err.Error() + action.Payload.String()
	default:
		testkit.Check(w, err)
		return free, action.Payload.String()
	}
}

func (w *world) expect(want verdict, client, tool string, input any, more object) {
	w.Helper()
	if got, why := w.decide(client, w.event(client, tool, input, more)); got != want {
		w.Errorf("%s %q: got %s, want %s\n%s", tool, input, got, want, why)
	}
}

func (w *world) expectCommands(want verdict, commands ...string) {
	w.Helper()
	for _, command := range commands {
		w.expect(want, "claude-code", "Bash", object{"command": command}, nil)
	}
}
