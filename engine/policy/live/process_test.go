package live_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/stores"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/postgrestest"
)

const hostSite, hostStore = "WRIT_TEST_HOST_SITE", "WRIT_TEST_HOST_STORE"

// serveAsHost answers each line of input with the policy that is deciding.
func serveAsHost(t *testing.T) {
	store := testkit.Must(stores.Open(t.Context(), os.Getenv(hostStore)))
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	dir := os.Getenv(hostSite)
	a := closing(t)(live.OpenPath(t.Context(), live.PathConfig{
		Path: filepath.Join(dir, "bundle.tar.gz"), KeyFiles: []string{filepath.Join(dir, "key.pem")}, Watch: true, Store: store,
	}))
	for questions := bufio.NewScanner(os.Stdin); questions.Scan(); {
		fmt.Println(deciding(a))
	}
}

// A host is this test, run again as another process.
type host struct {
	deciding func() string
	kill     func()
}

func startHost(t *testing.T, s site, database string) host {
	test, _, _ := strings.Cut(t.Name(), "/")
	process := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), "-test.run=^"+test+"$")
	process.Env = append(os.Environ(), hostSite+"="+s.dir, hostStore+"="+database)
	process.Stderr = os.Stderr
	questions, answers := testkit.Must(process.StdinPipe()), bufio.NewScanner(testkit.Must(process.StdoutPipe()))
	testkit.Check(t, process.Start())
	kill := func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	t.Cleanup(kill)
	return host{kill: kill, deciding: func() string {
		if _, err := fmt.Fprintln(questions); err != nil || !answers.Scan() {
			t.Fatalf("the host has ended (%v)", err)
		}
		return answers.Text()
	}}
}

func TestGuarantee8AnotherProcessMovesUpAndNeverBack(t *testing.T) {
	if os.Getenv(hostSite) != "" {
		serveAsHost(t)
		return
	}
	for name, create := range map[string]func(testing.TB) string{
		"SQLite":     func(t testing.TB) string { return filepath.Join(t.TempDir(), "writ.db") },
		"PostgreSQL": postgrestest.URL,
	} {
		t.Run(name, func(t *testing.T) {
			database, here, there := create(t), newSite(t, numbered(1)), newSite(t, numbered(1))
			store := testkit.Must(stores.Open(t.Context(), database))
			t.Cleanup(func() { testkit.Check(t, store.Close()) })
			a, other := closing(t)(live.Open(t.Context(), here.config(store))), startHost(t, there, database)
			wantOther := func(want string) {
				t.Helper()
				if got := other.deciding(); got != want {
					t.Fatalf("the other process decides with %q, want %q", got, want)
				}
			}
			wantOther("1")

			// Only the store can tell the other process, whose own archive stays as it was.
			testkit.Check(t, numbered(2).WriteFile(here.archive))
			testkit.Eventually(t, "the other process has moved up", func() bool {
				got := other.deciding()
				if got != "1" && got != "2" {
					t.Fatalf("while moving up: %s", got)
				}
				return got == "2"
			})

			other.kill()
			other = startHost(t, there, database)
			wantOther("2")

			testkit.Check(t, numbered(3).WriteFile(there.archive))
			testkit.Eventually(t, "this process has moved up", func() bool { return deciding(a) == "3" })

			expires := time.Now().Add(time.Hour).Truncate(time.Second)
			testkit.Check(t, testkit.Must(bundle.Build(source(4), key, bundle.Release{Sequence: 4, Expires: expires})).WriteFile(here.archive))
			testkit.Eventually(t, "both have moved up", func() bool { return deciding(a) == "4" && other.deciding() == "4" })
			_, err := a.Authorize(t.Context(), queryAt(expires))
			wantError(t, err, bundle.ErrExpired, "")
			testkit.Check(t, a.Close())
			other.kill()
			other = startHost(t, there, database)
			wantOther("4")
		})
	}
}
