//go:build unix

package mcp_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

func answersAt(link string) bool {
	response, err := http.Get(link)
	return err == nil && response.Body.Close() == nil
}

func TestTheInboxOutlastsItsClientAndEndsWhenNothingIsPending(t *testing.T) {
	s := newSite(t)
	write := arguments{"path": s.path("work/a"), "content": "x"}
	ask := func() string {
		c := goSDK("2025-11-25")(t, s.devGate(), nil)
		defer c.close()
		return c.call("write_file", write).text()
	}
	refusal := ask()
	request := s.devAPI().pending()[0]
	testkit.Contains(t, refusal, request.URL)
	testkit.Equal(t, "the link works after the client has gone", answersAt(request.URL), true)

	testkit.Contains(t, s.writ("stop", "--dir", s.path("state")), "Stopped")
	testkit.Equal(t, "the link works after writ stop", answersAt(request.URL), false)
	testkit.Contains(t, s.writ("approvals", "list", "--json", "--dir", s.path("state")), request.URL)
	s.writ("approvals", "approve", "--dir", s.path("state"), request.ID)
	testkit.Eventually(t, "the service ends", func() bool { return s.read("state/dev.json") == "" })

	testkit.Contains(t, ask(), "Successfully wrote")
}

// readmeFlags returns those of the manual's first example, with the site's own directory.
func (s *site) readmeFlags() (flags []string) {
	example := regexp.MustCompile(`"args": (\[.*\])`).FindSubmatch(testkit.Must(os.ReadFile("../../docs/mcp.md")))
	testkit.Check(s, json.Unmarshal(example[1], &flags))
	flags = flags[:slices.Index(flags, "--")+1]
	testkit.Contains(s, string(testkit.Must(os.ReadFile("../../README.md"))), "writ "+strings.Join(flags, " "))
	flags[slices.Index(flags, "--dir")+1] = s.path("state")
	return flags
}

func TestTheReadmesExampleWaitsAndBringsTheUserToTheRequest(t *testing.T) {
	for _, generation := range []string{"v1", "v2"} {
		t.Run(generation, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			testkit.Check(t, os.WriteFile(s.path("browser"), []byte("#!/bin/sh\ncat \"${1#file://}\" >\"$0.opened\"\n"), 0o700))
			c := typeScript(generation)(t, slices.Concat([]string{writbin.Path(t)}, s.readmeFlags(), s.server),
				[]string{"BROWSER=" + s.path("browser"), "LINKS=" + s.path("links")})
			replied := make(chan reply, 1)
			go func() { replied <- c.call("write_file", arguments{"path": s.path("work/a"), "content": "x"}) }()
			testkit.Eventually(t, "the link and the browser come", func() bool { return s.read("links") != "" && s.read("browser.opened") != "" || len(replied) > 0 })
			service := s.devAPI()
			testkit.Equal(t, "the link", s.read("links"), service.pending()[0].URL)
			testkit.Contains(t, s.read("browser.opened"), service.URL+"/signin?token="+service.Tokens["reviewer"])
			service.approveTheRequest()
			testkit.Contains(t, (<-replied).text(), "Successfully wrote")
			s.callsSent(1)
		})
	}
}
