package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/internal/testkit"
)

// TestServiceScript runs testdata/service, whose scripts also have:
//
//	capture NAME FILE REGEXP  wait for a match in FILE, and set $NAME to its first group
//	post WHO PATH BODY STATUS  send a request about mission m to the development server in state
func TestServiceScript(t *testing.T) {
	params := scriptParams(t, filepath.Join("testdata", "service"))
	params.Cmds["capture"] = func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != 3 {
			ts.Fatalf("usage: capture NAME FILE REGEXP")
		}
		pattern := regexp.MustCompile(args[2])
		var match [][]byte
		testkit.Eventually(ts.Value(testKey{}).(testing.TB), args[1]+" has a match for "+args[2], func() bool {
			text, _ := os.ReadFile(ts.MkAbs(args[1]))
			match = pattern.FindSubmatch(text)
			return match != nil
		})
		ts.Setenv(args[0], string(match[1]))
	}
	params.Cmds["post"] = post
	testscript.Run(t, params)
}

func post(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 4 {
		ts.Fatalf("usage: post WHO PATH BODY STATUS")
	}
	info, err := dev.ReadInfo(ts.MkAbs("state"))
	ts.Check(err)
	request, err := http.NewRequest(http.MethodPost, info.URL+"/v1/missions/m/"+args[1], strings.NewReader(args[2]))
	ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+info.Tokens.Of(args[0]))
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); strconv.Itoa(response.StatusCode) != args[3] {
		ts.Fatalf("got %d %s, want %s", response.StatusCode, body, args[3])
	}
}
