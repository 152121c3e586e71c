package pages

import (
	"html"
	"html/template"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"

	"github.com/writ/writ/internal/visible"
)

// maxStackedMarks is more than any script puts on one letter. A taller stack
// would be drawn over the lines around it.
const maxStackedMarks = 4

// maxElements bounds escapes and right-to-left runs, since a payload can hold enough to hang a browser.
const maxElements = 20_000

// markup is HTML being written. Past maxElements it is thrown away, so writers stop early.
type markup struct {
	strings.Builder
	elements int
}

func (m *markup) overLimit() bool { return m.elements > maxElements }

// write doubles the buffer when it is full. WriteString adds a quarter, and so copies a long text many times.
func (m *markup) write(s string) {
	m.Grow(len(s))
	m.WriteString(s)
}

// text returns s as inert HTML in which every character can be seen, in the order
// that it is stored. An escape is a mark element, which typing its characters cannot imitate.
func text(s string) template.HTML {
	var out markup
	writeText(&out, s)
	if out.overLimit() {
		return template.HTML(`<mark class="text">` + html.EscapeString(strconv.QuoteToASCII(s)) + "</mark>")
	}
	return template.HTML(out.String())
}

func writeText(out *markup, s string) {
	out.WriteString(`<span class="text">`)
	inner := strings.TrimLeft(s, " ")
	writeSpaces(out, len(s)-len(inner))
	trimmed := strings.TrimRight(inner, " ")
	// Neighbouring look-alikes, from start to end, share a mark.
	var start, end int
	for at, r := range visible.Lookalikes(trimmed) {
		if at > end {
			writeEscapes(out, trimmed[start:end])
			writeVisibly(out, trimmed[end:at])
			start = at
		}
		end = at + utf8.RuneLen(r)
		if out.overLimit() {
			return
		}
	}
	writeEscapes(out, trimmed[start:end])
	writeVisibly(out, trimmed[end:])
	writeSpaces(out, len(inner)-len(trimmed))
	out.WriteString("</span>")
}

func writeVisibly(out *markup, s string) {
	for s != "" && !out.overLimit() {
		shown := s[:shownPrefix(s)]
		writeInOrder(out, shown)
		s = s[len(shown):]
		escaped := s[:len(s)-len(strings.TrimLeftFunc(s, needsEscape))]
		writeEscapes(out, escaped)
		s = s[len(escaped):]
	}
}

func isMark(r rune) bool { return r >= 0x300 && unicode.IsMark(r) }

func isHidden(r rune) bool {
	return (r < ' ' || r > '~') && (r == utf8.RuneError || visible.Hidden(r))
}

// needsEscape is for what follows a shown prefix, where a mark has no letter to sit on.
func needsEscape(r rune) bool { return isHidden(r) || isMark(r) }

// shownPrefix returns how many bytes of s can be shown as they are.
func shownPrefix(s string) int {
	marksLeft := 0
	for i, r := range s {
		switch {
		case isHidden(r), isMark(r) && marksLeft == 0:
			return i
		case isMark(r):
			marksLeft--
		default:
			marksLeft = maxStackedMarks
		}
	}
	return len(s)
}

// writeEscapes breaks the line once for a whole run, so that blank lines cannot push
// the rest out of sight. What follows the last break, such as indentation, starts the next line.
func writeEscapes(out *markup, s string) {
	end := strings.LastIndexByte(s, '\n') + 1
	writeMark(out, s[:end])
	if end > 0 {
		out.WriteString("<br>")
	}
	writeMark(out, s[end:])
}

func writeMark(out *markup, s string) {
	if s == "" {
		return
	}
	out.elements++
	out.WriteString("<mark>")
	for rest := s; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == utf8.RuneError && size == 1 {
			out.write(visible.Text(rest[:size]))
		} else {
			out.write(visible.Escape(r))
		}
		rest = rest[size:]
	}
	out.WriteString("</mark>")
}

func writeSpaces(out *markup, n int) {
	if n > 0 {
		out.elements++
		out.WriteString(`<mark class="spaces">` + strings.Repeat(" ", n) + "</mark>")
	}
}

func bidiClass(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}

func isRightToLeft(r rune) bool {
	class := bidiClass(r)
	return class == bidi.R || class == bidi.AL
}

func isArabicNumber(r rune) bool { return bidiClass(r) == bidi.AN }

// writeInOrder isolates each run of right-to-left words, and each Arabic number.
// Left alone, one such letter makes a browser swap the numbers that follow it.
func writeInOrder(out *markup, s string) {
	for !out.overLimit() {
		start := strings.IndexFunc(s, func(r rune) bool { return r >= utf8.RuneSelf && (isRightToLeft(r) || isArabicNumber(r)) })
		if start < 0 {
			out.write(html.EscapeString(s))
			return
		}
		rest := strings.TrimLeftFunc(s[start:], isArabicNumber)
		if len(rest) == len(s[start:]) {
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r == ' ' || isRightToLeft(r) || isMark(r) })
		}
		run := strings.TrimRight(s[start:len(s)-len(rest)], " ")
		out.elements++
		out.write(html.EscapeString(s[:start]) + "<bdi>" + html.EscapeString(run) + "</bdi>")
		s = s[start+len(run):]
	}
}

// names shows each name in a box, so that "a, b" cannot pass for two.
func names(list []string) template.HTML {
	if len(list) == 0 {
		return `<span class="quiet">none</span>`
	}
	var out strings.Builder
	for _, name := range list {
		out.WriteString(`<span class="name">` + string(text(name)) + "</span> ")
	}
	return template.HTML(out.String())
}

// maxListedNames is how many names a summary shows.
const maxListedNames = 12

// someNames is for a summary, since a contract or a grant may list thousands.
func someNames(list []string) template.HTML {
	if len(list) <= maxListedNames {
		return names(list)
	}
	return names(list[:maxListedNames]) + `<span class="quiet">and ` + template.HTML(strconv.Itoa(len(list)-maxListedNames)) + " more</span>"
}
