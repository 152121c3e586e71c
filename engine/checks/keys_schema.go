package checks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaKeys caches known keys by the locations of their schemas, so that a recursive schema ends.
type schemaKeys map[string]*knownKeys

// of returns the keys that the schemas of one place name, on any of their branches.
func (done schemaKeys) of(roots ...*jsonschema.Schema) *knownKeys {
	byLocation := map[string]*jsonschema.Schema{}
	for _, root := range roots {
		for _, s := range closure(root, sameValueOrElement) {
			byLocation[s.Location] = s
		}
	}
	locations := slices.Sorted(maps.Keys(byLocation))
	id := strings.Join(locations, "\x00")
	if n, ok := done[id]; ok {
		return n
	}
	n := &knownKeys{}
	done[id] = n
	members := map[string][]*jsonschema.Schema{}
	var others []*jsonschema.Schema
	for _, location := range locations {
		s := byLocation[location]
		for _, key := range namedKeys(s) {
			members[key] = slices.Clip(members[key]) // It is named, whether or not it has a schema.
		}
		for key, member := range s.Properties {
			members[key] = append(members[key], member)
		}
		for i, value := range listedValues(s) {
			addConstants(members, fmt.Sprint(location, "/", i), value)
		}
		for _, pattern := range keyPatterns(s) {
			n.match(pattern)
		}
		others = slices.Concat(others, slices.Collect(maps.Values(s.PatternProperties)), schemasIn(s.AdditionalProperties, s.UnevaluatedProperties))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		n.name(key, done.of(members[key]...))
	}
	if len(others) > 0 {
		n.each = done.of(others...)
	}
	return n
}

func listedValues(s *jsonschema.Schema) (values []any) {
	if s.Enum != nil {
		values = slices.Clip(s.Enum.Values)
	}
	if s.Const != nil {
		values = append(values, *s.Const)
	}
	return values
}

// addConstants gives each member of the objects in a constant a schema of its own.
func addConstants(members map[string][]*jsonschema.Schema, location string, value any) {
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			addConstants(members, fmt.Sprint(location, "/", i), element)
		}
	case map[string]any:
		for key, member := range value {
			members[key] = append(members[key], &jsonschema.Schema{Location: location + strconv.Quote(key), Const: &member})
		}
	}
}

// keyPatterns returns the patterns that a caller could get past by changing a key's case.
func keyPatterns(s *jsonschema.Schema) (patterns []string) {
	for pattern := range s.PatternProperties {
		patterns = append(patterns, pattern.String())
	}
	for _, rule := range closure(s.PropertyNames, sameValueOrElement) {
		for _, condition := range slices.Concat(closure(rule.Not, sameValueOrElement), closure(rule.If, sameValueOrElement)) {
			if condition.Pattern != nil {
				patterns = append(patterns, condition.Pattern.String())
			}
		}
	}
	slices.Sort(patterns)
	return patterns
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
	for _, rule := range closure(s.PropertyNames, sameValueOrElement) {
		for _, value := range listedValues(rule) {
			if key, ok := value.(string); ok {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
