package policy_test

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// explained returns the shipped bundle with an author's rules, and checks that leave a refund's payload open.
func explained(t *testing.T, rules string) *policy.Policy {
	return load(t, shipped(t, files{"writ/own.rego": "package writ\n" + rules, "writ/checks/data.json": `{"refund": {
"rules": [{"name": "cap", "require": "payload.amount <= 5000"},
{"name": "small", "require": "payload.amount <= 100", "else": {"name": "refund"}}]}}`}))
}

func told(findings []policy.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s:%d at %d %v", f.Outcome, f.Kind, f.Line, f.SourceLine, f.Values))
	}
	return strings.Join(lines, "\n")
}

func TestExplainDecidesAsAuthorizeDoes(t *testing.T) {
	p := explained(t, `deny contains "forced" if object.get(input, ["action", "payload", "force"], false) == true
deny contains "late" if { input.command.type == "dispatch"; input.amount == 7 }
deny contains "level" if { input.command.type == "admit"; to_number(object.get(input.action.payload, "level", "0")) > 3 }
approvals contains {"name": "nine"} if { input.command.type == "dispatch"; input.amount == 9 }
deny contains "printing fails" if { print(1 / count([])); input.principal.id == "nobody" }`)
	outcomes := map[string]bool{}
	for _, payload := range []string{`{"amount":1}`, `{"amount":300}`, `{"amount":6000}`, `{}`, `{"amount":1,"force":true}`, `{"amount":1,"Force":true}`, `{"amount":1,"level":"x"}`} {
		for _, amount := range []uint64{0, 1, 7, 9} {
			for _, dispatches := range []bool{false, true} {
				query := admit(t, "refund", payload, amount)
				query.Dispatches = dispatches
				e := p.Explain(t.Context(), query)
				want, err := p.Authorize(t.Context(), query)
				if !reflect.DeepEqual(e.Decision, want) || fmt.Sprint(e.Err) != fmt.Sprint(err) {
					t.Errorf("%s, %d, %v: got %+v, %v\nwant %+v, %v", payload, amount, dispatches, e.Decision, e.Err, want, err)
				}
				if miscased := e.Evaluations[0].Miscased != nil; miscased != strings.Contains(payload, "Force") {
					t.Errorf("%s: miscased is %v", payload, e.Evaluations[0].Miscased)
				}
				outcomes[fmt.Sprint(want.Permits(), len(want.Approvals), err != nil, len(e.Evaluations))] = true
			}
		}
	}
	testkit.Equal(t, "the kinds of outcome", len(outcomes), 8)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if e := p.Explain(cancelled, read(t)); e.Err == nil || e.Decision.Permits() {
		t.Errorf("cancelled: %+v", e)
	}
}

func TestExplanationShowsWhereRulesStop(t *testing.T) {
	p := explained(t, `deny contains "other command" if input.command.type == "grant"
deny contains "role" if {
	some role in input.principal.roles
	startswith(role, "x")
}
deny contains "none" if { some mission in input.principal.missions; mission == "m" }
deny contains "no message" if blocked
blocked if count(input.principal.roles) > cap(input.principal.id)
cap(id) := 0 if id == "eve"
else := 5
approvals contains {"name": input.principal.attributes.team} if input.principal.kind == "agent"
approvals contains {"name": "mine"} if { who := input.principal; who.id == "bot" }`)
	query := admit(t, "refund", `{"amount":300}`, 1)
	e := p.Explain(t.Context(), query)
	testkit.Check(t, e.Err)
	testkit.Equal(t, "the Rego", told(e.Evaluations[0].Rules), `stopped deny:2 at 2 [{input.command.type "admit"}]
stopped deny:3 at 5 [{role "support"}]
stopped deny:7 at 7 [{input.principal.missions undefined}]
stopped deny:8 at 8 [{blocked undefined}]
stopped helper:9 at 9 [{input.principal.roles ["support"]} {count(input.principal.roles) 1} {input.principal.id "bot"} {cap(input.principal.id) 5}]
stopped helper:10 at 10 [{id "bot"}]
held helper:11 at 0 []
stopped approvals:12 at 12 [{input.principal.attributes.team undefined}]
asked approvals:13 at 0 [{who {"attributes": {}, "id": "bot", "kind": "agent", "roles": ["support"]}} `+
		`{input.principal {"attributes": {}, "id": "bot", "kind": "agent", "roles": ["support"]}} {who.id "bot"}]`)
	testkit.Equal(t, "the checks", told(e.Checks), "held rule:2 at 0 [{payload.amount 300}]\nasked rule:3 at 0 [{payload.amount 300}]")
	if whole := testkit.Must(policy.Input(query)); !bytes.Equal(e.Evaluations[0].Input, whole) {
		t.Errorf("the input is %s", e.Evaluations[0].Input)
	}
}

func TestExplanationShowsAnErrorsTurnOfTheLoop(t *testing.T) {
	p := explained(t, `deny contains "first" if input.principal.id == "bot"
deny contains "level" if {
	some level in ["1", "two"]
	print("level", level)
	to_number(level) > 3
}
deny contains "last" if input.principal.id == "eve"`)
	e := p.Explain(t.Context(), read(t))
	wantError(t, e.Err, "writ/own.rego:6")
	testkit.Equal(t, "the Rego", told(e.Evaluations[0].Rules), `refused deny:2 at 0 [{input.principal.id "bot"}]
failed deny:3 at 6 [{level "two"}]
stopped deny:8 at 8 [{input.principal.id "bot"}]`)
	testkit.Equal(t, "the prints", fmt.Sprint(e.Evaluations[0].Prints), "[{writ/own.rego 5 level 1} {writ/own.rego 5 level two}]")
	testkit.Equal(t, "the firings", len(e.Firings), 0)
}

func TestProductionNeverEvaluatesPrint(t *testing.T) {
	p := explained(t, `deny contains "x" if { print(1 / count([])); input.principal.id == "eve" }`)
	if !p.Prints() || !decide(t, p, read(t)).Permits() || explained(t, "").Prints() {
		t.Error("print() was evaluated, or not found")
	}
}

func TestExplanationCutsLongValuesShort(t *testing.T) {
	p := explained(t, `deny contains "x" if { input.command.type == "admit"; object.get(input.action.payload, "text", "") == "x" }`)
	e := p.Explain(t.Context(), admit(t, "read", `{"text":"`+strings.Repeat("a", 100_000)+`"}`, 1))
	if text := told(e.Evaluations[0].Rules); len(text) > 1000 || !strings.Contains(text, "aaa…") {
		t.Errorf("got %d bytes: %.300s", len(text), text)
	}
}

func TestRulesOfAnotherDesign(t *testing.T) {
	p := load(t, alone(`default decision := {"policy": "DENY"}
decision := {"policy": "ALLOW"} if not blocked
blocked if input.principal.id == "eve"
blocked if input.principal.id == "bot"`))
	var rules, fired []int
	for _, rule := range p.Rules() {
		rules = append(rules, rule.Line)
	}
	e := p.Explain(t.Context(), &engine.Query{Type: "read", Principal: bot})
	for _, firing := range e.Firings {
		fired = append(fired, firing.Rule.Line)
	}
	testkit.Equal(t, "the lines", fmt.Sprint(rules, fired, e.Decision.Policy), fmt.Sprint([]int{3, 4, 5}, []int{5}, finite.Deny))
}

func TestExplainNeedsNoMemoryWhereAuthorizeNeedsNone(t *testing.T) {
	p := load(t, shipped(t, files{"writ/checks/data.json": `{"refund": {
"remember": [{"fact": "refunded", "on": "begin", "scope": "run"}], "rules": [{"name": "once", "require": "!seen('refunded')"}]}}`}))
	want := decide(t, p, read(t))
	if got := p.Explain(t.Context(), read(t)); !want.Allowed || got.Err != nil || !reflect.DeepEqual(got.Decision, want) {
		t.Errorf("Explain gave %+v, %v\nAuthorize gave %+v", got.Decision, got.Err, want)
	}
}
