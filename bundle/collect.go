package bundle

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/textfile"
)

const maxFolderDepth = 32

// collect returns the files of a release, in the form that is signed. It takes
// the files that package policy reads from a directory, less the tests.
func collect(source fs.FS) (map[string][]byte, error) {
	c := collector{source: source, files: map[string][]byte{manifestFile: []byte("{}")}}
	return c.files, c.folder(".")
}

type collector struct {
	source fs.FS
	files  map[string][]byte
	size   int64
}

func (c *collector) folder(dir string) error {
	if strings.Count(dir, "/") >= maxFolderDepth {
		return fmt.Errorf("%q: folders nest more than %d deep; is there a loop of links?", dir, maxFolderDepth)
	}
	entries, err := fs.ReadDir(c.source, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if isClutter(name) {
			continue
		}
		info, err := fs.Stat(c.source, name)
		switch {
		case err != nil:
		case info.IsDir():
			err = c.folder(name)
		case name == manifestFile || isData(name) || (isModule(name) && !strings.HasSuffix(name, "_test.rego")):
			err = c.file(name, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isClutter reports whether a tool put the entry there: Kubernetes' ..data, an
// editor's lock, macOS's ._ files, or something like .git outside writ/.
func isClutter(name string) bool {
	base := path.Base(name)
	if !strings.HasPrefix(base, ".") || name == manifestFile {
		return false
	}
	return strings.HasPrefix(base, "..") || strings.HasPrefix(base, ".#") || strings.HasPrefix(base, "._") ||
		(!strings.HasPrefix(name, "writ/") && !isModule(name))
}

func (c *collector) file(name string, info fs.FileInfo) error {
	switch c.size += info.Size(); {
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is not a regular file", name)
	case c.size > MaxUnpacked:
		return errTooUnpacked
	case len(c.files) > MaxFiles:
		return errTooMany
	}
	saved, err := fs.ReadFile(c.source, name)
	if err != nil {
		return err
	}
	text, err := textfile.Decode(saved)
	if err != nil {
		return malformedFile(name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	switch {
	case isModule(name):
		if !isTestPackage(name, text) {
			c.files[name] = text
		}
		return nil
	case isYAMLData(name):
		if text, err = yamlToExactJSON(text); err != nil {
			return malformedFile(name, err)
		}
		// Entries come in order, so a data.json in this folder has been seen.
		if renamed := path.Join(path.Dir(name), "data.json"); c.files[renamed] == nil {
			name = renamed
		}
	}
	c.files[name], err = canonical(name, text)
	return err
}

func isTestPackage(name string, text []byte) bool {
	module, err := ast.ParseModule(name, string(text))
	return err == nil && module != nil && strings.HasSuffix(module.Package.Path.String(), "_test")
}
