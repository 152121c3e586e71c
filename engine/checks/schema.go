package checks

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"sync"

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
	full       *jsonschema.Schema // for reading; validators do the validating
	shape      *shape             // for compiling only, since reading it fills it in
	path       []string
	brief      bool
	document   map[string]any
	validators sync.Pool
}

func compileSchema(document map[string]any, path []string) (*schema, []*Error) {
	keywords := checkKeywords(document, path)
	if keywords.mistakes != nil {
		return nil, keywords.mistakes
	}
	full, err := compileDocument(document, nil)
	if err != nil {
		return nil, []*Error{{path, "not a valid JSON Schema: " + strings.Join(strings.Fields(err.Error()), " ")}}
	}
	keywords.checkReferences(full)
	if keywords.mistakes != nil {
		return nil, keywords.mistakes
	}
	payload := keywords.checkConstraints(full)
	return &schema{full: full, shape: payload, path: path, brief: isBrief(document), document: document}, keywords.mistakes
}

// isBrief reports whether a valid schema looks at each value once, and only at its type and keys.
func isBrief(document any) bool {
	keywords, _ := document.(map[string]any)
	for keyword, value := range keywords {
		var inner []any
		switch keyword {
		case "title", "description", "$comment", "default", "examples", "required", "type":
		case "items", "additionalProperties":
			inner = []any{value}
		case "properties":
			properties, _ := value.(map[string]any)
			inner = slices.Collect(maps.Values(properties))
		default:
			return false
		}
		if slices.ContainsFunc(inner, func(schema any) bool { return !isBrief(schema) }) {
			return false
		}
	}
	return true
}

func compileDocument(document any, patterns jsonschema.RegexpEngine) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(patterns)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself; copy the definition into $defs")
}

// validate returns the reasons why the payload does not fit, without any of its values.
func (s *schema) validate(run *evaluation) []string {
	v, pooled := s.validators.Get().(*validator)
	var err error
	if !pooled {
		v, err = newValidator(s.document)
	}
	if err == nil {
		defer s.validators.Put(v)
		err = v.validate(run)
	}
	if err == nil {
		return nil
	}
	if safe, ok := errors.AsType[safeError](err); ok {
		return []string{fmt.Sprintf("schema: %v.", safe)}
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []string{"The payload could not be checked against its schema."}
	}
	reasons := appendViolations(nil, invalid)
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	omitted := reasons[0] == ""
	if omitted {
		reasons = reasons[1:]
	}
	switch more := len(reasons) - maxSchemaReasons; {
	case len(reasons) == 0:
		return []string{"schema: the payload does not fit."}
	case more > 0 && omitted:
		return append(reasons[:maxSchemaReasons:maxSchemaReasons], fmt.Sprintf("schema: and at least %d more.", more))
	case more > 0:
		return append(reasons[:maxSchemaReasons:maxSchemaReasons], fmt.Sprintf("schema: and %d more.", more))
	}
	return reasons
}

// appendViolations adds an empty reason for errOmitted.
func appendViolations(reasons []string, err *jsonschema.ValidationError) []string {
	if err == errOmitted {
		return append(reasons, "")
	}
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

// expectation says what the schema wants. The library's own messages would quote the payload.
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
		return "must be at least " + formatRat(v.Want)
	case *kind.Maximum:
		return "must be at most " + formatRat(v.Want)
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

func formatRat(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
