package dev_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func start(t *testing.T, config dev.Config) *dev.Server {
	t.Helper()
	server, err := dev.Start(t.Context(), config)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, server.Close()) })
	return server
}

func contract(id string) finite.Contract {
	return finite.NewContract(id, finite.Q(10), finite.Q(99999999999999), []string{"x"}, []string{"unlisted"})
}

func TestTheFourPrincipals(t *testing.T) {
	dir := t.TempDir()
	var terminal strings.Builder
	server := start(t, dev.Config{Dir: dir, PolicyFS: policies.FS, Terminal: &terminal})
	info, err := dev.ReadInfo(dir)
	if err != nil || info != (dev.Info{URL: server.URL, Tokens: server.Tokens}) {
		t.Errorf("dev.json has %v, %v", info, err)
	}
	if !strings.Contains(terminal.String(), server.SignInURL()) || strings.Contains(terminal.String(), server.Tokens.Owner) {
		t.Errorf("the terminal shows %s", &terminal)
	}
	for id, kind := range map[string]engine.Kind{dev.Owner: engine.Human, dev.Reviewer: engine.Human, dev.Agent: engine.Agent, dev.Host: engine.Host} {
		who := server.Principal(id)
		_, err := server.Engine.CreateMission(t.Context(), who, contract(id))
		if who.ID != id || who.Kind != kind || (err == nil) != (kind == engine.Human) {
			t.Errorf("%s is %v, and creating a mission gives %v", id, who, err)
		}
	}
	if other := start(t, dev.Config{Dir: t.TempDir()}); other.Tokens.Owner == server.Tokens.Owner {
		t.Error("two directories have one token")
	}
}

func TestEverythingInTheDirectoryIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := t.TempDir()
	testkit.Check(t, os.Chmod(dir, 0o755))
	start(t, dev.Config{Dir: dir})
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range append(paths, dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	if ignored, err := os.ReadFile(filepath.Join(dir, ".gitignore")); string(ignored) != "*\n" {
		t.Errorf(".gitignore has %q, %v", ignored, err)
	}

	testkit.Check(t, os.Chmod(filepath.Join(dir, "tokens.json"), 0o644))
	if _, err := dev.Start(t.Context(), dev.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "other users") {
		t.Errorf("with readable tokens: %v", err)
	}
	shared := t.TempDir()
	testkit.Check(t, os.Chmod(shared, 0o777|os.ModeSticky))
	if _, err := dev.Start(t.Context(), dev.Config{Dir: shared}); err == nil || !strings.Contains(err.Error(), "shared with other users") {
		t.Errorf("in a shared directory: %v", err)
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	// The port is out of range, so that nothing could listen even without the check.
	for _, address := range []string{":99999", "0.0.0.0:99999", "[::]:99999", "127.0.0.1"} {
		if _, err := dev.Start(t.Context(), dev.Config{Dir: t.TempDir(), Listen: address}); err == nil || !strings.Contains(err.Error(), "only on a loopback") {
			t.Errorf("%s: %v", address, err)
		}
	}
	server := start(t, dev.Config{Dir: t.TempDir()})
	request, _ := http.NewRequest(http.MethodGet, server.URL+"/healthz", nil)
	request.Host = "example.com"
	response, err := http.DefaultClient.Do(request)
	testkit.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("another Host gives %d", response.StatusCode)
	}
}

func TestServersThatStartTogetherShareTokensAndARestartKeepsEverything(t *testing.T) {
	config := dev.Config{Dir: filepath.Join(t.TempDir(), "new")}
	servers, errs := make([]*dev.Server, 3), make([]error, 3)
	var starting sync.WaitGroup
	for i := range servers {
		starting.Go(func() { servers[i], errs[i] = dev.Start(t.Context(), config) })
	}
	starting.Wait()
	for _, err := range errs {
		testkit.Check(t, err)
	}
	_, err := servers[0].Engine.CreateMission(t.Context(), servers[0].Principal(dev.Owner), contract("m"))
	testkit.Check(t, err)
	for _, server := range servers {
		testkit.Check(t, server.Close())
	}
	again := start(t, config)
	_, err = again.Engine.Mission(t.Context(), again.Principal(dev.Host), "m")
	testkit.Check(t, err)
	if slices.ContainsFunc(servers, func(s *dev.Server) bool { return s.Tokens != again.Tokens }) {
		t.Error("the tokens differ")
	}
}

func TestTheAgentsRolesFollowAnEditedPolicy(t *testing.T) {
	source := t.TempDir()
	testkit.Check(t, os.CopyFS(source, policies.FS))
	server := start(t, dev.Config{Dir: t.TempDir(), PolicyDir: source})
	testkit.Check(t, os.WriteFile(filepath.Join(source, "writ", "permissions", "data.json"),
		[]byte(`{"orders": {"owners": ["finance"], "capabilities": {"read": {"roles": ["clerk"]}, "refund": {"roles": ["teller"]}}}}`), 0o600))
	testkit.Eventually(t, "the agent has the new roles", func() bool {
		return slices.Equal(server.Principal(dev.Agent).Roles, []string{"clerk", "teller"})
	})
}

func TestAnArchiveIsNotAPolicyDirectory(t *testing.T) {
	_, err := dev.Start(t.Context(), dev.Config{Dir: t.TempDir(), PolicyDir: "dev.go"})
	if err == nil || !strings.Contains(err.Error(), "goes in a config file") {
		t.Errorf("got %v", err)
	}
}
