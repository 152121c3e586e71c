// Package program answers questions about compiled Rego.
package program

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// The rules that Writ evaluates.
var (
	DecisionRef = ast.MustParseRef("data.writ.decision")
	ProblemsRef = ast.MustParseRef("data.writ.problems")
)

// ShippedRef is the package above all the Rego in writ/shipped.
var ShippedRef = ast.MustParseRef("data.writ.shipped")

// GuardPrefix starts the name of the guarded copy of a built-in, to which compiled calls go.
const GuardPrefix = "guarded_"

// ResultVar holds the answer to a [QueryFor].
const ResultVar = ast.Var("result")

// QueryFor returns the query for a rule's value.
func QueryFor(ref ast.Ref) ast.Body {
	return ast.NewBody(ast.Equality.Expr(ast.NewTerm(ref), ast.NewTerm(ResultVar)))
}

// A Program answers questions about compiled Rego.
type Program struct {
	compiler *ast.Compiler
	// Rules are in source order, without their else branches.
	Rules []*ast.Rule
	order map[*ast.Rule]int
	// refs holds the refs in each branch, and uses holds the rules that those could run.
	refs map[*ast.Rule][]ast.Ref
	uses map[*ast.Rule][]*ast.Rule
	// replacing holds the place of each branch's `with input…`.
	replacing map[*ast.Rule]*ast.Location
}

// New indexes what a compiler has compiled.
func New(compiler *ast.Compiler) *Program {
	p := &Program{
		compiler: compiler, order: map[*ast.Rule]int{},
		refs: map[*ast.Rule][]ast.Ref{}, uses: map[*ast.Rule][]*ast.Rule{}, replacing: map[*ast.Rule]*ast.Location{},
	}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		p.Rules = append(p.Rules, compiler.Modules[file].Rules...)
	}
	for i, rule := range p.Rules {
		p.order[rule] = i
	}
	for _, rule := range p.Rules {
		for branch := rule; branch != nil; branch = branch.Else {
			p.replacing[branch] = replacementIn(branch)
			WalkRefs(branch, func(ref ast.Ref, _ *ast.Location) {
				p.refs[branch] = append(p.refs[branch], ref)
				if ref.HasPrefix(ast.DefaultRootRef) {
					p.uses[branch] = append(p.uses[branch], p.RulesAt(ref)...)
				}
			})
		}
	}
	return p
}

// Refs returns what [WalkRefs] visits in a branch.
func (p *Program) Refs(branch *ast.Rule) []ast.Ref { return p.refs[branch] }

// RulesAt returns, in source order, the rules that evaluating ref could run.
func (p *Program) RulesAt(ref ast.Ref) []*ast.Rule {
	rules := p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
	slices.SortFunc(rules, func(a, b *ast.Rule) int { return p.order[a] - p.order[b] })
	return rules
}

// Reached returns the rules and else branches that evaluating the roots could
// run, leaving out those whose body cannot hold.
func (p *Program) Reached(cannotHold func(ast.Body) bool, roots ...ast.Ref) (branches []*ast.Rule) {
	seen := map[*ast.Rule]bool{}
	var visit func([]*ast.Rule)
	visit = func(rules []*ast.Rule) {
		for _, rule := range rules {
			for branch := rule; branch != nil && !seen[branch]; branch = branch.Else {
				seen[branch] = true
				if cannotHold == nil || !cannotHold(branch.Body) {
					branches = append(branches, branch)
					visit(p.uses[branch])
				}
			}
		}
	}
	for _, root := range roots {
		visit(p.RulesAt(root))
	}
	return branches
}

// WalkBranch visits each node of a rule's head and body, but not of its else branches.
func WalkBranch(branch *ast.Rule, visit func(node any)) {
	visitor := ast.NewGenericVisitor(func(node any) bool {
		visit(node)
		return false
	})
	visitor.Walk(branch.Head)
	for _, key := range branch.Head.Ref()[1:] {
		visitor.Walk(key)
	}
	visitor.Walk(branch.Body)
}

// WalkRefs visits every ref in a branch, also nested ones and the names of functions.
func WalkRefs(branch *ast.Rule, visit func(ast.Ref, *ast.Location)) {
	location := branch.Location
	WalkBranch(branch, func(node any) {
		switch node := node.(type) {
		case *ast.Expr:
			if node.Location != nil {
				location = node.Location
			}
		case *ast.Term:
			if node.Location != nil {
				location = node.Location
			}
		case ast.Ref:
			visit(node, location)
		}
	})
}

// LeadingKeys returns the constant keys with which a ref continues after its root.
func LeadingKeys(ref ast.Ref) (keys []string) {
	for _, term := range ref[1:] {
		key, ok := term.Value.(ast.String)
		if !ok {
			break
		}
		keys = append(keys, string(key))
	}
	return keys
}

// TermAt returns the term at a path of keys, or nil.
func TermAt(term *ast.Term, path []string) *ast.Term {
	for _, key := range path {
		if term == nil {
			break
		}
		term = term.Get(ast.StringTerm(key))
	}
	return term
}

// Elements returns the members of a set or an array.
func Elements(value ast.Value) (all []*ast.Term, ok bool) {
	switch value := value.(type) {
	case ast.Set:
		return value.Slice(), true
	case *ast.Array:
		value.Foreach(func(element *ast.Term) { all = append(all, element) })
		return all, true
	}
	return nil, false
}

// IsTestRule reports whether a rule is named as a test.
func IsTestRule(rule *ast.Rule) bool {
	name := rule.Head.Ref()[0].String()
	return strings.HasPrefix(name, "test_") || strings.HasPrefix(name, "todo_test_")
}

// NameOf returns the rule's full name, without the keys that follow it.
func NameOf(rule *ast.Rule) ast.Ref {
	return rule.Module.Package.Path.Extend(rule.Head.Ref()[:1])
}

// ReplacesInput returns the place of a `with input…`, under which a ref to the
// input no longer says what is read of the real one.
func (p *Program) ReplacesInput(branches []*ast.Rule) (location *ast.Location) {
	for _, branch := range branches {
		location = cmp.Or(location, p.replacing[branch])
	}
	return location
}

func replacementIn(branch *ast.Rule) (location *ast.Location) {
	WalkBranch(branch, func(node any) {
		if with, ok := node.(*ast.With); ok {
			if target, ok := with.Target.Value.(ast.Ref); !ok || target.HasPrefix(ast.InputRootRef) {
				location = cmp.Or(location, with.Location, branch.Location)
			}
		}
	})
	return location
}

// Arity returns how many arguments a function or a built-in takes, or -1 if there is none.
func (p *Program) Arity(name ast.Ref) int { return p.compiler.GetArity(name) }

// WrittenName returns what the author called a variable that the compiler has renamed, or "".
func (p *Program) WrittenName(name ast.Var) string {
	if written := p.compiler.RewrittenVars[name]; !written.IsGenerated() {
		return string(written)
	}
	return ""
}

// Binds reports whether a term is an unbound variable, or a pattern with one.
func Binds(term *ast.Term, isBound func(ast.Var) bool) bool {
	switch value := term.Value.(type) {
	case ast.Var:
		return !isBound(value)
	case *ast.Array:
		return value.Until(func(element *ast.Term) bool { return Binds(element, isBound) })
	case ast.Object:
		return value.Until(func(_, member *ast.Term) bool { return Binds(member, isBound) })
	}
	return false
}
