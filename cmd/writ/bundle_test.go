package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ/writ/bundle"
)

func readRepoFile(t *testing.T, name string) string {
	t.Helper()
	file, err := os.ReadFile(filepath.Join("..", "..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

// TestBundlesPageCommands types the page's commands in order, and expects the
// output that it shows, apart from key ids and digests.
func TestBundlesPageCommands(t *testing.T) {
	var (
		dir      = t.TempDir()
		commands = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(readRepoFile(t, "docs/bundles.md"), -1)
		hex      = regexp.MustCompile(`[0-9a-f]{16}`)
	)
	if len(commands) == 0 {
		t.Fatal("the page has no commands")
	}
	for _, command := range commands {
		typed, want := command[1], command[2]
		if strings.HasPrefix(typed, "opa ") {
			if found, err := installed("opa"); err != nil {
				t.Fatal(err)
			} else if !found {
				t.Skip("the remaining commands need opa on PATH")
			}
		}
		shell := exec.CommandContext(t.Context(), "sh", "-c", typed)
		shell.Dir = dir
		got, err := shell.CombinedOutput()
		if err != nil || hex.ReplaceAllString(string(got), "#") != hex.ReplaceAllString(want, "#") {
			t.Fatalf("$ %s\n%s(%v)\nthe page shows:\n%s", typed, got, err, want)
		}
	}
}

func TestBundlesPageQuotesTheCode(t *testing.T) {
	page := readRepoFile(t, "docs/bundles.md")
	example := strings.ReplaceAll(readRepoFile(t, "engine/policy/live/example_test.go"), "\n\t", "\n")
	if code := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(page); code == nil || !strings.Contains(example, code[1]) {
		t.Error("the page's Go code is not that of package live's example")
	}
	for _, refusal := range []error{
		bundle.ErrTooLarge, bundle.ErrMalformed, bundle.ErrUnsupported, bundle.ErrUnsigned, bundle.ErrAlgorithm,
		bundle.ErrUntrustedKey, bundle.ErrTampered, bundle.ErrNoSequence, bundle.ErrNotYetValid, bundle.ErrExpired,
		bundle.ErrWrongName, bundle.ErrRollback, bundle.ErrReused,
	} {
		if !strings.Contains(page, "| `"+refusal.Error()+"` |") {
			t.Errorf("the page does not list %q", refusal)
		}
	}
}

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
