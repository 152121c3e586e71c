package authoring

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/policies"
)

//go:embed starter
var starter embed.FS

// Init writes the shipped policy to dir, with a scenario, the input schema and
// an OPA capabilities file. The directory must be new, or empty but for .git.
func Init(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty (it holds %s); name a new directory", dir, entry.Name())
		}
	}
	additions, err := fs.Sub(starter, "starter")
	if err != nil {
		return err
	}
	for _, source := range []fs.FS{policies.FS, additions} {
		if err := os.CopyFS(dir, source); err != nil {
			return err
		}
	}
	tools := filepath.Join(dir, "opa")
	if err := os.Mkdir(tools, 0o777); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(tools, "input.schema.json"), policy.InputSchema(), 0o666),
		os.WriteFile(filepath.Join(tools, "capabilities.json"), policy.Capabilities(), 0o666),
	)
}
