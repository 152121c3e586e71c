package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/visible"
)

const (
	exitOK       = 0
	exitNo       = 1 // a failed expectation, test or verification
	exitBadInput = 2 // bad usage or unreadable input: any error that is not marked otherwise
)

// exitStatus ends the program with a status and no message, because the command has said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A negativeAnswer is reported like any error, but ends the program with exitNo.
type negativeAnswer struct{ error }

func (e negativeAnswer) Unwrap() error { return e.error }

// answerNo marks err as a refusal or a failed check, as opposed to bad input.
func answerNo(err error) error { return negativeAnswer{err} }

// report prints the error that cmd ended with, and returns the program's exit status.
func report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	cmd.PrintErrf("%s: %s\n", cmd.CommandPath(), indented(err.Error(), "  "))
	if _, ok := errors.AsType[usageError](err); ok {
		cmd.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
	}
	if _, ok := errors.AsType[negativeAnswer](err); ok {
		return exitNo
	}
	return exitBadInput
}

// indented makes text of several lines safe for a terminal. Later lines are
// indented, so that none can pass for a message of its own.
func indented(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = visible.Text(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}
