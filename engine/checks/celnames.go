package checks

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// origin says where the value of a CEL expression may come from.
type origin struct {
	places   []*names // parts of the payload or preconditions
	keysOf   []*names // the keys of such parts
	literals []string // strings in the expression
}

func (o origin) or(other origin) origin {
	return origin{union(o.places, other.places), union(o.keysOf, other.keysOf), union(o.literals, other.literals)}
}

func union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	for _, element := range b {
		if !slices.Contains(a, element) {
			a = append(a, element)
		}
	}
	return a
}

// nameKeys names each key in each place, and returns the places under them.
func nameKeys(places []*names, keys ...string) (under origin) {
	for _, place := range places {
		for _, key := range keys {
			under.places = append(under.places, place.child(key))
		}
	}
	return under
}

// variables maps the CEL variables in scope to their origins.
type variables map[string]origin

// trace records every key that expr names, and returns the origin of its value.
func (vars variables) trace(expr ast.Expr) (result origin) {
	switch expr.Kind() {
	case ast.IdentKind:
		return vars[expr.AsIdent()]
	case ast.LiteralKind:
		if text, ok := expr.AsLiteral().(types.String); ok {
			result.literals = []string{string(text)}
		}
	case ast.SelectKind:
		return nameKeys(vars.trace(expr.AsSelect().Operand()).places, expr.AsSelect().FieldName())
	case ast.ListKind:
		for _, element := range expr.AsList().Elements() {
			result = result.or(vars.trace(element))
		}
	case ast.MapKind:
		for _, entry := range expr.AsMap().Entries() {
			result = result.or(vars.trace(entry.AsMapEntry().Key())).or(vars.trace(entry.AsMapEntry().Value()))
		}
	case ast.CallKind:
		return vars.traceCall(expr.AsCall())
	case ast.ComprehensionKind:
		loop := expr.AsComprehension()
		element := vars.trace(loop.IterRange())
		element.keysOf = union(element.keysOf, element.places)
		inner := maps.Clone(vars)
		inner[loop.IterVar()] = element
		return inner.trace(loop.LoopStep())
	default:
	}
	return result
}

func (vars variables) traceCall(call ast.CallExpr) (result origin) {
	var args []origin
	if call.IsMemberFunction() {
		args = append(args, vars.trace(call.Target()))
	}
	for _, arg := range call.Args() {
		args = append(args, vars.trace(arg))
	}
	switch call.FunctionName() {
	case operators.Index:
		result = nameKeys(args[0].places, args[1].literals...)
		if call.Args()[1].Kind() != ast.LiteralKind {
			result = result.or(nameKeys(args[0].places, Each)).or(args[0])
		} else if len(args[1].literals) == 0 {
			result = args[0]
		}
	case operators.In:
		nameKeys(args[1].places, args[0].literals...)
		nameKeys(args[0].keysOf, args[1].literals...)
	case operators.Equals, operators.NotEquals:
		nameKeys(args[0].keysOf, args[1].literals...)
		nameKeys(args[1].keysOf, args[0].literals...)
	default:
		for _, arg := range args {
			result = result.or(arg)
		}
	}
	return result
}
