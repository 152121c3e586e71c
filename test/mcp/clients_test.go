//go:build unix

// Package mcp_test drives npm's servers through the writ command, with
// the official TypeScript and Go clients. Run `npm ci` here first.
package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

func TestMain(m *testing.M) {
	os.Setenv("BROWSER", "none")
	writbin.Main(m)
}

type arguments = map[string]any

// A reply is a tool's result, a tool list or a failure of the client.
type reply struct {
	Content []struct{ Text string }
	IsError bool
	Tools   []struct{ Name string }
	Failure string
	PID     int
}

func (r reply) text() string {
	if len(r.Content) == 0 {
		return r.Failure
	}
	return r.Content[0].Text
}

// A client has started a server, whose process id is pid. An empty tool lists the tools.
type client struct {
	call  func(tool string, with arguments) reply
	close func()
	pid   int
}

type connector func(t testing.TB, command, environ []string) client

func eachClient(t *testing.T, test func(*testing.T, connector)) {
	for name, connect := range map[string]connector{
		"TypeScript 2025-11-25": typeScript("v1"), "TypeScript 2026-07-28": typeScript("v2"),
		"Go 2025-06-18": goSDK("2025-06-18"), "Go 2026-07-28": goSDK("2026-07-28"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, connect)
		})
	}
}

func prepare(t testing.TB, command, environ []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*testTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	log := testkit.Must(os.CreateTemp(t.TempDir(), "stderr"))
	cmd.Env, cmd.Stderr = append(os.Environ(), environ...), log
	t.Cleanup(func() {
		if log.Close(); t.Failed() {
			t.Logf("stderr:\n%s", testkit.Must(os.ReadFile(log.Name())))
		}
	})
	return cmd
}

func goSDK(revision string) connector {
	return func(t testing.TB, command, environ []string) client {
		cmd := prepare(t, command, environ)
		sdk := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
		if len(command) > 1 && command[1] == "mcp" {
			// Told of this root, the filesystem server would serve it in place of its own.
			sdk.AddRoots(&mcp.Root{URI: "file://" + os.TempDir()}) //nolint:staticcheck // Peers still use it.
		}
		session, err := sdk.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		testkit.Check(t, err)
		c := client{pid: cmd.Process.Pid, close: func() { session.Close() }}
		t.Cleanup(c.close)
		c.call = func(tool string, with arguments) (r reply) {
			var result any
			var err error
			if tool == "" {
				result, err = session.ListTools(t.Context(), nil)
			} else {
				result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: with})
			}
			if err != nil {
				return reply{Failure: err.Error()}
			}
			testkit.Must(0, json.Unmarshal(testkit.Must(json.Marshal(result)), &r))
			return r
		}
		return c
	}
}

func typeScript(generation string) connector {
	return func(t testing.TB, command, environ []string) client {
		cmd := prepare(t, append([]string{"node", "client.mjs", generation}, command...), environ)
		in, out := testkit.Must(cmd.StdinPipe()), bufio.NewReader(testkit.Must(cmd.StdoutPipe()))
		testkit.Check(t, cmd.Start())
		c := client{close: sync.OnceFunc(func() {
			in.Close()
			if err := cmd.Wait(); err != nil {
				t.Error("the client:", err)
			}
		})}
		t.Cleanup(c.close)
		read := func() (r reply) {
			line, _ := out.ReadBytes('\n')
			if err := json.Unmarshal(line, &r); err != nil {
				r.Failure = "the client has ended"
			}
			return r
		}
		first := read()
		if c.pid = first.PID; c.pid == 0 {
			t.Fatal(first.Failure)
		}
		c.call = func(tool string, with arguments) reply {
			testkit.Must(0, json.NewEncoder(in).Encode(arguments{"name": tool, "arguments": with}))
			return read()
		}
		return c
	}
}
