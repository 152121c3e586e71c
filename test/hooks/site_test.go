//go:build unix

// Package hooks_test runs the writ command as a hook, by itself and under the real clients.
// Run `npm ci` here first.
package hooks_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

func TestMain(m *testing.M) { writbin.Main(m) }

const (
	testTimeout = 3 * time.Minute
	// builtVariable hands the binary to a test that runs again in a network of its own.
	builtVariable = "WRIT_TEST_ISOLATED_BINARY"
)

type object = map[string]any

// A site is a home folder with a project in it. Its commands see nothing of the test's environment.
type site struct {
	testing.TB
	binary, home, project, dir string
	environ                    []string
}

func newSite(t testing.TB) *site {
	home := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	s := &site{TB: t, binary: os.Getenv(builtVariable), home: home, project: home + "/app", dir: home + "/.writ"}
	if s.binary == "" {
		s.binary = writbin.Path(t)
	}
	s.environ = []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=/usr/bin:/bin", "BROWSER=none"}
	s.write("app/a.txt", "first line\n")
	t.Cleanup(func() { s.writ("stop", "--dir", s.dir) })
	return s
}

func (s *site) write(name, text string) {
	name = filepath.Join(s.home, name)
	testkit.Check(s, os.MkdirAll(filepath.Dir(name), 0o700))
	testkit.Check(s, os.WriteFile(name, []byte(text), 0o600))
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.project, s.environ, time.Second
	return cmd
}

func (s *site) writ(args ...string) string {
	s.Helper()
	output, err := s.command(s.binary, args...).CombinedOutput()
	if err != nil {
		s.Errorf("writ %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// event returns one of Claude Code's.
func (s *site) event(name, command string) string {
	return string(testkit.Must(json.Marshal(object{
		"hook_event_name": name, "session_id": "s", "cwd": s.project, "tool_name": "Bash", "tool_input": object{"command": command}, "tool_use_id": "use",
	})))
}

func (s *site) hook(event string, flags ...string) *exec.Cmd {
	cmd := s.command(s.binary, append([]string{"hook", "run", "claude-code"}, flags...)...)
	cmd.Stdin = strings.NewReader(event)
	return cmd
}

// expect runs a hook. One that prints anything on standard output may switch off the client's own checks.
func (s *site) expect(cmd *exec.Cmd, status int, parts ...string) {
	s.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if stdout, _ := cmd.Output(); cmd.ProcessState.ExitCode() != status || len(stdout) > 0 || (stderr.Len() == 0) != (status == 0) {
		s.Fatalf("%q: %s, want %d\n%s%s", cmd.Args, cmd.ProcessState, status, stdout, &stderr)
	}
	testkit.Contains(s, stderr.String(), parts...)
}
