package pages

import (
	"slices"
)

// A menu is a select element, and a choice one of its options.
type (
	menu struct {
		Name, Label, Chosen string
		Choices             []choice
	}
	choice struct{ Value, Label string }
)

// maxChoices bounds the names that a form offers, since agents can add to them.
const maxChoices = 200

// nameMenu is a filter that offers some names, and whichever one the address has chosen.
func (v *visit) nameMenu(parameter, label string, names []string, show func(string) string) menu {
	m := menu{Name: parameter, Label: label, Chosen: v.query(parameter), Choices: []choice{{"", "Any"}}}
	names = slices.Clip(names[:min(len(names), maxChoices)])
	if chosen := decodeID(m.Chosen); chosen != "" && !slices.Contains(names, chosen) {
		names = append(names, chosen)
	}
	for _, name := range names {
		m.Choices = append(m.Choices, choice{encodeID(name), show(name)})
	}
	return m
}
