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
	// ErrTooLarge means that it is over a limit, such as [MaxPacked].
	ErrTooLarge = layout.ErrTooLarge
	// ErrMalformed means a damaged archive; a link, a repeated entry or an odd path; a duplicate
	// key in JSON or YAML; or an unknown or misplaced key in the manifest.
	ErrMalformed = errors.New("bundle is malformed")
	// ErrUnsupported means a delta, wasm or plan bundle, or a signature with a scope.
	ErrUnsupported = layout.ErrUnsupported
	// ErrUnsigned means that .signatures.json is missing or lists no signature.
	ErrUnsigned = errors.New("bundle is not signed")
	// ErrAlgorithm means a shared secret such as HS256, "none", or a file hash other than SHA-256.
	ErrAlgorithm = errors.New("bundle uses a refused algorithm")
	// ErrUntrustedKey means that another key signed it, or that the signature was altered.
	ErrUntrustedKey = errors.New("bundle is not signed by a trusted key")
	// ErrTampered means that a file was added, removed or changed.
	ErrTampered = errors.New("bundle differs from what was signed")
	// ErrNoSequence means that metadata.writ.sequence is missing or not a whole number.
	ErrNoSequence = layout.ErrNoSequence
	// ErrNotYetValid goes by the signature's nbf claim.
	ErrNotYetValid = errors.New("bundle is not valid yet")
	// ErrExpired goes by metadata.writ.expires or the signature's exp claim.
	ErrExpired = errors.New("bundle has expired")
	// ErrWrongName means that its name is not [Config.Name].
	ErrWrongName = errors.New("bundle has another name")
	// ErrRollback means a lower sequence than the highest in the store.
	ErrRollback = errors.New("bundle is older than one already used")
	// ErrReused means the highest sequence with another digest.
	ErrReused = errors.New("bundle reuses a sequence")
)

// refusedFile turns an error of package layout or datafile into one that wraps a reason above.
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
