package checks

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/cel-go/common/types"

	"github.com/writ/writ/engine/finite"
)

// convertData gives the bundle's data the numbers of a payload, and lists that are quick to search.
// A number that no payload could hold becomes an error, since only the Rego may need it.
func convertData(value any) any {
	switch value := value.(type) {
	case json.Number:
		object, err := finite.ParseObject([]byte(`{"n":` + value + `}`))
		if err != nil {
			return types.NewErr("the number %.50s, which CEL cannot hold exactly; write it as a string, or with fewer digits", value)
		}
		return object.Value()["n"]
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = convertData(element)
		}
		return &indexedList{Lister: types.NewDynamicList(types.DefaultTypeAdapter, elements)}
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[key] = convertData(member)
		}
		return members
	}
	return value
}

// dataShape returns the shape of something that is one of the converted values.
func dataShape(values ...any) *shape {
	s := &shape{fromData: true, values: map[any]bool{}}
	var elements []any
	fields := map[string][]any{}
	for _, value := range values {
		switch value := value.(type) {
		case *indexedList:
			elements = append(elements, value.Value().([]any)...)
		case map[string]any:
			for key, member := range value {
				fields[key] = append(fields[key], member)
			}
		case int64, float64:
			s.values[scalar(value)] = true
		}
		s.kinds |= kindOf(value)
		s.noteDepthAndBadNumber(value, 0)
	}
	s.fields = slices.Sorted(maps.Keys(fields))
	s.parts = func(p part) *shape {
		switch p {
		case everyKey:
			return anyString
		case everyElement:
			return dataShape(elements...)
		case everyField:
			return dataShape(slices.Concat(inOrder(fields)...)...)
		}
		return dataShape(fields[p.name]...)
	}
	return s
}

func (s *shape) noteDepthAndBadNumber(value any, depth int) {
	switch value := value.(type) {
	case *types.Err:
		s.badNumber = min(cmp.Or(s.badNumber, value.Error()), value.Error()) // The least, so that map order does not matter.
	case *indexedList:
		for _, element := range value.Value().([]any) {
			s.noteDepthAndBadNumber(element, depth)
		}
	case map[string]any:
		s.depth = max(s.depth, depth+1)
		for _, member := range value {
			s.noteDepthAndBadNumber(member, depth+1)
		}
	}
}
