//nolint:misspell // the typos are the subject
package authoring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine/authoring"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// A trial is what an author adds to the starter. Rules start on line 2.
type trial struct {
	rules, tests, steps string
	// checks are the rules of the capability read.
	checks string
	files  map[string]string
}

const principals = `- name: own
  principals:
    bot: {kind: agent, roles: [support]}
    eve: {kind: agent, roles: [support, temp], attributes: {stage: trial}}
    odd: {kind: agent, roles: [suport]}
  steps:
`

func (c trial) run(t *testing.T) *authoring.Report {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "policy")
	testkit.Check(t, authoring.Init(dir))
	for _, slow := range testkit.Must(filepath.Glob(filepath.Join(dir, "writ", "shipped", "*", "*_test.rego"))) {
		testkit.Check(t, os.Remove(slow))
	}
	write := func(name, text string) {
		testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("writ/own.rego", "package writ\n"+c.rules)
	write("writ/own_test.rego", "package writ.own_test\n"+c.tests)
	if c.steps != "" {
		write("scenarios/own/scenario.yaml", principals+"    - "+strings.ReplaceAll(c.steps, "\n", "\n    - "))
	}
	if c.checks != "" {
		write("writ/checks/read/data.json", `{"rules": [`+c.checks+`]}`)
	}
	for name, text := range c.files {
		write(name, text)
	}
	report, err := authoring.Test(t.Context(), dir, policy.WithTimeLimit(time.Minute))
	testkit.Check(t, err)
	return report
}

// wantUnfired expects the rules on the lines, and a note on the first that has the text.
func wantUnfired(t *testing.T, report *authoring.Report, note string, lines ...int) {
	t.Helper()
	var got []int
	for _, rule := range report.Unfired {
		got = append(got, rule.Line)
	}
	if !slices.Equal(got, lines) || report.Passed() != (len(lines) == 0) {
		t.Fatalf("passed: %v; unfired: %+v; want the lines %v; cases: %+v", report.Passed(), report.Unfired, lines, report.Cases)
	}
	if note != "" && !strings.Contains(strings.Join(report.Unfired[0].Discounted, "\n"), note) {
		t.Errorf("got the notes %q, want one with %q", report.Unfired[0].Discounted, note)
	}
}

const (
	readCall   = "call: {capability: read, resource: orders}"
	botReads   = "{as: bot, " + readCall + "}"
	eveDenied  = "{as: eve, " + readCall + ", error: AUTHORITY_DENIED}"
	eveWaits   = "{as: eve, " + readCall + ", error: APPROVAL_REQUIRED}"
	deniesEve  = `deny contains "no" if input.principal.id == "eve"`
	asksForEve = `approvals contains {"name": "x"} if input.principal.id == "eve"`
)

func TestTyposThatTheLoadCannotFindFail(t *testing.T) {
	for typo, meant := range map[string]string{
		`"tmep" in input.requester.roles`:                                                            `"temp" in input.requester.roles`,
		`"suport" in input.requester.roles`:                                                          `"temp" in input.requester.roles`,
		`input.requester.attributes.stgae == "trial"`:                                                `input.requester.attributes.stage == "trial"`,
		`startswith(input.action.capability, "read"); startswith(input.action.capability, "delete")`: `input.action.capability in {"read", "delete"}`,
	} {
		t.Run(typo, func(t *testing.T) {
			rule := `deny contains "no" if { input.command.type == "admit"; %s }`
			wantUnfired(t, trial{rules: fmt.Sprintf(rule, typo), steps: botReads}.run(t), "", 2)
			wantUnfired(t, trial{rules: fmt.Sprintf(rule, typo), steps: eveDenied}.run(t), "", 2)
			wantUnfired(t, trial{rules: fmt.Sprintf(rule, meant), steps: eveDenied}.run(t), "")
		})
	}
}

func TestWhatCountsInAScenario(t *testing.T) {
	const onRefund = `deny contains "no" if { input.command.type == "admit"; input.action.capability == "refund"; object.get(input.action.payload, "amount", 0) == 13 }`
	const atNight = `deny contains "no" if { input.principal.id == "eve"; time.clock(input.now * 1000000)[0] < 6 }`
	for name, c := range map[string]struct {
		trial
		note  string
		lines []int
	}{
		"a denial":     {trial: trial{rules: deniesEve, steps: eveDenied}},
		"a request":    {trial: trial{rules: asksForEve, steps: eveWaits}},
		"a wrong step": {trial{rules: deniesEve, steps: eveWaits}, "the step fails", []int{2}},
		"a request in a denied step": {
			trial{rules: `deny contains "no" if { input.command.type == "admit"; input.principal.id == "eve" }` + "\n" + asksForEve, steps: eveDenied}, "", []int{3},
		},
		"a request on a command that never waits": {
			trial{rules: `approvals contains {"name": "x"} if input.command.type == "startRun"`}, "", []int{2},
		},
		"a denial that the permissions make too": {
			trial{rules: `deny contains "no" if "suport" in input.principal.roles`, steps: "{as: odd, " + readCall + ", error: AUTHORITY_DENIED}"},
			"the permissions refuse that anyway", []int{2},
		},
		"a denial that the schema makes too": {
			trial{
				rules: `deny contains "no" if { input.command.type == "admit"; object.get(input.action.payload, "froce", false) == true }`,
				steps: "{as: bot, call: {capability: refund, resource: orders, payload: {froce: true}}, error: AUTHORITY_DENIED}",
			}, "the schema refuses that payload anyway", []int{2},
		},
		"a payload that the schema allows": {trial: trial{
			rules: onRefund, steps: "{as: bot, call: {capability: refund, resource: orders, payload: {order: A, amount: 13}}, error: AUTHORITY_DENIED}",
		}},
		"a clock left in 1970": {trial{rules: atNight, steps: eveDenied}, "`now` is 0", []int{2}},
		"a clock that is set":  {trial: trial{rules: atNight, steps: "{as: eve, now: 2030-01-01T03:00:00Z, " + readCall + ", error: AUTHORITY_DENIED}"}},

		"a check that refuses": {trial: trial{checks: `{"name": "c", "require": "requester.id == 'bot'"}`, steps: eveDenied}},
		"a check that asks":    {trial: trial{checks: `{"name": "c", "require": "requester.id == 'bot'", "else": {"name": "x"}}`, steps: eveWaits}},
		"a check that holds":   {trial{checks: `{"name": "c", "require": "requester.id == 'bot'"}`, steps: botReads}, "", []int{1}},
		"a check that fails":   {trial{checks: `{"name": "c", "require": "payload.size < 5"}`, steps: eveDenied}, "an error is not a firing", []int{1}},
		"a check in 1970":      {trial{checks: `{"name": "c", "require": "now.getFullYear() > 2020"}`, steps: eveDenied}, "`now` is 0", []int{1}},
		"a check that asks in a denied step": {
			trial{checks: `{"name": "c", "require": "requester.id == 'bot'"},` + "\n" + `{"name": "d", "require": "requester.id == 'bot'", "else": {"name": "x"}}`, steps: eveDenied},
			"", []int{2},
		},

		"a helper's other body": {
			trial{rules: "deny contains \"no\" if blocked\nblocked if input.principal.id == \"eve\"\nblocked if input.principal.id == \"eev\"", steps: eveDenied}, "", []int{4},
		},
		"a helper's else": {
			trial{rules: "deny contains why\nwhy := \"a\" if input.principal.id == \"eve\"\nelse := \"b\" if input.principal.id == \"eev\"", steps: eveDenied}, "", []int{4},
		},
		"the helper of a rule that never fires": {trial{rules: "deny contains \"no\" if blocked\nblocked if input.principal.id == \"eve\""}, "", []int{2}},
		"a helper that only excuses": {trial: trial{
			rules: "deny contains \"no\" if { input.principal.id == \"eve\"; not excused }\nexcused if input.principal.kind == \"host\"", steps: eveDenied,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantUnfired(t, c.run(t), c.note, c.lines...)
		})
	}
}

func TestWhatCountsInARegoTest(t *testing.T) {
	const rules = `deny contains "no" if { input.principal.id == "eve"; input.now > 0; is_object(input.action.payload) }`
	const with = ` with input as {"principal": {"id": "eve"}, "now": 1900000000000, "action": {"payload": {}}} `
	for change, note := range map[string]string{
		``: "",
		`with input.principal.roles as ["support", "temp"]`:                         "",
		`with input.action as {"capability": "refund", "payload": {"amount": 7}}`:   "",
		`with input.action as {"capability": "refund", "payload": {"amount": "7"}}`: "the schema refuses that payload anyway",
		`with input.principal.roles as ["tmep"]`:                                    `has the role "tmep"`,
		`with input.principal.roles as "support"`:                                   "input.principal.roles is always an array of strings",
		`with input.command.type as "refund"`:                                       `input.command.type is never "refund"`,
		`with input.command.type as "grant"`:                                        "the input of grant never has input.action",
		`with input.principal.kind as "bot"`:                                        `input.principal.kind is never "bot"`,
		`with input.principal.attributes.contractor as true`:                        "input.principal.attributes.contractor is always a string",
		`with input.action.capability as "issue_refund"`:                            `no capability "issue_refund"`,
		`with input.action.resource as "ordres"`:                                    `no resource "ordres"`,
		`with input.now as 1900000000`:                                              "`now` is 1900000000,",
		`with input.now as 1900000000000000000`:                                     "`now` is 1900000000000000000,",
		`with data.writ.permissions as {}`:                                          "the test replaces data.writ.permissions",
		`with time.weekday as "Caturday"`:                                           "the test replaces time.weekday",
		`; count([]) == 1`:                                                          "the test fails",
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			report := trial{rules: rules, tests: `test_it if { "no" in data.writ.deny` + with + change + "}", steps: botReads}.run(t)
			if note == "" {
				wantUnfired(t, report, "")
			} else {
				wantUnfired(t, report, note, 2)
			}
		})
	}
	notACall := `test_it if count(data.writ.approvals) == 1 with input as {"principal": {"id": "eve"}, "command": {"type": "grant"}}`
	wantUnfired(t, trial{rules: asksForEve, tests: notACall}.run(t), "only admit, retry and dispatch", 2)
}

func TestARuleAddedToTheShippedFilesIsTheAuthors(t *testing.T) {
	decision := string(testkit.Must(os.ReadFile("../../policies/writ/decision.rego")))
	added := trial{files: map[string]string{"writ/decision.rego": decision + deniesEve}}
	wantUnfired(t, added.run(t), "", strings.Count(decision, "\n")+1)
	wantUnfired(t, trial{files: map[string]string{"writ/shipped/mine.rego": "package writ\n" + deniesEve}}.run(t), "", 2)
}

func TestDraftsAreTestsToStartFrom(t *testing.T) {
	for name, c := range map[string]struct {
		trial
		// ready says that the draft makes the rule fire as it is.
		ready bool
	}{
		"a capability":   {trial{rules: `deny contains "no" if { input.command.type == "admit"; input.action.capability == "delete" }`}, true},
		"a request":      {trial{rules: `approvals contains {"name": "x"} if input.action.capability == "read"`}, true},
		"a payload":      {trial{rules: `deny contains "no" if { input.action.capability == "refund"; input.action.payload.amount == 1 }`}, true},
		"an answer":      {trial{rules: `deny contains "no" if { input.command.type == "approve"; input.requirement.name == "delete" }`}, true},
		"a settlement":   {trial{rules: `deny contains "no" if { input.command.type == "settle"; input.principal.kind == "human" }`}, true},
		"a proposal":     {trial{rules: `deny contains "no" if input.command.type == "propose"`}, true},
		"a new mission":  {trial{rules: `deny contains "no" if { input.command.type == "createMission"; input.principal.id == "ann" }`}, true},
		"a time":         {trial{checks: `{"name": "a: \"b\" #c", "require": "now.getFullYear() < 2030"}`}, true},
		"a grant":        {trial{rules: `deny contains "no" if input.command.type == "grant"`}, false},
		"a typo's draft": {trial{rules: `deny contains "no" if { input.command.type == "admit"; "suport" in input.requester.roles }`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			unfired := c.run(t).Unfired
			testkit.Equal(t, "the unfired rules", len(unfired), 1)
			c.files = map[string]string{unfired[0].DraftFile: unfired[0].Draft}
			if report := c.run(t); report.Passed() != c.ready {
				t.Errorf("passed: %v, with\n%s%+v\n%+v", report.Passed(), unfired[0].Draft, report.Unfired, report.Cases)
			}
		})
	}
}

func TestAFactsConditionMustHoldInSomeStep(t *testing.T) {
	checks := map[string]string{"writ/checks/read/data.json": `{"rules": [{"require": "requester.id == 'bot' || seen('f')"}],
		"remember": [{"fact": "f", "when": "result == 1", "on": "applied", "scope": "run"}]}`}
	wantUnfired(t, trial{files: checks, steps: eveDenied + "\n" + botReads}.run(t), "", 2)
	wantUnfired(t, trial{files: checks, steps: eveDenied + "\n{as: bot, " + readCall + ", result: 1}"}.run(t), "")
}
