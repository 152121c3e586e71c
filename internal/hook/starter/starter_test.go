package starter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/authoring"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/hook/starter"
	"github.com/writ/writ/internal/testkit"
)

func TestEachRuleFiresInAScenario(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "policy")
	testkit.Equal(t, "written", testkit.Must(starter.Write(dir)), true)
	report, err := authoring.Test(t.Context(), dir)
	testkit.Check(t, err)
	if !report.Passed() || report.Fired == 0 || len(report.Warnings) > 0 {
		t.Errorf("cases %+v, unfired %+v, warnings %q", report.Cases, report.Unfired, report.Warnings)
	}
}

func TestAPolicyThatIsThereIsKept(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "mine"), nil, 0o600))
	testkit.Equal(t, "written", testkit.Must(starter.Write(dir)), false)
	testkit.Equal(t, "files", len(testkit.Must(os.ReadDir(dir))), 1)
}

func TestFreeingACommandFreesOnlyThatCommand(t *testing.T) {
	edited := func(old, replacement string) (*policy.Policy, error) {
		dir := filepath.Join(t.TempDir(), "policy")
		testkit.Must(starter.Write(dir))
		file := filepath.Join(dir, "writ", "free", "data.json")
		testkit.Check(t, os.WriteFile(file, []byte(strings.Replace(string(testkit.Must(os.ReadFile(file))), old, replacement, 1)), 0o600))
		return policy.LoadDir(dir, policy.WithTimeLimit(time.Minute))
	}
	_, err := edited(`"cd": "",`, `"git": "status|diff|log",`)
	testkit.Contains(t, fmt.Sprint(err), `"git" is no read-only program`)

	e := testkit.NewEngine(engine.Config{Authorizer: testkit.Must(edited(`"commands": []`, `"commands": ["npm run test"]`))})
	contract := finite.NewContract("m", finite.Q(1), finite.Q(99999999999999), []string{"shell"}, []string{"workspace"})
	owner := engine.Principal{ID: "pat", Kind: engine.Human, Roles: []string{"owner"}}
	testkit.Must(e.CreateMission(t.Context(), owner, contract))
	testkit.Must(e.Apply(t.Context(), owner, "m", &finite.IssueGrant{Grant: contract.NewGrant("g", "bot", finite.Q(1))}))
	for args, want := range map[string]finite.Code{
		`["run", "test"]`: "", `["run"]`: engine.ErrApprovalRequired, `["run test"]`: engine.ErrApprovalRequired, `["run", "test", "x"]`: engine.ErrApprovalRequired,
	} {
		payload := testkit.Must(finite.ParseObject([]byte(`{"paths": [], "reaches": [], "unknown": [],
			"shell": {"commands": [{"name": "npm", "args": ` + args + `}], "assignments": [], "redirections": []}}`)))
		call := engine.Call{Mission: "m", Action: finite.Action{Capability: "shell", Resource: "workspace", Payload: payload}}
		_, err := e.Begin(t.Context(), engine.Principal{ID: "bot", Kind: engine.Agent, Roles: []string{"agent"}}, call, engine.DryRun())
		testkit.Equal(t, args, engine.CodeOf(err), want)
	}
}
