package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/strict"
)

// kinds is a set of Rego's types.
type kinds uint8

const (
	nullKind kinds = 1 << iota
	booleanKind
	numberKind
	stringKind
	arrayKind
	objectKind
	setKind

	anyKind     = setKind<<1 - 1
	collections = arrayKind | objectKind | setKind
)

var kindNames = []string{"null", "boolean", "number", "string", "array", "object", "set"}

func kindNamed(name string) kinds {
	if name == "integer" {
		return numberKind
	}
	if i := slices.Index(kindNames, name); i >= 0 {
		return 1 << i
	}
	return anyKind
}

func kindOf(term *ast.Term) kinds { return kindNamed(ast.ValueName(term.Value)) }

func (k kinds) String() string {
	var names []string
	for i, name := range kindNames {
		if k&(1<<i) != 0 {
			names = append(names, strict.WithArticle(name))
		}
	}
	return strings.Join(names, " or ")
}

// A value is what a term can be: one of its places, constants or defaults, or something
// computed. The zero value is that of a term which is never defined. Once made, none changes.
type value struct {
	places    []place
	constants []constant
	// defaults stand in for a missing value, so their types say nothing about it.
	defaults []*ast.Term
	computed kinds
	// keys and members are those of a computed collection, or nil if they are unknown.
	// fields has its members too, if all its keys are known.
	keys, members *value
	fields        map[string]*value
	// choices are all that a computed string can be, or nil.
	choices *closedSet
	// changeCase is the change of case that a computed string has had, or nil.
	changeCase func(string) string
	unit       unit

	// name is the path of a single place, or of data.
	name string
	// keysOf is the name of the object whose keys it is.
	keysOf    string
	fromInput bool
	// absences are the fields whose absence leaves the term undefined.
	absences []absence
	// deferred has the mistakes that would make it false, or a smaller collection or number.
	deferred []deferredMistake
	// whenTrue is what follows if it is not false.
	whenTrue *constraints
}

// A constant is a literal, or a value in the bundle's data.
type constant struct {
	term   *ast.Term
	isData bool
	// inputKeys are the keys from the input that lead to it.
	inputKeys []inputKey
}

type inputKey struct{ field, key string }

var anything = &value{computed: anyKind}

func literal(term *ast.Term) *value { return &value{constants: []constant{{term: term}}} }

// with returns a changed copy.
func (v *value) with(change func(*value)) *value {
	changed := *v
	change(&changed)
	return &changed
}

func (v *value) kinds() kinds {
	all := v.computed
	for _, p := range v.places {
		all |= p.kinds
	}
	for _, c := range v.constants {
		all |= kindOf(c.term)
	}
	return all
}

// isConstant reports whether v is always one of its constants, and has some.
func (v *value) isConstant() bool {
	return len(v.constants) > 0 && v.computed == 0 && len(v.places) == 0 && len(v.defaults) == 0
}

// only returns the one constant that v is, or nil.
func (v *value) only() *ast.Term {
	if v.isConstant() && len(v.constants) == 1 {
		return v.constants[0].term
	}
	return nil
}

// isField reports whether v is one field of the input, or else a default, throughout a decision.
func (v *value) isField() bool {
	return len(v.places) == 1 && v.computed == 0 && len(v.constants) == 0 && !v.places[0].varies()
}

// derivedFrom makes v, which is new, depend on what the sources do.
func (v *value) derivedFrom(sources ...*value) *value {
	for _, source := range sources {
		v.fromInput = v.fromInput || source.fromInput
		v.absences = distinct(slices.Concat(v.absences, source.absences), func(absent absence) string { return absent.name })
		v.deferred = merged(v.deferred, source.deferred)
	}
	return v
}

func (v *value) withoutAbsences() *value { return v.with(func(v *value) { v.absences = nil }) }

// either returns a value that can be any of the alternatives.
func either(alternatives ...*value) *value {
	alternatives = distinct(slices.Clone(alternatives), func(v *value) *value { return v })
	alternatives = slices.DeleteFunc(alternatives, func(v *value) bool {
		return v.computed == 0 && len(v.places)+len(v.constants)+len(v.defaults)+len(v.deferred) == 0
	})
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	all := (&value{}).derivedFrom(alternatives...)
	var built []*value
	for i, v := range alternatives {
		all.places, all.constants = append(all.places, v.places...), append(all.constants, v.constants...)
		all.defaults, all.computed = append(all.defaults, v.defaults...), all.computed|v.computed
		if i == 0 {
			all.unit = v.unit
		} else if all.unit != v.unit {
			all.unit = unit{}
		}
		if v.computed&collections != 0 {
			built = append(built, v)
		}
	}
	all.places = distinct(all.places, place.name)
	all.constants = distinct(all.constants, func(c constant) *ast.Term { return c.term })
	all.defaults = distinct(all.defaults, func(t *ast.Term) *ast.Term { return t })
	all.keys = eitherPart(built, func(v *value) *value { return v.keys })
	all.members = eitherPart(built, func(v *value) *value { return v.members })
	if len(built) > 0 && !slices.ContainsFunc(built, func(v *value) bool { return v.fields == nil }) {
		all.fields = maps.Clone(built[0].fields)
		for _, v := range built[1:] {
			for key, field := range v.fields {
				if other := all.fields[key]; other != nil {
					field = either(other, field)
				}
				all.fields[key] = field
			}
		}
	}
	return all
}

func eitherPart(values []*value, part func(*value) *value) *value {
	var parts []*value
	for _, v := range values {
		parts = append(parts, part(v))
	}
	if len(parts) == 0 || slices.Contains(parts, nil) {
		return nil
	}
	return either(parts...)
}

// distinct keeps the first of each key, in place.
func distinct[T any, K comparable](all []T, key func(T) K) []T {
	if len(all) < 2 {
		return all
	}
	seen := map[K]bool{}
	return slices.DeleteFunc(all, func(each T) bool {
		repeated := seen[key(each)]
		seen[key(each)] = true
		return repeated
	})
}

// textOf returns a string's text. For another constant it returns its source after a NUL, which no name has.
func textOf(term *ast.Term) string {
	if text, ok := term.Value.(ast.String); ok {
		return string(text)
	}
	return "\x00" + term.String()
}

// isEmpty reports whether a constant is null, "" or an empty collection.
func isEmpty(term *ast.Term) bool {
	if term == nil {
		return false
	}
	sized, ok := term.Value.(interface{ Len() int })
	return ok && sized.Len() == 0 || kindOf(term) == nullKind || textOf(term) == ""
}

func isFalse(term *ast.Term) bool { return ast.InternedTerm(false).Equal(term) }
