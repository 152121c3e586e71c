package policy_test

import (
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestAFactWhoseConditionFailsIsNotInTheDecision(t *testing.T) {
	p := load(t, tools(t, `"a": {"remember": [{"fact": "f", "on": "begin", "scope": "run", "when": "payload.sets == true"}]}, "b": {"rules": [{"require": "seen('f')"}]}`, ""))
	for payload, facts := range map[string]int{`{"sets": true}`: 1, `{"sets": false}`: 0} {
		query := admit(t, "a", payload, 1)
		query.Dispatches = true
		testkit.Equal(t, "the facts of "+payload, len(decide(t, p, query).Facts), facts)
	}
}

func TestGuarantee1ARuleThatFailsOnItsWayToAnUnreadableFactPermitsNothing(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"remember": [{"fact": "f", "value": "result.v", "on": "applied", "scope": "run"}]}`,
		`deny contains "no" if { input.command.type == "admit"; input.action.capability == "b"; to_number(input.grant.id) > 0; input.facts.f == 1 }`))
	testkit.Check(t, d.call("b", "{}", ""))
	testkit.Check(t, d.call("a", "{}", "{}"))
	wantError(t, d.call("b", "{}", ""), "AUTHORIZATION_ERROR")
}
