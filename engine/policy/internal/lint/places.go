package lint

import (
	"slices"
	"strings"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/input"
)

// A place is somewhere in the input.
type place struct {
	// path has checks.Each for a key that is not known.
	path  []string
	field *input.Field
	kinds kinds
	// defaulted says that an object.get is on the way to it.
	defaulted bool
}

var (
	wholeInput = &value{places: []place{{field: input.Root, kinds: objectKind}}, name: "input", fromInput: true}
	shapeKinds = map[input.Shape]kinds{
		input.RecordShape: objectKind, input.TextShape: stringKind, input.TextsShape: arrayKind, input.QuantityShape: numberKind,
		input.IntegerShape: numberKind, input.FlagShape: booleanKind, input.LabelsShape: objectKind, input.JSONShape: objectKind,
	}
)

func (p place) name() string {
	return strings.ReplaceAll(strings.Join(append([]string{"input"}, p.path...), "."), "."+checks.Each, "[_]")
}

// subject is the place's name in constraints, where input.command.action is the same as input.action.
func (p place) subject() string {
	return strings.Replace(p.name(), "input.command.action.", "input.action.", 1)
}

func (p place) varies() bool { return slices.Contains(p.path, checks.Each) }

// child returns a place with no field if p can have no such key.
func (p place) child(key string) place {
	child := place{path: append(slices.Clip(p.path), key), field: p.field.Child(key), defaulted: p.defaulted}
	switch {
	case p.field.Shape == input.JSONShape:
		child.kinds = anyKind
	case p.field.Shape == input.TextsShape && key == checks.Each:
		child.field, child.kinds = &input.Field{Shape: input.TextShape}, stringKind
	case child.field != nil:
		child.kinds = shapeKinds[child.field.Shape]
	}
	return child
}

// isPart reports whether the type of the command decides if the place is present.
func (p place) isPart() bool {
	return len(p.path) == 1 && p.field.Optional || len(p.path) == 2 && p.field.Commands != nil
}

// inPayload returns the path from the action's payload to a place below it.
func (p place) inPayload() []string {
	for _, part := range input.PayloadPaths {
		if part[len(part)-1] == "payload" && len(p.path) > len(part) && slices.Equal(p.path[:len(part)], part) {
			return p.path[len(part):]
		}
	}
	return nil
}

// typed gives a field of the payload the types that the schemas do.
func (a *analysis) typed(p place) place {
	if path := p.inPayload(); path != nil {
		if names := a.checks.Types(path); len(names) > 0 {
			p.kinds = 0
			for _, name := range names {
				p.kinds |= kindNamed(name)
			}
		}
	}
	return p
}

// presenceOf returns the constraint that a field is present, with each of its parents.
func presenceOf(name string) constraints {
	present := newStringSet(name)
	for i, r := range name {
		if r == '.' || r == '[' {
			present[name[:i]] = true
		}
	}
	return constraints{present: present}
}
