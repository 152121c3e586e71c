package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// JSON Schema lets a keyword pass whatever is not of its type: "maximum" passes "9000".
// So each subschema is checked against what is known of the value wherever it is applied.

// keywordType gives the one type of value that a keyword looks at.
var keywordType = func() map[string]string {
	byKeyword := map[string]string{}
	for name, keywords := range map[string]string{
		"string": `format maxLength minLength pattern`,
		"number": `exclusiveMaximum exclusiveMinimum maximum minimum multipleOf`,
		"array":  `additionalItems contains items maxContains maxItems minContains minItems prefixItems unevaluatedItems uniqueItems`,
		"object": `additionalProperties dependencies dependentRequired dependentSchemas maxProperties minProperties
			patternProperties properties propertyNames required unevaluatedProperties`,
	} {
		for keyword := range strings.FieldsSeq(keywords) {
			byKeyword[keyword] = name
		}
	}
	return byKeyword
}()

type constraintChecker struct {
	*keywordChecker
	shapes   schemaShapes
	followed map[reference]bool
}

// A reference is followed once for each set of types that reaches it, so that a recursive schema ends.
type reference struct {
	from  *jsonschema.Schema
	kinds kindSet
}

// checkConstraints returns the shape of the payloads that fit root.
func (c *keywordChecker) checkConstraints(root *jsonschema.Schema) *shape {
	checker := constraintChecker{c, schemaShapes{}, map[reference]bool{}}
	checker.apply(root, anyObject, false)
	return both(anyObject, checker.shapes.of(root))
}

// apply checks s against what is known of the value that it is applied to. Under "if" or "not", s is a
// condition: it tests the value and does not constrain it.
func (c constraintChecker) apply(s *jsonschema.Schema, outer *shape, condition bool) {
	if s == nil {
		return
	}
	value := both(outer, c.shapes.of(s))
	if value.kinds == 0 {
		value = c.shapes.of(s)
	}
	c.checkTypes(s, value)
	if condition {
		c.checkFields(s, outer, "properties", slices.Sorted(maps.Keys(s.Properties)))
		c.checkFields(s, outer, "required", s.Required)
	}
	c.checkRequired(s, value)
	c.checkFields(s, value, "dependentRequired", slices.Sorted(maps.Keys(s.DependentRequired)))
	c.checkFields(s, value, "dependentSchemas", slices.Sorted(maps.Keys(s.DependentSchemas)))
	c.checkFields(s, value, "dependencies", slices.Sorted(maps.Keys(s.Dependencies)))

	if way := (reference{s, value.kinds}); s.Ref != nil && !c.followed[way] {
		c.followed[way] = true
		c.apply(s.Ref, value, false)
	}
	c.apply(s.If, value, true)
	c.apply(s.Not, value, true)
	c.apply(s.Then, both(value, c.shapes.of(s.If)), condition)
	for _, branch := range schemasIn(append(inOrder(s.Dependencies), s.Else, s.AllOf, s.AnyOf, s.OneOf, inOrder(s.DependentSchemas))...) {
		c.apply(branch, value, condition)
	}
	c.apply(s.PropertyNames, anyString, false)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		c.apply(s.Properties[name], value.at(field(name)), condition)
	}
	patterned := slices.SortedFunc(maps.Values(s.PatternProperties), func(a, b *jsonschema.Schema) int { return strings.Compare(a.Location, b.Location) })
	for _, member := range schemasIn(patterned, s.AdditionalProperties, s.UnevaluatedProperties) {
		c.apply(member, value.at(everyField), condition)
	}
	for _, element := range schemasIn(s.Items, s.Items2020, s.PrefixItems, s.AdditionalItems, s.UnevaluatedItems, s.Contains) {
		c.apply(element, value.at(everyElement), condition)
	}
}

func inOrder[T any](members map[string]T) (values []T) {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		values = append(values, members[key])
	}
	return values
}

func (c constraintChecker) checkTypes(s *jsonschema.Schema, value *shape) {
	source := c.sourceOf(s)
	unchecked := value.kinds &^ value.listed &^ nullKind
	for keyword := range source.keywords {
		unchecked &^= schemaKinds[keywordType[keyword]]
	}
	for _, keyword := range slices.Sorted(maps.Keys(source.keywords)) {
		switch name := keywordType[keyword]; {
		case name == "" || value.kinds == 0:
		case !value.may(schemaKinds[name]):
			c.fail(extend(source.at, keyword), fmt.Sprintf(
				`has no effect on %s, since it checks only a value of type %s; for the members of a list, put it under "items"`, value.kinds, name))
		case unchecked != 0:
			c.fail(extend(source.at, keyword), fmt.Sprintf(
				`has no effect unless the value is of type %s, and nothing says that it is; add "type": %[1]q, or give each type a branch of an "anyOf"`, name))
			return
		}
	}
}

// checkFields refuses keys that a closed schema neither names nor lets the value have.
func (c constraintChecker) checkFields(s *jsonschema.Schema, value *shape, keyword string, names []string) {
	for _, name := range names {
		if value.may(objectKind) && value.at(field(name)).kinds == 0 && !slices.Contains(value.fields, name) {
			c.fail(extend(c.sourceOf(s).at, keyword), fmt.Sprintf("names the field %q, which the schema does not allow; %s", name, choices(value.fields)))
		}
	}
}

func (c constraintChecker) checkRequired(s *jsonschema.Schema, value *shape) {
	if c.sourceOf(s).keywords["properties"] == nil {
		c.checkFields(s, value, "required", s.Required)
		return
	}
	for _, name := range s.Required {
		_, named := slices.BinarySearch(value.fields, name)
		if kinds := value.at(field(name)).kinds; !named && (kinds == 0 || kinds == jsonKinds) {
			c.fail(extend(c.sourceOf(s).at, "required"), fmt.Sprintf(`names the field %q, which "properties" lacks; add it there, or %s`, name, choices(value.fields)))
		}
	}
}
