package checks

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	schemaURL = "writ:///schema"

	// A payload can break a schema in as many ways as it has values.
	maxSchemaReasons = 5
)

// schema is a capability's compiled payload schema.
type schema struct {
	full  *jsonschema.Schema
	plain *plainSchema // nil unless the schema is that simple
}

func compileSchema(document any, path []string) (*schema, error) {
	if err := checkKeywords(document, path); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, &Error{path, err.Error()}
	}
	full, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, &Error{path, "not a valid JSON Schema: " + strings.Join(strings.Fields(err.Error()), " ")}
	}
	return &schema{full, newPlainSchema(document)}, nil
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself; copy the definition into $defs")
}

// validate returns the reasons why payload does not fit, without any of its values.
func (s *schema) validate(payload map[string]any) []string {
	if s.plain != nil && s.plain.accepts(payload) {
		return nil
	}
	err := s.full.Validate(payload)
	if err == nil {
		return nil
	}
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return []string{"The payload could not be checked against its schema."}
	}
	reasons := appendViolations(nil, invalid)
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	if more := len(reasons) - maxSchemaReasons; more > 0 {
		reasons = append(reasons[:maxSchemaReasons:maxSchemaReasons], fmt.Sprintf("schema: and %d more.", more))
	}
	return reasons
}

func appendViolations(reasons []string, err *jsonschema.ValidationError) []string {
	switch err.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		if len(err.Causes) > 0 {
			for _, cause := range err.Causes {
				reasons = appendViolations(reasons, cause)
			}
			return reasons
		}
	}
	field := strings.Join(append([]string{"payload"}, err.InstanceLocation...), ".")
	return append(reasons, fmt.Sprintf("schema: %.100q %s.", field, expectation(err.ErrorKind)))
}

// expectation words a violation from the schema's side: the library's own messages quote the payload.
func expectation(violation jsonschema.ErrorKind) string {
	switch v := violation.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(v.Want, " or "), v.Got)
	case *kind.Required:
		return fmt.Sprintf("must have the fields %q", v.Missing)
	case *kind.AdditionalProperties:
		return fmt.Sprintf("must not have the field %.100q", slices.Min(v.Properties))
	case *kind.Enum:
		return fmt.Sprintf("must be one of %v", v.Want)
	case *kind.Const:
		return fmt.Sprintf("must be %v", v.Want)
	case *kind.Pattern:
		return fmt.Sprintf("must match %q", v.Want)
	case *kind.Format:
		return "must have the format " + v.Want
	case *kind.Minimum:
		return "must be at least " + decimal(v.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(v.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", v.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", v.Want)
	}
	if keyword := violation.KeywordPath(); len(keyword) > 0 {
		return fmt.Sprintf("does not satisfy %q", keyword[0])
	}
	return "is not allowed"
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

var (
	schemaKeywords = strings.Fields(`additionalItems additionalProperties allOf anyOf contains contentSchema else if items
		not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	schemaMapKeywords = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	valueKeywords     = strings.Fields(`$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref
		$schema $vocabulary const contentEncoding contentMediaType default dependentRequired deprecated description enum
		examples exclusiveMaximum exclusiveMinimum format maxContains maxItems maxLength maxProperties maximum minContains
		minItems minLength minProperties minimum multipleOf pattern readOnly required title type uniqueItems writeOnly`)
)

// checkKeywords refuses unknown keywords, which JSON Schema ignores: "require" would require nothing.
func checkKeywords(document any, path []string) (err error) {
	switch document := document.(type) {
	case []any:
		for i, element := range document {
			err = errors.Join(err, checkKeywords(element, extend(path, strconv.Itoa(i))))
		}
	case map[string]any:
		for _, keyword := range slices.Sorted(maps.Keys(document)) {
			at := extend(path, keyword)
			switch {
			case slices.Contains(schemaKeywords, keyword):
				err = errors.Join(err, checkKeywords(document[keyword], at))
			case slices.Contains(schemaMapKeywords, keyword):
				members, _ := document[keyword].(map[string]any)
				for _, name := range slices.Sorted(maps.Keys(members)) {
					err = errors.Join(err, checkKeywords(members[name], extend(at, name)))
				}
			case !slices.Contains(valueKeywords, keyword) && !strings.HasPrefix(keyword, "x-"):
				err = errors.Join(err, &Error{at, `unknown JSON Schema keyword; start one of your own with "x-"`})
			}
		}
	}
	return err
}
