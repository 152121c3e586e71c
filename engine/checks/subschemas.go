package checks

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// sameValueOrElement returns the schemas that may apply to the same value as s, or to its elements.
func sameValueOrElement(s *jsonschema.Schema) []*jsonschema.Schema {
	return schemasIn(sameValue(s), s.Items, s.Items2020, s.PrefixItems, s.AdditionalItems, s.UnevaluatedItems, s.Contains)
}

// sameValue returns the schemas that may apply to the same value as s.
func sameValue(s *jsonschema.Schema) []*jsonschema.Schema {
	return schemasIn(append(slices.Collect(maps.Values(s.Dependencies)),
		s.Ref, s.Not, s.If, s.Then, s.Else, s.AllOf, s.AnyOf, s.OneOf, slices.Collect(maps.Values(s.DependentSchemas)))...)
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

// closure returns root and every schema that can be reached from it through related.
func closure(root *jsonschema.Schema, related func(*jsonschema.Schema) []*jsonschema.Schema) []*jsonschema.Schema {
	all := schemasIn(root)
	for i := 0; i < len(all); i++ {
		all = union(all, related(all[i]))
	}
	return all
}

// subschemas returns root and every schema that it may apply.
func subschemas(root *jsonschema.Schema) []*jsonschema.Schema {
	return closure(root, directSubschemas)
}

func directSubschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	return schemasIn(sameValueOrElement(s), s.PropertyNames, s.AdditionalProperties, s.UnevaluatedProperties,
		slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)))
}
