package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/mistake"
)

// readFacts records, if p is input.facts, that the Rego reads the fact with a name. checks.Each stands for
// any.
func (a *analysis) readFacts(p place, name string) {
	if slices.Equal(p.path, []string{"facts"}) {
		a.factsRead[name] = true
	}
}

// checkFact finds the name of a fact that is never in input.facts.
func (s *scope) checkFact(from *value, name string) {
	if !slices.ContainsFunc(from.places, func(p place) bool { return slices.Equal(p.path, []string{"facts"}) }) {
		return
	}
	switch fact, set := s.checks.Facts()[name]; {
	case !set:
		s.report(fmt.Sprintf(`nothing sets the fact %q; add it to a capability's "remember"`, name))
	case fact.Keyed:
		s.report(fmt.Sprintf("the fact %q has a key, so it is not in input.facts; read it in a check with seen() or fact()", name))
	}
}

// unreadFacts finds the facts that neither the checks nor the Rego read.
func (a *analysis) unreadFacts() (found mistake.List) {
	facts := a.checks.Facts()
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		if fact := facts[name]; !fact.Read && (fact.Keyed || !a.factsRead[name] && !a.factsRead[checks.Each]) {
			found = append(found, a.data.ErrorAt(slices.Concat([]string{"writ", "checks"}, fact.Path, []string{"fact"}),
				fmt.Sprintf("nothing reads the fact %q; test it in a rule with seen() or fact(), or remove it", name)))
		}
	}
	return found
}
