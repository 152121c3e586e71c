package pages

import (
	"bytes"
	"fmt"
	"html"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// Past these limits, rows are no easier to read than JSON text and much slower to
// draw. The text is as complete as the rows.
const (
	maxRowDepth = 6
	maxRows     = 5000
)

// A value with more bytes than this, or with several lines, comes after the others in its object.
const maxShortBytes = 200

// payload lays a whole object out in rows.
func payload(object finite.Object) (template.HTML, error) { return layOut(object.String()) }

func layOut(source string) (template.HTML, error) {
	var layout rowWriter
	if err := layout.value([]byte(source), 0); err != nil {
		return "", err
	}
	if layout.out.overLimit() {
		return asciiJSON(source), nil
	}
	return template.HTML(layout.out.String()), nil
}

// result shows what a tool returned, which need not be JSON, unless that is too long for a page.
func result(value []byte) (template.HTML, error) {
	if len(value) > engine.MaxResultBytes {
		return briefValue(value), nil
	}
	if compact := jsontext.Value(value).Clone(); compact.IsValid() && compact.Compact() == nil {
		return layOut(string(compact))
	}
	return text(string(value)), nil
}

// asciiJSON escapes what canonical JSON does not. JSON doubles a typed backslash, so nothing is ambiguous.
func asciiJSON(canonical string) template.HTML {
	var out markup
	out.WriteString(`<p class="notice">This has too many special characters to mark each one. Here is all of it, as JSON in ASCII.</p><span class="json text">`)
	escaped := html.EscapeString(canonical)
	out.Grow(len(escaped))
	for _, r := range escaped {
		if r <= '~' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out.write(fmt.Sprintf(`\u%04x`, unit))
		}
	}
	out.WriteString("</span>")
	return template.HTML(out.String())
}

type rowWriter struct {
	out  markup
	rows int
}

func (w *rowWriter) value(value jsontext.Value, depth int) error {
	switch kind := value.Kind(); {
	case kind == '"':
		content, err := jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
		w.string(string(content))
		return err
	case kind != '{' && kind != '[' || len(value) == len("{}"):
		w.out.WriteString(`<span class="literal">` + string(value) + "</span>")
	case depth >= maxRowDepth || w.rows >= maxRows:
		w.jsonText(value)
	default:
		return w.container(value, depth)
	}
	return nil
}

func (w *rowWriter) jsonText(source []byte) {
	w.out.WriteString(`<span class="json">`)
	writeText(&w.out, string(source))
	w.out.WriteString("</span>")
}

// maxBlankLines is how many in a row get lines of their own. More share one, so that they push nothing out of sight.
const maxBlankLines = 2

// string numbers the lines of a text that has several, so that a wrapped one cannot pass for a new one.
func (w *rowWriter) string(s string) {
	if !strings.Contains(s, "\n") {
		w.out.WriteString(`<span class="string"><q>`)
		writeText(&w.out, s)
		w.out.WriteString(`</q></span>`)
		return
	}
	w.out.WriteString(`<span class="lines">`)
	for n := 1; s != "" && !w.out.overLimit(); {
		line, rest, _ := strings.Cut(s, "\n")
		if after := strings.TrimLeft(rest, "\r\n"); strings.Count(rest[:len(rest)-len(after)], "\n") > maxBlankLines {
			rest = after
		}
		ending := s[len(line) : len(s)-len(rest)]
		w.out.WriteString(`<span class="line" data-n="` + strconv.Itoa(n) + `">`)
		indented := strings.TrimLeft(line, "\t")
		w.quietMark(line[:len(line)-len(indented)])
		writeText(&w.out, indented)
		w.quietMark(ending)
		w.out.WriteString("</span>")
		n, s = n+strings.Count(ending, "\n"), rest
	}
	w.out.WriteString("</span>")
}

// quietMark shows tabs and line endings faintly, so that rarer escapes stand out.
func (w *rowWriter) quietMark(s string) {
	if s != "" {
		w.out.WriteString(`<span class="usual">`)
		writeMark(&w.out, s)
		w.out.WriteString("</span>")
	}
}

// longLast is a sort key that puts short members before long ones.
func longLast(m member) int {
	if len(m.value) > maxShortBytes || bytes.Contains(m.value, []byte(`\n`)) {
		return 1
	}
	return 0
}

func (w *rowWriter) container(value jsontext.Value, depth int) error {
	members, rest, err := membersOf(value, maxRows-w.rows)
	if err != nil {
		return err
	}
	list := value.Kind() == '['
	w.rows += len(members)
	if !list {
		slices.SortStableFunc(members, func(a, b member) int { return longLast(a) - longLast(b) })
	}
	w.out.WriteString("<dl>")
	for index, m := range members {
		switch {
		case list:
			w.out.WriteString(`<dt class="index">` + strconv.Itoa(index))
		case m.name == "":
			w.out.elements++
			w.out.WriteString("<dt><mark>empty key</mark>")
		default:
			w.out.WriteString("<dt>")
			writeText(&w.out, m.name)
		}
		w.out.WriteString("</dt><dd>")
		if err := w.value(m.value, depth+1); err != nil {
			return err
		}
		w.out.WriteString("</dd>")
	}
	if len(rest) > 0 {
		w.out.WriteString(`<dt class="index">the rest</dt><dd>`)
		w.jsonText(rest)
		w.out.WriteString("</dd>")
	}
	w.out.WriteString("</dl>")
	return nil
}
