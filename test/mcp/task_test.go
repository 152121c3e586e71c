//go:build unix

package mcp_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestACodingTaskWithNoPolicyNeedsOneAnswerForEachTool(t *testing.T) {
	s := newSite(t)
	file := func(n int) string { return fmt.Sprint("work/", n, ".go") }
	c := typeScript("v1")(t, s.devGate("--wait", "50s"), nil)
	service, answers := s.devAPI(), 0
	do := func(tool string, with arguments) {
		replied := make(chan reply, 1)
		go func() { replied <- c.call(tool, with) }()
		testkit.Eventually(t, "the call returns", func() bool {
			for _, request := range service.pending() {
				service.ok("reviewer", http.MethodPost, "/v1/requests/"+request.ID+"/approve", `{"standing": true}`)
				answers++
			}
			return len(replied) == 1
		})
		if r := <-replied; r.IsError || r.Failure != "" {
			t.Fatalf("%s %v: %s", tool, with, r.text())
		}
	}
	for n := range 40 {
		s.write(file(n), "package old\n")
		do("read_text_file", arguments{"path": s.path(file(n))})
		if n%4 == 0 {
			do("edit_file", arguments{"path": s.path(file(n)), "edits": []arguments{{"oldText": "old", "newText": "new"}}})
		}
	}
	do("move_file", arguments{"source": s.path(file(36)), "destination": s.path("work/main.go")})

	testkit.Equal(t, "the file that was edited and moved", s.read("work/main.go"), "package new\n")
	testkit.Equal(t, "answers", answers, 3)
	s.callsSent(51)
}
