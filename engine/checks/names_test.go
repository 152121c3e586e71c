package checks_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
)

func TestAKeyInAnotherCaseIsDenied(t *testing.T) {
	const top, nested, listed = `{"CC": 1}`, `{"mail": {"CC": 1}}`, `{"mails": [{}, {"CC": 1}]}`
	for entry, payload := range map[string]string{
		requiring(`!has(payload.cc)`):                                                     top,
		requiring(`!("cc" in payload)`):                                                   top,
		requiring(`payload["cc"] == 1 || true`):                                           top,
		requiring(`payload.all(key, key != "cc")`):                                        top,
		requiring(`!payload.exists(key, key in ["cc", "bcc"])`):                           top,
		requiring(`["to", "cc"].all(field, !(field in payload))`):                         top,
		requiring(`!has(payload.mail.cc)`):                                                nested,
		requiring(`payload.all(key, !has(payload[key].cc))`):                              nested,
		requiring(`!has((true ? payload.mail : payload).cc)`):                             nested,
		requiring(`payload.mails.all(mail, !has(mail.cc))`):                               listed,
		requiring(`!has(payload.mails[1].cc)`):                                            listed,
		requiring(`payload.mails.filter(m, true).all(mail, !has(mail.cc))`):               listed,
		`{"cost": "has(payload.cc) ? 50 : 0"}`:                                            top,
		`{"schema": {"properties": {"cc": false}}}`:                                       top,
		`{"schema": {"not": {"required": ["cc"]}}}`:                                       top,
		`{"schema": {"dependentRequired": {"cc": ["why"]}}}`:                              top,
		`{"schema": {"propertyNames": {"not": {"const": "cc"}}}}`:                         top,
		`{"schema": {"additionalProperties": {"properties": {"cc": {}}}}}`:                nested,
		`{"schema": {"properties": {"cc": false, "mail": {"$ref": "#"}}}}`:                nested,
		`{"schema": {"properties": {"mails": {"items": {"properties": {"cc": false}}}}}}`: listed,
	} {
		expect(t, entry, payload, `The key "CC" differs only by case from "cc"`)
	}
	expect(t, requiring(`!has(payload.keys)`), `{"\u212aey\u017f": 1}`, `differs only by case from "keys"`)
}

func TestCaseMattersOnlyWhereAKeyIsNamed(t *testing.T) {
	expect(t, requiring(`payload.path == "/a"`), `{"path": "/a", "env": {"PATH": "/bin"}}`, "")
	expect(t, requiring(`payload.kind == "Name"`), `{"kind": "Name", "name": 1}`, "")
	expect(t, requiring(`has(payload.cc) || has(payload.CC)`), `{"CC": 1}`, "")
}

func TestPreconditionsAreGuardedToo(t *testing.T) {
	c := call(t, `{}`)
	c.Action.Preconditions = finite.MustObject(map[string]any{"Force": true})
	if got := run(t, requiring(`!has(preconditions.force)`), c); got.OK || !strings.HasPrefix(got.Reasons[0], "preconditions:") {
		t.Errorf("got %+v", got)
	}
}

func TestOtherRulesPathsYieldToACapabilitysOwnSpelling(t *testing.T) {
	set, err := compile(t, `{"schema": {"required": ["Path"]}}`, checks.Config{PayloadPaths: [][]string{{"path"}}})
	must(t, err)
	for capability, want := range map[string]bool{"c": true, "without checks": false} {
		c := call(t, `{"Path": 1}`)
		c.Action.Capability = capability
		if got, err := set.Check(t.Context(), c); err != nil || got.OK != want {
			t.Errorf("%s: got %+v, %v", capability, got, err)
		}
	}
}
