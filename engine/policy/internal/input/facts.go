package input

import (
	"reflect"

	"github.com/writ/writ/engine"
)

// Facts is a query's memory, with the facts that have no key read out of it.
type Facts struct {
	engine.Memory
	// Values are those that are set, decoded with their numbers as json.Number.
	Values     map[string]any
	Unreadable []Unreadable
}

// Unreadable names a fact that cannot be read, and says why.
type Unreadable struct{ Name, Cause string }

var noFacts = reflect.ValueOf(map[string]any{})

func factsField() *Field {
	f := newField("facts", JSONShape, func(value reflect.Value) reflect.Value {
		query := value.Addr().Interface().(*engine.Query)
		if facts, ok := query.Memory.(*Facts); ok {
			return reflect.ValueOf(facts.Values)
		} else if IsCall(query.Type) {
			return noFacts
		}
		return reflect.Value{}
	})
	f.Optional = true
	return f
}
