package policy_test

import (
	"testing"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// policyWith returns a policy with a CEL rule or the rest of a Rego body, for a tool with a closed schema.
func policyWith(t *testing.T, cel, rego string) files {
	checks := `"a": {"schema": {"required": ["s"], "additionalProperties": false, "properties": {"s": {"type": "string"}, "force": {"type": "boolean"}}}`
	if cel != "" {
		checks += `, "rules": [{"require": "` + cel + `"}]`
	}
	if rego != "" {
		rego = `deny contains "no" if { input.action.capability == "a"; p := input.action.payload; ` + rego + ` }`
	}
	source := tools(t, checks+"}", rego)
	source["writ/own/data.yaml"] = "blocked: [A1, 12345]\nenabled: {a: no, b: true}\nwords: [drop, Delete]\n"
	return source
}

func TestATypoInOnePartOfARuleStopsTheLoad(t *testing.T) {
	for _, c := range []struct{ cel, rego, want string }{
		{`!payload.s.matches('drop|\\bdelete')`, "", "holds a backspace"},
		{"", `regex.match("drop|\bdelete", p.s)`, "holds a backspace"},
		{`!payload.s.lowerAscii().contains('DROP')`, "", "write it in lower case"},
		{"", `lower(p.s) in {"live", "Prod"}`, `never holds "Prod"`},
		{"", `some word in data.writ.own.words; contains(lower(p.s), word)`, `never holds "Delete"`},
		{"", `strings.any_prefix_match(upper(p.s), ["A", "b"])`, `never holds "b"`},
		{"", `object.get(p, "froce", false)`, "has no field input.action.payload.froce"},
		{"", `not data.writ.own.enabled[input.action.capability]`, `the string "no", which counts as true`},
	} {
		wantError(t, testkit.ErrorOf(policy.Load(policyWith(t, c.cel, c.rego).fs())), c.want)
	}
	schema := `"a": {"schema": {"properties": {"s": {"type": "string", "not": {"pattern": "\bdrop"}}}}}`
	wantError(t, testkit.ErrorOf(policy.Load(tools(t, schema, "").fs())), "holds a backspace")
	load(t, policyWith(t, `!payload.s.lowerAscii().matches('\\\\bDROP|\\\\D')`, "object.get(p, \"force\", false); regex.match(`\\b\\D`, lower(p.s))"))
}

func TestTextDoesNotSlipPastItsNumberInAList(t *testing.T) {
	for _, source := range []files{
		policyWith(t, "!(payload.s in data.writ.own.blocked)", ""),
		policyWith(t, "", "p.s in data.writ.own.blocked"),
		policyWith(t, "", `p.s in {"A1", 12345}`),
	} {
		d := newDesk(t, source)
		testkit.Check(t, d.call("a", `{"s": "123"}`, ""))
		wantError(t, d.call("a", `{"s": "A1"}`, ""), "AUTHORITY_DENIED")
		wantError(t, d.call("a", `{"s": "12345"}`, ""), "a number")
	}
}
