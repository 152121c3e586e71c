package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/visible"
)

func (c remoteCall) printJSON(value any) error {
	out := newPrinter(c.OutOrStdout())
	return errors.Join(out.jsonLine(value), out.Flush())
}

// printObject shows an object whole, under a heading, unless it is empty.
func (c remoteCall) printObject(heading string, object finite.Object) error {
	if object.IsZero() {
		return nil
	}
	text := jsontext.Value(visible.JSON(object.Bytes()))
	if err := text.Indent(jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c.OutOrStdout(), "\n%s\n%s\n", heading, text)
	return err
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
