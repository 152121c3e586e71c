package strict

import (
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A knownType is what is certain of a term's type. It comes only from literals, the input's own fields and
// built-ins' results: any other comparison gets a guard.
type knownType struct {
	// kind and member name the type of the value and of all its members, or are empty.
	kind, member string
	// defaults are literals that stand in for a missing value, and may be of any type.
	defaults []*ast.Term
}

// A scope has an entry for each variable that is bound.
type scope map[ast.Var]knownType

var shapes = map[input.Shape]knownType{
	input.TextShape: {kind: "string"}, input.QuantityShape: {kind: "number"}, input.IntegerShape: {kind: "number"},
	input.FlagShape: {kind: "boolean"}, input.TextsShape: {kind: "array", member: "string"}, input.LabelsShape: {kind: "object", member: "string"},
}

func (r *rewriter) typeOf(term *ast.Term, bound scope) knownType {
	switch value := term.Value.(type) {
	case ast.Var:
		return bound[value]
	case ast.Ref:
		return r.typeOfRef(value, bound)
	case ast.Null, ast.Boolean, ast.Number, ast.String, ast.Object:
		return knownType{kind: ast.ValueName(value)}
	}
	members, ok := program.Elements(term.Value)
	if !ok {
		return knownType{}
	}
	p := knownType{kind: ast.ValueName(term.Value)}
	for i, member := range members {
		if kind := r.typeOf(member, bound).kind; i == 0 {
			p.member = kind
		} else if kind != p.member {
			p.member = ""
		}
	}
	return p
}

func (r *rewriter) typeOfRef(ref ast.Ref, bound scope) (p knownType) {
	rest := ref[1:]
	switch {
	case ref.HasPrefix(ast.DefaultRootRef):
		return knownType{defaults: r.defaultsOf(ref)}
	case ref.HasPrefix(ast.InputRootRef):
		f := input.Root
		for _, key := range program.LeadingKeys(ref) {
			if f, rest = f.Child(key), rest[1:]; f == nil {
				return knownType{}
			}
		}
		p = shapes[f.Shape]
	default:
		p = r.typeOf(ref[0], bound)
	}
	for range rest {
		p = knownType{kind: p.member}
	}
	return p
}

// defaultsOf returns the literals that a rule or function gives for a missing value.
func (r *rewriter) defaultsOf(ref ast.Ref) (defaults []*ast.Term) {
	for _, rule := range r.compiler.GetRulesExact(ref) {
		r.rule(rule)
		defaults = append(defaults, r.defaults[rule]...)
	}
	return distinct(defaults)
}

func distinct(terms []*ast.Term) []*ast.Term {
	if len(terms) < 2 {
		return terms
	}
	return ast.NewSet(terms...).Slice()
}

func (r *rewriter) typeOfResult(call *ast.Expr) knownType {
	builtin := ast.BuiltinMap[call.Operator().String()]
	switch {
	case builtin == nil:
		return knownType{defaults: r.defaultsOf(call.Operator())}
	case builtin.Name == ast.ObjectGet.Name && ast.IsConstant(call.Operand(2).Value):
		return knownType{defaults: []*ast.Term{call.Operand(2)}}
	}
	switch builtin.Decl.Result().(type) {
	case types.String:
		return knownType{kind: "string"}
	case types.Number:
		return knownType{kind: "number"}
	case types.Boolean:
		return knownType{kind: "boolean"}
	}
	return knownType{}
}
