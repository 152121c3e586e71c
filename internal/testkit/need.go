package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips a test that lacks something, as err shows, or fails it if CI is "true".
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", what, err)
	}
}

// NeedProgram is [Need] for a program on PATH, and returns its path.
func NeedProgram(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	Need(t, program+" on PATH", err)
	return path
}
