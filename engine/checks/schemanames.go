package checks

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaNames holds the names worked out so far, so that a recursive schema ends.
type schemaNames map[*jsonschema.Schema]*names

// of returns the keys that a schema names, on any of its branches.
func (done schemaNames) of(root *jsonschema.Schema) *names {
	if n, ok := done[root]; ok {
		return n
	}
	n := &names{}
	done[root] = n
	for _, s := range closure(root, sameNames) {
		for _, key := range namedKeys(s) {
			n.field(key)
		}
		for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
			inside := done.of(s.Properties[key])
			field := n.field(key)
			field.inside = append(field.inside, inside)
		}
		others := slices.Concat(slices.Collect(maps.Values(s.PatternProperties)), schemasIn(s.AdditionalProperties, s.UnevaluatedProperties))
		for _, other := range others {
			n.each = append(n.each, done.of(other))
		}
	}
	return n
}

func namedKeys(s *jsonschema.Schema) []string {
	keys := slices.Concat(s.Required, slices.Sorted(maps.Keys(s.DependentSchemas)))
	for key, needed := range s.DependentRequired {
		keys = append(append(keys, key), needed...)
	}
	for key, dependency := range s.Dependencies {
		needed, _ := dependency.([]string)
		keys = append(append(keys, key), needed...)
	}
	for _, rule := range closure(s.PropertyNames, sameNames) {
		var values []any
		if rule.Enum != nil {
			values = slices.Clip(rule.Enum.Values)
		}
		if rule.Const != nil {
			values = append(values, *rule.Const)
		}
		for _, value := range values {
			if key, ok := value.(string); ok {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// sameNames returns the schemas that may apply to the same value as s, or to its elements.
func sameNames(s *jsonschema.Schema) []*jsonschema.Schema {
	related := schemasIn(s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.AllOf, s.AnyOf, s.OneOf,
		s.Items, s.Items2020, s.PrefixItems, s.AdditionalItems, s.UnevaluatedItems, s.Contains)
	if s.DynamicRef != nil {
		related = append(related, s.DynamicRef.Ref)
	}
	related = slices.AppendSeq(related, maps.Values(s.DependentSchemas))
	return append(related, schemasIn(slices.Collect(maps.Values(s.Dependencies))...)...)
}

// alwaysApplied returns the schemas that apply whenever s does.
func alwaysApplied(s *jsonschema.Schema) []*jsonschema.Schema {
	return schemasIn(s.Ref, s.AllOf)
}

// schemasIn picks the schemas out of fields that the library types as any.
func schemasIn(fields ...any) (found []*jsonschema.Schema) {
	for _, field := range fields {
		switch field := field.(type) {
		case *jsonschema.Schema:
			if field != nil {
				found = append(found, field)
			}
		case []*jsonschema.Schema:
			found = append(found, field...)
		}
	}
	return found
}

func closure(root *jsonschema.Schema, related func(*jsonschema.Schema) []*jsonschema.Schema) []*jsonschema.Schema {
	all := schemasIn(root)
	for i := 0; i < len(all); i++ {
		all = union(all, related(all[i]))
	}
	return all
}

// guaranteed returns the schemas of the field at path, or nil unless every value
// that fits all the schemas has that field, with a type.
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
