//go:build unix

package local

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestTheBrowserOpensOnceSignedInAndWithNoTokenInItsArguments(t *testing.T) {
	browser := filepath.Join(t.TempDir(), "browser")
	testkit.Check(t, os.WriteFile(browser, []byte("#!/bin/sh\necho \"$@\" >\"$0.new\" && mv \"$0.new\" \"$0.opened\"\n"), 0o700))
	t.Setenv("BROWSER", browser)
	config := newConfig(t)
	c, page := connect(t, config), filepath.Join(config.Dir, signInFile)
	testkit.Check(t, c.Show(t.Context(), "r1"))
	testkit.Eventually(t, "it opens", func() bool { return testkit.ErrorOf(os.Stat(browser+".opened")) == nil })
	testkit.Equal(t, "its arguments", string(testkit.Must(os.ReadFile(browser+".opened"))), "file://"+page+"\n")
	testkit.Equal(t, "the page's mode", testkit.Must(os.Stat(page)).Mode().Perm(), 0o600)

	testkit.Check(t, c.Show(t.Context(), "r2"))
	testkit.Contains(t, string(testkit.Must(os.ReadFile(page))), c.URL+"/signin?token="+c.control.tokens.Reviewer, "next=%2Frequests%2Fr1")
	testkit.Must(Stop(t.Context(), config.Dir))
	testkit.Equal(t, "the page outlives the service", testkit.ErrorOf(os.Stat(page)) == nil, false)
}

func TestNoBrowserOpensBesideAnOpenPage(t *testing.T) {
	c := connect(t, newConfig(t))
	poll := testkit.Must(http.NewRequest(http.MethodGet, c.URL+"/session/secret/", nil))
	poll.Header.Set("Sec-Fetch-Dest", "empty")
	testkit.Check(t, testkit.Must(c.control.http.RoundTrip(poll)).Body.Close()) //nolint:bodyclose // It is closed here.
	testkit.Equal(t, "the reply", testkit.Must(c.control.try(t.Context(), controlRequest{Show: "r"})).status, http.StatusOK)
}
