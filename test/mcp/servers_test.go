//go:build unix

package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

// listServers writes "servers.json", with the three reference servers and any more.
func (s *site) listServers(more map[string]arguments) {
	node := func(name string, args ...string) arguments {
		return arguments{"command": "node", "args": append([]string{npmProgram(s, name)}, args...)}
	}
	servers := map[string]arguments{"files": node("server-filesystem", s.path("work")), "memory": node("server-memory"), "everything": node("server-everything", "stdio")}
	servers["memory"]["env"] = arguments{"MEMORY_FILE_PATH": s.path("memory.jsonl")}
	for name, server := range more {
		servers[name] = server
	}
	s.write("servers.json", string(testkit.Must(json.Marshal(arguments{"mcpServers": servers}))))
}

func TestThreeServersShareOneGateBudgetInboxAndMemory(t *testing.T) {
	for _, way := range [][2]string{{"v1", "stdio"}, {"v2", "stdio"}, {"v1", "http"}, {"v2", "http"}} {
		t.Run(way[0]+" over "+way[1], func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.listServers(nil)
			s.writ("mcp", "init", s.path("policy"), "--free-reads", "--free-writes-under", s.path("work"), "--servers", s.path("servers.json"))
			// After reading a file, the agent may send nothing to the other server.
			const checks = "policy/writ/checks/data.json"
			s.write(checks, strings.NewReplacer(
				`"read_text_file": {`, `"read_text_file": {"remember": [{"fact": "read", "on": "begin", "scope": "requester"}], `,
				`"echo": {`, `"echo": {"rules": [{"name": "no-leak", "require": "!seen('read')", "message": "You have read a file."}], `,
			).Replace(s.read(checks)))
			s.listServers(map[string]arguments{"dead": {"command": "false"}})

			flags := []string{"--dev", "--dir", s.path("state"), "--policy", s.path("policy"), "--budget", "2", "--servers", s.path("servers.json")}
			command, environ := append([]string{writbin.Path(t), "mcp"}, flags...), []string(nil)
			if way[1] == "http" {
				command = []string{s.serve(nil, append(flags, "--agent", "ann")...)}
				environ = []string{"TOKEN=" + strings.TrimSpace(s.read("state/ann.token"))}
			}
			c := typeScript(way[0])(t, command, environ)
			var listed string
			testkit.Eventually(t, "all three have started", func() bool {
				listed = fmt.Sprint(c.call("", nil).Tools)
				return strings.Contains(listed, "files__write_file") && strings.Contains(listed, "memory__read_graph") && strings.Contains(listed, "everything__echo")
			})
			testkit.Equal(t, "a tool that requires a task is listed", strings.Contains(listed, "simulate-research-query"), false)

			echo, write := arguments{"message": "hello"}, arguments{"path": s.path("work/a"), "content": "secret"}
			testkit.Contains(t, c.call("everything__echo", echo).text(), "Echo: hello")
			testkit.Contains(t, c.call("files__write_file", write).text(), "Successfully wrote")
			testkit.Equal(t, "the file", c.call("files__read_text_file", arguments{"path": s.path("work/a")}).text(), "secret")
			testkit.Contains(t, c.call("everything__echo", echo).text(), "is denied", "You have read a file.")

			entities := arguments{"entities": []arguments{{"name": "Ada", "entityType": "person", "observations": []string{}}}}
			testkit.Contains(t, c.call("memory__create_entities", entities).text(), waiting)
			s.devAPI().approveTheRequest()
			c.call("memory__create_entities", entities)
			testkit.Contains(t, c.call("files__write_file", write).text(), "over budget")
			testkit.Contains(t, c.call("memory__read_graph", arguments{}).text(), "Ada")
			testkit.Contains(t, string(s.devAPI().ok("owner", http.MethodGet, "/v1/missions/mcp", "")), `"spent":"2"`)

			if way[1] == "http" {
				other := typeScript(way[0])(t, command, []string{"TOKEN=" + s.devAPI().Tokens["agent"]})
				testkit.Contains(t, other.call("everything__echo", echo).text(), "Echo: hello")
			}
		})
	}
}

func TestInitGrantsTheUsualWishesAndItsPolicyPassesItsTests(t *testing.T) {
	s := newSite(t)
	init := func(dir string, flags ...string) string {
		output := s.writ(append(append(append([]string{"mcp", "init", s.path(dir)}, flags...), "--"), s.server...)...)
		testkit.Contains(t, s.writ("test", s.path(dir)), "PASS")
		return output
	}
	init("strict", "--calls-per-hour", "2", "--spend-per-day", "9")
	testkit.Contains(t, init("policy", "--free-reads", "--free-writes-under", s.path("work/drafts"), "--calls-per-hour", "4", "--spend-per-day", "2"),
		"confirm this", "read_text_file", "create_directory, edit_file, move_file, write_file")

	testkit.Check(t, os.Mkdir(s.path("work/drafts"), 0o700))
	c := goSDK("2025-11-25")(t, s.devGate("--policy", s.path("policy")), nil)
	write := func(name string) string {
		return c.call("write_file", arguments{"path": s.path("work") + "/" + name, "content": "x"}).text()
	}
	read := func() string { return c.call("read_text_file", arguments{"path": s.path("work/drafts/a")}).text() }
	testkit.Contains(t, write("drafts/../a"), waiting)
	testkit.Contains(t, write("drafts/a")+write("drafts/b"), "drafts/aSuccessfully wrote")
	testkit.Contains(t, write("drafts/c"), "over a limit", "spending")
	testkit.Equal(t, "two reads", read()+read(), "xx")
	testkit.Contains(t, read(), "over a limit", "calls")
}
