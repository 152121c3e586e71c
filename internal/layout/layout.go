// Package layout says which files make up a bundle, and reads its manifest.
// Loading a directory and building a release both go through it, so they agree.
//
// An error about a file is a [*datafile.Error].
package layout

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/textfile"
)

// The limits of a bundle.
const (
	MaxFiles = 10_000 // with its manifest and its signature
	MaxBytes = 256 << 20
	MaxName  = 1024 // bytes in a file's path

	maxFolderDepth = 32
)

// Package bundle exports these errors under the same names.
var (
	ErrTooLarge    = errors.New("bundle is too large")
	ErrUnsupported = errors.New("bundle is of an unsupported kind")
	ErrNoSequence  = errors.New("bundle has no sequence")
)

// A Kind is what a file is to a bundle.
type Kind int

// The kinds of file that a bundle holds.
const (
	KindManifest Kind = iota + 1
	KindModule
	KindData
)

// A File is one that belongs to a bundle's source.
type File struct {
	Name string
	Kind Kind
	// Text is UTF-8 with LF line ends, however the file was saved.
	Text []byte
}

// IsModule reports whether a file of this name is Rego.
func IsModule(name string) bool { return path.Ext(name) == ".rego" }

// IsTest reports whether a module, given its package's path, is a test. Tests
// neither decide nor go into a release.
func IsTest(name, packagePath string) bool {
	return strings.HasSuffix(name, "_test.rego") || strings.HasSuffix(packagePath, "_test")
}

// IsData reports whether a file of this name is the data of its folder.
func IsData(name string) bool {
	return slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, path.Base(name))
}

// CheckName fails for a name that an archive may not hold.
func CheckName(name string) error {
	switch {
	case len(name) > MaxName:
		return fmt.Errorf("the name is over %d bytes long", MaxName)
	case !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("the name is not a plain relative path")
	}
	return nil
}

// Files yields a source's manifest, Rego and data files in order of name,
// following links. A file under writ/ that is none of these and no note yields an
// error, and the walk goes on; any other error is the last thing yielded.
func Files(fsys fs.FS) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		w := walk{fsys: fsys, yield: yield}
		w.folder(".")
	}
}

// A walk's methods return false once it has ended.
type walk struct {
	fsys         fs.FS
	yield        func(File, error) bool
	files, bytes int
}

func (w *walk) stop(name, cause string, err error) bool {
	w.yield(File{}, &datafile.Error{File: name, Cause: cause, Err: err})
	return false
}

func (w *walk) folder(dir string) bool {
	if strings.Count(dir, "/") >= maxFolderDepth {
		return w.stop(dir, fmt.Sprintf("folders nest more than %d deep; is there a loop of links?", maxFolderDepth), nil)
	}
	entries, err := fs.ReadDir(w.fsys, dir)
	if err != nil {
		return w.stop(dir, causeOf(err), err)
	}
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); !isClutter(name) && !w.entry(name, entry.Type()) {
			return false
		}
	}
	return true
}

func (w *walk) entry(name string, mode fs.FileMode) bool {
	if mode&fs.ModeSymlink != 0 {
		target, err := fs.Stat(w.fsys, name)
		if err != nil {
			return w.stop(name, "the link cannot be followed: "+causeOf(err), err)
		}
		mode = target.Mode()
	}
	switch {
	case mode.IsDir():
		return w.folder(name)
	case name == ManifestFile:
		return w.file(name, KindManifest, mode)
	case IsModule(name):
		return w.file(name, KindModule, mode)
	case IsData(name):
		return w.file(name, KindData, mode)
	case inWrit(name) && !holdsNoRules(w.fsys, name):
		return w.yield(File{}, &datafile.Error{File: name, Cause: "a bundle would drop this file: it keeps only data.json, data.yaml and *.rego. " +
			"Rename it, as in writ/rules.rego, writ/checks/data.json or, for a note, writ/notes.md; or move it out of writ/"})
	}
	return true
}

func (w *walk) file(name string, kind Kind, mode fs.FileMode) bool {
	if err := CheckName(name); err != nil {
		return w.stop(name, err.Error(), nil)
	}
	if !mode.IsRegular() {
		return w.stop(name, "not a regular file", nil)
	}
	if kind != KindManifest {
		w.files++
	}
	if w.files+2 > MaxFiles {
		return w.stop(name, fmt.Sprintf("the policy has more than %d files, with its manifest and signature", MaxFiles), ErrTooLarge)
	}
	saved, err := w.read(name)
	if err != nil {
		return w.stop(name, causeOf(err), err)
	}
	if w.bytes += len(saved); w.bytes > MaxBytes {
		return w.stop(name, fmt.Sprintf("the policy is larger than %d MiB", MaxBytes>>20), ErrTooLarge)
	}
	text, err := textfile.Decode(saved)
	if err != nil {
		return w.stop(name, err.Error(), nil)
	}
	// A raw string in Rego would otherwise keep its CRs.
	return w.yield(File{name, kind, bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))}, nil)
}

// read reads to the file's end, or to just past the limit.
func (w *walk) read(name string) ([]byte, error) {
	file, err := w.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(MaxBytes-w.bytes+1)))
}

// isClutter reports whether tools put the entry there: Kubernetes' ..data, an
// editor's lock, macOS's ._ files, .git, or any hidden entry outside writ/.
func isClutter(name string) bool {
	base := path.Base(name)
	if !strings.HasPrefix(base, ".") || name == ManifestFile {
		return false
	}
	return strings.HasPrefix(base, "..") || strings.HasPrefix(base, ".#") || strings.HasPrefix(base, "._") || base == ".git" ||
		(!inWrit(name) && !IsModule(name))
}

func inWrit(name string) bool { return strings.HasPrefix(name, "writ/") }

// causeOf drops the path from a file system's error.
func causeOf(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}
