package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A hookWriter calls a function instead of printing.
type hookWriter func() error

func (hook hookWriter) Write(text []byte) (int, error) { return len(text), hook() }

func TestGuarantee8AFileSavedAfterItsTestsIsNotSigned(t *testing.T) {
	dir := t.TempDir()
	source, key, archive := filepath.Join(dir, "policy"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "bundle.tar.gz")
	for _, args := range [][]string{{"init", source}, {"keygen", "--out", key}} {
		if output, err := exec.CommandContext(t.Context(), "writ", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	build := newBundleBuildCommand()
	build.SetArgs([]string{source, "--key", key, "--out", archive})
	build.SilenceErrors, build.SilenceUsage = true, true
	// The first thing printed is the outcome of the tests.
	build.SetOut(hookWriter(func() error {
		return os.WriteFile(filepath.Join(source, "writ", "checks", "data.json"), []byte("{}"), 0o600)
	}))
	if err := build.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "did a file change") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(archive); err == nil {
		t.Error("an archive was written")
	}
}
