package policy_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writ/writ/engine/policy"
)

func TestMistakesInRulesStopTheLoad(t *testing.T) {
	const unguaranteed = "no schema in writ/checks requires "
	for rules, cause := range map[string]string{
		`deny contains "x" if input.principle.id == "eve"`:                              "undefined ref: input.principle.id; use one of",
		`deny contains "x" if input.command.grant.limt > 5`:                             "input.command.grant.limt",
		`deny contains "x" if input.command.context.actor == "eve"`:                     "input.command.context",
		`deny contains "x" if input.amount == "5"`:                                      "match error",
		`deny contains "x" if { p := input.principal; p.knd == "agent" }`:               "knd",
		`deny contains "x" if object.get(input.principal, "knd", "") == "agent"`:        `input.principal has no field "knd"`,
		`deny contains "x" if object.get(input, ["run", "stat"], "") == "PAUSED"`:       `input.run has no field "stat"`,
		"bad(who) if who.knd == \"agent\"\ndeny contains \"x\" if bad(input.principal)": `input.principal has no field "knd"`,

		`deny contains "x" if data.writ.permisions.orders`:                     "data.writ.permisions.orders is never defined",
		`deny contains "x" if input.subject in data.blocked`:                   "data.blocked is never defined",
		`deny contains "x" if not data.writ.shipped.access.alowed`:             "data.writ.shipped.access.alowed is never defined",
		`deny contains "x" if data.writ.permissions.ordres[input.subject]`:     "data.writ.permissions.ordres is never defined",
		`deny contains "x" if { o := data.writ.permissions.orders; o.frozen }`: "data.writ.permissions.orders.frozen is never defined",

		`deny contains "x" if input.action.payload.amout == 5`:                            unguaranteed + "input.action.payload.amout",
		`deny contains "x" if input.command.action.payload.to == "eve"`:                   unguaranteed + "input.command.action.payload.to",
		`deny contains "x" if input.action.payload.amount.value == 5`:                     unguaranteed + "input.action.payload.amount.value",
		`deny contains "x" if { p := input.action.payload; p.total == 5 }`:                unguaranteed + "input.action.payload.total",
		`deny contains "x" if { a := input.action; some i in a.payload.items; i.n == 5 }`: unguaranteed + "input.action.payload.items",
		`deny contains "x" if { every i in input.action.payload.items { i.n == 5 } }`:     unguaranteed + "input.action.payload.items",
		"deny contains \"x\" if payload.total == 5\npayload := input.action.payload":      unguaranteed + "input.action.payload.total",
		"large(p) if p.total == 5\ndeny contains \"x\" if large(input.action.payload)":    unguaranteed + "input.action.payload.total",
		`deny contains "x" if { {"total": total} = input.action.payload; total == 5 }`:    unguaranteed + "input.action.payload.total",
		`deny contains "x" if { field := "total"; input.action.payload[field] == 5 }`:     unguaranteed + "input.action.payload.total",

		`deny contains "x" if data.writ.permissions[input.action.resource].ownrs`:           `data.writ.permissions[input.action.resource].ownrs is never defined`,
		`deny contains "x" if { some r in data.writ.permissions; r.capabilities[_].roels }`: `data.writ.permissions[_].capabilities[_].roels is never defined`,

		"deny contains \"x\" if who.knd\ndefault who := {}\nwho := input.principal if input.now > 1": "knd",

		"fixture := 1\ntest_it if fixture == 1":             "If it is for tests, put it in a file whose name ends in _test.rego",
		`denny contains "x" if input.subject == "eve"`:      "nothing reaches the rule data.writ.denny",
		`approval contains {"name": "n"} if input.amount>5`: "nothing reaches the rule data.writ.approval",
		`deny contains "x" if {{`:                           "unexpected",
		`deny := true`:                                      "conflicting rules",
		`permissions := {}`:                                 "conflicting rule for data path writ/permissions",
	} {
		t.Run(rules, func(t *testing.T) {
			_, err := policy.Load(withRules(t, rules).fs())
			wantError(t, err, cause)
			if _, ok := errors.AsType[*policy.Error](err); !ok || !strings.Contains(err.Error(), "writ/own.rego:2") {
				t.Errorf("got %v\nwant an *Error that names writ/own.rego:2", err)
			}
		})
	}
}

func TestLibrariesAndDataOutsideWritLoad(t *testing.T) {
	p := load(t, shipped(t, files{
		"limits/data.json": `{"most": 5}`,
		"lib/amounts.rego": "package lib\nlarge if input.amount > data.limits.most\nsmall if not large",
		"writ/own.rego":    "package writ\ndeny contains \"large\" if { input.command.type == \"admit\"; data.lib.large }",
	}))
	for amount, allowed := range map[uint64]bool{5: true, 6: false} {
		if got := decide(t, p, admit(t, "read", `{}`, amount)); got.Allowed != allowed {
			t.Errorf("amount %d: got %+v", amount, got)
		}
	}
}

func TestForbiddenBuiltinsStopTheLoad(t *testing.T) {
	for _, call := range []string{
		`http.send({})`, `net.lookup_ip_addr("")`, `time.now_ns()`, `rand.intn("", 2)`, `uuid.rfc4122("")`, `opa.runtime()`,
		`io.jwt.decode_verify("", {})`, `json.match_schema({}, {})`, `json.verify_schema({})`,
		`crypto.x509.parse_and_verify_certificates("")`, `crypto.x509.parse_and_verify_certificates_with_options("", {})`,
		`graph.reachable_paths({}, [])`, `bits.lsh(1, 1)`, `strings.render_template("", {})`, `net.cidr_expand("")`,
	} {
		name, _, _ := strings.Cut(call, "(")
		_, err := policy.Load(alone(`decision := ` + call).fs())
		wantError(t, err, "writ/own.rego:2: the built-in "+name+" is forbidden")
	}
	_, err := policy.Load(alone(`decision := x if x := count({}) with count as http.send`).fs())
	wantError(t, err, "writ/own.rego:2:")
}

func TestAnAnnotatedSchemaIsNeitherFetchedNorTrusted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	annotated := func(schema, rule string) files {
		return withRules(t, "\n# METADATA\n# schemas:\n#   - input: "+schema+"\n"+rule)
	}
	load(t, annotated(`{"$ref": "`+server.URL+`"}`, `deny contains "x" if input.subject == "eve"`))
	_, err := policy.Load(annotated(`{"type": "object"}`, `deny contains "x" if input.subjct == "eve"`).fs())
	wantError(t, err, "undefined ref: input.subjct")
}

func TestMistakesInTheBundleStopTheLoad(t *testing.T) {
	const checks, permissions = "writ/checks/data.json", "writ/permissions/data.json"
	rule := func(require string) files {
		return files{checks: "{\"refund\": {\n\"rules\": [\n{\"name\": \"n\",\n\"require\": \"" + require + "\"}]}}"}
	}
	for _, c := range []struct {
		changes files
		want    string
	}{
		{files{"writ/decision.rego": ""}, "no rule defines data.writ.decision"},
		{files{"writ/more/x.rego": "package writ.more\ndeny contains 1"}, "writ/more/x.rego:2: nothing reaches the rule data.writ.more.deny"},
		{files{"x.rego": "package wirt\ndeny contains 1"}, "x.rego:2: nothing reaches the rule data.wirt.deny"},
		{files{"writ/x_test.rego": "package writ\ndeny contains 1"}, "writ/x_test.rego:2: a test file adds to data.writ.deny"},
		{files{"writ/checks.json": "{}"}, "writ/checks.json: a bundle would drop this file"},
		{files{"writ/checks/Data.YAML": "{}"}, "writ/checks/Data.YAML: a bundle would drop this file"},
		{files{"writ/checks/cap.cel": "true"}, "writ/checks/cap.cel: a bundle would drop this file"},
		{files{checks: "", "writ/check/data.json": "{}"}, "writ/check/data.json:1: data.writ.check: no rule reads this data"},
		{files{checks: "", "checks/data.json": "{}"}, "checks/data.json:1: data.checks: no rule reads this data"},
		{files{"writ/x.rego": "package writ\nimport data.writ\ndeny contains 1 if writ.path_within(\"a\", \"b\")"}, "`import data.writ` hides Writ's built-ins"},
		{files{"writ/x.rego": "package writ\ninternal if input.now > 0\ndeny contains 1 if internal"}, "a rule named internal hides"},
		{files{"checks/data.json": "{}"}, "checks/data.json:1: data.checks: no rule reads this data"},
		{files{"writ/check/data.json": `{"read": {"rules": []}}`}, "writ/check/data.json:1: data.writ.check: no rule reads this data"},
		{files{permissions: "", checks: ""}, "data.writ.permissions is never defined"},
		{files{"writ/x.rego": "package writ\nproblems contains \"not ready\""}, "problem: not ready"},

		{rule("payload.amount <="), checks + ":4: data.writ.checks.refund.rules[0].require: CEL does not compile"},
		{rule("requester.roles"), checks + ":4: data.writ.checks.refund.rules[0].require: CEL must give a boolean, but gives a list"},
		{rule("now.getHours('Europe/Pari') > 8"), checks + `:4: data.writ.checks.refund.rules[0].require: there is no time zone "Europe/Pari"`},
		{rule("amount + 1"), checks + ":4: data.writ.checks.refund.rules[0].require: CEL must give a boolean"},
		{files{checks: "{\"refund\": {\n\"rule\": []}}"}, checks + ":2: data.writ.checks.refund.rule: unknown key"},
		{files{checks: "{\n\"refnd\": {}}"}, checks + ":2: data.writ.checks.refnd: no resource lists this capability"},
		{files{checks: "[]"}, checks + ":1: data.writ.checks: must be of type object"},
		{files{checks: "", permissions: "{\"a/b\": {\n\n\"ownrs\": []}}"}, permissions + `:3: data.writ.permissions["a/b"].ownrs: unknown key`},
		{files{checks: "", permissions: "", "writ/permissions/data.yaml": "r:\n  owners: []\n  reviewer: {}"}, "writ/permissions/data.yaml:3: data.writ.permissions.r.reviewer: unknown key"},

		{files{checks: "{\"read\": {},\n\"read\": {}}"}, checks + `:2: duplicate key "read"`},
		{files{checks: "{\n\"read\": {},\n}"}, checks + ":3: not valid JSON"},
		{files{checks: "{} {}"}, checks + ":1: not valid JSON: there is text after the value"},
		{files{checks: " "}, checks + ":1: the file is empty"},
		{files{checks: "{\"\xe9\": {}}"}, checks + ":1: not valid JSON: invalid UTF-8"},
		{files{"writ/checks/data.yaml": "read: {repeatable: false}"}, "is also set by " + checks},
		{files{"data.json": "[]"}, "data.json:1: a data file at the top of a bundle must hold an object"},
		{files{"data.yaml": "a: 1\na: 2"}, `data.yaml:2: duplicate key "a"`},
		{files{"data.yaml": "a: 1\n---\nb: 2"}, "data.yaml:3: this is a second YAML document"},
		{files{"data.yaml": "a: 1\n b: 2"}, "data.yaml:2: not valid YAML"},
		{files{"data.yaml": "a: .inf"}, "data.yaml:1: .inf is not a number that JSON can hold"},
		{files{"data.yaml": "a: &a [*a]"}, "data.yaml:1: the anchor &a contains itself"},
		{files{".manifest": "{\"metadata\": {},\n\"metadata\": {}}"}, `.manifest:2: duplicate key "metadata"`},
		{files{".manifest": `{"revision": 7}`}, ".manifest:1: revision must be a string"},
		{files{".manifest": `{"rego_version": 0}`}, ".manifest:1: Rego v0 is not supported"},
		{files{".manifest": `{"metadata": {"writ": {"expires": "soon"}}}`}, ".manifest:1: metadata.writ.expires must be a time"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := policy.Load(shipped(t, c.changes).fs())
			wantError(t, err, c.want)
		})
	}
}
