package checks

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// A shape is what is known of a value at load. It errs only by allowing too much.
// Its parts are worked out when they are asked for, since a schema may be recursive.
type shape struct {
	kinds kindSet
	// listed are the kinds whose possible values are all in values.
	listed kindSet
	values map[any]bool // as [scalar] gives them
	// literal says that each of the values is written in the expression, so each was meant to occur.
	literal bool
	// accepts, unless nil, rules out some strings, for the reason in hint.
	accepts func(string) bool
	// caseChanged says that its case has been changed, so accepts holds for each part of it too.
	caseChanged bool
	numberRange *numberRange
	hint        string

	// fromData says that the value comes from the bundle's data, whose next release may hold others.
	fromData bool
	// depth is how deep objects with keys that the policy chose may nest in the value.
	depth int
	// badNumber describes a number, somewhere in this part of the data, that CEL cannot hold.
	badNumber string

	fields []string // that are known by name, sorted
	parts  func(part) *shape
	known  map[part]*shape
}

// A numberRange holds every number that a reading of the clock can give.
type numberRange struct {
	low, high float64
	seconds   bool
}

// A part is something inside a list or an object.
type part struct {
	role role
	name string // of a field
}

type role int

const (
	namedField role = iota
	anyField
	anyKey
	anyElement
)

func field(name string) part { return part{namedField, name} }

var (
	everyField   = part{role: anyField}
	everyKey     = part{role: anyKey}
	everyElement = part{role: anyElement}
)

func (p part) container() kindSet {
	if p == everyElement {
		return listKind
	}
	return objectKind
}

var (
	nothing   = &shape{}
	anything  = &shape{kinds: allKinds}
	anyJSON   = &shape{kinds: jsonKinds}
	anyObject = &shape{kinds: objectKind}
	anyString = &shape{kinds: stringKind}
)

func (s *shape) may(kinds kindSet) bool { return s.kinds&kinds != 0 }

// at returns the shape of a part, which has no kinds if it cannot exist.
func (s *shape) at(p part) *shape {
	switch {
	case !s.may(p.container()):
		return nothing
	case s.parts == nil && s.may(allKinds&^jsonKinds):
		return anything
	case s.parts == nil && p == everyKey:
		return anyString
	case s.parts == nil:
		return anyJSON
	case s.known == nil:
		s.known = map[part]*shape{}
	}
	if s.known[p] == nil {
		s.known[p] = s.parts(p)
	}
	return s.known[p]
}

// admits reports whether the value may be a certain scalar.
func (s *shape) admits(value any) bool {
	switch value := value.(type) {
	case string:
		if s.accepts != nil && !s.accepts(value) {
			return false
		}
	case float64:
		if s.numberRange != nil && (value < s.numberRange.low || value > s.numberRange.high) {
			return false
		}
	}
	return s.may(kindOf(value)) && (s.listed&kindOf(value) == 0 || s.values[value])
}

// scalar returns a string, boolean, number or null in the one form that a shape keeps.
func scalar(value any) any {
	switch value := value.(type) {
	case types.Null:
		return nil
	case ref.Val:
		return scalar(value.Value())
	case json.Number:
		number, _ := value.Float64()
		return number
	case int64:
		return float64(value)
	case uint64:
		return float64(value)
	}
	return value
}

// oneOf returns the shape of a closed set.
func oneOf[T any](values ...T) *shape {
	s := &shape{values: map[any]bool{}}
	for _, value := range values {
		k := kindOf(value)
		s.kinds |= k
		if k&^scalarKinds == 0 {
			s.listed |= k
			s.values[scalar(value)] = true
		}
	}
	return s
}

func listOf(element *shape) *shape {
	return &shape{kinds: listKind, depth: element.depth, parts: func(part) *shape { return element }}
}

// mapOf returns the shape of an object whose fields are not known by name.
func mapOf(key, value *shape) *shape {
	return &shape{kinds: objectKind, parts: func(p part) *shape {
		if p == everyKey {
			return key
		}
		return value
	}}
}

// recordOf returns the shape of an object with no other fields than these.
func recordOf(fields map[string]*shape) *shape {
	return &shape{kinds: objectKind, fields: slices.Sorted(maps.Keys(fields)), parts: func(p part) *shape {
		switch {
		case p == everyKey:
			return anyString
		case p == everyField:
			return either(slices.Collect(maps.Values(fields))...)
		case fields[p.name] == nil:
			return nothing
		}
		return fields[p.name]
	}}
}

func shapeOfType(t *types.Type) *shape {
	switch k := kindOfType(t); k {
	case listKind:
		return listOf(shapeOfType(t.Parameters()[0]))
	case objectKind:
		return mapOf(shapeOfType(t.Parameters()[0]), shapeOfType(t.Parameters()[1]))
	default:
		return &shape{kinds: k}
	}
}

// either returns the shape of a value that has one of the shapes.
func either(shapes ...*shape) *shape {
	shapes = slices.DeleteFunc(slices.Clone(shapes), func(s *shape) bool { return s.kinds == 0 })
	switch len(shapes) {
	case 0:
		return nothing
	case 1:
		return shapes[0]
	}
	joined := &shape{literal: true, values: map[any]bool{}, parts: func(p part) *shape { return either(partsOf(shapes, p)...) }}
	var open kindSet
	for _, s := range shapes {
		joined.kinds, open = joined.kinds|s.kinds, open|s.kinds&^s.listed
		joined.literal, joined.fromData, joined.depth = joined.literal && s.literal, joined.fromData || s.fromData, max(joined.depth, s.depth)
		maps.Copy(joined.values, s.values)
	}
	joined.listed, joined.fields = joined.kinds&^open, fieldsOf(shapes)
	return joined
}

// both returns the shape of a value that has all the shapes.
func both(shapes ...*shape) *shape {
	if len(shapes) == 1 {
		return shapes[0]
	}
	met := &shape{kinds: allKinds, values: map[any]bool{}, fields: fieldsOf(shapes), parts: func(p part) *shape { return both(partsOf(shapes, p)...) }}
	var inhabited kindSet
	for _, s := range shapes {
		met.kinds, met.listed = met.kinds&s.kinds, met.listed|s.listed
		for value := range s.values {
			if !slices.ContainsFunc(shapes, func(other *shape) bool { return !other.admits(value) }) {
				met.values[value], inhabited = true, inhabited|kindOf(value)
			}
		}
	}
	met.kinds &^= met.listed &^ inhabited
	met.listed &= met.kinds
	return met
}

func partsOf(shapes []*shape, p part) (parts []*shape) {
	for _, s := range shapes {
		parts = append(parts, s.at(p))
	}
	return parts
}

func fieldsOf(shapes []*shape) (fields []string) {
	for _, s := range shapes {
		fields = append(fields, s.fields...)
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}
