package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/builtins"
)

// An Error is a mistake in a policy, found when it loads or as it decides.
type Error struct {
	File string
	// Line counts from 1, and is 0 where the whole file is at fault.
	Line  int
	Cause string

	wrapped error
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
func (e *Error) Unwrap() error { return e.wrapped }

func errorAt(location *ast.Location, format string, args ...any) *Error {
	e := &Error{Cause: fmt.Sprintf(format, args...)}
	if location != nil {
		e.File, e.Line = location.File, location.Row
	}
	return e
}

// maxMistakes is how many are shown: one slip can repeat in every resource.
const maxMistakes = 20

type mistakes []*Error

func (m mistakes) err() error {
	order := func(a, b *Error) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), strings.Compare(a.Cause, b.Cause))
	}
	slices.SortFunc(m, order)
	m = slices.CompactFunc(m, func(a, b *Error) bool { return order(a, b) == 0 })
	var all []error
	for _, mistake := range m[:min(len(m), maxMistakes)] {
		all = append(all, mistake)
	}
	if len(m) > maxMistakes {
		all = append(all, errors.New("and more"))
	}
	return errors.Join(all...)
}

// flatten returns the errors that errors.Join put together.
func flatten(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			all = append(all, flatten(inner)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

// under puts dir before the file of each mistake.
func under(dir string, err error) error {
	for _, cause := range flatten(err) {
		if mistake, ok := errors.AsType[*Error](cause); ok && mistake.File != "" {
			mistake.File = filepath.Join(dir, filepath.FromSlash(mistake.File))
		}
	}
	return err
}

// causeOf drops the path from a file system's error, since an Error has its own.
func causeOf(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// withRivals repeats each conflict between rules in every file that has one. OPA
// names only the first, which is often a shipped one.
func withRivals(found mistakes, modules map[string]*ast.Module) mistakes {
	all := slices.Clone(found)
	for _, mistake := range found {
		for _, module := range modules {
			i := slices.IndexFunc(module.Rules, func(rule *ast.Rule) bool {
				return strings.HasPrefix(mistake.Cause, fmt.Sprintf("conflicting rules %v found", nameOf(rule)))
			})
			if i >= 0 {
				all = append(all, errorAt(module.Rules[i].Location, "%s", mistake.Cause))
			}
		}
	}
	return all
}

// regoMistakes converts what OPA's parser or compiler reports.
func regoMistakes(file string, err error) (found mistakes) {
	var all ast.Errors
	if !errors.As(err, &all) {
		return mistakes{{File: file, Cause: err.Error()}}
	}
	for _, e := range all {
		mistake := errorAt(e.Location, "%s", e.Message)
		mistake.File = cmp.Or(mistake.File, file)
		if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok && ast.BuiltinMap[name] != nil {
			mistake.Cause = fmt.Sprintf("the built-in %s is forbidden: a policy may call only deterministic built-ins of bounded cost", name)
		}
		if slices.ContainsFunc(builtins.All(), func(f builtins.Function) bool {
			return e.Message == "undefined function data."+f.Name
		}) {
			mistake.Cause += "; `import data.writ` hides Writ's built-ins, so import it under another name"
		}
		if detail, ok := e.Details.(*ast.RefErrInvalidDetail); ok && len(detail.OneOf) > 0 {
			mistake.Cause += fmt.Sprintf("; use one of %v", detail.OneOf)
		} else if _, isSource := e.Details.(*ast.ParserErrorDetail); e.Details != nil && !isSource {
			mistake.Cause += " (" + strings.Join(strings.Fields(strings.Join(e.Details.Lines(), "; ")), " ") + ")"
		}
		found = append(found, mistake)
	}
	return found
}
