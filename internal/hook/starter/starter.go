// Package starter is the policy that hooks start out with, for every client.
package starter

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/writ/writ/engine/authoring"
)

//go:embed policy
var files embed.FS

// Write creates the policy in dir unless that has something in it, and reports whether it did.
// The folder appears whole or not at all, since several hooks may start at once.
func Write(dir string) (written bool, err error) {
	switch info, err := os.Lstat(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, err
	case !info.IsDir() || os.Remove(dir) != nil: // Only an empty folder can be removed.
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return false, err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".policy-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(draft)
	if err := authoring.Init(draft); err != nil {
		return false, err
	}
	for _, replaced := range []string{"README.md", "scenarios", "writ/checks", "writ/permissions"} {
		if err := os.RemoveAll(filepath.Join(draft, replaced)); err != nil {
			return false, err
		}
	}
	own, err := fs.Sub(files, "policy")
	if err == nil {
		err = os.CopyFS(draft, own)
	}
	if err == nil {
		err = os.Rename(draft, dir)
	}
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}
