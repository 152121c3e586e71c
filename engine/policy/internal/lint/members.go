package lint

import (
	"cmp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/checks"
)

// membersOf returns what `some x in v` binds.
func (a *analysis) membersOf(v *value) *value {
	found := []*value{inConstants(v, anything, false)}
	for _, p := range v.places {
		found = append(found, a.below(p, checks.Each, false))
	}
	if v.computed&collections != 0 {
		found = append(found, cmp.Or(v.members, anything))
	}
	return either(found...).with(func(members *value) {
		members.absences, members.fromInput = nil, members.fromInput || v.fromInput
		if v.name != "" {
			members.name = v.name + "[_]"
		}
	})
}

// keysOf returns what `v[key]` binds.
func (a *analysis) keysOf(v *value) *value {
	keys := &value{}
	for _, p := range v.places {
		a.readFacts(p, checks.Each)
		if p.kinds&objectKind != 0 {
			keys.computed |= stringKind
		}
		if p.kinds&arrayKind != 0 {
			keys.computed |= numberKind
		}
	}
	for _, c := range v.constants {
		eachEntry(c.term, func(key, _ *ast.Term) { keys.constants = append(keys.constants, constant{key, c.isData, c.inputKeys}) })
	}
	if v.computed&collections != 0 {
		return either(keys, cmp.Or(v.keys, anything)).withoutAbsences()
	}
	return keys
}

func inConstants(from, key *value, fixed bool) *value {
	to := &value{}
	for _, c := range from.constants {
		if fixed {
			for _, k := range key.constants {
				if member := memberAt(c.term, k.term); member != nil {
					to.constants = append(to.constants, constant{member, c.isData, c.inputKeys})
				}
			}
			continue
		}
		eachEntry(c.term, func(k, member *ast.Term) {
			inputKeys := c.inputKeys
			if key.isField() {
				inputKeys = append(slices.Clip(inputKeys), inputKey{key.places[0].subject(), textOf(k)})
			}
			to.constants = append(to.constants, constant{member, c.isData, inputKeys})
		})
	}
	return to
}

func memberAt(collection, key *ast.Term) *ast.Term {
	if set, ok := collection.Value.(ast.Set); ok && set.Contains(key) {
		return key
	}
	return collection.Get(key)
}

func eachEntry(collection *ast.Term, visit func(key, member *ast.Term)) {
	switch members := collection.Value.(type) {
	case ast.Object:
		members.Foreach(visit)
	case ast.Set:
		members.Foreach(func(member *ast.Term) { visit(member, member) })
	case *ast.Array:
		for i := range members.Len() {
			visit(ast.InternedTerm(i), members.Elem(i))
		}
	}
}
