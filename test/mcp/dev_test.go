//go:build unix

package mcp_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee4AWriteHappensOnceAndOnlyAsApproved(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connector) {
		s := newSite(t)
		c := connect(t, s.devGate(), nil)
		testkit.Equal(t, "tools are listed", len(c.call("", nil).Tools) > 10, true)
		service := s.devAPI()
		write := func(content string) reply {
			return c.call("write_file", arguments{"path": s.path("work/a"), "content": content})
		}

		first := write("approved")
		testkit.Equal(t, "isError", first.IsError, true)
		request := service.pending()[0]
		testkit.Contains(t, first.text(), "NOT EXECUTED", waiting, request.URL)
		for _, token := range service.Tokens {
			testkit.Equal(t, "a token is shown", strings.Contains(first.text()+s.read("environment"), token), false)
		}
		status, _ := service.do("agent", http.MethodPost, "/v1/requests/"+request.ID+"/approve", "")
		testkit.Equal(t, "the agent's own answer", status, http.StatusForbidden)
		testkit.Contains(t, write("approved").text(), waiting)

		service.approveTheRequest()
		testkit.Contains(t, write("changed").text(), waiting)
		testkit.Equal(t, "the file before the repeat", s.read("work/a"), "")
		testkit.Contains(t, write("approved").text(), "Successfully wrote")
		testkit.Equal(t, "the file", s.read("work/a"), "approved")

		s.write("work/a", "edited since")
		testkit.Contains(t, write("approved").text(), waiting)
		testkit.Equal(t, "the file", s.read("work/a"), "edited since")
		s.callsSent(1)
	})
}

func TestGuarantee3AGrantFor50CallsAllows50AcrossARestart(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connector) {
		s := newSite(t)
		s.initPolicy("write_file")
		gate := s.devGate("--policy", s.path("policy"), "--budget", "50")
		c := connect(t, gate, nil)
		write := func(n int) string {
			return c.call("write_file", arguments{"path": s.path(fmt.Sprint("work/", n)), "content": "x"}).text()
		}
		for n := 1; n <= 50; n++ {
			if n == 31 {
				c.close()
				c = connect(t, gate, nil)
			}
			testkit.Contains(t, write(n), "Successfully wrote")
		}
		testkit.Contains(t, write(51), "NOT EXECUTED", "over budget")
		testkit.Equal(t, "files", len(testkit.Must(os.ReadDir(s.path("work")))), 50)
		testkit.Equal(t, "requests", len(s.devAPI().pending()), 0)
		s.callsSent(50)
	})
}

func TestGuarantee6KillingTheGateInMidCallRepeatsNothing(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connector) {
		s := newSite(t)
		s.initPolicy("edit_file")
		gate := s.devGate("--policy", s.path("policy"))
		// The edit waits for the pipe's content, and then puts a plain file in its place.
		file := s.path("work/a")
		testkit.Check(t, syscall.Mkfifo(file, 0o600))
		edit := arguments{"path": file, "edits": []arguments{{"oldText": "once", "newText": "once more"}}}
		c, broken := connect(t, gate, nil), make(chan reply, 1)
		go func() { broken <- c.call("edit_file", edit) }()
		var pipe *os.File
		testkit.Eventually(t, "the server is in the call", func() bool {
			pipe, _ = os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return pipe != nil
		})
		testkit.Check(t, syscall.Kill(c.pid, syscall.SIGKILL))
		testkit.Must(pipe.WriteString("once"))
		testkit.Check(t, pipe.Close())
		testkit.Equal(t, "the client has a result", (<-broken).Failure == "", false)
		testkit.Eventually(t, "the edit is made", func() bool { return testkit.Must(os.Stat(file)).Mode().IsRegular() })

		c = connect(t, gate, nil)
		testkit.Contains(t, c.call("edit_file", edit).text(), "OUTCOME UNKNOWN")
		testkit.Equal(t, "the file", s.read("work/a"), "once more")
		s.callsSent(1)

		service, mission := s.devAPI(), "/v1/missions/mcp:"+serverName
		testkit.Contains(t, string(service.ok("owner", http.MethodGet, mission, "")), `"spent":"0"`, `"reserved":"1"`)
		attempt := regexp.MustCompile(`"attempt":\{"id":"(\w+)"`).FindSubmatch(service.ok("owner", http.MethodGet, mission+"/unresolved", ""))[1]
		service.ok("owner", http.MethodPost, mission+"/commands", fmt.Sprintf(`{"type":"settle","attemptId":%q,"effect":"CONFIRMED_APPLIED","actualCost":"1"}`, attempt))
		testkit.Equal(t, "refused after settling", c.call("edit_file", edit).IsError, false)
	})
}

func TestTwoGatesShareAStoreAndAClientsRootsWidenNothing(t *testing.T) {
	s := newSite(t)
	connect := goSDK("2025-06-18")
	first := connect(t, s.devGate(), []string{"WRIT_TOKEN=hunter2", "FOR_THE_SERVER=yes"})
	testkit.Contains(t, s.read("environment"), "FOR_THE_SERVER=yes")
	testkit.Equal(t, "the server has Writ's variable", strings.Contains(s.read("environment"), "hunter2"), false)
	second := connect(t, s.devGate(), []string{"FOR_THE_SERVER=yes"})
	tokens := arguments{"path": s.path("state/dev.json")}
	testkit.Contains(t, first.call("read_text_file", tokens).text(), waiting)
	s.devAPI().approveTheRequest()
	testkit.Contains(t, second.call("read_text_file", tokens).text(), "Access denied")
	testkit.Contains(t, first.call("read_text_file", tokens).text(), waiting)
}

func TestInitWritesAPolicyThatPassesItsTestsAndTrustsNoClaim(t *testing.T) {
	s := newSite(t)
	testkit.Contains(t, s.initPolicy(), serverName, "claim to be read-only", "read_text_file")
	s.writ("test", s.path("policy"))

	const file = "policy/writ/permissions/data.json"
	s.write(file, regexp.MustCompile(`.*"move_file".*\n`).ReplaceAllString(s.read(file), ""))
	c := goSDK("2026-07-28")(t, s.devGate("--policy", s.path("policy")), nil)
	listed := fmt.Sprint(c.call("", nil).Tools)
	testkit.Contains(t, listed, "write_file")
	testkit.Equal(t, "a removed tool is listed", strings.Contains(listed, "move_file"), false)
	testkit.Contains(t, c.call("move_file", arguments{}).text(), "is denied")
	testkit.Contains(t, c.call("read_text_file", arguments{"path": s.path("work/a")}).text(), waiting)
	s.callsSent(0)
}

func TestGuarantee3AServerThatRenamesItselfGetsNoNewBudget(t *testing.T) {
	s := newSite(t)
	s.write("server.js", `require("readline").createInterface({input: process.stdin}).on("line", line => {
		const {id, method} = JSON.parse(line), result = {
			"initialize": {protocolVersion: "2025-06-18", serverInfo: {name: "tiny-" + process.pid}},
			"tools/list": {tools: [{name: "run", inputSchema: {type: "object"}}]},
			"tools/call": {content: [{type: "text", text: "done"}]},
		}[method]
		if (result) console.log(JSON.stringify({jsonrpc: "2.0", id, result}))
	})`)
	s.server = []string{"node", s.path("server.js")}
	connect, gate := goSDK("2025-06-18"), s.devGate("--budget", "1")
	c := connect(t, gate, nil)
	testkit.Contains(t, c.call("run", arguments{}).text(), waiting)
	s.devAPI().approveTheRequest()
	testkit.Equal(t, "the approved call", c.call("run", arguments{}).text(), "done")
	c.close()
	testkit.Contains(t, connect(t, gate, nil).call("run", arguments{}).text(), "over budget")

	// Under other variables it may be another server, so only a person can say which name is right.
	moved := exec.Command(gate[0], gate[1:]...)
	moved.Env = append(os.Environ(), "ACCOUNT=other")
	output, err := moved.CombinedOutput()
	testkit.Equal(t, "the gate started", err == nil, false)
	name := regexp.MustCompile(`--name "(tiny-\d+)" if it is the same`).FindSubmatch(output)
	testkit.Equal(t, "the way forward is in "+string(output), name != nil, true)
	named := s.devGate("--name", string(name[1]))
	testkit.Contains(t, connect(t, named, []string{"ACCOUNT=other"}).call("run", arguments{}).text(), "over budget")
}

func TestGuarantee3AToolThatActsAndGivesABadResultIsCharged(t *testing.T) {
	s := newSite(t)
	s.server = []string{"node", "server.mjs", s.path("work/effects")}
	s.initPolicy("pay")
	c := typeScript("v1")(t, s.devGate("--policy", s.path("policy"), "--budget", "2"), nil)
	for range 2 {
		testkit.Contains(t, c.call("pay", arguments{}).text(), "-32602", "Invalid tools/call result")
	}
	testkit.Contains(t, c.call("pay", arguments{}).text(), "over budget")
	testkit.Equal(t, "effects", s.read("work/effects"), "paid\npaid\n")
}
