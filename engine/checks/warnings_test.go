package checks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/internal/testkit"
)

// wantWarning expects one warning with the text, or none if that is empty.
func wantWarning(t *testing.T, entry, text string) {
	t.Helper()
	set, err := compile(t, entry, checks.Config{})
	testkit.Check(t, err)
	if got := set.Warnings(); text == "" && got != nil || text != "" && (len(got) != 1 || !strings.Contains(got[0].Error(), text)) {
		t.Errorf("%s: got %v, want %q", entry, got, text)
	}
}

func TestARuleThatProbablyPermitsTooMuchGetsAWarning(t *testing.T) {
	for rule, warning := range map[string]string{
		`payload.a && payload.b || payload.c`:                                      "c.rules.0: && binds tighter",
		`payload.l.all(x, x.a || x.b && x.c)`:                                      "parentheses",
		`payload.a && (payload.b || payload.c)`:                                    "",
		`(payload.a && payload.b) || payload.c`:                                    "",
		`payload.a || payload.b ? payload.c && payload.d : payload.e || payload.f`: "",
		`payload.a && payload.b != ') || ('`:                                       "",

		`payload.p.startsWith('/srv/')`:                                  "use pathWithin",
		`payload.l.all(p, !p.startsWith('/etc'))`:                        `p.startsWith("/etc")`,
		`payload.p.startsWith('/srv/') && pathWithin(payload.p, '/srv')`: "",
		`payload.p.startsWith('/')`:                                      "",
		`payload.p.startsWith('https://a.example/')`:                     "",

		`payload.u.startsWith('https://a.example')`:  "such as https://a.example.example.org",
		`!payload.u.startsWith('https://a.example')`: "",
		`payload.u.startsWith('https://')`:           "",
		`payload.u.endsWith('a.example')`:            "such as nota.example",
		`!payload.u.endsWith('a.example')`:           "",
		`payload.u.endsWith('.a.example')`:           "",

		`payload.u.matches('a[.]example')`:          "a match somewhere",
		`payload.u.matches('main|master$')`:         "a match somewhere",
		`payload.u.matches('^a$|^b$')`:              "",
		`matches(payload.u, '^a|b|c$')`:             "a match somewhere",
		`payload.a ? payload.u.matches('a') : true`: "a match somewhere",
		`!payload.l.exists(u, !u.matches('a'))`:     "a match somewhere",
		`payload.u.matches('(?i)^(a|b)$')`:          "",
		`payload.u.matches('(^|/)docs/')`:           "",
		`payload.u.matches('(?s)^.*a')`:             "",
		`!payload.u.matches('secret')`:              "",
		`payload.u.matches('a') ? payload.b : true`: "",
		`payload.u.matches(payload.pattern)`:        "",

		`payload.mail.to.exists(a, a.endsWith('@a.example'))`:  "one member of payload.mail.to",
		`!payload.to.exists(a, a.endsWith('@a.example'))`:      "",
		`payload.to.filter(a, a == 'x').size() > 0`:            "",
		`['a', 'b'].exists(end, payload.to.endsWith(end))`:     "",
		`requester.roles.exists(role, role.startsWith('sre'))`: "",
	} {
		wantWarning(t, requiring(rule), warning)
	}
}

func TestASchemasPatternWithNoAnchorGetsAWarning(t *testing.T) {
	for schema, warning := range map[string]string{
		`{"type": "string", "pattern": "agent/.*"}`:                            `c.schema: the pattern "agent/.*"`,
		`{"type": "array", "items": {"type": "string", "pattern": "a"}}`:       "a match somewhere",
		`{"type": "string", "pattern": "^agent/"}`:                             "",
		`{"type": "string", "not": {"pattern": "secret"}}`:                     "",
		`{"type": "string", "if": {"pattern": "a"}, "then": {"maxLength": 3}}`: "",
	} {
		wantWarning(t, `{"schema": {"properties": {"a": `+schema+`}}}`, warning)
	}
}

func TestAFactThatDoesNotSuitItsRuleGetsAWarning(t *testing.T) {
	const (
		begin   = `{"fact": "f", "on": "begin", "scope": "mission"}`
		applied = `{"fact": "f", "on": "applied", "scope": "mission"}`
		valued  = `{"fact": "f", "on": "applied", "scope": "mission", "value": "result.ok"}`
		inRun   = `{"fact": "f", "on": "applied", "scope": "run"}`
	)
	for _, c := range [][3]string{
		{begin, "seen('f')", "a call that fails"},
		{begin, "!seen('f')", ""},
		{applied + "," + begin, "seen('f')", ""},
		{valued + "," + applied, "seen('f')", "even false"},
		{valued, "fact('f') && seen('f')", ""},
		{valued, "!seen('f')", ""},
		{applied, "!seen('f')", "outcome is unknown"},
		{applied + "," + begin, "!seen('f')", ""},
		{inRun, "!seen('f')", "a new run"},
		{inRun, "seen('f')", ""},
	} {
		wantWarning(t, fmt.Sprintf(`{"remember": [%s], "rules": [{"require": %q}]}`, c[0], c[1]), c[2])
	}
}

func TestASharedEntryGetsAWarningOnce(t *testing.T) {
	wantWarning(t, `{"capabilities": ["a", "b"], "rules": [{"require": "payload.u.matches('a')"}]}`, "a match somewhere")
}

func TestAFactInABranchThatNoCapabilityReachesGetsNoWarning(t *testing.T) {
	for _, name := range []string{"payload.x", "'unset'"} {
		wantWarning(t, `{"capabilities": ["a", "b"], "rules": [{"require": "capability in ['a', 'b'] || seen(`+name+`)"}]}`, "")
	}
}
