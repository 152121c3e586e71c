package lint

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/program"
	"github.com/writ/writ/engine/policy/internal/strict"
)

var resultChoices = map[string]*closedSet{
	"time.weekday":        newClosedSet(fixedValues, "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
	"type_name":           newClosedSet(fixedValues, kindNames...),
	"writ.grant_contains": newClosedSet(fixedValues, string(finite.Contained), string(finite.NotContained), string(finite.ContainmentIndeterminate)),
}

func (s *scope) call(expr *ast.Expr) {
	name, terms := strings.TrimPrefix(expr.Operator().String(), program.GuardPrefix), expr.Operands()
	arity := s.rego.Arity(expr.Operator())
	if arity < 0 || arity > len(terms) {
		arity = len(terms)
	}
	var args []operand
	for _, term := range terms[:arity] {
		args = append(args, s.operand(term))
	}
	var result *value
	if expr.Operator().HasPrefix(ast.DefaultRootRef) {
		result = s.function(expr.Operator(), args)
	} else {
		result = s.builtin(name, args)
	}
	if arity < len(terms) {
		s.bind(terms[arity], result)
	} else {
		s.test(result)
	}
}

func (s *scope) builtin(name string, args []operand) *value {
	result := &value{computed: anyKind, choices: resultChoices[name], unit: s.unitOf(name, args)}
	if builtin := ast.BuiltinMap[name]; builtin != nil {
		result.computed = kindsOf(builtin.Decl.Result())
	}
	for _, arg := range args {
		result.derivedFrom(arg.value)
	}
	if strings.HasPrefix(name, "regex.") {
		s.checkPatterns(args)
	}
	holding := func(known constraints) *value { return result.with(func(v *value) { v.whenTrue = &known }) }
	switch {
	case strict.Comparisons[name].Test != nil:
		result.deferred = nil
		if name != ast.Equal.Name && name != ast.Member.Name {
			result.absences = nil // compare turns them into deferred mistakes.
		}
		return holding(s.compare(name, args[0], args[1]))
	case slices.Contains(matchers, name):
		return holding(s.match(name, args).and(provenPresent(result)))
	case strings.HasPrefix(name, "is_"):
		s.typesTested = true
		return holding(s.testPresence(args[0].value))
	}
	switch name {
	case "type_name":
		s.typesTested = true
	case "lower":
		result.choices, result.changeCase = s.choicesOf(args[0].value).mapped(strings.ToLower), strings.ToLower
	case "upper":
		result.choices, result.changeCase = s.choicesOf(args[0].value).mapped(strings.ToUpper), strings.ToUpper
	case "object.get":
		return s.objectGet(args[0], args[1], args[2])
	case "object.keys":
		result.computed, result.keysOf = setKind, args[0].name
		result.keys = s.keysOf(args[0].value)
		result.members = result.keys
	case "array.concat", "or":
		result.members = either(s.membersOf(args[0].value), s.membersOf(args[1].value))
		if name == "or" {
			result.keys = result.members
		}
	case "and":
		s.checkChoices(operand{s.membersOf(args[0].value), args[0].term}, s.membersOf(args[1].value))
		s.checkChoices(operand{s.membersOf(args[1].value), args[1].term}, s.membersOf(args[0].value))
	case "minus":
		if args[0].kinds() == numberKind || args[1].kinds() == numberKind {
			result.computed = numberKind
		}
		result.deferred = merged(args[0].deferred, withDirection(args[1].deferred, towardsFalse))
	case "to_number", "count", "sprintf", "concat":
		result.absences = slices.Clone(result.absences)
		for i, absent := range result.absences {
			if name == "to_number" {
				result.absences[i].fallback = `"0"`
			} else if name == "count" && absent.fallback == "" {
				result.absences[i].fallback = "[]"
			}
			result.absences[i].quoted = absent.quoted || result.computed == stringKind
		}
	}
	return result
}

func kindsOf(t types.Type) (all kinds) {
	switch t := t.(type) {
	case types.Boolean:
		return booleanKind
	case types.Number:
		return numberKind
	case types.String:
		return stringKind
	case *types.Array:
		return arrayKind
	case *types.Object:
		return objectKind
	case *types.Set:
		return setKind
	case types.Any:
		for _, alternative := range t {
			all |= kindsOf(alternative)
		}
	}
	if all == 0 {
		return anyKind
	}
	return all
}

func (s *scope) objectGet(object, key, fallback operand) *value {
	keys := []*ast.Term{key.term}
	if path := key.only(); path != nil && kindOf(path) == arrayKind {
		keys, _ = program.Elements(path.Value)
	} else if path, ok := key.term.Value.(*ast.Array); ok {
		keys, _ = program.Elements(path)
	} else if key.kinds()&arrayKind != 0 {
		return (&value{computed: anyKind}).derivedFrom(object.value, key.value, fallback.value)
	}
	r := refWalk{at: object, written: object.label(), defaulted: true}
	for _, term := range keys {
		s.step(&r, s.operand(term))
	}
	if ast.IsConstant(fallback.term.Value) {
		return r.at.with(func(v *value) { v.defaults = append(slices.Clip(v.defaults), fallback.term) })
	}
	return either(r.at.value, fallback.value).with(func(v *value) { v.absences = slices.Concat(r.at.absences, fallback.absences) })
}
