// Package document merges a bundle's data files, and remembers where each value came from.
package document

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/internal/datafile"
)

// A Document is the bundle's data files, merged. Its numbers are json.Number.
type Document struct {
	Root      map[string]any
	files     []dataFile
	converted ast.Object
}

type dataFile struct {
	name string
	// path is where the file's content goes in the document.
	path []string
	line func(path []string) int
}

// New returns a document with no files.
func New() *Document { return &Document{Root: map[string]any{}} }

// Add merges a data file into the document.
func (d *Document) Add(name string, text []byte) mistake.List {
	value, err := datafile.Parse(name, text)
	if err != nil {
		return mistake.InFile(err)
	}
	file := dataFile{name: name, line: func(path []string) int { return datafile.Line(name, text, path...) }}
	if dir := path.Dir(name); dir != "." {
		file.path = strings.Split(dir, "/")
	}
	for _, key := range slices.Backward(file.path) {
		value = map[string]any{key: value}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return mistake.List{{File: name, Line: 1, Cause: "a data file at the top of a bundle must hold an object"}}
	}
	if clash := merge(d.Root, object); clash != nil {
		other := d.ErrorAt(clash, "").File
		return mistake.List{file.mistakeAt(clash, fmt.Sprintf("is also set by %s; keep one", other))}
	}
	d.files = append(d.files, file)
	return nil
}

// merge adds from to into, and returns the path of a value that both set.
func merge(into, from map[string]any) (clash []string) {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		existing, present := into[key]
		if !present {
			into[key] = from[key]
			continue
		}
		left, leftIsObject := existing.(map[string]any)
		right, rightIsObject := from[key].(map[string]any)
		if !leftIsObject || !rightIsObject {
			return []string{key}
		}
		if clash := merge(left, right); clash != nil {
			return append([]string{key}, clash...)
		}
	}
	return nil
}

// At returns the value at a path, and whether there is one.
func (d *Document) At(path ...string) (any, bool) { return Lookup(d.Root, path...) }

// Lookup is [Document.At] within a value.
func Lookup(value any, path ...string) (_ any, present bool) {
	for _, key := range path {
		object, _ := value.(map[string]any)
		if value, present = object[key]; !present {
			return nil, false
		}
	}
	return value, true
}

// Value returns the document as OPA holds it. Call it once every file is added.
func (d *Document) Value() ast.Object {
	if d.converted == nil {
		d.converted = ast.MustInterfaceToValue(d.Root).(ast.Object)
	}
	return d.converted
}

// ErrorAt returns a mistake in the value at path, with the file and line that hold it.
func (d *Document) ErrorAt(path []string, cause string) *mistake.Error {
	best := &mistake.Error{Cause: formatPath(path) + ": " + cause}
	for _, file := range d.files {
		shared := min(len(path), len(file.path))
		if slices.Equal(path[:shared], file.path[:shared]) {
			if located := file.mistakeAt(path, cause); best.Line == 0 {
				best = located
			}
		}
	}
	return best
}

func (f dataFile) mistakeAt(path []string, cause string) *mistake.Error {
	return &mistake.Error{File: f.name, Line: f.line(path[min(len(path), len(f.path)):]), Cause: formatPath(path) + ": " + cause}
}

func formatPath(path []string) string {
	var text strings.Builder
	text.WriteString("data")
	for _, key := range path {
		switch {
		case key != "" && strings.Trim(key, "0123456789") == "":
			fmt.Fprintf(&text, "[%s]", key)
		case ast.IsVarCompatibleString(key):
			text.WriteString("." + key)
		default:
			fmt.Fprintf(&text, "[%q]", key)
		}
	}
	return text.String()
}

// MembersAt returns the object at a path, or nil.
func MembersAt(value any, path ...string) map[string]any {
	value, _ = Lookup(value, path...)
	members, _ := value.(map[string]any)
	return members
}
