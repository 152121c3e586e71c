package checks

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
)

const (
	useOneType = "add or drop quotes, or convert a value with string(), double() or timestamp()"
	maxChoices = 12
	// maxNesting ends the comparison of two recursive schemas.
	maxNesting = 8
)

// mirrored gives each comparison with its operands swapped.
var mirrored = map[string]string{
	operators.Equals: operators.Equals, operators.NotEquals: operators.NotEquals,
	operators.Less: operators.Greater, operators.LessEquals: operators.GreaterEquals,
	operators.Greater: operators.Less, operators.GreaterEquals: operators.LessEquals,
}

// A side is one operand of a comparison.
type side struct {
	source string
	*shape
}

func (s side) member(members *shape) side { return side{"a member of " + s.source, members} }

// compare refuses a comparison that always gives the same answer.
func (t *typeChecker) compare(expr ast.Expr, operands []ast.Expr, args []*shape) {
	if len(args) != 2 {
		return
	}
	name := expr.AsCall().FunctionName()
	sides := func() (a, b side) { return side{t.source(operands[0]), args[0]}, side{t.source(operands[1]), args[1]} }
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		t.checkContradiction(name, operands)
	case operators.Equals, operators.NotEquals:
		a, b := sides()
		t.checkEquality(a, b, 0)
	case operators.In:
		if a, b := sides(); a.literal && a.kinds == stringKind && b.kinds&^nullKind == objectKind && b.at(everyKey).may(stringKind) {
			for _, key := range a.sorted() {
				t.field(operands[1], b.shape, key.(string))
			}
		} else {
			t.checkEquality(a, b.member(membersOf(b.shape)), 0)
		}
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if cause := cmp.Or(constantOrdering(name, args[0], args[1]), constantOrdering(mirrored[name], args[1], args[0])); cause != "" {
			t.refuse("%s %s", t.source(expr), cause)
		}
	case overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches:
		a, b := sides()
		t.checkTextTest(name, a, b)
	}
	if mirrored[name] != "" || name == operators.Subtract {
		for i, arg := range args {
			if arg.numberRange != nil && arg.numberRange.seconds {
				t.seconds[expr.ID()] = 1 - i
			}
		}
	}
}

func (t *typeChecker) checkEquality(a, b side, nesting int) {
	common := a.kinds & b.kinds
	switch isNull := a.kinds == nullKind || b.kinds == nullKind; {
	case a.kinds == 0 || b.kinds == 0 || isNull && (a.fromData || b.fromData || common != 0):
	case isNull:
		t.refuse("%s is %s and %s is %s, so they are never equal; test for a missing field with has()", a.source, a.kinds, b.source, b.kinds)
	case common&^nullKind == 0:
		t.refuse("%s is %s and %s is %s, so they are never equal; %s", a.source, a.kinds, b.source, b.kinds, useOneType)
	case common&^nullKind == listKind && nesting < maxNesting:
		t.checkEquality(a.member(a.at(everyElement)), b.member(b.at(everyElement)), nesting+1)
	case !t.canOccur(a, b) || !t.canOccur(b, a):
	case !a.literal && !b.literal && both(a.shape, b.shape).kinds == 0:
		t.refuse("%s and %s have no value in common, so they are never equal", a.source, b.source)
	}
}

// canOccur refuses a literal that subject can never be, and reports whether there was none.
func (t *typeChecker) canOccur(subject, written side) bool {
	if subject.literal || !written.literal && (!written.fromData || subject.numberRange == nil) {
		return true
	}
	for _, value := range written.sorted() {
		switch {
		case subject.admits(value) || subject.fromData && value == nil:
			continue
		case !subject.may(kindOf(value)):
			t.refuse("%s is %s, so it is never %s; %s", subject.source, subject.kinds, formatScalar(value), useOneType)
		default:
			t.refuse("%s is never %s; %s", subject.source, formatScalar(value), cmp.Or(subject.hint, choices(subject.sorted())))
		}
		return false
	}
	return true
}

// checkTextTest refuses a prefix, suffix, substring or pattern that no possible string has.
func (t *typeChecker) checkTextTest(function string, subject, against side) {
	if !against.literal || against.kinds != stringKind || subject.literal {
		return
	}
	for _, value := range against.sorted() {
		text := value.(string)
		if cause := PatternMistake(text); function == overloads.Matches && cause != "" {
			t.refuse("%s", cause)
		} else if function != overloads.Matches && subject.caseChanged && !subject.accepts(text) {
			t.refuse("%s.%s(%q) is never true; %s", subject.source, function, text, subject.hint)
		}
		pattern, err := regexp.Compile(patternOf(function, text))
		passes := func(value any) bool {
			text, ok := value.(string)
			return ok && pattern.MatchString(text)
		}
		if err == nil && subject.listed&stringKind != 0 && !slices.ContainsFunc(subject.sorted(), passes) {
			t.refuse("%s.%s(%q) is never true; %s", subject.source, function, text, choices(subject.sorted()))
		}
	}
}

// A test compares something with a literal.
type test struct {
	operator string
	value    any
}

// checkContradiction refuses tests of one value that, joined by && or ||, always give the same answer.
func (t *typeChecker) checkContradiction(operator string, operands []ast.Expr) {
	tests := map[string][]test{}
	for operands = slices.Clone(operands); len(operands) > 0; operands = operands[1:] {
		switch call := operands[0].AsCall(); {
		case call.FunctionName() == operator:
			operands = append(operands, call.Args()...)
		case mirrored[call.FunctionName()] != "":
			name, subject, literal := call.FunctionName(), call.Args()[0], call.Args()[1]
			if subject.Kind() == ast.LiteralKind {
				name, subject, literal = mirrored[name], literal, subject
			}
			// A source that was cut short may be that of another value.
			if source := t.source(subject); literal.Kind() == ast.LiteralKind && kindOf(literal.AsLiteral())&(numberKind|stringKind) != 0 && len(source) < maxShownRunes {
				tests[source] = append(tests[source], test{name, scalar(literal.AsLiteral())})
			}
		}
	}
	isOr := operator == operators.LogicalOr
	for _, source := range slices.Sorted(maps.Keys(tests)) {
		switch {
		case !someTestAlwaysGives(tests[source], isOr):
		case isOr:
			t.refuse("every value of %s passes one of the tests that || joins; join them with &&, or correct them", source)
		default:
			t.refuse("no value of %s passes all the tests that && joins; join them with ||, or correct them", source)
		}
	}
}

// someTestAlwaysGives reports whether, for every value, one of the tests gives the answer.
// Answers change only at the tests' own values, so it tries those and their neighbours.
func someTestAlwaysGives(tests []test, answer bool) bool {
	var samples []any
	for _, test := range tests {
		switch value := test.value.(type) {
		case string:
			samples = append(samples, "", value, value+"\x00")
		case float64:
			samples = append(samples, math.Nextafter(value, math.Inf(-1)), value, math.Nextafter(value, math.Inf(1)))
			if math.Abs(value) >= 1<<53 {
				return false // Its neighbours are not the next whole numbers.
			}
		}
	}
	return !slices.ContainsFunc(samples, func(sample any) bool {
		return !slices.ContainsFunc(tests, func(test test) bool {
			return kindOf(sample) == kindOf(test.value) && holds(test.operator, sample, test.value) == answer
		})
	})
}

func holds(operator string, a, b any) bool {
	switch order := compareScalars(a, b); operator {
	case operators.Equals:
		return order == 0
	case operators.NotEquals:
		return order != 0
	case operators.Less:
		return order < 0
	case operators.LessEquals:
		return order <= 0
	case operators.Greater:
		return order > 0
	default:
		return order >= 0
	}
}

func compareScalars(a, b any) int {
	if order := cmp.Compare(kindOf(a), kindOf(b)); order != 0 {
		return order
	}
	if number, ok := a.(float64); ok {
		return cmp.Compare(number, b.(float64))
	}
	return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

func (s *shape) sorted() []any { return slices.SortedFunc(maps.Keys(s.values), compareScalars) }

func formatScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(shortened(value))
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// choices lists the names or values that could stand in place of a wrong one.
func choices[T any](values []T) string {
	if len(values) == 0 {
		return "there are none to choose from"
	}
	var asText []string
	for _, value := range values[:min(len(values), maxChoices)] {
		asText = append(asText, formatScalar(value))
	}
	if more := len(values) - maxChoices; more > 0 {
		asText = append(asText, fmt.Sprintf("and %d more", more))
	}
	return "use one of " + strings.Join(asText, ", ")
}
