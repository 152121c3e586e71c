package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

var (
	denyRef      = ast.MustParseRef("data.writ.deny")
	approvalsRef = ast.MustParseRef("data.writ.approvals")
	mayCallRef   = ast.MustParseRef("data.writ.shipped.roles.may_call")
)

// An analysis is an abstract interpretation of the rules that the decision reaches: it runs them with what
// each term can be in place of what it is. It only finds mistakes, and no decision depends on it.
type analysis struct {
	rego   *program.Program
	data   *document.Document
	checks *checks.Set
	holds  func(builtin string, args []*ast.Term) bool
	// capabilities and resources are nil if a call can have any.
	capabilities, resources *closedSet
	// heads are the names of rules, and packages all that is above one.
	heads, packages stringSet

	documents map[string]outcome
	calls     map[string]int
	// typesTested says that the present rule tests a type, so it may rightly hold values of several.
	typesTested bool

	found         mistake.List
	unknownValues []unknownValue
	sought        stringSet
	reportedLines map[line]bool
	// factsRead has the names that are read in input.facts.
	factsRead stringSet
	// causeByUse has the cause of a mistake at each place in a function, or "" once some call has fitted there.
	causeByUse map[use]string
}

type line struct {
	file   string
	number int
}

type use struct {
	location *ast.Location
	name     string
}

func interpret(p Policy) mistake.List {
	a := &analysis{
		rego: p.Rego, data: p.Data, checks: p.Checks, holds: p.Holds, heads: stringSet{}, packages: newStringSet("data"),
		documents: map[string]outcome{}, calls: map[string]int{}, sought: stringSet{}, reportedLines: map[line]bool{}, causeByUse: map[use]string{},
		factsRead: stringSet{},
	}
	// A second may_call lets through calls that the permissions do not list.
	if len(a.rego.RulesAt(mayCallRef)) <= 1 {
		a.capabilities = newClosedSet("The capabilities in writ/permissions are", p.Capabilities...)
		a.resources = newClosedSet("The resources in writ/permissions are", p.Resources...)
	}
	for _, rule := range a.rego.Rules {
		name := rule.Ref().GroundPrefix()
		a.heads[name.String()] = true
		for length := range name {
			a.packages[name[:length].String()] = true
		}
	}
	a.checkDecision()
	for u, cause := range a.causeByUse {
		if cause != "" {
			a.found = append(a.found, mistake.At(u.location, "%s", cause))
		}
	}
	return slices.Concat(a.found, a.unknownValueMistakes(), a.unreadFacts())
}

// checkDecision interprets the decision, and reports each deferred mistake that pushes it towards permitting.
func (a *analysis) checkDecision() {
	ofCalls := constraints{among: map[string]stringSet{commandType: newStringSet(input.CallTypes...)}}
	denials, approvals := a.document(denyRef), a.document(approvalsRef)
	a.reportDeferred(slices.Concat(denials.deferred, denials.value.deferred, assuming(approvals.value.deferred, ofCalls)), towardsTrue)
	for _, rule := range a.rego.RulesAt(program.DecisionRef) {
		for branch := rule; branch != nil && branch.Head.Value != nil; branch = branch.Else {
			a.typesTested = false
			s := a.branch(branch, nil)
			decision := s.value(branch.Head.Value)
			verdict := decision
			if len(rule.Ref()) == len(program.DecisionRef) {
				verdict = field(decision, "policy")
			}
			a.reportDeferred(assuming(field(decision, "approvals").deferred, s.constraints.and(ofCalls)), towardsTrue)
			if only := verdict.only(); only != nil && textOf(only) != "ALLOW" {
				a.reportDeferred(s.deferred, towardsTrue)
				continue
			}
			a.reportDeferred(s.deferred, towardsFalse)
			if decision.fields == nil || verdict.only() == nil {
				unsure := slices.DeleteFunc(slices.Clone(decision.deferred), func(d deferredMistake) bool { return d.direction != eitherWay })
				a.reportDeferred(assuming(unsure, s.constraints), towardsFalse)
			}
		}
	}
}

func field(object *value, name string) *value {
	found := inConstants(object, literal(ast.StringTerm(name)), true)
	if member := object.fields[name]; member != nil {
		return either(found, member)
	}
	return found
}

func (s *scope) report(cause string) {
	s.found = append(s.found, mistake.At(s.expr.Location, "%s", cause))
}

// reportUnlessSomeUseFits reports a mistake only if every call of the enclosing function makes it, since a
// function may rightly fit only some of its arguments. An empty cause says that this call fits.
func (s *scope) reportUnlessSomeUseFits(name, cause string) {
	u := use{s.expr.Location, name}
	if _, seen := s.causeByUse[u]; !seen || cause == "" {
		s.causeByUse[u] = cause
	}
}
