// Package scenario plays scripted missions and checks what comes of each step.
//
// A scenario is a JSON or YAML list of cases, each a mission and its steps. A
// case with principals runs through the engine and a policy; one without runs on
// the pure core. Calls and commands reach the core as they were typed, so a
// scenario can also show how malformed ones are refused. `writ run --help` has
// the whole format.
//
// Read the cases with [ReadFile] or [Parse], and give each to a [Player]:
//
//	cases, err := scenario.ReadFile("refund.yaml")
//	rules, err := policy.LoadDir("policy")
//	for _, c := range cases {
//		err := scenario.Player{Authorizer: rules}.Play(ctx, c, func(r scenario.Result) error {
//			for _, mismatch := range r.Mismatches {
//				fmt.Println(mismatch)
//			}
//			return nil
//		})
//	}
//
// To run all of a policy's tests as `writ test` does, use package authoring.
package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/textfile"
)

// maxFileBytes is the size of the largest scenario file.
const maxFileBytes = 256 << 20

// A Position is a place in a file. Line and Column count from 1, and are 0 where unknown.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	default:
		return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	}
}

// An Error is a mistake in a scenario file.
type Error struct {
	Position Position
	Cause    string
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Cause }

func errorAt(position Position, format string, args ...any) error {
	return &Error{Position: position, Cause: fmt.Sprintf(format, args...)}
}

// A Case is one mission and the steps taken in it.
type Case struct {
	Name     string
	Position Position

	contract   []byte // nil if the case leaves it out
	wantCode   finite.Code
	principals map[string]actor
	steps      []step
}

// Steps returns how many steps the case has.
func (c *Case) Steps() int { return len(c.steps) }

// principalIDs returns the ids of the case's principals. There are none if it runs on the pure core.
func (c *Case) principalIDs() []string { return slices.Sorted(maps.Keys(c.principals)) }

// Senders returns each Who that the case's results may have.
func (c *Case) Senders() []string {
	senders := c.principalIDs()
	if slices.ContainsFunc(c.steps, func(s step) bool { return s.as == "" && s.ending != nil }) {
		senders = append(senders, unnamedHost)
	}
	return senders
}

// Roles returns the roles of the case's principals.
func (c *Case) Roles() (roles []string) {
	for _, id := range c.principalIDs() {
		roles = append(roles, c.principals[id].Roles...)
	}
	return roles
}

// An actor is a principal and the scopes of its credential.
type actor struct {
	engine.Principal
	scopes []string
}

// A step has one of a call, a command, a proposal and an answer, or else only an ending.
type step struct {
	position Position
	as       string
	// now is nil where the clock keeps its value, and badNow refuses one that is not a time.
	now    *finite.Quantity
	badNow error

	call     *call
	ending   *ending
	command  []byte
	proposal *proposal
	answer   *answer

	wantCode finite.Code
	expect   []expectation
}

type proposal struct {
	command, document []byte
}

type answer struct {
	approve     bool
	about       topic
	requirement string
	terms       engine.Terms
}

// A topic is what a request is about: a call, or a proposed grant, plan or amendment.
type topic struct {
	id       string
	proposed bool
}

// ReadFile parses the scenario in a file. Its error is an [*Error].
func ReadFile(path string) ([]*Case, error) {
	saved, err := readLimited(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, errorAt(Position{File: path}, "%v", err)
	}
	return Parse(path, saved)
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// Parse reads a scenario of at least one case. It is JSON if it is valid as such
// or its name ends in .json, and otherwise YAML. It may have 256 MiB, in UTF-8 or in
// UTF-16 with a byte-order mark. The error is an [*Error].
func Parse(name string, saved []byte) ([]*Case, error) {
	if len(saved) > maxFileBytes {
		return nil, errorAt(Position{File: name}, "the file is larger than %d MiB; split it", maxFileBytes>>20)
	}
	text, err := textfile.Decode(saved)
	if err != nil {
		return nil, errorAt(Position{File: name}, "%v", err)
	}
	if strings.EqualFold(filepath.Ext(name), ".json") || jsontext.Value(text).IsValid(asTyped) {
		return readCases(text, (&textCursor{file: name, text: text}).position)
	}
	converted, err := datafile.ConvertYAML(name, text, datafile.Scenario)
	if mistake, ok := errors.AsType[*datafile.Error](err); ok {
		return nil, &Error{Position{name, mistake.Line, mistake.Column}, mistake.Cause}
	} else if err != nil {
		return nil, err
	}
	return readCases(converted.JSON, func(offset int) Position {
		line, column := converted.Position(offset)
		return Position{name, line, column}
	})
}
