//go:build unix

package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/internal/hook/starter"
	"github.com/writ/writ/internal/testkit"
)

// A desk is a world with a service. The agent finishes its own calls, unless a test says otherwise.
type desk struct {
	*world
	service        Service
	reviewer, host *client.Client
	wait           time.Duration
}

func newDesk(t *testing.T, checks string) *desk {
	d := &desk{world: newWorld(t)}
	testkit.Must(starter.Write(d.root + "/policy"))
	if checks != "" {
		d.write("../../policy/writ/checks/data.json", checks)
	}
	server := testkit.Must(dev.Start(t.Context(), dev.Config{Dir: d.home + "/.dev", PolicyDir: d.root + "/policy"}))
	t.Cleanup(func() { testkit.Check(t, server.Close()) })
	grantAll(server.Engine, server.Principal(dev.Owner), dev.Agent)
	as := func(token string) *client.Client { return testkit.Must(client.New(server.URL, token, nil)) }
	d.reviewer, d.host = as(server.Tokens.Reviewer), as(server.Tokens.Host)
	d.service = Service{Agent: as(server.Tokens.Agent), Finisher: as(server.Tokens.Agent), Mission: "m"}
	return d
}

func (d *desk) run(name, event string) error {
	config := d.config(name)
	config.Wait, config.Connect = d.wait, func(context.Context, string) (Service, error) { return d.service, nil }
	return Run(d.Context(), config, strings.NewReader(event))
}

func (d *desk) bash(command string, more object) error {
	return d.run("claude-code", d.event("claude-code", "Bash", object{"command": command}, more))
}

func (d *desk) approveAll(terms engine.Terms) {
	for request, err := range d.reviewer.Requests(d.Context(), "m") {
		testkit.Check(d, err)
		testkit.Must(d.reviewer.Approve(d.Context(), request.ID, terms))
	}
}

// outcomes lists those of the calls that began, oldest first.
func (d *desk) outcomes() string {
	var all []string
	for call, err := range d.reviewer.Calls(d.Context(), "m", engine.CallFilter{}) {
		if testkit.Check(d, err); call.Failed {
			all = append(all, "failed")
		} else if call.Outcome != engine.CallRefused {
			all = append(all, string(call.Outcome))
		}
	}
	slices.Reverse(all)
	return strings.Join(all, " ")
}

func expectBlock(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrNotRecorded) {
		t.Fatalf("the tool was not blocked: %v", err)
	}
	testkit.Contains(t, err.Error(), append(parts, "NOT EXECUTED")...)
}

func TestTheEventAfterAToolFinishesItsCall(t *testing.T) {
	d := newDesk(t, "")
	for _, id := range []string{"never finished", "fails", "works"} {
		testkit.Check(t, d.bash("ls", object{"tool_use_id": id}))
	}
	testkit.Check(t, d.bash("ls", object{"tool_use_id": "fails", "hook_event_name": "PostToolUseFailure"}))
	after := d.event("claude-code", "Bash", object{"command": "ls"}, object{"tool_use_id": "works", "hook_event_name": "PostToolUse", "tool_response": "ODD"})
	for range 2 {
		testkit.Check(t, d.run("claude-code", strings.Replace(after, `"ODD"`, `["\ud83d", 9007199254740993]`, 1)))
	}
	testkit.Equal(t, "outcomes", d.outcomes(), "open failed applied")

	// Gemini CLI's events have no id.
	for _, response := range []object{nil, {"llmContent": strings.Repeat("a", 2<<20)}, {"llmContent": "Output: \nExit Code: 1"}, {"error": object{}}} {
		input := object{"command": "ls", "description": "List"}
		testkit.Check(t, d.run("gemini", d.event("gemini", "run_shell_command", input, nil)))
		if response != nil {
			testkit.Check(t, d.run("gemini", d.event("gemini", "run_shell_command", input, object{"hook_event_name": "AfterTool", "tool_response": response})))
		}
	}
	testkit.Equal(t, "outcomes", d.outcomes(), "open failed applied open applied failed failed")
}

func TestAnApprovalOutlastsANewDescriptionAndIsUsedOnce(t *testing.T) {
	d := newDesk(t, "")
	expectBlock(t, d.run("claude-code", d.event("claude-code", "Bash", object{"command": "npm test", "description": "Test", "timeout": 9, "run_in_background": false}, nil)), "/requests/")
	d.approveAll(engine.Terms{})
	expectBlock(t, d.bash("npm test", object{"session_id": "another"}), "APPROVAL_REQUIRED")
	testkit.Check(t, d.bash("npm test", nil))
	expectBlock(t, d.bash("npm test", nil), "APPROVAL_REQUIRED")
}

func TestAStandingApprovalCoversOneCommandOrFile(t *testing.T) {
	d := newDesk(t, "")
	write := func(name, content string) error {
		return d.run("claude-code", d.event("claude-code", "Write", object{"file_path": name, "content": content}, nil))
	}
	for _, err := range []error{d.bash("npm test", nil), write("../notes.txt", "a"), write(".claude/settings.json", "a")} {
		expectBlock(t, err, "APPROVAL_REQUIRED")
	}
	d.approveAll(engine.Terms{Standing: true})
	for _, content := range []string{"a", "b", "c"} {
		testkit.Check(t, errors.Join(d.bash("npm test", nil), write("../notes.txt", content)))
	}
	for _, err := range []error{
		d.bash("npm publish", nil), d.bash("npm test -- a", nil), d.bash("npm test; ls", nil), d.bash("X=1 npm test", nil), d.bash("npm test", object{"cwd": d.project + "/src"}),
		write("../other/a.txt", "a"), write(".claude/settings.json", "b"),
	} {
		expectBlock(t, err, "APPROVAL_REQUIRED")
	}
}

func TestAWaitEndsWithTheAnswer(t *testing.T) {
	d := newDesk(t, "")
	meanwhile := func() {}
	d.wait, d.service.Finisher = time.Hour, d.host
	d.service.Show = func(context.Context, string) error {
		meanwhile()
		d.approveAll(engine.Terms{})
		return nil
	}
	testkit.Check(t, d.bash("rm code/a.txt", nil))
	meanwhile = func() {
		testkit.Check(t, os.Remove(d.path("code")))
		d.link("code", "../other")
	}
	expectBlock(t, d.bash("rm code/a.txt", nil), "changed while it waited")
	testkit.Equal(t, "outcomes", d.outcomes(), "open not-applied")
}

func TestAResultCanSetAFact(t *testing.T) {
	d := newDesk(t, `{"shell": {"remember": [{"fact": "passed", "when": "result.stdout == 'ok'", "on": "applied", "scope": "run"}]},
		"edit": {"rules": [{"name": "tested", "require": "seen('passed')"}]}}`)
	d.service.Finisher = d.host
	edit := d.event("claude-code", "Write", object{"file_path": "a.txt"}, nil)
	testkit.Check(t, d.bash("make", nil))
	expectBlock(t, d.run("claude-code", edit), "AUTHORITY_DENIED")
	testkit.Check(t, d.bash("make", object{"hook_event_name": "PostToolUse", "tool_response": object{"stdout": "ok"}}))
	testkit.Check(t, d.run("claude-code", edit))
}

func TestAResultThatIsTooLongDoesNotPassForNone(t *testing.T) {
	for stderr, permits := range map[string]bool{"": true, "FAIL": false, strings.Repeat("FAIL", 1<<20): false} {
		d := newDesk(t, `{"shell": {"remember": [{"fact": "clean", "when": "result == null || result.stderr == ''", "on": "applied", "scope": "run"}]},
			"edit": {"rules": [{"name": "clean", "require": "seen('clean')"}]}}`)
		d.service.Finisher = d.host
		testkit.Check(t, d.bash("make", nil))
		testkit.Check(t, d.bash("make", object{"hook_event_name": "PostToolUse", "tool_response": object{"stderr": stderr}}))
		err := d.run("claude-code", d.event("claude-code", "Write", object{"file_path": "a.txt"}, nil))
		testkit.Equal(t, fmt.Sprintf("an edit is permitted after %d bytes of errors", len(stderr)), err == nil, permits)
	}
}

func TestBadInputBlocks(t *testing.T) {
	d := newDesk(t, "")
	good := d.event("claude-code", "Bash", object{"command": "ls"}, nil)
	for event, cause := range map[string]string{
		"": "not JSON", "null": "takes PreToolUse", "[]": "not JSON", good + good: "not JSON", good[:len(good)-1]: "not JSON",
		strings.Replace(good, "PreToolUse", "BeforeTool", 1):            "takes PreToolUse",
		strings.Replace(good, `"s"`, `""`, 1):                           "session_id",
		strings.Replace(good, d.project, "app", 1):                      "absolute",
		strings.Replace(good, `"ls"`, `["ls"]`, 1):                      "not a string",
		strings.Replace(good, `"ls"`, `null`, 1):                        "has no command",
		strings.Replace(good, `"ls"`, `"ls", "command": "rm a"`, 1):     "duplicate",
		strings.Replace(good, `"ls"`, `"ls \ud800"`, 1):                 "tool_input",
		strings.Replace(good, `ls"`, strings.Repeat("a", 2<<20)+`"`, 1): "INPUT_LIMIT",
	} {
		expectBlock(t, d.run("claude-code", event), cause)
	}
	testkit.Check(t, d.run("claude-code", good))
}

func TestWhateverHangsOrPanicsBlocksBeforeTheClientGivesUp(t *testing.T) {
	w := newWorld(t)
	event := w.event("gemini", "read_file", object{"file_path": "a.txt"}, nil)
	synctest.Test(t, func(t *testing.T) {
		for _, timeout := range []time.Duration{time.Second, DefaultTimeout, time.Hour} {
			config := w.config("gemini")
			config.Wait, config.Timeout = time.Hour, timeout
			hung := make(chan struct{})
			defer close(hung)
			config.Connect = func(context.Context, string) (Service, error) { <-hung; return Service{}, io.EOF }
			input, writer := io.Pipe()
			defer writer.Close()
			for _, input := range []io.Reader{input, strings.NewReader(event)} {
				start := time.Now()
				if expectBlock(t, Run(t.Context(), config, input), "no answer within"); time.Since(start) >= timeout {
					t.Errorf("it took %s of %s", time.Since(start), timeout)
				}
			}
		}
	})
	config := w.config("gemini")
	config.Connect = func(context.Context, string) (Service, error) { panic("a fault") }
	expectBlock(t, Run(t.Context(), config, strings.NewReader(event)), "a fault")
}
