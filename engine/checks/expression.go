package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
)

// An expression is compiled CEL.
type expression struct {
	source  string
	path    []string // of its step
	tree    *ast.AST
	program cel.Program
	// tracking gives a slower program that keeps the value of each part, for explanations.
	tracking func() (cel.Program, error)
	// paths gives the variable of that name, if the expression reads it.
	paths *expression
	// shapes holds what was known of each part at load.
	shapes map[int64]*shape
	// loops says that the work is not bounded by one pass over the payload, so it needs a timer.
	loops bool
	// costly says that it loops, or calls something other than an operator or one of briefFunctions.
	costly bool
	// remembers says that it reads a fact.
	remembers bool
	// words are the field names and strings in the source, which an error may repeat.
	words []string
}

// environment declares every variable. Which of them an expression may read is up to its [scope].
func environment() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("amount", cel.IntType),
		cel.Variable("capability", cel.StringType),
		cel.Variable("data", object),
		cel.Variable("paths", cel.ListType(cel.StringType)),
		cel.Variable("payload", object),
		cel.Variable("preconditions", object),
		cel.Variable("result", cel.DynType),
		cel.Variable("resource", cel.StringType),
		cel.Variable("requester", object),
		cel.Variable("now", cel.TimestampType),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(),
		declareFactFunction(seenFunction, cel.BoolType),
		declareFactFunction(factFunction, cel.DynType),
		cel.Function("pathWithin", cel.Overload("path_within", []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType,
			cel.BinaryBinding(func(name, root ref.Val) ref.Val {
				within, err := PathWithin(string(name.(types.String)), string(root.(types.String)))
				if err != nil {
					return types.WrapErr(err)
				}
				return types.Bool(within)
			}))),
	)
}

// A want is what an expression must be able to give.
type want struct {
	kinds, elements kindSet
	name            string
}

var (
	wantBoolean = want{kinds: booleanKind, name: "a boolean"}
	wantNumber  = want{kinds: numberKind, name: "a number"}
	wantValue   = want{allKinds, allKinds, "a value"}
	wantPaths   = want{stringKind | listKind, stringKind, "a string or a list of strings"}
)

// mistake describes a result that can never be what is wanted.
func (w want) mistake(result *shape) string {
	switch elements := result.at(everyElement); {
	case result.kinds != 0 && !result.may(w.kinds):
		return fmt.Sprintf("CEL must give %s, but gives %s", w.name, result.kinds)
	case result.kinds&w.kinds == listKind && elements.kinds != 0 && !elements.may(w.elements):
		return fmt.Sprintf("CEL must give %s, but gives a list in which each member is %s", w.name, elements.kinds)
	}
	return ""
}

// expression compiles CEL for the scope's capability, with some variables beside those that all have.
func (s *scope) expression(source string, path []string, wanted want, extra bindings) *expression {
	checked, issues := s.env.Compile(source)
	if issues.Err() != nil {
		for _, issue := range issues.Errors() {
			s.fail(path, "CEL does not compile, at column %d: %s", issue.Location.Column()+1, issue.Message)
		}
		return nil
	}
	tree := checked.NativeRep()
	t := &typeChecker{scope: s, tree: tree, shapes: map[int64]*shape{}, seconds: map[int64]int{}}
	result := t.of(tree.Expr(), extra)
	t.mistakes = append(t.mistakes, wanted.mistake(result))
	e := &expression{source: source, path: path, tree: tree, shapes: t.shapes, remembers: len(t.facts) > 0}
	for _, read := range t.facts {
		read.path = path
		s.reads = append(s.reads, read)
	}
	if t.readsPaths {
		e.paths = s.paths
	}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(expr ast.Expr) {
		e.note(expr)
		t.mistakes = append(t.mistakes, cmp.Or(literalMistake(expr.AsCall()), truncationMistake(tree, expr)))
	}))
	for _, cause := range t.mistakes {
		if cause != "" {
			m := s.fail(path, "%s", cause)
			m.capabilities, m.served = union(m.capabilities, []string{strconv.Quote(s.name)}), len(s.entry.served)
		}
	}
	s.capability.trace(e)
	s.capability.costly = s.capability.costly || e.costly
	env, seconds := s.env, t.seconds
	// Loops are stopped by the time limit. CEL's cost limit would not do: counting
	// the cost of one pass over a list takes time quadratic in its length.
	plan := func(options cel.EvalOption) (cel.Program, error) {
		return env.Program(checked, overrideCalls(env, seconds), cel.EvalOptions(cel.OptOptimize, options), cel.InterruptCheckFrequency(1))
	}
	e.tracking = sync.OnceValues(func() (cel.Program, error) { return plan(cel.OptTrackState) })
	var err error
	if e.program, err = plan(0); err != nil {
		s.fail(path, "CEL does not compile: %v", err)
	}
	return e
}

var briefFunctions = []string{
	operators.Conditional, operators.Index, "size", "startsWith", "endsWith", "pathWithin", "int", "double", "string", seenFunction, factFunction,
}

// note records what one part of the expression costs, and the words in it.
func (e *expression) note(expr ast.Expr) {
	switch expr.Kind() {
	case ast.ComprehensionKind:
		e.loops, e.costly = true, true
	case ast.CallKind:
		name := expr.AsCall().FunctionName()
		if _, isOperator := operators.FindReverse(name); !isOperator && !slices.Contains(briefFunctions, name) {
			e.costly = true
		}
	case ast.SelectKind:
		e.words = append(e.words, expr.AsSelect().FieldName())
	default:
		if text, ok := expr.AsLiteral().(types.String); ok {
			e.words = append(e.words, string(text))
		}
	}
}

// literalMistake describes a time zone or a root that CEL accepts although it cannot be meant.
func literalMistake(call ast.CallExpr) string {
	if strings.HasPrefix(call.FunctionName(), "get") && len(call.Args()) == 1 {
		if zone, ok := call.Args()[0].AsLiteral().(types.String); ok {
			return zoneMistake(string(zone))
		}
	} else if call.FunctionName() == "pathWithin" {
		if root, ok := call.Args()[1].AsLiteral().(types.String); ok {
			if err := CheckRoot(string(root)); err != nil {
				return fmt.Sprintf("pathWithin can place no path against %q: %v", root, err)
			}
		}
	}
	return ""
}

func zoneMistake(zone string) string {
	if zone == "Local" {
		return `the time zone "Local" differs from machine to machine; name one, such as "Europe/Paris"`
	}
	// With a colon it is an offset, such as "+05:30".
	if _, err := time.LoadLocation(zone); err != nil && !strings.Contains(zone, ":") {
		return fmt.Sprintf(`there is no time zone %q; name one such as "Europe/Paris"`, zone)
	}
	return ""
}
