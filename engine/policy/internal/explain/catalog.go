package explain

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
	"github.com/writ/writ/policies"
)

// A Catalog has the branches of a program that explanations report on.
type Catalog struct {
	// Branches are in source order.
	Branches []*Branch
	byID     map[string]*Branch
	// exprs places each compiled expression at the top of a branch's body.
	exprs map[*ast.Expr]position
}

type position struct {
	branch *Branch
	index  int
}

// A Branch is a rule's body, or one of its else branches.
type Branch struct {
	Rule
	// Required says that the policy may be laxer than its author meant if the branch cannot hold.
	Required bool
	// User is the first rule that requires a helper.
	User *Branch
	// ReadsNow and ReadsPayload take in the rules that it uses.
	ReadsNow, ReadsPayload bool

	parsed, compiled *ast.Rule
	isElse           bool
}

// idOf is the same for a rule as parsed, and as any compiler has compiled it.
func idOf(rule *ast.Rule) string {
	if rule.Location == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d:%d", rule.Location.File, rule.Location.Row, rule.Location.Col)
}

// NewCatalog lists the branches of a program, which was compiled from the modules.
func NewCatalog(compiled *program.Program, modules map[string]*ast.Module) *Catalog {
	parsed := map[string]*ast.Rule{}
	for _, module := range modules {
		for _, rule := range module.Rules {
			for branch := rule; branch != nil; branch = branch.Else {
				parsed[idOf(branch)] = branch
			}
		}
	}
	c := &Catalog{byID: map[string]*Branch{}, exprs: map[*ast.Expr]position{}}
	reached := map[*ast.Rule]bool{}
	for _, branch := range compiled.Reached(nil, program.DecisionRef) {
		reached[branch] = true
	}
	for _, rule := range compiled.Rules {
		if !reached[rule] || rule.Default || rule.Module.Package.Path.HasPrefix(program.ShippedRef) {
			continue
		}
		for branch := rule; branch != nil; branch = branch.Else {
			if source := parsed[idOf(branch)]; source != nil {
				c.add(compiled, rule, &Branch{parsed: source, compiled: branch, isElse: branch != rule})
			}
		}
	}
	seen := map[helperUse]bool{}
	for _, b := range c.Branches {
		if b.Kind != Helper && !b.Shipped {
			c.require(compiled, b, helperUse{b, false}, seen)
		}
	}
	return c
}

func (c *Catalog) add(compiled *program.Program, first *ast.Rule, b *Branch) {
	b.Rule = Rule{ID: idOf(b.parsed), Kind: kindOf(first), Name: sourceOf(b.parsed.Head.Location), File: b.parsed.Location.File, Line: b.parsed.Location.Row}
	if b.isElse {
		b.Name = first.Head.Ref()[0].String() + " … " + b.Name
	}
	b.Shipped = b.Kind != Helper && shippedBranches()[contentOf(b.parsed)]
	if b.Shipped && b.Kind == Decision || b.Kind == Helper && b.isConstant() {
		return
	}
	b.Required = b.Kind != Helper && !b.Shipped && (b.Kind != Decision || !b.isConstant())
	var uses []ast.Ref
	for _, ref := range compiled.Refs(b.compiled) {
		if ref.HasPrefix(ast.DefaultRootRef) {
			uses = append(uses, ref)
		}
	}
	for _, branch := range append(compiled.Reached(nil, uses...), b.compiled) {
		for _, ref := range compiled.Refs(branch) {
			if keys := program.LeadingKeys(ref); ref.HasPrefix(ast.InputRootRef) && b.Kind != Decision {
				b.ReadsNow = b.ReadsNow || slices.Equal(keys, []string{"now"})
				b.ReadsPayload = b.ReadsPayload || len(keys) > 1 && input.Overlaps(keys, "action.payload")
			}
		}
	}
	c.Branches, c.byID[b.ID] = append(c.Branches, b), b
	for i, expr := range b.compiled.Body {
		c.exprs[expr] = position{b, i}
	}
}

func kindOf(rule *ast.Rule) string {
	switch name, isSet := rule.Module.Package.Path.Extend(rule.Head.Ref()).String(), rule.Head.RuleKind() == ast.MultiValue; {
	case name == "data.writ.deny" && isSet:
		return Deny
	case name == "data.writ.approvals" && isSet:
		return Approvals
	case name == program.DecisionRef.String():
		return Decision
	}
	return Helper
}

// isConstant reports whether a branch has no condition, and is no alternative to one that has.
func (b *Branch) isConstant() bool {
	return !b.isElse && b.parsed.Else == nil && b.parsed.Body.Equal(ast.NewBody(ast.NewExpr(ast.BooleanTerm(true))))
}

func contentOf(branch *ast.Rule) string { return branch.Head.String() + branch.Body.String() }

// shippedBranches holds the text of the branches in the shipped decision.rego, a file that authors may add to.
var shippedBranches = sync.OnceValue(func() map[string]bool {
	text, _ := policies.FS.ReadFile("writ/decision.rego") // Embedded files do not fail.
	contents := map[string]bool{}
	for _, rule := range ast.MustParseModuleWithOpts(string(text), ast.ParserOptions{RegoVersion: ast.RegoV1}).Rules {
		for branch := rule; branch != nil; branch = branch.Else {
			contents[contentOf(branch)] = true
		}
	}
	return contents
})

// A helperUse is a branch, and whether it is reached under an odd number of negations.
type helperUse struct {
	branch  *Branch
	negated bool
}

// require marks the helpers that make a rule fire, which tests must show to hold. A negated helper only
// excuses a call, so it is safe if it cannot hold. Under a decision of the author's own design the two cannot
// be told apart, so all its helpers are marked.
func (c *Catalog) require(compiled *program.Program, user *Branch, from helperUse, seen map[helperUse]bool) {
	for _, expr := range from.branch.compiled.Body {
		_, isNot := expr.Terms.(*ast.Not)
		negated := user.Kind != Decision && from.negated != (expr.Negated || isNot)
		ast.WalkRefs(expr, func(ref ast.Ref) bool {
			if !ref.HasPrefix(ast.DefaultRootRef) {
				return false
			}
			for _, rule := range compiled.RulesAt(ref) {
				for branch := rule; branch != nil; branch = branch.Else {
					next := helperUse{c.byID[idOf(branch)], negated}
					if next.branch == nil || next.branch.Kind != Helper || seen[next] {
						continue
					}
					seen[next] = true
					if !negated {
						next.branch.Required, next.branch.User = true, user
					}
					c.require(compiled, user, next, seen)
				}
			}
			return false
		})
	}
}

// Branch returns the branch with an id, or nil.
func (c *Catalog) Branch(id string) *Branch { return c.byID[id] }

// Named guesses which strings the branch, or else its user, compares with a part of the input such as
// "capability". It is only for examples.
func (b *Branch) Named(part string) (wanted, unwanted []string) {
	for _, statement := range b.parsed.Body {
		text := string(statement.Location.Text)
		if !strings.Contains(text, part) {
			continue
		}
		list := &wanted
		if statement.Negated || strings.HasPrefix(text, "not ") || strings.Contains(text, "!=") {
			list = &unwanted
		}
		ast.WalkTerms(statement, func(term *ast.Term) bool {
			if word, ok := term.Value.(ast.String); ok {
				*list = append(*list, string(word))
			}
			_, isRef := term.Value.(ast.Ref)
			return isRef
		})
	}
	if wanted == nil && unwanted == nil && b.User != nil {
		return b.User.Named(part)
	}
	return wanted, unwanted
}
