package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
)

var writRef = ast.MustParseRef("data.writ")

// lint finds the mistakes that compile, and then silently disable a rule.
func lint(program *program, uses []use, data *document, set *checks.Set) error {
	found := slices.Concat(unreachedRules(program), misplacedChecks(uses, data))
	for _, u := range uses {
		if cause := misspelling(program, data, u.places); cause != "" {
			found = append(found, errorAt(u.location, "%s", cause))
		}
		for _, p := range u.places {
			if path := p.inAction("payload"); !p.optional && len(path) > 0 && !set.Guarantees(path) {
				found = append(found, errorAt(u.location, "no schema in writ/checks requires %s with a type, so a caller could dodge this rule "+
					"by leaving it out or sending another type. Require it there, or read it with object.get and a default", spell(p.path)))
			}
		}
	}
	return found.err()
}

func spell(path []string) string {
	return strings.ReplaceAll(strings.Join(path, "."), "."+checks.Each, "[_]")
}

func unreachedRules(program *program) (found mistakes) {
	reached := map[*ast.Rule]bool{}
	for _, branch := range program.reached(nil, decisionRef, problemsRef) {
		reached[branch] = true
	}
	for _, rule := range program.rules {
		name := rule.Head.Ref()[0].String()
		switch {
		case reached[rule] || isTestRule(rule):
		case nameOf(rule).HasPrefix(writRef):
			found = append(found, errorAt(rule.Location, "nothing reaches the rule %v from data.writ.decision, so it has no effect. "+
				"Is it a misspelt deny or approvals, or in another package than writ?", rule.Ref().ConstantPrefix()))
		case name == "deny" || name == "approvals":
			found = append(found, errorAt(rule.Location, "nothing reaches the rule %v, so it has no effect. Put it in package writ", nameOf(rule)))
		}
	}
	return found
}

// misplacedChecks finds data that nothing reads in a bundle without checks, such
// as writ/check/data.json: Go looks for them in one place only.
func misplacedChecks(uses []use, data *document) (found mistakes) {
	if _, present := data.at("writ", "checks"); present {
		return nil
	}
	candidates := [][]string{{"checks"}}
	for _, key := range slices.Sorted(maps.Keys(membersAt(data.root, "writ"))) {
		if key != "permissions" {
			candidates = append(candidates, []string{"writ", key})
		}
	}
	for _, path := range candidates {
		isRead := slices.ContainsFunc(uses, func(u use) bool {
			return slices.ContainsFunc(u.places, func(p place) bool { return overlaps(constantPart(p.path), "data."+strings.Join(path, ".")) })
		})
		if _, present := data.at(path...); present && !isRead {
			found = append(found, data.errorAt(path, "no rule reads this data. Mandatory checks belong in writ/checks/data.json"))
		}
	}
	return found
}

func constantPart(path []string) []string {
	if i := slices.Index(path, checks.Each); i >= 0 {
		return path[:i]
	}
	return path
}

// misspelling says why none of the places can exist, or is empty.
func misspelling(program *program, data *document, places []place) (cause string) {
	for _, p := range places {
		if p.path[0] == "input" {
			cause = misspeltInput(p.path)
		} else if cause = ""; !p.optional {
			cause = misspeltData(program, data, constantPart(p.path))
		}
		if cause == "" {
			break
		}
	}
	return cause
}

// misspeltInput finds what OPA's type checker cannot follow: parameters and object.get.
func misspeltInput(path []string) string {
	f := inputRoot
	for i, key := range constantPart(path)[1:] {
		parent := f
		if f = f.child(key); f == nil {
			cause := fmt.Sprintf("%s is never defined: %s has no field %q", spell(path), spell(path[:i+1]), key)
			if len(parent.fields) > 0 {
				cause += fmt.Sprintf("; use one of %q", slices.Sorted(maps.Keys(membersAt(parent.schema(), "properties"))))
			}
			return cause
		}
	}
	return ""
}

func misspeltData(program *program, data *document, path []string) string {
	ref := ast.DefaultRootRef.Copy()
	for _, key := range path[1:] {
		ref = ref.Append(ast.StringTerm(key))
	}
	_, present := data.at(path[1:]...)
	// A bundle need not have any checks, and the shipped Rego validates them.
	if present || len(program.rulesAt(ref)) > 0 || slices.Equal(path, []string{"data", "writ", "checks"}) {
		return ""
	}
	return fmt.Sprintf("%v is never defined: the bundle has no such rule or data. If it is optional, read it with object.get", ref)
}
