package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// maxKeys is how many constant keys of one step are followed separately.
const maxKeys = 64

// A refWalk is a ref, or an object.get, as far as it has been followed.
type refWalk struct {
	at operand
	// written is the way there as the Rego would spell it.
	written string
	// absence is the field that the latest steps lead to, if it may be absent.
	absence *absence
	// named is the payload field that it has read by name.
	named *place
	// defaulted says that it is an object.get.
	defaulted bool
}

func (s *scope) ref(ref ast.Ref) *value {
	r, rest := refWalk{}, ref[1:]
	if ref.HasPrefix(ast.DefaultRootRef) {
		var length int
		r.at.value, length = s.inData(ref)
		r.written, rest = ref[:length].String(), ref[length:]
	} else {
		r.at, r.written = s.operand(ref[0]), s.sourceText(ref[0])
	}
	for _, key := range rest {
		if !program.Binds(key, s.isBound) {
			s.step(&r, s.operand(key))
			continue
		}
		// A loop over an absent field runs no times, which is what its author means.
		collection := s.endWalk(&r)
		s.constraints = s.constraints.and(provenPresent(collection)).and(constraints{inexact: true})
		s.applyDeferred(towardsTrue, collection)
		s.bind(key, s.keysOf(collection))
		r = refWalk{at: operand{value: s.membersOf(collection)}, written: r.written + "[" + s.sourceText(key) + "]"}
	}
	return s.endWalk(&r)
}

// endWalk returns the value that a walk has reached.
func (s *scope) endWalk(r *refWalk) *value {
	if r.absence == nil || r.defaulted {
		return r.at.value
	}
	if r.named != nil {
		s.deferUnrequiredField(*r.named, *r.absence)
	}
	return r.at.with(func(v *value) { v.absences = append(slices.Clip(v.absences), *r.absence) })
}

// sourceText returns a term as the author wrote it.
func (s *scope) sourceText(term *ast.Term) string {
	if name, ok := term.Value.(ast.Var); ok && name.IsGenerated() {
		return cmp.Or(s.rego.WrittenName(name), sourceAt(term.Location), "_")
	}
	return term.String()
}

// step takes a walk on to the member with a key.
func (s *scope) step(r *refWalk, key operand) {
	from, keySource := r.at.value, s.sourceText(key.term)
	text, isText := key.term.Value.(ast.String)
	suffix := "[" + keySource + "]"
	if isText && ast.IsVarCompatibleString(string(text)) {
		suffix = "." + string(text)
	}
	if isText && len(from.constants) > 0 {
		s.sought[string(text)] = true
	}
	if !isText {
		known := s.member(key, operand{from.with(func(v *value) { v.name, v.absences = cmp.Or(v.name, r.written), nil }), nil}, s.keysOf(from), "keys")
		// Only a set is asked for a key in order to test it.
		if from.kinds() != setKind || r.defaulted {
			known = constraints{inexact: true}
		}
		s.constraints = s.constraints.and(known)
	}
	s.applyDeferred(towardsTrue, key.value)
	to, when := s.lookUp(r, key)
	to.fromInput = from.fromInput || key.fromInput
	if len(to.places) != 1 && from.name != "" {
		to.name = from.name + suffix
	}
	if isText {
		s.checkField(from, to, string(text), r.defaulted)
		s.checkFact(from, string(text))
		if r.defaulted && len(to.places) == 1 && to.places[0].inPayload() != nil {
			s.deferForbiddenField(to.places[0])
		}
	}
	to.absences = slices.Concat(from.absences, key.absences, to.absences)
	if len(to.places) == 1 && slices.ContainsFunc(input.PayloadPaths, func(part []string) bool { return slices.Equal(part, to.places[0].path) }) {
		// A rule that reads the payload or preconditions is only for the commands that have an action.
		s.constraints, to.absences = s.constraints.and(presenceOf(to.name)), nil
	}
	if when != nil || r.absence != nil {
		r.extendAbsence(to, keySource, r.written+suffix, when)
	}
	s.reads[to.name]++
	r.at, r.written = operand{value: to}, r.written+suffix
}

// extendAbsence moves the walk's absence on to the next field, which is absent if it or its parent is.
func (r *refWalk) extendAbsence(to *value, key, written string, when func(constraints) string) {
	absent := absence{name: cmp.Or(to.name, written), when: when, written: written, object: r.written, keys: []string{key}, fallback: fallbacks[to.kinds()]}
	if to.kinds() == stringKind {
		absent.fallback = `""`
	}
	if before := r.absence; before != nil {
		absent.object, absent.keys = before.object, append(slices.Clip(before.keys), key)
		absent.when = func(known constraints) (own string) {
			if when != nil {
				own = when(known)
			}
			if own != "" || known.present[before.name] {
				return own
			}
			return before.when(known)
		}
	}
	r.absence = &absent
}

// lookUp returns a new value for what a collection has under a key, and when that is absent.
func (s *scope) lookUp(r *refWalk, key operand) (to *value, when func(constraints) string) {
	from := r.at.value
	fixed := key.isConstant() && len(key.constants) <= maxKeys
	var found []*value
	for _, p := range from.places {
		names := []string{checks.Each}
		if fixed && key.kinds() == stringKind {
			names = nil
			for _, c := range key.constants {
				names = append(names, textOf(c.term))
			}
		}
		for _, name := range names {
			v := s.below(p, name, r.defaulted)
			found = append(found, v)
			if len(v.places) == 0 || name == checks.Each && !key.fromInput {
				continue
			}
			if child := v.places[0]; child.isPart() && !r.defaulted {
				v.absences = []absence{partAbsence(child)}
			} else if absent := s.absentWhen(p, child); absent != nil && !child.isPart() {
				when = absent
				if child.inPayload() != nil && name != checks.Each && !child.defaulted {
					r.named = &child
				}
			}
		}
	}
	if len(from.constants) > 0 {
		found = append(found, inConstants(from, key.value, fixed))
	}
	if from.computed&collections != 0 {
		if text := key.only(); text != nil && from.fields != nil {
			found = append(found, cmp.Or(from.fields[textOf(text)], &value{}))
		} else {
			found = append(found, cmp.Or(from.members, anything))
		}
	}
	if when == nil && from.kinds() == objectKind {
		when = s.missingEntry(from, key)
	}
	return either(found...).with(func(v *value) {
		v.whenTrue = nil
		if from.fields == nil || key.only() == nil {
			s.applyDeferred(towardsTrue, from)
		}
	}), when
}

// below returns what a place has under a key.
func (a *analysis) below(p place, key string, defaulted bool) *value {
	child := p.child(key)
	a.readFacts(p, key)
	switch {
	case child.field != nil:
		child.defaulted = child.defaulted || defaulted
		return &value{places: []place{a.typed(child)}, name: child.name(), unit: child.unit(), fromInput: true}
	case key == checks.Each && p.kinds == objectKind:
		return anything
	}
	return &value{}
}

// missingEntry returns when an object in the data or the rules lacks a key, or nil if there is no telling.
func (a *analysis) missingEntry(from *value, key operand) func(constraints) string {
	if key.only() == nil && !key.fromInput || !from.isConstant() && (from.keys == nil || !from.keys.isConstant()) {
		return nil
	}
	if only := key.only(); only != nil && from.isConstant() && !slices.ContainsFunc(from.constants, func(c constant) bool { return c.term.Get(only) == nil }) {
		return nil
	}
	return func(known constraints) string {
		var wanted stringSet
		if key.only() != nil {
			wanted = newStringSet(textOf(key.only()))
		} else if key.isField() {
			wanted = known.values(key.places[0].subject(), a.choicesOf(key.value))
		}
		if wanted == nil {
			return "for a key that it does not list"
		}
		for _, text := range slices.Sorted(maps.Keys(wanted)) {
			lacks := func(c constant) bool {
				return c.term.Get(ast.StringTerm(text)) == nil && !slices.ContainsFunc(c.inputKeys, func(p inputKey) bool { return !known.allow(p.field, p.key) })
			}
			listed := from.isConstant() || slices.ContainsFunc(from.keys.constants, func(c constant) bool { return textOf(c.term) == text })
			if !strings.HasPrefix(text, "\x00") && (!listed || slices.ContainsFunc(from.constants, lacks)) {
				return fmt.Sprintf("where there is no entry %q", text)
			}
		}
		return ""
	}
}

// permissionKeys are optional, so the shipped Rego reads them whether or not an entry has one.
var permissionKeys = newStringSet("owners", "reviewers", "capabilities", "delegation", "roles", "approval", "version", "quorum")

// checkField finds a name that nothing has, in what OPA's type checker cannot follow.
func (s *scope) checkField(from, to *value, name string, defaulted bool) {
	cause := ""
	switch {
	case to.kinds() != 0 || len(to.defaults) > 0 || from.computed != 0 || from.kinds() == 0:
	case len(from.places) > 0:
		p := from.places[0]
		cause = fmt.Sprintf("%s.%s is never defined: %[1]s has no field %[2]q", p.name(), name)
		if p.field.Shape == input.RecordShape {
			cause += fmt.Sprintf("; use one of %q", slices.Sorted(maps.Keys(document.MembersAt(p.field.Schema(), "properties"))))
		}
	case !defaulted && from.constants[0].isData && (!permissionKeys[name] || !strings.HasPrefix(from.name, "data.writ.permissions")):
		cause = neverDefined(cmp.Or(to.name, name))
	}
	s.reportUnlessSomeUseFits(name, cause)
}

func neverDefined(name string) string {
	return name + " is never defined: the bundle has no such rule or data. If it is optional, read it with object.get"
}
