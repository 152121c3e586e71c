package checks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/parser"
)

const (
	maxValues     = 8
	maxShownRunes = 200
)

// operands evaluates expr again, and returns the values that it compared.
func (e *evaluation) operands(expr *expression) (values []Value) {
	program, err := expr.tracking()
	if err != nil {
		return nil
	}
	if e.paths, err = e.pathsOf(expr.paths); err != nil {
		return nil
	}
	_, details, _ := program.ContextEval(e.startTimer(), e)
	if details == nil || details.State() == nil {
		return nil
	}
	for _, operand := range operandsOf(expr.tree, expr.tree.Expr()) {
		value, evaluated := details.State().Value(operand.ID())
		if !evaluated || value == nil || types.IsError(value) || !readsVariable(operand) {
			continue
		}
		shown := Value{sourceOf(expr.tree, operand), show(value)}
		if len(values) < maxValues && !slices.Contains(values, shown) {
			values = append(values, shown)
		}
	}
	return values
}

// operandsOf returns what the conditions in expr test, or expr itself if it is no condition.
func operandsOf(tree *ast.AST, expr ast.Expr) (operands []ast.Expr) {
	isCondition := tree.GetType(expr.ID()).IsExactType(types.BoolType)
	switch expr.Kind() {
	case ast.ComprehensionKind:
		if isCondition {
			return operandsOf(tree, expr.AsComprehension().LoopStep())
		}
	case ast.CallKind:
		if readsFact(expr.AsCall().FunctionName()) {
			return append([]ast.Expr{expr}, expr.AsCall().Args()[1:]...)
		}
		if isCondition || expr.AsCall().FunctionName() == operators.Conditional {
			for _, argument := range arguments(expr.AsCall()) {
				operands = append(operands, operandsOf(tree, argument)...)
			}
			return operands
		}
	default:
	}
	return []ast.Expr{expr}
}

// arguments returns a call's arguments, after its target if it has one.
func arguments(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return slices.Concat([]ast.Expr{call.Target()}, call.Args())
	}
	return call.Args()
}

// readsVariable is false for a constant, and for the bookkeeping of a loop.
func readsVariable(expr ast.Expr) (reads bool) {
	ast.PreOrderVisit(expr, ast.NewExprVisitor(func(part ast.Expr) {
		reads = reads || part.Kind() == ast.IdentKind && !strings.HasPrefix(part.AsIdent(), "@") || readsFact(part.AsCall().FunctionName())
	}))
	return reads
}

func sourceOf(tree *ast.AST, expr ast.Expr) string {
	source, err := parser.Unparse(expr, tree.SourceInfo(), parser.WrapOnOperators())
	if err != nil {
		return "a value"
	}
	return shortened(source)
}

func shortened(text string) string {
	if short := fmt.Sprintf("%.*s", maxShownRunes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// show writes a value much as CEL would spell it.
func show(value ref.Val) string { return shortened(string(appendValue(nil, value))) }

func appendValue(text []byte, value ref.Val) []byte {
	const enough = 4*maxShownRunes + 1
	switch value := value.(type) {
	case types.String:
		return strconv.AppendQuote(text, shortened(string(value)))
	case types.Bytes:
		return fmt.Appendf(text, "b%.*q", maxShownRunes, []byte(value))
	case types.Null:
		return append(text, "null"...)
	case types.Timestamp:
		return value.AppendFormat(text, time.RFC3339Nano)
	case traits.Lister:
		text = append(text, '[')
		for i := int64(0); i < elements(value) && len(text) < enough; i++ {
			if i > 0 {
				text = append(text, ", "...)
			}
			text = appendValue(text, value.Get(types.Int(i)))
		}
		return append(text, ']')
	case traits.Mapper:
		text = append(text, '{')
		for i, key := range sortedKeys(value) {
			if len(text) >= enough {
				break
			}
			if i > 0 {
				text = append(text, ", "...)
			}
			text = appendValue(append(appendValue(text, key), ": "...), value.Get(key))
		}
		return append(text, '}')
	}
	return fmt.Append(text, value.Value())
}

func sortedKeys(object traits.Mapper) (keys []ref.Val) {
	for each := object.Iterator(); each.HasNext() == types.True; {
		keys = append(keys, each.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		order, _ := a.(traits.Comparer).Compare(b).(types.Int)
		return int(order)
	})
	return keys
}
