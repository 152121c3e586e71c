// Package service_test runs writ serve as real processes, and talks to them with
// nothing but an HTTP client.
package service_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/postgrestest"
	"github.com/writ/writ/internal/testkit/writbin"
	"github.com/writ/writ/policies"
)

func TestMain(m *testing.M) { writbin.Main(m) }

func onBothStores(t *testing.T, test func(t *testing.T, database string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "writ.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, postgrestest.URL(t)) })
}

var (
	signingKey                   = testkit.Must(bundle.GenerateKey(bundle.ECDSA))
	owner, reviewer, agent, host = identity.NewToken(), identity.NewToken(), identity.NewToken(), identity.NewToken()
)

func release(key *bundle.PrivateKey, sequence uint64) []byte {
	return testkit.Must(bundle.Build(policies.FS, key, bundle.Release{Sequence: sequence, Revision: fmt.Sprint("release-", sequence)})).Archive
}

// A site is a directory with a key, a bundle and a config file.
type site struct {
	t   *testing.T
	dir string
}

const fromFile = "file: bundle.tar.gz"

// newSite ends its config with more, which goes on in plugins.writ if it is indented.
func newSite(t *testing.T, database, source, more string) site {
	s := site{t, t.TempDir()}
	s.write("key.pem", signingKey.Public().PEM())
	s.write("bundle.tar.gz", release(signingKey, 1))
	s.write("config.yaml", fmt.Appendf(nil, `plugins:
  writ:
    listen: 127.0.0.1:0
    database: %q
    bundle: {%s, key_files: [key.pem]}
    tokens:
      - {hash: %q, subject: olga, kind: human, roles: [finance], scopes: ["approve:*"]}
      - {hash: %q, subject: rita, kind: human, roles: [support-lead], scopes: ["approve:refund"]}
      - {hash: %q, subject: agent, roles: [support]}
      - {hash: %q, subject: host, kind: host}
%s`, database, source, identity.Hash(owner), identity.Hash(reviewer), identity.Hash(agent), identity.Hash(host), more))
	return s
}

func (s site) write(name string, content []byte) {
	if err := os.WriteFile(filepath.Join(s.dir, name), content, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	api
	cmd    *exec.Cmd
	log    *output
	exited chan struct{}
}

var announcedURL = regexp.MustCompile(`(?:"url":"|for development at )(https?://127\.0\.0\.1:\d+)`)

func (s site) spawn(env []string, args ...string) *process {
	t := s.t
	t.Helper()
	p := &process{api: api{t: t}, cmd: exec.Command(writbin.Path(t), args...), log: &output{}, exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = s.dir, p.log, p.log, append(os.Environ(), env...)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		p.kill()
		if log := p.log.String(); t.Failed() {
			t.Logf("log of writ %v:\n%s", args, log[max(0, len(log)-6000):])
		}
	})
	return p
}

// start returns once the process listens.
func (s site) start(env []string, args ...string) *process {
	t := s.t
	t.Helper()
	p := s.spawn(env, args...)
	testkit.Eventually(t, "the service listens", func() bool {
		select {
		case <-p.exited:
			t.Fatalf("writ %v ended early", args)
		default:
		}
		return announcedURL.MatchString(p.log.String())
	})
	p.api = newAPI(t, announcedURL.FindStringSubmatch(p.log.String())[1])
	return p
}

// serve returns once the process is ready.
func (s site) serve() *process {
	s.t.Helper()
	p := s.start(nil, "serve", "-c", "config.yaml")
	p.awaitReady()
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *process) terminate() {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Skipf("this system cannot ask a process to stop: %v", err)
	}
}

func (p *process) wantCleanExit() {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		p.t.Fatal("the process did not end")
	}
	if status := p.cmd.ProcessState.ExitCode(); status != 0 {
		p.t.Fatalf("exit status %d, want 0", status)
	}
}
