package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/visible"
)

func decide(t *testing.T, rules *policy.Policy, kind engine.Kind, server, tool string, payload ...any) engine.Decision {
	t.Helper()
	who := engine.Principal{ID: "bot", Kind: kind, Roles: []string{"agent"}}
	action := finite.Action{Capability: tool, Resource: server}
	if payload != nil {
		action.Payload = finite.MustObject(payload[0])
	}
	decision, err := rules.Authorize(t.Context(), &engine.Query{
		Principal: who, Requester: &who, Mission: engine.QueryMission{ID: "m", State: finite.Open, Resources: []string{server}},
		Type: "admit", Command: &finite.Admit{Subject: who.ID, Action: action, Amount: finite.Q(1)}, Action: &action, Subject: who.ID, Amount: finite.Q(1),
	})
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

func TestAServersTextStaysTextAndEveryToolNeedsApproval(t *testing.T) {
	const server = "files\"}, \"x\u202e %s"
	names := []string{"read", "a\": {\"roles\": [\"agent\"]}, \"b", "../up\n\x1b[2J\U000e0041"}
	tools := []upstream.Tool{{Name: strings.Repeat("x", 257)}}
	for _, name := range names {
		tools = append(tools, upstream.Tool{Name: name, Definition: fmt.Appendf(nil,
			`{"description":"x\npackage writ\nINJECTED \u202e\u001b\ud800%s","annotations":{"readOnlyHint":%t}}`, strings.Repeat("y", 1e6), name == "read")})
	}
	dir := filepath.Join(t.TempDir(), "new", "policy")
	summary, err := Write(dir, []Server{{server, tools}}, Wishes{})
	if err != nil || !slices.Equal(summary.Servers[0].Reads, []string{"read"}) {
		t.Fatalf("got %q, %v", summary, err)
	}
	report, err := policy.Test(t.Context(), os.DirFS(dir), policy.WithTimeLimit(time.Minute))
	if err != nil || !report.Passed() || len(report.Tests) == 0 {
		t.Fatalf("the policy's tests: %+v, %v", report, err)
	}
	for _, name := range names {
		if decision := decide(t, report.Policy, engine.Agent, server, name); !decision.Permits() || len(decision.Approvals) != 1 {
			t.Errorf("%q: %+v", name, decision)
		}
	}
	if decide(t, report.Policy, engine.Agent, server, "b").Permits() {
		t.Error("a tool's name listed another tool")
	}
	for _, file := range []string{NotesFile, PermissionsFile} {
		text, err := os.ReadFile(filepath.Join(dir, file))
		hidden := strings.ContainsFunc(string(text), func(r rune) bool { return r != '\n' && visible.Hidden(r) })
		if err != nil || hidden || len(text) > 4000 || strings.Contains(string(text), "\nINJECTED") {
			t.Errorf("%s: %v\n%.4000s", file, err, text)
		}
	}
	if _, err := Write(dir, nil, Wishes{}); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("writing over a policy: %v", err)
	}
}

func TestAServerWithoutToolsGetsAPolicyThatLoads(t *testing.T) {
	dir := t.TempDir()
	if _, err := Write(dir, []Server{{Name: "files"}}, Wishes{}); err != nil {
		t.Fatal(err)
	}
	if _, err := policy.LoadDir(dir); err != nil {
		t.Fatal(err)
	}
}

func define(name, annotations string, arguments ...string) upstream.Tool {
	properties := map[string]any{}
	for _, argument := range arguments {
		properties[argument] = map[string]string{"type": "string"}
	}
	schema := finite.MustObject(map[string]any{"properties": properties, "required": arguments})
	return upstream.Tool{Name: name, Definition: fmt.Appendf(nil, `{"annotations":{%s},"inputSchema":%s}`, annotations, schema)}
}

func TestWishesFreeOnlyWhatTheyName(t *testing.T) {
	const readOnly = `"readOnlyHint":true`
	servers := []Server{
		{"files", []upstream.Tool{
			define("get", readOnly), define("fetch", readOnly+`,"openWorldHint":true`), define("twice", readOnly), define("twice", ""),
			define("write_file", "", "path", "content"), define("move_file", "", "source", "destination"), define("run_file", "", "path"),
		}},
		{"cloud", []upstream.Tool{define("get", ""), define("write_file", "", "path", "content", "bucket")}},
	}
	dir := t.TempDir()
	testkit.Must(Write(dir, servers, Wishes{FreeReads: true, FreeWritesUnder: []string{"/w/it's", "/v"}}))
	report := testkit.Must(policy.Test(t.Context(), os.DirFS(dir), policy.WithTimeLimit(time.Minute)))
	if report.Warnings != nil {
		t.Errorf("got the warnings %v", report.Warnings)
	}
	rules := report.Policy
	type arguments = map[string]string
	for _, test := range []struct {
		server, tool string
		payload      arguments
		free         bool
	}{
		{"files", "get", arguments{}, true},
		{"files", "write_file", arguments{"path": "/w/it's/a", "content": "x"}, true},
		{"files", "move_file", arguments{"source": "/w/it's/a", "destination": "/v/a"}, true},
		{"files", "fetch", arguments{}, false},
		{"files", "twice", arguments{}, false},
		{"files", "write_file", arguments{"path": "/v/../a"}, false},
		{"files", "write_file", arguments{"path": "/vv/a"}, false},
		{"files", "write_file", arguments{"path": "/v/"}, false},
		{"files", "write_file", arguments{"path": "/v/a/.."}, false},
		{"files", "write_file", arguments{"path": "a"}, false},
		{"files", "write_file", arguments{"path": "/v/a", "also": "/etc/a"}, false},
		{"files", "move_file", arguments{"source": "/etc/a", "destination": "/v/a"}, false},
		{"files", "run_file", arguments{"path": "/v/a"}, false},
		{"cloud", "get", arguments{}, false},
		{"cloud", "write_file", arguments{"path": "/v/a"}, false},
	} {
		decision := decide(t, rules, engine.Agent, test.server, test.tool, test.payload)
		if !decision.Permits() || (len(decision.Approvals) == 0) != test.free || decision.Repeatable != (test.tool == "fetch") {
			t.Errorf("%v: %+v", test, decision)
		}
	}
	moved := decide(t, rules, engine.Agent, "files", "move_file", arguments{"source": "/etc/a", "destination": "/v/a"})
	testkit.Equal(t, "what a standing approval is bound to", moved.Standing.Value, `["/v/a","","/etc/a"]`)
}

func TestAWishThatCannotBeMetWritesNothing(t *testing.T) {
	for want, wishes := range map[string]Wishes{
		"would not load":     {FreeWritesUnder: []string{"/w/*"}},
		"at most 10000":      {CallsPerHour: MaxCallsPerHour + 1},
		"would never matter": {CallsPerHour: 10, SpendPerDay: 5},
	} {
		dir := t.TempDir()
		testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(Write(dir, []Server{{"files", []upstream.Tool{define("write_file", "", "path")}}}, wishes))), want)
		testkit.Check(t, CheckEmpty(dir))
	}
}
