package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/writ/writ/engine/policy/internal/mistake"
)

// A deferredMistake is a mistake or not, depending on the rules that use its own: on what they
// have tested, and on whether it leans them towards permitting.
type deferredMistake struct {
	location    *ast.Location
	subject     string
	direction   direction
	constraints constraints
	// minor says that any other mistake on its line says more.
	minor bool
	// cause is empty if the facts dispel the doubt.
	cause func(constraints) string
}

// A direction is the way in which a doubt moves the Rego around it.
type direction int8

const (
	towardsFalse direction = -1
	eitherWay    direction = 0
	towardsTrue  direction = 1
)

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

// withDirection turns doubts round with towardsFalse, and leaves them with towardsTrue.
func withDirection(deferred []deferredMistake, by direction) []deferredMistake {
	deferred = slices.Clone(deferred)
	for i := range deferred {
		deferred[i].direction *= by
	}
	return deferred
}

func assuming(deferred []deferredMistake, known constraints) []deferredMistake {
	deferred = slices.Clone(deferred)
	for i := range deferred {
		deferred[i].constraints = deferred[i].constraints.and(known)
	}
	return deferred
}

// reportDeferred reports the doubts that nothing dispels, unless they lean the safe way. One a line is enough.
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

// applyDeferred lets the doubts about values bear on the body.
func (s *scope) applyDeferred(by direction, values ...*value) {
	for _, v := range values {
		s.deferred = append(s.deferred, withDirection(v.deferred, by)...)
	}
}

// applyDeferredOfEquality turns doubts round where a value is tested for being false, zero or empty.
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
