package bundle

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/layout"
	"github.com/writ/writ/internal/visible"
)

// The reasons to refuse a bundle. Errors wrap one of them and add the details.
var (
	ErrTooLarge     = layout.ErrTooLarge
	ErrMalformed    = errors.New("bundle is malformed")
	ErrUnsupported  = layout.ErrUnsupported
	ErrUnsigned     = errors.New("bundle is not signed")
	ErrAlgorithm    = errors.New("bundle uses a refused algorithm")
	ErrUntrustedKey = errors.New("bundle is not signed by a trusted key")
	ErrTampered     = errors.New("bundle differs from what was signed")
	ErrNoSequence   = layout.ErrNoSequence
	ErrNotYetValid  = errors.New("bundle is not valid yet")
	ErrExpired      = errors.New("bundle has expired")
	ErrWrongName    = errors.New("bundle has another name")
	ErrRollback     = errors.New("bundle is older than one already used")
	ErrReused       = errors.New("bundle reuses a sequence")
)

// refusedFile gives an error of package layout or datafile its kind.
func refusedFile(err error) error {
	mistake, ok := errors.AsType[*datafile.Error](err)
	if !ok {
		return err
	}
	kind, where := ErrMalformed, fmt.Sprintf("%.200q", mistake.File)
	if mistake.Err != nil {
		kind = mistake.Err
	}
	if mistake.Line > 0 {
		where += fmt.Sprint(": line ", mistake.Line)
	}
	if _, unreadable := errors.AsType[*fs.PathError](kind); unreadable {
		return kind
	}
	return fmt.Errorf("%w: %s: %.300s", kind, where, visible.Text(mistake.Cause))
}

func malformedFile(name string, err error) error {
	if _, located := errors.AsType[*datafile.Error](err); located {
		return refusedFile(err)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("%w: %q has the duplicate key %.100q", ErrMalformed, name, syntax.JSONPointer.LastToken())
	}
	return fmt.Errorf("%w: %q: %.300s", ErrMalformed, name, visible.Text(err.Error()))
}
