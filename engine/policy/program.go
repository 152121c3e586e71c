package policy

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A program answers questions about compiled Rego.
type program struct {
	compiler *ast.Compiler
	// rules are in source order, without their else branches.
	rules []*ast.Rule
	order map[*ast.Rule]int
}

func newProgram(compiler *ast.Compiler) *program {
	p := &program{compiler: compiler, order: map[*ast.Rule]int{}}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		p.rules = append(p.rules, compiler.Modules[file].Rules...)
	}
	for i, rule := range p.rules {
		p.order[rule] = i
	}
	return p
}

// rulesAt returns, in source order, the rules that evaluating ref could run.
func (p *program) rulesAt(ref ast.Ref) []*ast.Rule {
	rules := p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
	slices.SortFunc(rules, func(a, b *ast.Rule) int { return p.order[a] - p.order[b] })
	return rules
}

// reached returns the rules and else branches that evaluating the roots could
// run, leaving out those whose body cannot hold.
func (p *program) reached(cannotHold func(ast.Body) bool, roots ...ast.Ref) (branches []*ast.Rule) {
	seen := map[*ast.Rule]bool{}
	var visit func(ast.Ref, *ast.Location)
	visit = func(ref ast.Ref, _ *ast.Location) {
		if !ref.HasPrefix(ast.DefaultRootRef) {
			return
		}
		for _, rule := range p.rulesAt(ref) {
			for branch := rule; branch != nil && !seen[branch]; branch = branch.Else {
				seen[branch] = true
				if cannotHold == nil || !cannotHold(branch.Body) {
					branches = append(branches, branch)
					walkRefs(branch, visit)
				}
			}
		}
	}
	for _, root := range roots {
		visit(root, nil)
	}
	return branches
}

// walkBranch visits each node of a rule's head and body, but not of its else branches.
func walkBranch(branch *ast.Rule, visit func(node any)) {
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

// walkRefs visits every ref in a branch, also nested ones and the names of functions.
func walkRefs(branch *ast.Rule, visit func(ast.Ref, *ast.Location)) {
	location := branch.Location
	walkBranch(branch, func(node any) {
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

// leadingKeys returns the constant keys with which a ref continues after its root.
func leadingKeys(ref ast.Ref) (keys []string) {
	for _, term := range ref[1:] {
		key, ok := term.Value.(ast.String)
		if !ok {
			break
		}
		keys = append(keys, string(key))
	}
	return keys
}

var commandTypeRef = ast.MustParseRef("input.command.type")

// requiredTypes returns the command types that a body's very first test lets
// through, if it is `input.command.type == "…"` or `input.command.type in {…}`.
// For any other type nothing else in the body runs, so nothing else is read.
func requiredTypes(body ast.Body) (types []string, guarded bool) {
	isPlainCall := func(i int, operators ...*ast.Builtin) bool {
		return i < len(body) && body[i].IsCall() && !body[i].Negated && len(body[i].With) == 0 && len(body[i].Operands()) == 2 &&
			slices.ContainsFunc(operators, func(operator *ast.Builtin) bool { return body[i].Operator().Equal(operator.Ref()) })
	}
	if !isPlainCall(0, ast.Equality) {
		return nil, false
	}
	other, subject := body[0].Operand(0), body[0].Operand(1)
	if commandTypeRef.Equal(other.Value) {
		other, subject = subject, other
	}
	if !commandTypeRef.Equal(subject.Value) {
		return nil, false
	}
	candidates := []*ast.Term{other}
	// The compiler puts the left side of `in` in a variable first.
	if _, isVar := other.Value.(ast.Var); isVar && isPlainCall(1, ast.Member) && body[1].Operand(0).Equal(other) {
		if candidates, guarded = elements(body[1].Operand(1).Value); !guarded {
			return nil, false
		}
	}
	for _, candidate := range candidates {
		text, ok := candidate.Value.(ast.String)
		if !ok {
			return nil, false
		}
		types = append(types, string(text))
	}
	return types, true
}
