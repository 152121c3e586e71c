// Package lint finds, when a policy loads, the mistakes that would silently disable a rule.
//
// Most are found by an abstract interpretation (analysis.go). A scope walks one rule body, and gives each
// term a value, which is the set of all that it can be. It gathers constraints, which say what the tests so far
// prove about the input. Some mistakes matter only under certain callers, such as a comparison with a field
// that may be absent. Those travel up to the decision as a deferredMistake, and are judged there.
package lint

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

var writRef = ast.MustParseRef("data.writ")

// A Policy is what [Check] looks at.
type Policy struct {
	Rego   *program.Program
	Data   *document.Document
	Checks *checks.Set
	// Capabilities and Resources are those that the permissions list.
	Capabilities, Resources []string
	// Holds reports whether a built-in gives true.
	Holds func(builtin string, args []*ast.Term) bool
}

// Check finds the mistakes that compile, and then silently disable a rule.
func Check(p Policy) error {
	reads, undefined := dataReads(p)
	if len(undefined) == 0 {
		undefined = interpret(p)
	}
	return slices.Concat(unreachedRules(p.Rego), unusableRoots(p.Rego), misplacedChecks(p, reads), undefined).Err()
}

func unreachedRules(rego *program.Program) (found mistake.List) {
	reached := map[*ast.Rule]bool{}
	for _, branch := range rego.Reached(nil, program.DecisionRef, program.ProblemsRef) {
		reached[branch] = true
	}
	for _, rule := range rego.Rules {
		name := rule.Head.Ref()[0].String()
		switch {
		case reached[rule] || program.IsTestRule(rule):
		case program.NameOf(rule).HasPrefix(writRef) && slices.ContainsFunc(rule.Module.Rules, program.IsTestRule):
			found = append(found, mistake.At(rule.Location, "nothing reaches the rule %v from data.writ.decision, so it has no effect. "+
				"If it is for tests, put it in a file whose name ends in _test.rego", rule.Ref().ConstantPrefix()))
		case program.NameOf(rule).HasPrefix(writRef):
			found = append(found, mistake.At(rule.Location, "nothing reaches the rule %v from data.writ.decision, so it has no effect. "+
				"Is it a misspelt deny or approvals, or in another package than writ?", rule.Ref().ConstantPrefix()))
		case name == "deny" || name == "approvals":
			found = append(found, mistake.At(rule.Location, "nothing reaches the rule %v, so it has no effect. Put it in package writ", program.NameOf(rule)))
		}
	}
	return found
}

// dataReads returns the constant paths into data that the rules read, and finds those that lead nowhere.
func dataReads(p Policy) (reads [][]string, found mistake.List) {
	for _, branch := range p.Rego.Reached(nil, program.DecisionRef, program.ProblemsRef) {
		program.WalkRefs(branch, func(ref ast.Ref, location *ast.Location) {
			if !ref.HasPrefix(ast.DefaultRootRef) {
				return
			}
			path := program.LeadingKeys(ref)
			reads, ref = append(reads, path), ref[:len(path)+1]
			// A bundle need not have any checks, and the shipped Rego validates them.
			if _, present := p.Data.At(path...); !present && len(p.Rego.RulesAt(ref)) == 0 && !ref.Equal(checksRef) {
				found = append(found, mistake.At(location, "%s", neverDefined(ref.String())))
			}
		})
	}
	return reads, found
}

// misplacedChecks finds data that nothing reads and that may be meant as checks, such
// as writ/check/data.json: Go looks for them in one place only.
func misplacedChecks(p Policy, reads [][]string) (found mistake.List) {
	_, hasChecks := p.Data.At("writ", "checks")
	candidates := [][]string{{"checks"}}
	for key, entries := range document.MembersAt(p.Data.Root, "writ") {
		holdsChecks := slices.ContainsFunc(p.Capabilities, func(name string) bool {
			entry := document.MembersAt(entries, name)
			return entry["schema"] != nil || entry["rules"] != nil
		})
		if key != "permissions" && key != "checks" && (!hasChecks || holdsChecks) {
			candidates = append(candidates, []string{"writ", key})
		}
	}
	for _, path := range candidates {
		isRead := slices.ContainsFunc(reads, func(read []string) bool { return input.Overlaps(read, strings.Join(path, ".")) })
		if _, present := p.Data.At(path...); present && !isRead {
			found = append(found, p.Data.ErrorAt(path, "no rule reads this data. Mandatory checks belong in writ/checks/data.json"))
		}
	}
	return found
}
