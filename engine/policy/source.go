package policy

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/writ/writ/engine/textfile"
)

// Limits on a bundle's source, counting the files that are read.
const (
	maxFiles  = 10_000
	maxBytes  = 256 << 20
	maxFolder = 32 // levels
)

// A source is what a bundle's files say, parsed but not yet compiled.
type source struct {
	manifest manifest
	modules  []module
	data     *document
}

type sourceReader struct {
	source
	fsys         fs.FS
	files, bytes int
	found        mistakes
}

func readSource(fsys fs.FS) (*source, error) {
	r := sourceReader{fsys: fsys, source: source{data: &document{root: map[string]any{}}}}
	if err := r.folder("."); err != nil {
		return nil, err
	}
	return &r.source, r.found.err()
}

// folder reads a folder, following links. Its error is one that ends the walk.
func (r *sourceReader) folder(dir string) *Error {
	if strings.Count(dir, "/") >= maxFolder {
		return &Error{File: dir, Cause: fmt.Sprintf("folders nest more than %d deep; is there a loop of links?", maxFolder)}
	}
	entries, err := fs.ReadDir(r.fsys, dir)
	if err != nil {
		return &Error{File: dir, Cause: causeOf(err), wrapped: err}
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if isClutter(name) {
			continue
		}
		kind := entry.Type()
		if kind&fs.ModeSymlink != 0 {
			target, err := fs.Stat(r.fsys, name)
			if err != nil {
				return &Error{File: name, Cause: "the link cannot be followed: " + causeOf(err), wrapped: err}
			}
			kind = target.Mode()
		}
		var stop *Error
		if kind.IsDir() {
			stop = r.folder(name)
		} else {
			stop = r.file(name, kind)
		}
		if stop != nil {
			return stop
		}
	}
	return nil
}

// isClutter reports whether tools put the file there: Kubernetes' ..data, an
// editor's lock, macOS's ._ files, or a hidden entry such as .git outside writ/.
func isClutter(name string) bool {
	base := path.Base(name)
	if !strings.HasPrefix(base, ".") || name == manifestFile {
		return false
	}
	if strings.HasPrefix(base, "..") || strings.HasPrefix(base, ".#") || strings.HasPrefix(base, "._") {
		return true
	}
	return !inWrit(name) && path.Ext(base) != ".rego"
}

func inWrit(name string) bool { return strings.HasPrefix(name, "writ/") }

func (r *sourceReader) file(name string, kind fs.FileMode) *Error {
	var parse func(name string, text []byte) mistakes
	switch base := path.Base(name); {
	case name == manifestFile:
		parse = r.manifest.parse
	case path.Ext(base) == ".rego":
		parse = r.addModule
	case base == "data.json" || base == "data.yaml" || base == "data.yml":
		parse = r.data.add
	case inWrit(name) && slices.Contains([]string{".json", ".yaml", ".yml", ".cel", ".rego"}, strings.ToLower(path.Ext(base))):
		r.found = append(r.found, &Error{File: name, Cause: "a bundle would drop this file: it keeps only data.json, data.yaml and *.rego. " +
			"Rename it, as in writ/checks/data.json, or move it out of writ/"})
		return nil
	default:
		return nil
	}
	if !kind.IsRegular() {
		return &Error{File: name, Cause: "not a regular file"}
	}
	text, err := r.text(name)
	if err != nil {
		return &Error{File: name, Cause: causeOf(err), wrapped: err}
	}
	r.found = append(r.found, parse(name, text)...)
	return nil
}

func (r *sourceReader) text(name string) ([]byte, error) {
	if r.files++; r.files > maxFiles {
		return nil, fmt.Errorf("the policy has more than %d files", maxFiles)
	}
	file, err := r.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, int64(maxBytes-r.bytes+1)))
	if err != nil {
		return nil, err
	}
	if r.bytes += len(saved); r.bytes > maxBytes {
		return nil, fmt.Errorf("the policy is larger than %d MiB", maxBytes>>20)
	}
	text, err := textfile.Decode(saved)
	// A raw string in Rego would otherwise keep its CRs.
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}
