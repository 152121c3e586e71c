package main

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/visible"
)

// A printer buffers results. It keeps the first failure to write, and Flush returns it.
type printer struct {
	*bufio.Writer
	colored bool
}

func newPrinter(out io.Writer) printer {
	return printer{Writer: bufio.NewWriter(out), colored: isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// linef prints one line, in which nothing can steer the terminal.
func (p printer) linef(format string, args ...any) {
	fmt.Fprintln(p, visible.Text(fmt.Sprintf(format, args...)))
}

// printLinef prints a command's only line.
func printLinef(cmd *cobra.Command, format string, args ...any) error {
	out := newPrinter(cmd.OutOrStdout())
	out.linef(format, args...)
	return out.Flush()
}

// jsonLine prints a value as one line of JSON, with hidden characters as escapes.
func (p printer) jsonLine(value any) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(p, visible.HiddenInJSON(string(line)))
	return err
}

// A color is an ANSI graphic rendition.
type color string

const (
	bold   color = "1"
	faint  color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	alarm  color = "1;37;41"
)

// paint makes text safe for a terminal, and colors it if the output is one.
func (p printer) paint(c color, text string) string {
	if text = visible.Text(text); p.colored {
		return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	return text
}
