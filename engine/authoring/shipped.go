package authoring

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/internal/layout"
	"github.com/writ/writ/policies"
)

const shippedFolder = "writ/shipped"

// shippedWarnings warns of a copy of the shipped rules that is not this release's, since it may lack their fixes.
func shippedWarnings(dir string) (warnings []string) {
	if _, err := os.Stat(filepath.Join(dir, shippedFolder)); err != nil {
		return nil
	}
	shipped, own := shippedRules(policies.FS), shippedRules(os.DirFS(dir))
	for _, path := range slices.Sorted(maps.Keys(shipped)) {
		if !slices.EqualFunc(bytes.Fields(own[path]), bytes.Fields(shipped[path]), bytes.Equal) {
			warnings = append(warnings, fmt.Sprintf("%s differs from this release's, so the shipped rules may lack its fixes; "+
				"run `writ init` in a new folder, and copy %s from there", filepath.Join(dir, path), shippedFolder))
			break
		}
	}
	for _, path := range slices.Sorted(maps.Keys(own)) {
		if shipped[path] == nil {
			warnings = append(warnings, fmt.Sprintf("%s is not among this release's shipped rules, and may permit more than they do; "+
				"remove it, or write its rules as deny or approvals rules in package writ", filepath.Join(dir, path)))
		}
	}
	return warnings
}

// shippedRules returns the text of each Rego file that loads from a policy's shipped folder, without the tests.
func shippedRules(source fs.FS) map[string][]byte {
	rules := map[string][]byte{}
	// Loading the policy has already reported whatever cannot be read.
	for file, err := range layout.Files(source) {
		if err == nil && file.Kind == layout.KindModule && strings.HasPrefix(file.Name, shippedFolder+"/") && !layout.IsTest(file.Name, "") {
			rules[file.Name] = file.Text
		}
	}
	return rules
}
