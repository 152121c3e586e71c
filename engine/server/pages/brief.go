package pages

import (
	"html/template"

	"github.com/writ/writ/engine/finite"
)

const (
	// A longer value is left to the page that shows it whole, since a part of one could mislead.
	maxBriefBytes  = 120
	maxBriefFields = 6
)

// briefValue shows JSON whole, or says how long it is.
func briefValue(value []byte) template.HTML {
	if len(value) > maxBriefBytes {
		return `<i class="quiet">` + number(finite.Q(uint64(len(value)))) + " bytes</i>"
	}
	return text(string(value))
}

func briefName(name string) template.HTML {
	switch {
	case name == "":
		return "<mark>empty key</mark>"
	case len(name) > maxBriefBytes:
		return `<i class="quiet">a long key</i>`
	}
	return text(name)
}

// brief shows enough of a payload to tell it from another in a list.
func brief(payload *finite.Object) template.HTML {
	if payload == nil {
		return `<i class="quiet">The payload is not on record</i>`
	}
	source := []byte(payload.String())
	members, rest, err := membersOf(source, maxBriefFields)
	if err != nil {
		return briefValue(source)
	}
	var out template.HTML
	for _, m := range members {
		out += `<span class="part"><span class="quiet">` + briefName(m.name) + ":</span> " + briefValue(m.value) + "</span> "
	}
	if len(rest) > 0 {
		out += `<i class="quiet">and ` + number(finite.Q(uint64(len(rest)))) + " bytes more</i>"
	}
	return out
}
