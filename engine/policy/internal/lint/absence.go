package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/input"
)

// An absence is a field that may be absent.
type absence struct {
	name string
	// when says in which case it is absent, given the constraints, or returns "" if it never is.
	when func(constraints) string
	// written is how the Rego reads it. Object and keys are the arguments with which object.get would.
	written, object string
	keys            []string
	// fallback is a default that suits it, if that is known.
	fallback string
	// remedy replaces the advice to use object.get.
	remedy func(constraints) string
	// quoted says that it has been made part of a text.
	quoted bool
}

// deferAbsences records that the current expression is undefined for a missing field, although it reads as if
// it would hold. Against is the type that the field is compared with.
func (s *scope) deferAbsences(absences []absence, against kinds) {
	location := s.expr.Location
	for _, absent := range absences {
		s.deferred = append(s.deferred, deferredMistake{location: location, subject: absent.name, direction: towardsFalse, cause: func(known constraints) string {
			when := absent.when(known)
			if when == "" || known.present[absent.name] {
				return ""
			}
			return fmt.Sprintf("%s is absent %s. This is then neither true nor false, and stops nothing. %s", absent.name, when, absent.advice(known, location, against))
		}})
	}
}

var fallbacks = map[kinds]string{booleanKind: "false", numberKind: "0", arrayKind: "[]", objectKind: "{}"}

func (absent absence) advice(known constraints, location *ast.Location, against kinds) string {
	if absent.remedy != nil {
		return absent.remedy(known)
	}
	keys := strings.Join(absent.keys, ", ")
	if len(absent.keys) > 1 {
		keys = "[" + keys + "]"
	}
	form := fmt.Sprintf("object.get(%s, %s, %s)", absent.object, keys, cmp.Or(absent.fallback, fallbacks[against], `""`))
	if source := sourceAt(location); absent.written != "" && strings.Contains(source, absent.written) && !strings.Contains(source, "\n") {
		return "Say what a missing one counts as: " + strings.Replace(source, absent.written, form, 1)
	}
	return "Say what a missing one counts as, by reading it with " + form
}

func sourceAt(location *ast.Location) string {
	if location == nil {
		return ""
	}
	return string(location.Text)
}

// partAbsence returns the absence of a part of the input, or a field of the command, that only some commands
// have.
func partAbsence(p place) absence {
	lacking := func(known constraints) []input.Form {
		return slices.DeleteFunc(known.forms(), func(form input.Form) bool {
			_, always := form.Has(p.path)
			return always
		})
	}
	return absence{
		name: p.name(),
		when: func(known constraints) string {
			switch types := typesOf(lacking(known)); {
			case len(types) == 0:
				return ""
			case known.among[commandType] == nil:
				return "for some commands"
			default:
				return fmt.Sprintf("for some or all commands of the types %v", types)
			}
		},
		remedy: func(known constraints) string {
			sure, unsure := typesOf(known.forms()), typesOf(lacking(known))
			maps.DeleteFunc(sure, func(name string, _ bool) bool { return unsure[name] })
			if len(sure) == 0 {
				return fmt.Sprintf("If the rule is only for those that have it, put the line %s before this one", p.name())
			}
			if calls := intersection(sure, newStringSet(input.CallTypes...)); len(calls) > 0 {
				sure = calls // Suggest only calls: a rule that refused a settle would lose an outcome.
			}
			return fmt.Sprintf("Name the commands that the rule is for: %s in %v", commandType, sure)
		},
	}
}

// absentWhen returns when a place below a part of the input is absent, or nil if it never is.
func (a *analysis) absentWhen(parent, p place) func(constraints) string {
	switch {
	case p.inPayload() != nil:
		return func(known constraints) string {
			switch with, without := a.requiring(p, known); {
			case len(without) > 0 && len(with) > 0:
				return fmt.Sprintf("if a caller of %v leaves it out (if the rule is only for %v, test %s)", without, with, capability)
			case len(without) > 0:
				return fmt.Sprintf("if a caller of %v leaves it out (no schema of theirs requires it with a type)", without)
			case with == nil:
				return "if a caller leaves it out (the rule names no capability whose schema requires it)"
			}
			return ""
		}
	case p.field.Commands != nil: // Of a proposed command.
		return func(known constraints) string {
			for name := range known.values(parent.name()+".type", a.setOf(parent.child("type"))) {
				if !p.field.Commands[name] {
					return fmt.Sprintf("for some values of %s.type", parent.name())
				}
			}
			return ""
		}
	case p.field.Optional || parent.field.Shape == input.LabelsShape || parent.field.Shape == input.JSONShape:
		return func(constraints) string { return "if nobody has set it" }
	}
	return nil
}

// requiring splits the capabilities that a rule is for by whether their schemas require a payload field. Both
// are nil if the rule is for any capability at all.
func (a *analysis) requiring(p place, known constraints) (with, without stringSet) {
	names := known.values(capability, a.capabilities)
	if names == nil {
		return nil, nil
	}
	with, without = stringSet{}, stringSet{}
	for name := range names {
		if a.checks.GuaranteesFor(name, p.inPayload()) {
			with[name] = true
		} else {
			without[name] = true
		}
	}
	return with, without
}

// deferUnrequiredField records a payload field that is read by name. It is a mistake unless a schema requires
// it.
func (s *scope) deferUnrequiredField(p place, absent absence) {
	location, a := s.expr.Location, s.analysis
	s.deferred = append(s.deferred, deferredMistake{location: location, subject: "name of " + absent.name, direction: towardsFalse, minor: true, cause: func(known constraints) string {
		with, without := a.requiring(p, known)
		schemas := "in writ/checks"
		switch {
		case known.optional[absent.name]:
			return ""
		case known.among[capability] != nil && len(without) > 0:
			schemas = fmt.Sprintf("for %v", without)
		case len(with) > 0 || len(without) == 0 && a.checks.Guarantees(p.inPayload()):
			return ""
		}
		return fmt.Sprintf("no schema %s requires %s with a type, so a caller could dodge this rule by leaving it out. "+
			"Require it there, or read it with object.get(%s, …) and a default", schemas, absent.name, absent.object)
	}})
}

// deferForbiddenField records a payload field that is read with a default. It is a mistake if closed schemas
// forbid the field, since the default is then all that the rule ever sees.
func (s *scope) deferForbiddenField(p place) {
	a := s.analysis
	s.deferred = append(s.deferred, deferredMistake{location: s.expr.Location, subject: "name of " + p.name(), direction: eitherWay, cause: func(known constraints) string {
		names := known.values(capability, a.capabilities)
		for name := range names {
			if !a.checks.Forbids(name, p.inPayload()) {
				return ""
			}
		}
		if len(names) == 0 {
			return ""
		}
		return fmt.Sprintf("the closed schema for %v has no field %s, so this always gives its default. Correct the name, or add the field there", names, p.name())
	}})
}
