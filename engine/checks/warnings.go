package checks

import (
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/antlr4-go/antlr/v4"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser/gen"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/engine"
)

// Warnings finds checks that probably permit more than their author meant. Each is valid and can
// fire, so neither the load nor a test of one call that it stops would show that.
func (s *Set) Warnings() (found []*Error) {
	seen := map[string]bool{} // A shared entry repeats in each of its capabilities.
	add := func(path []string, cause string) {
		if warning := (&Error{path, cause}); cause != "" && !seen[warning.Error()] {
			found, seen[warning.Error()] = append(found, warning), true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.capabilities)) {
		c := s.capabilities[name]
		if c.schema != nil {
			for _, cause := range schemaWarnings(c.schema.full) {
				add(c.schema.path, cause)
			}
		}
		for _, r := range c.rules {
			add(r.require.path, precedenceWarning(r.require.source))
			eachCondition(r.require.tree.Expr(), true, func(condition ast.Expr, permits bool) {
				add(r.require.path, s.conditionWarning(r.require, condition, permits))
			})
		}
	}
	return found
}

// eachCondition visits the parts of a rule whose truth can only help a call to pass, or only stop it.
func eachCondition(expr ast.Expr, permits bool, visit func(condition ast.Expr, permits bool)) {
	visit(expr, permits)
	var inner []ast.Expr
	switch call := expr.AsCall(); call.FunctionName() {
	case operators.LogicalAnd, operators.LogicalOr:
		inner = call.Args()
	case operators.Conditional:
		inner = call.Args()[1:]
	case operators.LogicalNot:
		inner, permits = call.Args(), !permits
	default:
		if loopOperator(expr) != "" {
			inner = []ast.Expr{expr.AsComprehension().LoopStep()}
		}
	}
	for _, part := range inner {
		eachCondition(part, permits, visit)
	}
}

// loopOperator returns && for the macro all, || for exists, and otherwise "".
func loopOperator(expr ast.Expr) string {
	if expr.Kind() == ast.ComprehensionKind {
		if step := expr.AsComprehension().LoopStep().AsCall().FunctionName(); step == operators.LogicalAnd || step == operators.LogicalOr {
			return step
		}
	}
	return ""
}

var (
	urlWithoutPath = regexp.MustCompile(`^\w+://[\w.-]+$`)
	dottedName     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
)

func (s *Set) conditionWarning(rule *expression, condition ast.Expr, permits bool) string {
	if permits && loopOperator(condition) == operators.LogicalOr && isCallersList(condition.AsComprehension().IterRange()) {
		return fmt.Sprintf("exists passes if one member of %s does, whatever the others are; use all, or filter(…).size() > 0 if one is enough",
			sourceOf(rule.tree, condition.AsComprehension().IterRange()))
	}
	args := arguments(condition.AsCall())
	switch condition.AsCall().FunctionName() {
	case overloads.StartsWith:
		prefix, _ := args[1].AsLiteral().(types.String)
		if len(prefix) > 1 && prefix[0] == '/' && !strings.Contains(rule.source, "pathWithin") {
			return fmt.Sprintf(`a path with ".." in it gets round %s; use pathWithin, or matches if this is no path`, sourceOf(rule.tree, condition))
		}
		if permits && urlWithoutPath.MatchString(string(prefix)) {
			return fmt.Sprintf("%q also starts the addresses of other hosts, such as %[1]s.example.org; end it with a slash", prefix)
		}
	case overloads.EndsWith:
		if suffix, _ := args[1].AsLiteral().(types.String); permits && dottedName.MatchString(string(suffix)) {
			return fmt.Sprintf("%q also ends other names, such as not%[1]s; start it with the dot, @ or slash that comes before it", suffix)
		}
	case overloads.Matches:
		if pattern, ok := args[1].AsLiteral().(types.String); ok && permits {
			return anchorWarning(string(pattern))
		}
	case seenFunction:
		// The load does not check a branch that no capability reaches, so the name may be anything.
		name, _ := args[0].AsLiteral().(types.String)
		if _, declared := s.facts[string(name)]; declared {
			return s.seenWarning(string(name), permits)
		}
	}
	return ""
}

// isCallersList reports whether expr is paths or a field of the payload.
func isCallersList(expr ast.Expr) bool {
	for expr.Kind() == ast.SelectKind {
		expr = expr.AsSelect().Operand()
	}
	return expr.AsIdent() == "payload" || expr.AsIdent() == "paths"
}

func (s *Set) seenWarning(name string, permits bool) string {
	atBegin, onceApplied := s.settersOf(name)
	hasValue := slices.ContainsFunc(slices.Concat(atBegin, onceApplied), func(set setter) bool { return set.value != nil })
	switch fact := s.facts[name]; {
	case fact.valueRead:
		return "" // Its value decides, and seen only guards the read.
	case permits && hasValue:
		return fmt.Sprintf(`seen is true whatever the value of the fact %q, even false; read it with fact(), or set it only "when" it holds`, name)
	case permits && len(onceApplied) == 0:
		return fmt.Sprintf(`the fact %q permits this call, but is set even by a call that fails; set it "on": "applied"`, name)
	case !permits && fact.Scope == engine.RunScope:
		return fmt.Sprintf(`the fact %q restricts this call, but a new run forgets it; give it the scope "requester" or "mission"`, name)
	case !permits && len(atBegin) == 0 && !slices.ContainsFunc(onceApplied, readsResult):
		return fmt.Sprintf(`the fact %q restricts this call, but is not set by a call that is still running or whose outcome is unknown; set it "on": "begin"`, name)
	}
	return ""
}

func (s *Set) settersOf(name string) (atBegin, onceApplied []setter) {
	for _, c := range s.capabilities {
		atBegin, onceApplied = append(atBegin, c.atBegin...), append(onceApplied, c.onceApplied...)
	}
	setsAnother := func(set setter) bool { return set.fact.Name != name }
	return slices.DeleteFunc(atBegin, setsAnother), slices.DeleteFunc(onceApplied, setsAnother)
}

func readsResult(set setter) (reads bool) {
	for _, e := range []*expression{set.when, set.key, set.value} {
		if e != nil {
			ast.PreOrderVisit(e.tree.Expr(), ast.NewExprVisitor(func(part ast.Expr) { reads = reads || part.AsIdent() == "result" }))
		}
	}
	return reads
}

// schemaWarnings leaves out what is under "not" and "if", where a match need not permit.
func schemaWarnings(root *jsonschema.Schema) (causes []string) {
	for _, s := range closure(root, func(s *jsonschema.Schema) []*jsonschema.Schema {
		return slices.DeleteFunc(directSubschemas(s), func(inner *jsonschema.Schema) bool { return inner == s.Not || inner == s.If })
	}) {
		if s.Pattern != nil {
			causes = append(causes, anchorWarning(s.Pattern.String()))
		}
	}
	slices.Sort(causes)
	return causes
}

func anchorWarning(pattern string) string {
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err != nil || isAnchored(parsed) {
		return ""
	}
	return fmt.Sprintf("the pattern %q passes any text with a match somewhere in it; put it between ^( and )$, or start it with (?s)^.* to search", shortened(pattern))
}

// isAnchored wants an anchor in every alternative, unless one is only an anchor, as in (^|/).
func isAnchored(re *syntax.Regexp) bool {
	if re.Op != syntax.OpAlternate || slices.ContainsFunc(re.Sub, isAnchor) {
		return isAnchor(re) || slices.ContainsFunc(re.Sub, isAnchored)
	}
	for _, alternative := range re.Sub {
		if !isAnchored(alternative) {
			return false
		}
	}
	return true
}

func isAnchor(re *syntax.Regexp) bool {
	return slices.Contains([]syntax.Op{syntax.OpBeginText, syntax.OpEndText, syntax.OpBeginLine, syntax.OpEndLine}, re.Op)
}

// precedenceWarning reads the tokens, since the parser drops parentheses.
func precedenceWarning(source string) string {
	joinedBy := []string{""} // for each open bracket
	for _, token := range gen.NewCELLexer(antlr.NewInputStream(source)).GetAllTokens() {
		switch text, last := token.GetText(), &joinedBy[len(joinedBy)-1]; text {
		case "(", "[", "{":
			joinedBy = append(joinedBy, "")
		case ")", "]", "}":
			joinedBy = joinedBy[:len(joinedBy)-1]
		case ",", "?", ":":
			*last = ""
		case "&&", "||":
			if *last != "" && *last != text {
				return "&& binds tighter than ||, so a && b || c means (a && b) || c; add parentheses to say what you mean"
			}
			*last = text
		}
	}
	return ""
}
