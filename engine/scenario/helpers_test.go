package scenario_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/policies"
)

// These pieces are JSON, and so also YAML.
const (
	contract = `{"id": "c", "missionId": "m", "aiwsEdition": "0.4", "profile": "finite-v1", "budget": "100000", "deadline": "999999999",
		"criteria": ["done"], "actions": ["read", "refund", "delete"], "resources": ["orders"], "requiresApproval": false,
		"maxAttempts": "3", "maxAuthorizationAgeMs": "999999999", "features": ["fractions"]}`
	principals = `{"owner": {"kind": "human", "roles": ["finance"], "scopes": ["approve:authority", "approve:delete"]},
		"lead": {"kind": "human", "roles": ["support-lead"], "scopes": ["approve:refund"]},
		"bot": {"kind": "agent", "roles": ["support"]},
		"spy": {"kind": "agent", "roles": ["support-lead"], "scopes": ["approve:refund"]},
		"worker": {"kind": "host"}}`
	startRun = `{"type": "startRun", "runId": "r"}`
)

func grant(id string) string {
	return `{"type": "grant", "grant": {"id": "` + id + `", "subject": "bot", "profile": "finite-v1", "actions": ["read", "refund", "delete"],
		"resources": ["orders"], "notBefore": "0", "expiresAt": "999999999", "limit": "100000", "canDelegate": false, "depth": "0"}}`
}

func admit(id, capability, amount, payload string) string {
	return fmt.Sprintf(`{"type": "admit", "runId": "r", "grantId": "g", "subject": "bot", "operationId": %q, "attemptId": %[1]q, "amount": %q, `+
		`"authorizationCheckedAt": "0", "policy": "ALLOW", "mandatoryChecksOk": true, `+
		`"action": {"capability": %q, "resource": "orders", "preconditions": {}, "payload": %s}}`, id, amount, capability, payload)
}

// onCore and onEngine return a case that starts run r, makes grant g and then takes the steps.
func onCore(steps ...string) string {
	return fmt.Sprintf(`[{"name": "n", "contract": %s, "steps": [{"command": %s}, {"command": %s}, %s]}]`,
		contract, startRun, grant("g"), strings.Join(steps, ",\n"))
}

func onEngine(steps ...string) string {
	return fmt.Sprintf(`[{"name": "n", "contract": %s, "principals": %s, "steps": [{"as": "bot", "command": %s}, {"as": "owner", "command": %s}, %s]}]`,
		contract, principals, startRun, grant("g"), strings.Join(steps, ",\n"))
}

// asYAML makes text that might be valid JSON go to the YAML parser.
func asYAML(text string) string { return "# YAML\n" + strings.ReplaceAll(text, "\t", " ") }

var shipped = sync.OnceValue(func() *policy.Policy {
	p, err := policy.Load(policies.FS)
	if err != nil {
		panic(err)
	}
	return p
})

func playWith(t testing.TB, player scenario.Player, text string) (results []scenario.Result) {
	t.Helper()
	cases, err := scenario.Parse("s", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if err := player.Play(t.Context(), c, func(r scenario.Result) error {
			results = append(results, r)
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	return results
}

func play(t testing.TB, text string) []scenario.Result {
	t.Helper()
	return playWith(t, scenario.Player{Authorizer: shipped()}, text)
}

func last(results []scenario.Result) scenario.Result { return results[len(results)-1] }

func mustPass(t testing.TB, results []scenario.Result) {
	t.Helper()
	for _, r := range results {
		for _, mismatch := range r.Mismatches {
			t.Errorf("step %d: %v %.300q", r.Step, mismatch, r.Reasons)
		}
	}
}
