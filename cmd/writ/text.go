package main

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// counted returns "1 case" or "2 cases".
func counted[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func entriesText(n uint64) string { return counted(n, "entry", "entries") }

// timeText shows Unix milliseconds in UTC.
func timeText(millis finite.Quantity) string {
	const year10000 = 253402300800000
	if n, fits := millis.Uint64(); fits && n < year10000 {
		return time.UnixMilli(int64(n)).UTC().Format(time.RFC3339)
	}
	return millis.String() + " ms after 1970"
}

// namesText quotes each name, so that one with a comma does not read as two.
func namesText(names []string) string {
	return strings.Trim(fmt.Sprintf("%q", names), "[]")
}

// How many characters of a name, and of longer text, a table shows. --json gives them whole.
const (
	nameWidth = 48
	textWidth = 100
)

// abridged cuts out the middle of a text that is wider, since paths and ids often differ only at their end.
func abridged(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	head, tail := width/2, len(text)
	for range width - head - 1 {
		_, size := utf8.DecodeLastRuneInString(text[:tail])
		tail -= size
	}
	return fmt.Sprintf("%.*s…%s", head, text, text[tail:])
}

// timeLeftText shows how long it is from now until a time, rounded down.
func timeLeftText(now, until finite.Quantity) string {
	if !now.Less(until) {
		return "passed"
	}
	const second, minute = 1000, 60_000
	left, fits := until.Sub(now).Uint64()
	switch {
	case !fits:
		return timeText(until)
	case left < minute:
		return fmt.Sprintf("in %ds", left/second)
	}
	return "in " + engine.Span(left/minute*minute).String()
}

// deadlineText shows a time, and how long it is until then.
func deadlineText(now, until finite.Quantity) string {
	return fmt.Sprintf("%s (%s)", timeText(until), timeLeftText(now, until))
}

// nameOf is empty unless the principal is a person with a name.
func nameOf(who engine.Principal) string {
	if who.Kind != engine.Human {
		return ""
	}
	return who.Attributes["name"]
}

func principalText(who engine.Principal) string { return personText(nameOf(who), who.ID) }

// personText keeps the subject beside a name, since people can often choose their own.
func personText(name, id string) string {
	if name == "" || name == id {
		return id
	}
	return fmt.Sprintf("%s (%s)", abridged(name, nameWidth), id[strings.IndexByte(id, '#')+1:])
}

// wholePersonText also has the issuer.
func wholePersonText(name, id string) string {
	if name == "" || name == id {
		return fmt.Sprintf("%q", id)
	}
	return fmt.Sprintf("%q (%s)", name, id)
}
