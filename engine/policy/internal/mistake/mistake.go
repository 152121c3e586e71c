// Package mistake says what is wrong in a policy, and where.
package mistake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/internal/datafile"
)

// An Error is a mistake in a policy, found when it loads or as it decides.
type Error struct {
	File string
	// Line counts from 1, and is 0 where the whole file is at fault.
	Line  int
	Cause string

	// Wrapped may quote a payload, so it is not for a log or a caller.
	Wrapped error `json:"-"`
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Cause
	case e.Line == 0:
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Unwrap returns the underlying error, if any. Unlike e's own text, its text may quote a payload.
func (e *Error) Unwrap() error { return e.Wrapped }

// At returns a mistake at a place in the Rego.
func At(location *ast.Location, format string, args ...any) *Error {
	e := &Error{Cause: fmt.Sprintf(format, args...)}
	if location != nil {
		e.File, e.Line = location.File, location.Row
	}
	return e
}

// MaxShown is how many mistakes are reported, since one typo can repeat in every resource.
const MaxShown = 20

// A List holds the mistakes found so far.
type List []*Error

// Err joins the mistakes in order, or returns nil if there are none.
func (m List) Err() error {
	order := func(a, b *Error) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), strings.Compare(a.Cause, b.Cause))
	}
	slices.SortFunc(m, order)
	m = slices.CompactFunc(m, func(a, b *Error) bool { return order(a, b) == 0 })
	var all []error
	for _, mistake := range m[:min(len(m), MaxShown)] {
		all = append(all, mistake)
	}
	if len(m) > MaxShown {
		all = append(all, errors.New("and more"))
	}
	return errors.Join(all...)
}

// InFile converts what packages layout and datafile report.
func InFile(err error) List {
	if mistake, ok := errors.AsType[*datafile.Error](err); ok {
		return List{{File: mistake.File, Line: mistake.Line, Cause: mistake.Cause, Wrapped: mistake.Err}}
	}
	return List{{Cause: err.Error(), Wrapped: err}}
}
