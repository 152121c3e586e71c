package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/mistake"
)

// A closedSet is all the strings that something can be.
type closedSet struct {
	values stringSet
	// source introduces the values in a message.
	source string
}

func newClosedSet(source string, values ...string) *closedSet {
	if len(values) == 0 {
		return nil
	}
	return &closedSet{newStringSet(values...), source}
}

func (set *closedSet) mapped(change func(string) string) *closedSet {
	if set == nil {
		return nil
	}
	changed := &closedSet{stringSet{}, fixedValues}
	for text := range set.values {
		changed.values[change(text)] = true
	}
	return changed
}

const fixedValues = "It is one of"

func (a *analysis) setOf(p place) *closedSet {
	if p.field.Shape != input.TextShape {
		return nil
	}
	if p.field.Values != nil {
		return newClosedSet(fixedValues, p.field.Values...)
	}
	switch last := p.path[max(len(p.path)-2, 0):]; {
	case slices.Equal(last, []string{"action", "capability"}), slices.Equal(last, []string{"actions", checks.Each}):
		return a.capabilities
	case slices.Equal(last, []string{"action", "resource"}), slices.Equal(last, []string{"resources", checks.Each}):
		return a.resources
	}
	return nil
}

// choicesOf returns all that a value can be, or nil if that is not a closed set.
func (a *analysis) choicesOf(v *value) *closedSet {
	if v.computed != 0 || len(v.places) == 0 {
		return v.choices
	}
	all := closedSet{}
	for _, p := range v.places {
		set := a.setOf(p)
		if set == nil {
			return nil
		}
		all = closedSet{union(all.values, set.values), set.source}
	}
	others := stringSet{}
	for _, c := range v.constants {
		others[textOf(c.term)] = true
	}
	for _, term := range v.defaults {
		others[textOf(term)] = true
	}
	return &closedSet{union(all.values, others), all.source}
}

// An unknownValue is a string that is compared with a closed set, and is not in it.
type unknownValue struct {
	text string
	// listed says that it is one of several, so it may be there for another reason.
	listed  bool
	mistake *mistake.Error
}

// checkChoices reports whether all the strings that other can be are ones that v can.
func (s *scope) checkChoices(v operand, other *value) bool {
	if text := v.only(); text != nil && len(other.constants) > 1 {
		s.sought[textOf(text)] = true
	}
	set, found := s.choicesOf(v.value), 0
	if set == nil {
		return s.checkCase(v, other)
	}
	for _, c := range other.constants {
		if text := textOf(c.term); kindOf(c.term) == stringKind && !set.values[text] && found <= mistake.MaxShown {
			found++
			s.unknownValues = append(s.unknownValues, unknownValue{text, len(other.constants) > 1,
				mistake.At(s.expr.Location, "%s is never %q. %s %v", v.label(), text, set.source, set.values)})
		}
	}
	return found == 0
}

// checkCase reports whether the strings that other can be are in the case that v has been given.
func (s *scope) checkCase(v operand, other *value) bool {
	for _, c := range other.constants {
		if text := textOf(c.term); v.changeCase != nil && kindOf(c.term) == stringKind && v.changeCase(text) != text {
			s.report(fmt.Sprintf("%s never holds %q. Write %q", v.label(), text, v.changeCase(text)))
			return false
		}
	}
	return true
}

func (s *scope) checkPatterns(args []operand) {
	for _, arg := range args {
		for _, c := range arg.constants {
			if cause := checks.PatternMistake(textOf(c.term)); cause != "" {
				s.report(cause)
			}
		}
	}
}

// unknownValueMistakes spares an entry such as "default" or "*" that the Rego also asks for by name.
func (a *analysis) unknownValueMistakes() (found mistake.List) {
	for _, s := range a.unknownValues {
		if !s.listed || !a.sought[s.text] {
			found = append(found, s.mistake)
		}
	}
	return found
}

var matchers = []string{"startswith", "endswith", "contains", "glob.match", "regex.match", "strings.any_prefix_match", "strings.any_suffix_match"}

// maxTrials bounds the calls of a matcher for one expression.
const maxTrials = 1 << 20

// match tries constant patterns on every member of a closed set, and returns what follows from a match.
func (s *scope) match(name string, args []operand) constraints {
	subject := slices.IndexFunc(args, func(arg operand) bool { return !arg.isConstant() })
	if subject < 0 || s.choicesOf(args[subject].value) == nil {
		if len(args) == 2 && name != "regex.match" {
			s.checkCase(args[0], either(args[1].value, s.membersOf(args[1].value)))
		}
		return constraints{inexact: true}
	}
	set, calls := s.choicesOf(args[subject].value), [][]*ast.Term{nil}
	for i, arg := range args {
		choices := arg.constants
		if i == subject {
			choices = make([]constant, 1)
		} else if !arg.isConstant() || len(calls)*len(choices)*len(set.values) > maxTrials {
			return constraints{inexact: true}
		}
		var longer [][]*ast.Term
		for _, call := range calls {
			for _, c := range choices {
				longer = append(longer, append(slices.Clip(call), c.term))
			}
		}
		calls = longer
	}
	matching, members := stringSet{}, slices.Collect(maps.Keys(set.values))
	for _, call := range calls {
		some := false
		for _, text := range members {
			call[subject] = ast.StringTerm(text)
			if s.holds(name, call) {
				some, matching[text] = true, true
			}
		}
		if !some {
			patterns := slices.Delete(slices.Clone(call), subject, subject+1)
			s.report(fmt.Sprintf("no value of %s passes %s with %v. %s %v", args[subject].label(), name, patterns[0], set.source, set.values))
			return constraints{inexact: true}
		}
	}
	if !args[subject].isField() {
		return constraints{inexact: true}
	}
	return constraints{among: map[string]stringSet{args[subject].places[0].subject(): matching}, inexact: len(calls) > 1, byData: true}
}
