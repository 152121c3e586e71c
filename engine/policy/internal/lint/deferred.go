package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/writ/writ/engine/policy/internal/mistake"
)

// A deferredMistake is a possible mistake that cannot be judged where it is found. That depends on the rules
// that use it: on what they have already tested, and on whether it pushes them towards permitting.
type deferredMistake struct {
	location    *ast.Location
	subject     string
	direction   direction
	constraints constraints
	// minor says that it gives way to any other mistake on its line.
	minor bool
	// cause returns "" if it is no mistake under the constraints.
	cause func(constraints) string
}

// A direction says whether a deferred mistake makes the Rego around it false or true more often than was
// meant.
type direction int8

const (
	towardsFalse direction = -1
	eitherWay    direction = 0
	towardsTrue  direction = 1
)

// merged joins two lists. A mistake that is in both keeps only the constraints that hold either way.
func merged(a, b []deferredMistake) []deferredMistake {
	if len(b) == 0 {
		return a
	}
	type key struct {
		location  *ast.Location
		subject   string
		direction direction
	}
	var all []deferredMistake
	index := map[key]int{}
	for _, d := range slices.Concat(a, b) {
		if i, seen := index[key{d.location, d.subject, d.direction}]; seen {
			all[i].constraints = all[i].constraints.or(d.constraints)
		} else {
			index[key{d.location, d.subject, d.direction}], all = len(all), append(all, d)
		}
	}
	return all
}

// withDirection reverses the mistakes' directions if by is towardsFalse, and keeps them if it is towardsTrue.
func withDirection(deferred []deferredMistake, by direction) []deferredMistake {
	deferred = slices.Clone(deferred)
	for i := range deferred {
		deferred[i].direction *= by
	}
	return deferred
}

// assuming adds constraints to each mistake.
func assuming(deferred []deferredMistake, known constraints) []deferredMistake {
	deferred = slices.Clone(deferred)
	for i := range deferred {
		deferred[i].constraints = deferred[i].constraints.and(known)
	}
	return deferred
}

// reportDeferred reports the mistakes that their constraints do not rule out, unless they push in the safe
// direction. It reports one for each line.
func (a *analysis) reportDeferred(deferred []deferredMistake, safe direction) {
	for _, minor := range []bool{false, true} {
		for _, d := range deferred {
			if d.minor != minor || d.direction == safe || d.constraints.contradiction() != "" {
				continue
			}
			fault := mistake.At(d.location, "%s", d.cause(d.constraints))
			if at := (line{fault.File, fault.Line}); fault.Cause != "" && !a.reportedLines[at] {
				a.found, a.reportedLines[at] = append(a.found, fault), true
			}
		}
	}
}

// applyDeferred adds the values' deferred mistakes to those of the body that tests them.
func (s *scope) applyDeferred(by direction, values ...*value) {
	for _, v := range values {
		s.deferred = append(s.deferred, withDirection(v.deferred, by)...)
	}
}

// applyDeferredOfEquality reverses the direction where a value is tested for being false, zero or empty.
func (s *scope) applyDeferredOfEquality(a, b operand, by direction) {
	for _, sides := range [][2]operand{{a, b}, {b, a}} {
		switch other := sides[1].only(); {
		case isEmpty(other) || isFalse(other) || ast.InternedTerm(0).Equal(other):
			s.applyDeferred(-by, sides[0].value)
		default:
			s.applyDeferred(by, sides[0].value)
		}
	}
}
