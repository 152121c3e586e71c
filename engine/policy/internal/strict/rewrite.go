package strict

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/program"
)

// validationRef is the package whose job is to describe ill-typed data, so it must not fail on any.
var validationRef = ast.MustParseRef("data.writ.shipped.validation")

// Rewrite sends each comparison which is not proven well-typed
// to its guard. It must run before rules are indexed, since the index would skip a rule
// whose equality does not match. What it adds has the location of what it guards.
func Rewrite(c *ast.Compiler) {
	r := rewriter{compiler: c, defaults: map[*ast.Rule][]*ast.Term{}}
	for _, file := range slices.Sorted(maps.Keys(c.Modules)) {
		for _, rule := range c.Modules[file].Rules {
			r.rule(rule)
		}
	}
}

// IsCheck reports whether Rewrite added an expression, which holds unless it is an error.
func IsCheck(expr *ast.Expr) bool {
	not, ok := expr.Terms.(*ast.Not)
	return ok && expr.Generated && ast.InternedTerm(false).Equal(termOf(not.Body[len(not.Body)-1]))
}

func termOf(expr *ast.Expr) *ast.Term {
	term, _ := expr.Terms.(*ast.Term)
	return term
}

type rewriter struct {
	compiler *ast.Compiler
	// defaults has an entry for each rule that has been rewritten.
	defaults  map[*ast.Rule][]*ast.Term
	variables int
}

func (r *rewriter) rule(rule *ast.Rule) {
	if _, done := r.defaults[rule]; done || rule.Module.Package.Path.Equal(validationRef) {
		return
	}
	r.defaults[rule] = nil
	for branch := rule; branch != nil; branch = branch.Else {
		bound := scope{}
		bound.add(branch.Head.Args)
		branch.Body = r.body(branch.Body, bound)
		if value := branch.Head.Value; value != nil && branch.Default && ast.IsConstant(value.Value) {
			r.defaults[rule] = append(r.defaults[rule], value)
		} else if value != nil {
			r.defaults[rule] = append(r.defaults[rule], r.typeOf(value, bound).defaults...)
		}
	}
}

func (s scope) add(node any) {
	visitor := ast.NewVarVisitor().WithParams(ast.VarVisitorParams{SkipClosures: true, SkipRefCallHead: true})
	visitor.Walk(node)
	for name := range visitor.Vars() {
		if _, known := s[name]; !known {
			s[name] = knownType{}
		}
	}
}

func (s scope) has(name ast.Var) bool {
	_, bound := s[name]
	return bound
}

// body relies on the compiler having put each expression after those that bind its variables.
func (r *rewriter) body(body ast.Body, bound scope) (rewritten ast.Body) {
	for _, expr := range body {
		r.closuresIn(expr, bound)
		for _, e := range slices.Concat(r.lookupChecks(expr, bound), r.guarded(expr, bound)) {
			rewritten.Append(e)
		}
	}
	return rewritten
}

func (r *rewriter) closuresIn(expr *ast.Expr, bound scope) {
	rewrite := func(bodies ...*ast.Body) bool {
		for _, body := range bodies {
			*body = r.body(*body, maps.Clone(bound))
		}
		return true
	}
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.ArrayComprehension:
			return rewrite(&node.Body)
		case *ast.SetComprehension:
			return rewrite(&node.Body)
		case *ast.ObjectComprehension:
			return rewrite(&node.Body)
		case *ast.Expr:
			switch terms := node.Terms.(type) {
			case *ast.Not:
				return rewrite(&terms.Body)
			case *ast.LogicalAnd:
				return rewrite(&terms.Lhs, &terms.Rhs)
			case *ast.LogicalOr:
				return rewrite(&terms.Lhs, &terms.Rhs)
			case *ast.Every:
				inner := maps.Clone(bound)
				inner.add(terms.Value)
				if terms.Key != nil {
					inner.add(terms.Key)
				}
				terms.Body = r.body(terms.Body, inner)
				return true
			}
		}
		return false
	}).Walk(expr)
}

// guarded returns what takes an expression's place, and notes what it binds.
func (r *rewriter) guarded(expr *ast.Expr, bound scope) []*ast.Expr {
	replacement := []*ast.Expr{expr}
	terms, isCall := expr.Terms.([]*ast.Term)
	switch {
	case expr.IsEquality() && (program.Binds(terms[1], bound.has) || program.Binds(terms[2], bound.has)):
		for side := 1; side <= 2; side++ {
			if name, ok := terms[side].Value.(ast.Var); ok && !bound.has(name) {
				bound[name] = r.typeOf(terms[3-side], bound)
			}
		}
	case expr.IsEquality():
		replacement = r.comparison(expr, ast.Equal.Name, bound)
	case isCall:
		if name, ok := terms[len(terms)-1].Value.(ast.Var); ok && !bound.has(name) {
			bound[name] = r.typeOfResult(expr)
		}
		if name := expr.Operator().String(); name != lookup && Comparisons[name].Test != nil {
			replacement = r.comparison(expr, name, bound)
		}
	}
	if !expr.Negated && isCall {
		bound.add(ast.Args(terms[1:]))
	} else if term := termOf(expr); !expr.Negated && term != nil {
		bound.add(term)
	}
	return replacement
}

func (r *rewriter) comparison(expr *ast.Expr, name string, bound scope) []*ast.Expr {
	a, b := r.typeOf(expr.Operand(0), bound), r.typeOf(expr.Operand(1), bound)
	if name == ast.Member.Name {
		b.kind = b.member
	}
	var defaults []*ast.Term
	if name == ast.Equal.Name || name == ast.NotEqual.Name || name == ast.Member.Name {
		defaults = slices.Concat(a.defaults, b.defaults)
	}
	operands := expr.Operands()
	if a.kind != "" && a.kind == b.kind || slices.ContainsFunc(defaults, operands[0].Equal) || slices.ContainsFunc(defaults, operands[1].Equal) {
		return []*ast.Expr{expr}
	}
	// No index looks at these. A ref under `not` must stay there, so that it may be undefined.
	if len(defaults) > 0 || expr.Negated && expr.IsEquality() {
		return []*ast.Expr{r.check(expr, name, operands[0], operands[1], defaults), expr}
	}
	steps, operands := r.evaluated(expr, operands)
	for _, step := range steps {
		step.With = expr.With
	}
	expr.Terms = append([]*ast.Term{guardOf(name, expr)}, operands...)
	return append(steps, expr)
}

func guardOf(name string, at *ast.Expr) *ast.Term {
	return ast.NewTerm((&ast.Builtin{Name: program.GuardPrefix + name}).Ref()).SetLocation(at.Location)
}

// evaluated puts refs and comprehensions in variables, as a built-in needs them.
func (r *rewriter) evaluated(at *ast.Expr, terms []*ast.Term) (steps []*ast.Expr, operands []*ast.Term) {
	for _, term := range terms {
		if _, isRef := term.Value.(ast.Ref); isRef || ast.IsComprehension(term.Value) {
			variable := r.variable(term.Location)
			steps, term = append(steps, generated(ast.Equality.Expr(variable, term), at)), variable
		}
		operands = append(operands, term)
	}
	return steps, operands
}

func (r *rewriter) variable(location *ast.Location) *ast.Term {
	r.variables++
	return ast.VarTerm(fmt.Sprintf("__localstrict%d__", r.variables)).SetLocation(location)
}

func generated(expr, at *ast.Expr) *ast.Expr {
	expr.Generated, expr.Location = true, at.Location
	return expr
}

// check returns `not { guard(a, b, _); false }`, which holds unless the guard fails. It skips the guard where
// an operand is one of the defaults.
func (r *rewriter) check(at *ast.Expr, name string, a, b *ast.Term, defaults []*ast.Term) *ast.Expr {
	steps, operands := r.evaluated(at, []*ast.Term{a.Copy(), b.Copy()})
	for _, literal := range defaults {
		steps = append(steps, ast.NotEqual.Expr(operands[0], literal), ast.NotEqual.Expr(operands[1], literal))
	}
	steps = append(steps, ast.NewExpr([]*ast.Term{guardOf(name, at), operands[0], operands[1], r.variable(at.Location)}), ast.NewExpr(ast.BooleanTerm(false)))
	for _, step := range steps {
		generated(step, at)
	}
	check := generated(ast.NewExpr(&ast.Not{Body: ast.NewBody(steps...), ExplicitBody: true, Location: at.Location}), at)
	check.With = at.With
	return check
}

// lookupChecks guards the computed keys of an expression's refs, and that of an object.get.
func (r *rewriter) lookupChecks(expr *ast.Expr, bound scope) (checks []*ast.Expr) {
	add := func(key, collection *ast.Term, isJSON bool) {
		name, isVar := key.Value.(ast.Var)
		if isVar && bound.has(name) && (!isJSON || bound[name].kind != "string") {
			checks = append(checks, r.check(expr, lookup, key, collection, bound[name].defaults))
		}
	}
	terms := expr.Operands()
	if term := termOf(expr); term != nil {
		terms = []*ast.Term{term}
	}
	for _, term := range terms {
		ref, _ := term.Value.(ast.Ref)
		rules := r.rulesAt(ref)
		// A string is the right key for JSON, unless that is an array, which the load finds.
		isJSON := len(ref) > 0 && ast.RootDocumentNames.Contains(ref[0]) && rules == 0
		for i := 1; i < len(ref); i++ {
			// The check must run no rule that the ref does not: one of them could be this one.
			if _, isVar := ref[i].Value.(ast.Var); !isVar || r.rulesAt(ref[:i]) > rules {
				continue
			}
			collection := ast.NewTerm(ref[:i]).SetLocation(term.Location)
			if i == 1 && !ast.RootDocumentNames.Contains(ref[0]) {
				collection = ref[0]
			}
			add(ref[i], collection, isJSON)
		}
	}
	if expr.IsCall() && expr.Operator().Equal(ast.ObjectGet.Ref()) {
		if name, ok := terms[1].Value.(ast.Var); ok && bound.has(name) && bound[name].kind != "string" {
			// An array is a path.
			check := r.check(expr, lookup, terms[1], terms[0], bound[name].defaults)
			not := check.Terms.(*ast.Not)
			not.Body = ast.NewBody(append([]*ast.Expr{generated(ast.IsArray.Expr(terms[1]).Complement(), expr)}, not.Body...)...)
			checks = append(checks, check)
		}
	}
	return checks
}

// rulesAt counts the rules that evaluating a ref could run.
func (r *rewriter) rulesAt(ref ast.Ref) int {
	if !ref.HasPrefix(ast.DefaultRootRef) {
		return 0
	}
	return len(r.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true}))
}
