//go:build unix

package hooks_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/hook/starter"
	"github.com/writ/writ/internal/testkit"
)

func TestHooksThatStartTogetherShareOneService(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if output, err := s.hook(s.event("PreToolUse", "ls"), "--dir", s.dir).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	all.Wait()
	s.writ("stop", "--dir", s.dir)
	s.expect(s.hook(s.event("PostToolUse", "ls"), "--dir", s.dir), 0)
	testkit.Contains(t, s.writ("log", "hooks", "--dir", s.dir), "applied", "open")

	// The wait is cut short, since the client would give up first and run the tool.
	s.expect(s.hook(s.event("PreToolUse", "make"), "--dir", s.dir, "--wait", "1h", "--timeout", "3s"), 2, "NOT EXECUTED")
	s.expect(s.hook(s.event("PreToolUse", "ls"), "--dir", s.dir, "--policy", s.home+"/gone"), 2, "gone")
}

func TestInstallWritesOnceAndUninstallLeavesThePolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.environ = append(s.environ, "CODEX_HOME="+s.home+"/elsewhere")
	testkit.Contains(t, s.writ("hook", "install", "codex", "--dir", "../.writ"), "Added", "elsewhere/hooks.json", "Wrote a starter policy to "+s.dir, "/hooks")
	testkit.Contains(t, s.writ("hook", "install", "codex", "--dir", s.dir), "already")
	testkit.Contains(t, s.writ("hook", "uninstall", "codex"), "Took")
	testkit.Equal(t, "the settings", string(testkit.Must(os.ReadFile(s.home+"/elsewhere/hooks.json"))), "{}\n")
	testkit.Contains(t, s.writ("test", s.dir+"/policy"), "PASS")
}

func TestAServiceTakesTheSameCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	testkit.Must(starter.Write(s.home + "/policy"))
	server := testkit.Must(dev.Start(t.Context(), dev.Config{Dir: s.home + "/service", PolicyDir: s.home + "/policy"}))
	stop := sync.OnceValue(server.Close)
	t.Cleanup(func() { testkit.Check(t, stop()) })
	owner, contract := server.Principal(dev.Owner), finite.NewContract("team", finite.Q(1), finite.Q(99999999999999), hook.Capabilities(), []string{hook.Resource})
	testkit.Must(server.Engine.CreateMission(t.Context(), owner, contract))
	testkit.Must(server.Engine.Apply(t.Context(), owner, "team", &finite.IssueGrant{Grant: contract.NewGrant("g", dev.Agent, finite.Q(1))}))
	s.write("app/agent.txt", server.Tokens.Agent+"\r\n")
	flags := []string{"--service", server.URL, "--mission", "team", "--token-file", "agent.txt"}

	s.expect(s.hook(s.event("PreToolUse", "ls"), flags...), 0)
	s.expect(s.hook(s.event("PostToolUse", "ls"), flags...), 0)
	testkit.Contains(t, s.writ("log", "team", "--dir", s.home+"/service"), "applied")
	s.expect(s.hook(s.event("PreToolUse", "make"), flags...), 2, server.URL+"/requests/")
	s.expect(s.hook(s.event("PreToolUse", "cat agent.txt"), flags...), 2, "for people only")
	s.expect(s.hook(s.event("PreToolUse", "ls"), flags...), 0)
	testkit.Check(t, stop())
	s.expect(s.hook(s.event("PostToolUse", "ls"), flags...), 1, "could not be recorded")
	s.expect(s.hook(s.event("PreToolUse", "ls"), flags...), 2, "could not decide")
}

func TestEveryFailureIsABlock(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	event := s.event("PreToolUse", "ls")
	for _, flags := range [][]string{nil, {"--dri", s.dir}, {"--dir", s.dir, "--wait", "soon"}, {"--dir", s.dir, "extra"}, {"--dir", s.project + "/a.txt"}} {
		s.expect(s.hook(event, flags...), 2)
	}
	s.expect(s.command(s.binary, "hook", "run", "claude", "--dir", s.dir), 2, "claude-code, codex and gemini")
	s.expect(s.hook("{", "--dir", s.dir), 2, "not JSON")

	arrived := make(chan struct{}, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/v1/missions/hangs/calls" {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	s.environ = append(s.environ, "WRIT_TOKEN=t")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		cmd := s.hook(event, "--service", server.URL, "--mission", "hangs")
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		testkit.Check(t, cmd.Start())
		select {
		case <-arrived:
		case <-time.After(testTimeout):
		}
		testkit.Check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || stderr.Len() == 0 {
			t.Errorf("after %s: %v, %q", signal, err, &stderr)
		}
	}
	s.expect(s.hook(event, "--service", server.URL, "--mission", "hangs", "--timeout", "1s"), 2, "no answer within")
	s.expect(s.hook(event, "--service", server.URL, "--mission", "answers"), 2, "not a permit")
}

// BenchmarkHook takes turns between `writ version` and the hook's two events for a free command, and compares their medians.
func BenchmarkHook(b *testing.B) {
	s := newSite(b)
	const command = "grep -n first a.txt | head -5"
	s.expect(s.hook(s.event("PreToolUse", command), "--dir", s.dir), 0)
	var times [3][]time.Duration
	for b.Loop() {
		for i, cmd := range []*exec.Cmd{
			s.command(s.binary, "version"), s.hook(s.event("PreToolUse", command), "--dir", s.dir), s.hook(s.event("PostToolUse", command), "--dir", s.dir),
		} {
			start := time.Now()
			testkit.Check(b, cmd.Run())
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "version-ms")
	b.ReportMetric(median(1)/median(0), "before/version")
	b.ReportMetric(median(2)/median(0), "after/version")
}
