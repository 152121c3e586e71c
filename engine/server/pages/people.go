package pages

import (
	"html"
	"html/template"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/visible"
)

// withoutIssuer returns the subject of an id that an issuer gave, and any other id as it is.
func withoutIssuer(id string) string {
	issuer, subject, _ := strings.Cut(id, "#")
	if subject != "" && (strings.HasPrefix(issuer, "https://") || strings.HasPrefix(issuer, "http://")) {
		return subject
	}
	return id
}

// shortName is [person] as plain text.
func shortName(id string) string { return visible.Text(withoutIssuer(id)) }

// person shows an authenticated id without its issuer. Use [text] for one that an agent typed, as in a proposal.
func person(id string) template.HTML {
	return template.HTML(`<span title="`+html.EscapeString(visible.Text(id))+`">`) + text(withoutIssuer(id)) + "</span>"
}

// named keeps the subject beside the name, since people can often choose their own names.
func named(id, name string) template.HTML {
	if name == "" || name == withoutIssuer(id) {
		return person(id)
	}
	return text(name) + ` <span class="joint">(` + person(id) + ")</span>"
}

type namedPerson struct{ ID, Name string }

// namePeople gives each id the name that is in its answer, if there is one.
func namePeople(ids []string, answers []engine.Answer) (people []namedPerson) {
	for _, id := range ids {
		people = append(people, namedPerson{ID: id})
		if answer := lastAnswerOf(id, answers); answer != nil {
			people[len(people)-1].Name = answer.Name
		}
	}
	return people
}
