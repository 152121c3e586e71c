package checks

import (
	"encoding/json"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	// A validation may apply each subschema to each value once, and take this many steps more.
	// Only a schema that reaches one value by many ways, as a recursive oneOf does, needs them.
	spareSteps = 50_000
	// maxOpen bounds the widths of the values under validation at one time, which the library may index.
	maxOpen = 1_000_000
	// maxKept bounds the violations that are remembered in detail, each counted with its value's width.
	maxKept = 10_000
	// untimedWork spares a small payload the cost of a timer.
	untimedWork = 100

	errTooComplex safeError = "the payload is too deep or too large for its schema; send a simpler one"
)

// errOmitted replaces the violations after the first maxKept.
var errOmitted = &jsonschema.ValidationError{ErrorKind: &kind.FalseSchema{}}

// A validator is a copy of a schema with a guard around each subschema, since the library has
// neither a context nor limits. The guards share its progress, so it serves one call at a time.
type validator struct {
	root       *jsonschema.Schema
	subschemas int
	progress
}

type progress struct {
	run                         *evaluation
	steps, maxSteps, open, kept int
	// stopped is why validation was cut short. The guards then skip their subschemas, so the library's answer is
	// meaningless.
	stopped error
}

func newValidator(document any) (*validator, error) {
	v := &validator{}
	var err error
	if v.root, err = compileDocument(document, v.compilePattern); err != nil {
		return nil, err
	}
	for _, s := range subschemas(v.root) {
		g := &guard{v, *s, s.UniqueItems}
		g.schema.UniqueItems = false
		*s = jsonschema.Schema{Location: s.Location, Extensions: []jsonschema.SchemaExt{g}}
		v.subschemas++
	}
	return v, nil
}

// validate returns the library's error, or the reason why it was stopped.
func (v *validator) validate(run *evaluation) error {
	v.progress = progress{run: run}
	defer func() { v.progress = progress{} }()
	err := v.root.Validate(run.Action.Payload.Value())
	if v.stopped != nil {
		return v.stopped
	}
	return err
}

// step reports whether the validation may go on.
func (v *validator) step() bool {
	if v.steps++; v.steps == spareSteps {
		v.maxSteps = spareSteps + v.subschemas*countValues(v.run.Action.Payload.Value())
	}
	switch {
	case v.stopped != nil:
	case v.open > maxOpen || v.steps > max(spareSteps, v.maxSteps):
		v.stopped = errTooComplex
	case v.steps+v.open > untimedWork:
		v.stopped = v.run.startTimer().Err()
	}
	return v.stopped == nil
}

func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			count += countValues(element)
		}
	case map[string]any:
		for _, member := range value {
			count += 1 + countValues(member) // propertyNames validates the key.
		}
	}
	return count
}

// width is how many words of a value the library may copy in one step.
func width(value any) int {
	switch value := value.(type) {
	case []any:
		return len(value)
	case map[string]any:
		return len(value)
	case string:
		return len(value) / 16
	}
	return 0
}

// A guard applies one subschema, and counts the work against the validator's bounds.
type guard struct {
	*validator
	schema jsonschema.Schema
	// unique replaces the library's uniqueItems, whose hashes are easily made to collide.
	unique bool
}

func (g *guard) Validate(ctx *jsonschema.ValidatorContext, value any) {
	kept, width := g.kept, width(value)
	g.open += width
	if !g.step() {
		return
	}
	err := ctx.Validate(&g.schema, value, nil)
	g.open -= width
	repeats := err == nil && g.unique && hasRepeats(value)
	switch {
	case err == nil && !repeats:
		g.kept = kept
		return
	case kept >= maxKept:
		ctx.AddErr(errOmitted)
	case repeats:
		ctx.AddError(&kind.UniqueItems{})
	default:
		ctx.AddErr(err)
	}
	g.kept += 1 + width
}

func hasRepeats(value any) bool {
	array, _ := value.([]any)
	seen := map[string]bool{}
	for _, element := range array {
		// A payload has one form for each number, and Marshal sorts keys.
		text, err := json.Marshal(element)
		if err != nil || seen[string(text)] {
			return true
		}
		seen[string(text)] = true
	}
	return false
}

// compilePattern compiles the schema's patterns and, for the format "regex", the payload's.
func (v *validator) compilePattern(source string) (jsonschema.Regexp, error) {
	if v.run != nil && len(source) > maxPatternBytes {
		v.stopped = errLongPattern
		return nil, errLongPattern
	}
	compiled, err := regexp.Compile(source)
	return schemaPattern{compiled, v}, err
}

type schemaPattern struct {
	*regexp.Regexp
	validator *validator
}

func (p schemaPattern) MatchString(text string) bool { return p.validator.run.match(p.Regexp, text) }
