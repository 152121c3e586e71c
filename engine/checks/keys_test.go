package checks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
)

func TestAKeyInAnotherCaseIsDenied(t *testing.T) {
	const top, nested, listed = `{"CC": 1}`, `{"mail": {"CC": 1}}`, `{"mails": [{}, {"CC": 1}]}`
	for entry, payload := range map[string]string{
		requiring(`!has(payload.cc)`):                                                                                        top,
		requiring(`!("cc" in payload)`):                                                                                      top,
		requiring(`payload["cc"] == 1 || true`):                                                                              top,
		requiring(`payload.all(key, key != "cc")`):                                                                           top,
		requiring(`!payload.exists(key, key in ["cc", "bcc"])`):                                                              top,
		requiring(`["to", "cc"].all(field, !(field in payload))`):                                                            top,
		requiring(`!has(payload.mail.cc)`):                                                                                   nested,
		requiring(`payload.all(key, !has(payload[key].cc))`):                                                                 nested,
		requiring(`!has((true ? payload.mail : payload).cc)`):                                                                nested,
		requiring(`payload.mails.all(mail, !has(mail.cc))`):                                                                  listed,
		requiring(`!has(payload.mails[1].cc)`):                                                                               listed,
		requiring(`payload.mails.filter(m, true).all(mail, !has(mail.cc))`):                                                  listed,
		`{"cost": "has(payload.cc) ? 50 : 0"}`:                                                                               top,
		`{"schema": {"properties": {"cc": false}}}`:                                                                          top,
		`{"schema": {"not": {"required": ["cc"]}}}`:                                                                          top,
		`{"schema": {"dependentRequired": {"cc": ["why"]}}}`:                                                                 top,
		`{"schema": {"propertyNames": {"not": {"const": "cc"}}}}`:                                                            top,
		`{"schema": {"additionalProperties": {"type": "object", "properties": {"cc": {}}}}}`:                                 nested,
		`{"schema": {"type": "object", "properties": {"cc": false, "mail": {"$ref": "#"}}}}`:                                 nested,
		`{"schema": {"properties": {"mails": {"type": "array", "items": {"type": "object", "properties": {"cc": false}}}}}}`: listed,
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

func TestNoWayOfReadingAKeyInCELMissesItInAnotherCase(t *testing.T) {
	const top, nested, listed = `{"KEY": 1}`, `{"mail": {"KEY": 1}}`, `{"mails": [{"KEY": 1}]}`
	for expression, payload := range map[string]string{
		`!has({"p": payload}.p.cc)`:                        top,
		`!has({"p": {"q": payload.mail}}["p"].q.cc)`:       nested,
		`!({"k": "cc"}.k in payload)`:                      top,
		`!(["cc"][0] in payload)`:                          top,
		`payload.map(key, [key]).all(one, one[0] != "cc")`: top,
		`payload != {"cc": 1}`:                             top,
		`payload != {"mail": {"cc": 1}}`:                   nested,
		`!({"cc": 1} in payload.mails)`:                    listed,
		`!("cc" in payload.map(key, key))`:                 top,
		`!payload.exists(key, key.startsWith("c"))`:        top,
		`!payload.exists(key, key.matches("^b?c+$"))`:      top,
		`payload.all(key, key.trim() != "cc")`:             top,
		`payload.all(key, key + ":" != "cc:")`:             top,
		`!(("c" + "c") in payload)`:                        top,
		`!("CC".lowerAscii() in payload.mail)`:             nested,
		`!(payload.field in payload)`:                      `{"field": "cc", "KEY": 1}`,
		`"to,cc".split(",").all(key, !(key in payload))`:   top,
		`("c" + "c") in payload ? false : true`:            top,
		`payload.all(key, key != "C".lowerAscii() + "c")`:  top,
	} {
		expect(t, requiring(expression), strings.ReplaceAll(payload, "KEY", "CC"), "case")
	}
	expect(t, requiring(`payload.all(key, key.lowerAscii() != "skip")`), `{"\u017fkip": 1}`, "case")
	expect(t, requiring(`!has(payload.skip)`), `{"sk\u0131p": 1}`, "case")
	expect(t, `{"rules": [{"require": "!has(payload.cc)"}, {"require": "!has(payload.CC) || payload.CC < 5"}]}`, `{"CC": 1}`, "case")
	expect(t, `{"schema": {"patternProperties": {"^b?cc$": false}}}`, `{"CC": 1}`, "case")
	expect(t, `{"schema": {"propertyNames": {"not": {"pattern": "^b?cc$"}}}}`, `{"CC": 1}`, "case")
	expect(t, `{"schema": {"not": {"const": {"mail": {"cc": 1}}}}}`, `{"mail": {"CC": 1}}`, "case")
}

func TestOrdinaryRulesOverFreeFormKeysPass(t *testing.T) {
	const payload = `{"to": ["Ann"], "shares": {"bot": 1, "Ann": 2}, "env": {"PATH": "/bin", "Lang": "C"}, "rows": [{"Qty": 1}]}`
	for _, expression := range []string{
		`requester.id in payload.shares`,
		`payload.rows.all(row, row.all(column, row[column] < 5))`,
		`payload.shares[requester.id] == 1`,
		`payload.shares.exists(name, name == requester.id)`,
		`!(requester.id in payload.to)`,
		`payload.to.all(name, name != requester.id && !name.startsWith("a"))`,
		`payload.env.all(name, !name.startsWith("LD_") && size(name) < 10)`,
		`payload.env.all(name, name.matches("^[A-Z]"))`,
		`payload.env.all(name, payload.env[name] != requester.id)`,
		`payload.env.all(name, name.lowerAscii() != "home" && name.lowerAscii() != requester.id)`,
		`payload.env.exists_one(name, name.lowerAscii() == "path")`,
	} {
		expect(t, requiring(expression), payload, "")
	}
	expect(t, `{"schema": {"properties": {"to": {}, "shares": {}, "env": {}, "rows": {}}}, "rules": [{"require": "!(resource in payload)"}]}`, payload, "")
}

func BenchmarkManyKeysAgainstManyNames(b *testing.B) {
	properties, payload := map[string]any{}, map[string]any{}
	for i := range 5000 {
		properties[fmt.Sprint("name", i)] = map[string]any{}
	}
	for i := range 50_000 {
		payload[fmt.Sprint("Key", i)] = 1
	}
	set, err := checks.Compile(map[string]any{"c": map[string]any{"schema": map[string]any{"properties": properties}}}, checks.Config{})
	if err != nil {
		b.Fatal(err)
	}
	call := checks.Call{Action: &finite.Action{Capability: "c", Payload: finite.MustObject(payload)}, Amount: finite.Q(1)}
	for b.Loop() {
		if got, err := set.Check(b.Context(), call); err != nil || !got.OK {
			b.Fatal(got, err)
		}
	}
}
