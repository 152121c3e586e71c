package checks

import (
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// An origin says where the value of a CEL expression may come from, so that the keys read through it can be
// recorded. It may say too much, never too little: an unknown function is taken to return any of its
// arguments.
type origin struct {
	places   []*knownKeys // parts of the payload or preconditions
	keysOf   []*knownKeys // the keys of such parts
	literals []string     // strings in the expression
	computed bool         // text that is known only when the expression runs
	maps     int          // how deep maps in the expression may nest around all this
	list     bool         // a list, so that + joins no text
	listed   bool         // perhaps inside lists in the expression
}

func (o origin) or(other origin) origin {
	return origin{
		union(o.places, other.places), union(o.keysOf, other.keysOf), union(o.literals, other.literals),
		o.computed || other.computed, max(o.maps, other.maps), o.list || other.list, o.listed || other.listed,
	}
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

// varies reports whether the value may hold text that the expression does not spell.
func (o origin) varies() bool { return o.computed || len(o.places)+len(o.keysOf) > 0 }

// member records that the keys are read in o, and returns the origin of their values.
func (o origin) member(keys ...string) origin {
	under := origin{computed: o.computed}
	if o.maps > 0 {
		under, under.list = o, false
	}
	under.places = slices.Clip(under.places)
	for _, place := range o.places {
		for _, key := range keys {
			under.places = append(under.places, place.child(key))
		}
	}
	return under
}

// A missEffect says what happens to a rule when a condition in it is false because it missed a key.
type missEffect int

// Negating a condition negates its effect.
const (
	missRefuses missEffect = 1 // The miss can only make the rule false, so a caller gains nothing.
	missUnknown missEffect = 0
)

// compareKeys records that the keys of places are compared with other.
func compareKeys(places []*knownKeys, other origin, miss missEffect) {
	for _, place := range places {
		for _, key := range other.literals {
			place.child(key)
		}
		place.computed = place.computed || other.varies() && miss != missRefuses
	}
}

// compare records that o is compared with other, or with its elements.
func (o origin) compare(other origin, miss missEffect) {
	changedKeys := origin{computed: o.computed}
	compareKeys(o.keysOf, other.or(changedKeys), miss)
	for depth := range other.maps {
		if depth > 0 {
			o = o.member(Each)
		}
		compareKeys(o.places, other, miss)
	}
}

// A keyTracer records every key that an expression can name.
type keyTracer struct {
	variables map[string]origin
	shapes    map[int64]*shape
}

// trace records the keys that an expression reads. Each expression has a set of its own, so that a spelling
// that one of them uses is still refused if it would get past another.
func (c *capability) trace(e *expression) {
	payload, preconditions := &knownKeys{}, &knownKeys{}
	c.payload, c.preconditions = append(c.payload, payload), append(c.preconditions, preconditions)
	variables := map[string]origin{"payload": {places: []*knownKeys{payload}}, "preconditions": {places: []*knownKeys{preconditions}}}
	if e.paths != nil {
		paths := keyTracer{variables, e.paths.shapes}.originOf(e.paths.tree.Expr(), missUnknown)
		paths.list, paths.listed = true, true
		variables["paths"] = paths
	}
	keyTracer{variables, e.shapes}.originOf(e.tree.Expr(), missRefuses)
}

func (t keyTracer) originOf(expr ast.Expr, miss missEffect) (result origin) {
	switch expr.Kind() {
	case ast.IdentKind:
		result, known := t.variables[expr.AsIdent()]
		result.computed = result.computed || !known
		return result
	case ast.LiteralKind:
		if text, ok := expr.AsLiteral().(types.String); ok {
			result.literals = []string{string(text)}
		}
	case ast.SelectKind:
		return t.originOf(expr.AsSelect().Operand(), missUnknown).member(expr.AsSelect().FieldName())
	case ast.ListKind:
		for _, element := range expr.AsList().Elements() {
			result = result.or(t.originOf(element, missUnknown))
		}
		result.list, result.listed = true, true
	case ast.MapKind:
		for _, entry := range expr.AsMap().Entries() {
			result = result.or(t.originOf(entry.AsMapEntry().Key(), missUnknown)).or(t.originOf(entry.AsMapEntry().Value(), missUnknown))
		}
		result.maps++
	case ast.StructKind:
		for _, field := range expr.AsStruct().Fields() {
			result = result.or(t.originOf(field.AsStructField().Value(), missUnknown))
		}
	case ast.CallKind:
		return t.originOfCall(expr.AsCall(), miss)
	case ast.ComprehensionKind:
		loop := expr.AsComprehension()
		element := t.originOf(loop.IterRange(), missUnknown)
		element.keysOf, element.list = union(element.keysOf, element.places), false
		inner := maps.Clone(t.variables)
		inner[loop.IterVar()], inner[loop.AccuVar()] = element, t.originOf(loop.AccuInit(), missUnknown)
		return keyTracer{inner, t.shapes}.originOf(loop.LoopStep(), miss)
	default:
	}
	return result
}

func (t keyTracer) originOfCall(call ast.CallExpr, miss missEffect) (result origin) {
	name, operands := call.FunctionName(), arguments(call)
	if name == operators.LogicalNot || name == operators.NotEquals {
		miss = -miss
	}
	args := make([]origin, len(operands))
	for i, operand := range operands {
		inner := missUnknown
		if name == operators.LogicalNot || name == operators.LogicalAnd || name == operators.LogicalOr || name == operators.Conditional && i > 0 {
			inner = miss
		}
		args[i] = t.originOf(operand, inner)
		result = result.or(args[i])
	}
	switch name {
	case operators.Index: // A key that is missing is an error, which denies.
		result = args[0].member(args[1].literals...)
		if operands[1].Kind() != ast.LiteralKind {
			result = result.or(args[0].member(Each))
		}
		if operands[1].Kind() != ast.LiteralKind || len(args[1].literals) == 0 {
			result = result.or(args[0])
		}
		result.list = false
		if !result.listed && !result.computed && result.maps == 0 {
			result.keysOf = nil // What can be indexed is not a key.
		}
		return result
	case operators.In:
		compareKeys(args[1].places, args[0], miss)
		fallthrough
	case operators.Equals, operators.NotEquals:
		for i, operand := range operands {
			if s := t.shapes[operand.ID()]; s != nil {
				args[i].maps = max(args[i].maps, s.depth) // An object in the data has keys too.
			}
		}
		args[0].compare(args[1], miss)
		args[1].compare(args[0], miss)
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		compareKeys(result.keysOf, origin{computed: true}, missUnknown)
	case overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches, "pathWithin":
		args[0].test(name, args[1], miss)
	case "lowerAscii", "upperAscii":
		for _, place := range args[0].keysOf {
			place.tests = append(place.tests, keyTest{passes: isASCII}) // They leave "ſ", which decoders read as "s".
		}
		return origin{computed: true}
	case operators.Conditional:
		return args[1].or(args[2])
	case overloads.TypeConvertDyn:
		return result
	case operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr, overloads.Size, overloads.TypeConvertType:
	default:
		result.list = result.list && name == operators.Add
		result.computed = result.computed || !result.list
		return result
	}
	return origin{}
}

func isASCII(key string) bool { return utf8.RuneCountInString(key) == len(key) }

// test records that o is tested against a prefix, a pattern or the like.
func (o origin) test(function string, against origin, miss missEffect) {
	if miss == missRefuses {
		return
	}
	compareKeys(against.keysOf, origin{computed: true}, miss)
	compareKeys(o.keysOf, origin{computed: o.computed || against.varies()}, miss)
	for _, text := range against.literals {
		for _, place := range o.keysOf {
			place.match(patternOf(function, text))
		}
	}
}

// patternOf returns a pattern for the strings that pass a function's test against text.
func patternOf(function, text string) string {
	switch function {
	case overloads.Matches:
		return text
	case overloads.EndsWith:
		return regexp.QuoteMeta(text) + "$"
	case overloads.StartsWith, "pathWithin":
		return "^" + regexp.QuoteMeta(text)
	}
	return regexp.QuoteMeta(text)
}
