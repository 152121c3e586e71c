package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/engine/policy/internal/input"
)

const (
	commandType = "input.command.type"
	capability  = "input.action.capability"
)

// constraints are what must be true of the input whenever some Rego holds. Their maps never change.
type constraints struct {
	// among and except say, by field, which values it can and cannot have if it is present.
	among, except map[string]stringSet
	// present has the fields that passed some test. The author knows that those in optional and absent can be
	// missing, having tested only that they are there, or that they are not.
	present, optional, absent stringSet
	// inexact says that the Rego tests more than among records, so its negation proves nothing.
	inexact bool
	// byData says that among rests on data, which another release may change.
	byData bool
}

func (c constraints) and(other constraints) constraints {
	return constraints{
		among: combine(c.among, other.among, intersection, true), except: combine(c.except, other.except, union, true),
		present: union(c.present, other.present), optional: union(c.optional, other.optional), absent: union(c.absent, other.absent),
		inexact: c.inexact || other.inexact, byData: c.byData || other.byData,
	}
}

func (c constraints) or(other constraints) constraints {
	among := combine(c.among, other.among, union, false)
	return constraints{
		among: among, except: combine(c.except, other.except, intersection, false),
		present: intersection(c.present, other.present), optional: intersection(c.optional, other.optional), absent: intersection(c.absent, other.absent),
		inexact: !c.isExact() || !other.isExact() || len(among) != 1, byData: c.byData || other.byData,
	}
}

func anyOf(alternatives []constraints) constraints {
	if len(alternatives) == 0 {
		return constraints{inexact: true}
	}
	all := alternatives[0]
	for _, c := range alternatives[1:] {
		all = all.or(c)
	}
	return all
}

func combine(a, b map[string]stringSet, both func(a, b stringSet) stringSet, keepsUnpaired bool) map[string]stringSet {
	if keepsUnpaired && len(b) == 0 {
		return a
	}
	all := map[string]stringSet{}
	if keepsUnpaired {
		maps.Copy(all, a)
		maps.Copy(all, b)
	}
	for field, values := range a {
		if others, ok := b[field]; ok {
			all[field] = both(values, others)
		}
	}
	return all
}

// isExact reports whether the Rego holds just when one field is among some values.
func (c constraints) isExact() bool { return !c.inexact && len(c.among) == 1 && len(c.except) == 0 }

func (c constraints) negated() constraints {
	if c.isExact() {
		return constraints{except: c.among, inexact: true, byData: c.byData}
	}
	return constraints{inexact: true}
}

func (c constraints) allow(field, text string) bool {
	among, limited := c.among[field]
	return (!limited || among[text]) && !c.except[field][text]
}

// values returns the values that a field can have, out of the set of all that it ever has, or nil if that is
// not known.
func (c constraints) values(field string, set *closedSet) stringSet {
	all := c.among[field]
	if all == nil && set != nil {
		all = set.values
	}
	if all != nil {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(text string, _ bool) bool { return c.except[field][text] })
	}
	return all
}

// forms returns the forms of query that meet the constraints.
func (c constraints) forms() []input.Form {
	forms := slices.DeleteFunc(slices.Clone(input.Forms()), func(form input.Form) bool { return !c.allow(commandType, form.Type) })
	for field := range c.present {
		if path := strings.Split(field, "."); path[0] == "input" && len(path) > 1 {
			forms = slices.DeleteFunc(forms, func(form input.Form) bool {
				can, _ := form.Has(path[1:])
				return !can
			})
		}
	}
	return forms
}

// contradiction says why no input meets the constraints, or returns "".
func (c constraints) contradiction() string {
	for _, field := range slices.Sorted(maps.Keys(c.among)) {
		if len(c.values(field, nil)) == 0 {
			return fmt.Sprintf("no value of %s passes all the tests of it in this rule, which must all hold. For one of several values, write %[1]s in {…}", field)
		}
	}
	if len(c.forms()) > 0 {
		return ""
	}
	for _, field := range slices.Sorted(maps.Keys(c.present)) {
		if alone := (constraints{among: c.among, except: c.except, present: newStringSet(field)}); len(alone.forms()) == 0 {
			return fmt.Sprintf("%s is absent for every command that this rule is for. It comes with %v", field, typesOf(constraints{present: alone.present}.forms()))
		}
	}
	return "no command has all the parts of the input that this rule tests"
}

func typesOf(forms []input.Form) stringSet {
	types := stringSet{}
	for _, form := range forms {
		types[form.Type] = true
	}
	return types
}
