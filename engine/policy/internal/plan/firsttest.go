package plan

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/program"
)

var (
	commandTypeRef = ast.MustParseRef("input.command.type")
	senderKindRef  = ast.MustParseRef("input.principal.kind")
)

// excludes reports whether a body's first test fails where a field of the input has a value.
// An empty value stands for any.
func excludes(body ast.Body, field ast.Ref, value string) bool {
	values, found := firstTestValues(body, field)
	return value != "" && found && !slices.Contains(values, value)
}

// firstTestValues returns the values of a field that a body's very first test lets
// through, if it is `FIELD == "…"` or `FIELD in {…}`.
// For any other value nothing else in the body runs, so nothing else is read.
func firstTestValues(body ast.Body, field ast.Ref) (values []string, found bool) {
	isPlainCall := func(i int, operators ...*ast.Builtin) bool {
		return i < len(body) && body[i].IsCall() && !body[i].Negated && len(body[i].With) == 0 && len(body[i].Operands()) == 2 &&
			slices.ContainsFunc(operators, func(operator *ast.Builtin) bool { return body[i].Operator().Equal(operator.Ref()) })
	}
	if !isPlainCall(0, ast.Equality) {
		return nil, false
	}
	other, subject := body[0].Operand(0), body[0].Operand(1)
	if field.Equal(other.Value) {
		other, subject = subject, other
	}
	if !field.Equal(subject.Value) {
		return nil, false
	}
	candidates := []*ast.Term{other}
	// The compiler puts the left side of `in` in a variable first.
	if _, isVar := other.Value.(ast.Var); isVar && isPlainCall(1, ast.Member) && body[1].Operand(0).Equal(other) {
		if candidates, found = program.Elements(body[1].Operand(1).Value); !found {
			return nil, false
		}
	}
	for _, candidate := range candidates {
		text, ok := candidate.Value.(ast.String)
		if !ok {
			return nil, false
		}
		values = append(values, string(text))
	}
	return values, true
}
