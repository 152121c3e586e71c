package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestServiceScript runs testdata/service, whose scripts also have:
//
//	capture NAME FILE REGEXP  wait for a match in FILE, and set $NAME to its first group
func TestServiceScript(t *testing.T) {
	params := scriptParams(t, filepath.Join("testdata", "service"))
	params.Cmds["capture"] = func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != 3 {
			ts.Fatalf("usage: capture NAME FILE REGEXP")
		}
		pattern := regexp.MustCompile(args[2])
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			text, _ := os.ReadFile(ts.MkAbs(args[1]))
			if match := pattern.FindSubmatch(text); match != nil {
				ts.Setenv(args[0], string(match[1]))
				return
			}
		}
		ts.Fatalf("%s has no match for %s", args[1], args[2])
	}
	testscript.Run(t, params)
}
