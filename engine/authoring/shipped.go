package authoring

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/internal/textfile"
	"github.com/writ/writ/policies"
)

const shippedFolder = "writ/shipped"

// shippedWarnings warns of a copy of the shipped rules that is not this release's, since it lacks their fixes.
func shippedWarnings(dir string) (warnings []string) {
	if _, err := os.Stat(filepath.Join(dir, shippedFolder)); err != nil {
		return nil
	}
	_ = fs.WalkDir(policies.FS, shippedFolder, func(path string, entry fs.DirEntry, _ error) error { // Embedded files do not fail.
		if entry.IsDir() || strings.HasSuffix(path, "_test.rego") {
			return nil
		}
		shipped, _ := fs.ReadFile(policies.FS, path)
		own, err := os.ReadFile(filepath.Join(dir, path))
		if err == nil {
			own, err = textfile.Decode(own)
		}
		if err == nil && slices.EqualFunc(bytes.Fields(own), bytes.Fields(shipped), bytes.Equal) {
			return nil
		}
		warnings = []string{fmt.Sprintf("%s differs from this release's, so the shipped rules may lack its fixes; "+
			"run `writ init` in a new folder, and copy %s from there", filepath.Join(dir, path), shippedFolder)}
		return fs.SkipAll
	})
	return warnings
}
