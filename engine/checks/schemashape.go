package checks

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaShapes holds the shapes worked out so far.
type schemaShapes map[*jsonschema.Schema]*shape

// of returns the shape of the values that fit s, which may be nil.
func (done schemaShapes) of(s *jsonschema.Schema) *shape {
	switch {
	case s == nil:
		return anyJSON
	case done[s] != nil:
		return done[s]
	case s.Bool != nil && !*s.Bool:
		return nothing
	}
	done[s] = anyJSON // For a schema that leads back to itself.
	own := &shape{kinds: jsonKinds, fields: slices.Sorted(maps.Keys(s.Properties)), parts: func(p part) *shape { return done.part(s, p) }}
	if s.Types != nil {
		own.kinds = 0
		for _, name := range s.Types.ToStrings() {
			own.kinds |= schemaKinds[name]
		}
	}
	all := append(done.each(alwaysApplied(s)), own)
	if s.Enum != nil {
		all = append(all, oneOf(s.Enum.Values...))
	}
	if s.Const != nil {
		all = append(all, oneOf(*s.Const))
	}
	for _, branches := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		if len(branches) > 0 {
			all = append(all, either(done.each(branches)...))
		}
	}
	if s.If != nil {
		all = append(all, either(both(done.of(s.If), done.of(s.Then)), done.of(s.Else)))
	}
	done[s] = both(all...)
	return done[s]
}

func (done schemaShapes) each(schemas []*jsonschema.Schema) (shapes []*shape) {
	for _, s := range schemas {
		shapes = append(shapes, done.of(s))
	}
	return shapes
}

// rest returns the shape under a keyword such as additionalProperties, which the library holds as a schema or
// a boolean.
func (done schemaShapes) rest(keyword any) *shape {
	if keyword == false {
		return nothing
	}
	s, _ := keyword.(*jsonschema.Schema)
	return done.of(s)
}

// part returns the shape of a field or element by the keywords of s alone, without the schemas that s refers
// to.
func (done schemaShapes) part(s *jsonschema.Schema, p part) *shape {
	switch p {
	case everyKey:
		return both(anyString, done.of(s.PropertyNames))
	case everyField:
		named := slices.AppendSeq(slices.Collect(maps.Values(s.Properties)), maps.Values(s.PatternProperties))
		return either(append(done.each(named), done.rest(s.AdditionalProperties))...)
	case everyElement:
		if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
			return either(append(done.each(tuple), done.rest(s.AdditionalItems))...)
		}
		return either(append(done.each(s.PrefixItems), both(done.rest(s.Items), done.of(s.Items2020)))...)
	}
	namesIt := func(other *jsonschema.Schema) bool {
		return fieldSchemas(other, p.name) != nil || other.AdditionalProperties != nil || other != s && other.UnevaluatedProperties != nil
	}
	switch schemas := fieldSchemas(s, p.name); {
	case !done.of(s.PropertyNames).admits(p.name):
		return nothing
	case schemas != nil:
		return both(done.each(schemas)...)
	case s.UnevaluatedProperties != nil && !slices.ContainsFunc(closure(s, sameValue), namesIt):
		return done.of(s.UnevaluatedProperties)
	}
	return done.rest(s.AdditionalProperties)
}

// fieldSchemas returns the schemas that s has for a field by its name.
func fieldSchemas(s *jsonschema.Schema, name string) []*jsonschema.Schema {
	schemas := schemasIn(s.Properties[name])
	for pattern, member := range s.PatternProperties {
		if pattern.MatchString(name) {
			schemas = append(schemas, member)
		}
	}
	return schemas
}
