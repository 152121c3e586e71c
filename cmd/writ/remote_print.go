package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/visible"
)

func (c remoteCall) printJSON(value any) error {
	out := newPrinter(c.OutOrStdout())
	return errors.Join(out.jsonLine(value), out.Flush())
}

// printObject shows an object whole, under a heading, unless it is empty. Hidden
// characters and look-alikes become JSON's own escapes, so what is shown is the same value.
func (c remoteCall) printObject(heading string, object finite.Object) error {
	if object.IsZero() {
		return nil
	}
	text := jsontext.Value(escapeHidden(escapeLookalikes(object.String())))
	if err := text.Indent(jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c.OutOrStdout(), "\n%s\n%s\n", heading, text)
	return err
}

func escapeLookalikes(compactJSON string) string {
	var escaped strings.Builder
	done := 0
	for at, r := range visible.Lookalikes(compactJSON) {
		escaped.WriteString(compactJSON[done:at])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		done = at + utf8.RuneLen(r)
	}
	return escaped.String() + compactJSON[done:]
}

// A table aligns rows of cells, which may hold any text. Its columns only ever widen.
type table struct{ widths []int }

func (t *table) print(to io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = visible.Text(cell); i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			if i < len(row)-1 {
				t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
			}
		}
	}
	out := newPrinter(to)
	for _, row := range rows {
		for len(row) > 1 && row[len(row)-1] == "" {
			row = row[:len(row)-1]
		}
		for i, cell := range row[:len(row)-1] {
			fmt.Fprintf(out, "%-*s", t.widths[i]+2, cell)
		}
		fmt.Fprintln(out, row[len(row)-1])
	}
	return out.Flush()
}

func (c remoteCall) printRows(rows ...[]string) error {
	return new(table).print(c.OutOrStdout(), rows)
}

// printSection shows a table after an empty line, unless it has no rows.
func (c remoteCall) printSection(headings string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	return c.printRows(slices.Concat([][]string{{""}, strings.Fields(headings)}, rows)...)
}

// printResult shows a value as JSON or as rows.
func (c remoteCall) printResult(value any, rows ...[]string) error {
	if c.json {
		return c.printJSON(value)
	}
	return c.printRows(rows...)
}

// printPages shows a list. A table is aligned in blocks, so that a long one
// takes no more memory than a short one.
func printPages[T any](c remoteCall, items iter.Seq2[T, error], headings string, row func(T) []string) error {
	const block = 1000
	columns, rows := new(table), [][]string{strings.Fields(headings)}
	for item, err := range items {
		switch {
		case err != nil:
		case c.json:
			err = c.printJSON(item)
		default:
			if rows = append(rows, row(item)); len(rows) == block {
				rows, err = nil, columns.print(c.OutOrStdout(), rows)
			}
		}
		if err != nil {
			return err
		}
	}
	if c.json {
		return nil
	}
	return columns.print(c.OutOrStdout(), rows)
}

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
