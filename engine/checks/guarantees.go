package checks

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// This file tells package policy what the schemas say of a payload's fields, so that it can check the Rego that reads them.

// Guarantees reports whether some capability's schema requires the payload field
// at path, and each one on the way to it, with a type.
func (s *Set) Guarantees(path []string) bool {
	for name := range s.capabilities {
		if s.GuaranteesFor(name, path) {
			return true
		}
	}
	return false
}

// GuaranteesFor is [Set.Guarantees] for one capability.
func (s *Set) GuaranteesFor(capability string, path []string) bool {
	return s.of(capability).guaranteed(path) != nil
}

// Forbids reports whether a capability's schema lets no payload have the field at path.
func (s *Set) Forbids(capability string, path []string) bool {
	schema := s.of(capability).schema
	if schema == nil || slices.Contains(path, Each) {
		return false
	}
	found := schemaShapes{}.of(schema.full)
	for _, name := range path {
		found = found.at(field(name))
	}
	return found.kinds == 0
}

// Types returns the JSON types that the schemas which guarantee the payload field
// at path let it have, or nil if one of them names none.
func (s *Set) Types(path []string) (types []string) {
	for name := range s.capabilities {
		own := s.TypesFor(name, path)
		if own == nil && s.GuaranteesFor(name, path) {
			return nil
		}
		types = append(types, own...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// TypesFor is [Set.Types] for one capability.
func (s *Set) TypesFor(capability string, path []string) []string {
	for _, schema := range s.of(capability).guaranteed(path) {
		if schema.Types != nil {
			return slices.Sorted(slices.Values(schema.Types.ToStrings()))
		}
	}
	return nil
}

func (c *capability) guaranteed(path []string) []*jsonschema.Schema {
	if c.schema == nil {
		return nil
	}
	return guaranteed(closure(c.schema.full, alwaysApplied), path)
}

// guaranteed returns the schemas of the field at path, or nil unless every value that fits all the given
// schemas has that field, with a type.
func guaranteed(schemas []*jsonschema.Schema, path []string) []*jsonschema.Schema {
	if len(path) == 0 {
		return schemas
	}
	required := path[0] == Each
	var inside []*jsonschema.Schema
	for _, s := range schemas {
		required = required || slices.Contains(s.Required, path[0])
		next := schemasIn(s.Properties[path[0]])
		if path[0] == Each {
			items, _ := s.Items.(*jsonschema.Schema)
			next = schemasIn(items, s.Items2020, s.AdditionalProperties)
		}
		for _, member := range next {
			inside = union(inside, closure(member, alwaysApplied))
		}
	}
	typed := slices.ContainsFunc(inside, func(s *jsonschema.Schema) bool {
		return s.Types != nil || s.Enum != nil || s.Const != nil
	})
	if !required || !typed {
		return nil
	}
	return guaranteed(inside, path[1:])
}

// Each stands, in a path, for every element of an array or value of an object.
const Each = "\x00each"
