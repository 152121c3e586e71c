package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// An operand is a value and, if it has one, the term that it came from.
type operand struct {
	*value
	term *ast.Term
}

// label prefers the name of the field or the data.
func (o operand) label() string { return cmp.Or(o.name, o.written()) }

func (o operand) written() string {
	source := ""
	if o.term != nil {
		source = sourceAt(o.term.Location)
	}
	return cmp.Or(strings.Join(strings.Fields(source), " "), o.name, "the value")
}

// factor returns the source, in brackets if it needs them to be multiplied.
func (o operand) factor() string {
	if strings.ContainsAny(o.written(), "+-") {
		return "(" + o.written() + ")"
	}
	return o.written()
}

func (o operand) isDefaultOf(other operand) bool {
	return o.only() != nil && slices.ContainsFunc(other.defaults, o.only().Equal)
}

// reportTypeMismatch reports a comparison of two types. A schema's type counts only for its own capability.
func (s *scope) reportTypeMismatch(cause string, sides ...operand) {
	if s.typesTested {
		return
	}
	for _, side := range sides {
		if i := slices.IndexFunc(side.places, func(p place) bool { return p.inPayload() != nil && p.kinds != anyKind }); i >= 0 {
			a, p := s.analysis, side.places[i]
			s.deferred = append(s.deferred, deferredMistake{location: s.expr.Location, subject: cause, direction: eitherWay, cause: func(known constraints) string {
				if with, _ := a.requiring(p, known); with != nil && len(with) == 0 {
					return ""
				}
				return cause
			}})
			return
		}
	}
	s.report(cause)
}

func typeAdvice(a, b operand) string {
	if a.kinds() != stringKind {
		a, b = b, a
	}
	switch {
	case a.kinds() == stringKind && a.isConstant() && b.kinds()&collections == 0:
		return "Leave out the quotes"
	case a.kinds() == stringKind && b.kinds() == numberKind:
		return fmt.Sprintf("Write to_number(%s)", a.written())
	case a.kinds() == stringKind && b.kinds() == booleanKind:
		return `Compare it with "true" or "false", in quotes`
	case (a.kinds()&collections == 0) != (b.kinds()&collections == 0):
		return "To look for a member, use in"
	}
	return "Convert one of them"
}

func neverEqual(a, b *value) bool {
	x, y := a.kinds()&^nullKind, b.kinds()&^nullKind
	return x != 0 && y != 0 && x&y == 0
}

// equal checks a test of equality, and returns what follows if it holds.
func (s *scope) equal(a, b operand) constraints {
	if neverEqual(a.value, b.value) && !a.isDefaultOf(b) && !b.isDefaultOf(a) {
		s.reportTypeMismatch(fmt.Sprintf("%s is %v and %s is %v, so they are never equal. %s", a.label(), a.kinds(), b.label(), b.kinds(), typeAdvice(a, b)), a, b)
	}
	s.checkUnits(a, b)
	return s.oneOf(a, b.value, b.only() != nil).and(s.oneOf(b, a.value, a.only() != nil))
}

// oneOf returns what follows from v being one of the alternatives. All says that the test passes for each of
// them.
func (s *scope) oneOf(v operand, alternatives *value, all bool) constraints {
	s.checkInstant(v, alternatives)
	if v.isConstant() {
		s.checkChoices(v, alternatives)
		return constraints{inexact: !alternatives.isField()}
	}
	s.checkElements(v, alternatives)
	possible := s.checkChoices(v, alternatives)
	among, byData := stringSet{}, false
	if alternatives.isConstant() {
		for _, c := range alternatives.constants {
			among[textOf(c.term)], byData = true, byData || c.isData
		}
	}
	known := constraints{inexact: true, byData: byData}
	if len(v.defaults) > 0 && (len(among) == 0 || slices.ContainsFunc(v.defaults, func(t *ast.Term) bool { return among[textOf(t)] })) {
		return known
	}
	if possible && len(among) > 0 && v.isField() {
		known.among, known.inexact = map[string]stringSet{v.places[0].subject(): among}, !all
	}
	return known.and(provenPresent(v.value))
}

// checkElements checks the elements of an array that is compared with constant arrays.
func (s *scope) checkElements(v operand, alternatives *value) {
	if v.kinds() != arrayKind || !alternatives.isConstant() || alternatives.kinds() != arrayKind {
		return
	}
	if v.fields == nil {
		s.checkChoices(operand{s.membersOf(v.value), v.term}, s.membersOf(alternatives))
	}
	for i := range len(v.fields) {
		if index := ast.InternedTerm(i); v.fields[textOf(index)] != nil {
			s.equal(operand{value: v.fields[textOf(index)]}, operand{value: inConstants(alternatives, literal(index), true)})
		}
	}
}

// provenPresent returns the constraint that a value's fields are present, for a test that no missing one would
// pass.
func provenPresent(v *value) (known constraints) {
	for _, absent := range v.absences {
		known = known.and(presenceOf(absent.name))
	}
	return known
}

// member checks that a value is sought among members or keys, and returns what follows if it is found.
func (s *scope) member(sought, collection operand, members *value, part string) constraints {
	switch {
	case part == "members" && collection.kinds()&^nullKind != 0 && collection.kinds()&collections == 0:
		s.reportTypeMismatch(fmt.Sprintf("%s is %v, which has no members. Use == or contains", collection.label(), collection.kinds()), collection)
	case !neverEqual(sought.value, members):
	case part == "keys" && collection.kinds() == arrayKind:
		s.reportTypeMismatch(fmt.Sprintf("%s is an array, whose keys are numbers. To look for a member, write %s in %[1]s", collection.label(), sought.label()), sought, collection)
	default:
		s.reportTypeMismatch(fmt.Sprintf("%s is %v, and each of the %s of %s is %v, so it is never found. %s", sought.label(), sought.kinds(),
			part, collection.label(), members.kinds(), typeAdvice(sought, operand{members, nil})), sought, operand{members, nil})
	}
	if sought.isConstant() {
		s.checkChoices(operand{members, collection.term}, sought.value)
	}
	known := s.oneOf(sought, members, collection.only() != nil).and(provenPresent(collection.value))
	known.inexact = known.inexact || sought.isConstant()
	return known
}

func (s *scope) order(a, b operand) {
	x, y := a.kinds(), b.kinds()
	if x != 0 && y != 0 && x&y == 0 {
		s.reportTypeMismatch(fmt.Sprintf("%s is %v and %s is %v, so they cannot be ordered. %s", a.label(), x, b.label(), y, typeAdvice(a, b)), a, b)
	} else {
		s.orderConstants(a, b)
		s.orderConstants(b, a)
	}
	s.checkUnits(a, b)
	s.checkInstant(a, b.value)
	s.checkInstant(b, a.value)
	s.deferAbsences(a.absences, y)
	s.deferAbsences(b.absences, x)
}

// orderConstants finds a number in quotes among the bounds of v.
func (s *scope) orderConstants(v, bounds operand) {
	for _, c := range bounds.constants {
		if kindOf(c.term) != stringKind {
			continue
		}
		if v.kinds() == numberKind && len(c.inputKeys) > 0 {
			s.reportTypeMismatch(fmt.Sprintf("%s is a number and %s can be the string %v, so they cannot be ordered. Leave out the quotes", v.label(), bounds.label(), c.term), v)
			return
		}
		if _, err := strconv.ParseUint(textOf(c.term), 10, 64); err == nil && v.kinds() == stringKind && !v.isConstant() {
			s.reportTypeMismatch(fmt.Sprintf(`%s and %v are strings, which are ordered as words are: "10" comes before "9". Compare to_number(%[1]s) with a number`, v.label(), c.term), v)
			return
		}
	}
}

// compare interprets one of Rego's comparisons, and returns what follows if it holds.
func (s *scope) compare(name string, a, b operand) constraints {
	switch name {
	case ast.Member.Name:
		s.applyDeferred(towardsTrue, a.value, b.value)
		known := s.member(a, b, s.membersOf(b.value), "members")
		if key := a.only(); key != nil && b.keysOf != "" {
			known = known.and(knownOptional(b.keysOf + "." + textOf(key)))
			if b.keysOf == "input.facts" {
				s.checkFact(s.below(wholeInput.places[0], "facts", false), textOf(key))
			}
		}
		return known
	case ast.Equal.Name:
		s.applyDeferredOfEquality(a, b, towardsTrue)
		known := s.equal(a, b)
		for _, sides := range [][2]operand{{a, b}, {b, a}} {
			switch test, wanted := sides[0], sides[1].only(); {
			case test.whenTrue == nil:
			case ast.InternedTerm(true).Equal(wanted):
				known = known.and(*test.whenTrue)
			case isFalse(wanted) && test.name == "": // A negation in other words.
				s.deferAbsences(test.absences, 0)
				known = constraints{inexact: true}
			}
		}
		return known
	case ast.NotEqual.Name:
		s.applyDeferredOfEquality(a, b, towardsFalse)
		return s.equal(a, b).negated().and(s.differs(a, b)).and(s.differs(b, a))
	case ast.GreaterThan.Name, ast.GreaterThanEq.Name:
		s.applyDeferred(towardsTrue, a.value)
		s.applyDeferred(towardsFalse, b.value)
	default:
		s.applyDeferred(towardsFalse, a.value)
		s.applyDeferred(towardsTrue, b.value)
	}
	s.order(a, b)
	return constraints{inexact: true}
}

// differs interprets one side of !=. To differ from its own default, or from an empty value, tests a field's
// presence.
func (s *scope) differs(v, other operand) constraints {
	switch {
	case other.isDefaultOf(v) && v.name != "":
		return knownOptional(v.name).and(provenPresent(v.value))
	case isEmpty(other.only()) && len(v.defaults) == 0:
		return s.testPresence(v.value)
	}
	s.deferAbsences(v.absences, other.kinds())
	return constraints{}
}

func knownOptional(name string) constraints {
	return presenceOf(name).and(constraints{optional: newStringSet(name)})
}
