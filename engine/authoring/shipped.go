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

// shippedWarnings warns of a copy of the shipped rules that is not this release's, since it may lack their fixes.
func shippedWarnings(dir string) (warnings []string) {
	if _, err := os.Stat(filepath.Join(dir, shippedFolder)); err != nil {
		return nil
	}
	shipped := shippedRules(policies.FS)
	if i := slices.IndexFunc(shipped, func(path string) bool { return !isAsShipped(dir, path) }); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("%s differs from this release's, so the shipped rules may lack its fixes; "+
			"run `writ init` in a new folder, and copy %s from there", filepath.Join(dir, shipped[i]), shippedFolder))
	}
	for _, path := range shippedRules(os.DirFS(dir)) {
		if !slices.Contains(shipped, path) {
			warnings = append(warnings, fmt.Sprintf("%s is not among this release's shipped rules, and may permit more than they do; "+
				"remove it, or write its rules as deny or approvals rules in package writ", filepath.Join(dir, path)))
		}
	}
	return warnings
}

// shippedRules lists the Rego files in a policy's shipped folder, without the tests.
func shippedRules(source fs.FS) (paths []string) {
	// Loading the policy has already reported whatever cannot be read.
	_ = fs.WalkDir(source, shippedFolder, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".rego") && !strings.HasSuffix(path, "_test.rego") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// isAsShipped ignores white space and the file's encoding.
func isAsShipped(dir, path string) bool {
	shipped, _ := fs.ReadFile(policies.FS, path) // Embedded files do not fail.
	own, err := os.ReadFile(filepath.Join(dir, path))
	if err == nil {
		own, err = textfile.Decode(own)
	}
	return err == nil && slices.EqualFunc(bytes.Fields(own), bytes.Fields(shipped), bytes.Equal)
}
