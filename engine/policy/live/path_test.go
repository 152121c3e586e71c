package live_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func TestGuarantee8APathIsNeverSilentlyUnsigned(t *testing.T) {
	s := newSite(t, numbered(1))
	keys := []string{s.key}
	for mention, config := range map[string]live.PathConfig{
		"an archive needs the public key":     {Path: s.archive, AllowUnsigned: true},
		s.dir + " has no signature":           {Path: s.dir, KeyFiles: keys, AllowUnsigned: true},
		"the shipped policy has no signature": {KeyFiles: keys, AllowUnsigned: true},
		s.dir + " is unsigned":                {Path: s.dir},
		"the shipped policy is unsigned":      {},
	} {
		for _, config.Watch = range []bool{false, true} {
			_, err := live.OpenPath(t.Context(), config)
			wantError(t, err, live.ErrUsage, mention)
		}
	}
	_, err := live.OpenPath(t.Context(), live.PathConfig{Path: filepath.Join(s.dir, "missing"), AllowUnsigned: true})
	wantError(t, err, os.ErrNotExist, "missing")
}

func TestOpenPathReadsEachForm(t *testing.T) {
	shipped := closing(t)(live.OpenPath(t.Context(), live.PathConfig{AllowUnsigned: true}))
	if got, want := shipped.Status().Revision, testkit.Must(policy.Load(policies.FS)).Revision(); got != want {
		t.Errorf("revision %s, want %s", got, want)
	}
	s := newSite(t, testkit.Must(bundle.Build(source(2), key, bundle.Release{Name: "eu"})))
	testkit.Check(t, os.CopyFS(s.dir, source(1)))
	wantDeciding(t, closing(t)(live.OpenPath(t.Context(), live.PathConfig{Path: s.dir, AllowUnsigned: true})), "1")

	archive := live.PathConfig{Path: s.archive, KeyFiles: []string{s.key}}
	wantDeciding(t, closing(t)(live.OpenPath(t.Context(), archive)), "2")
	archive.Store = memstore.New()
	wantDeciding(t, closing(t)(live.OpenPath(t.Context(), archive)), "2")
	archive.Name = "us"
	_, err := live.OpenPath(t.Context(), archive)
	wantError(t, err, bundle.ErrWrongName, s.archive)
}

func TestOnlyAWatchedArchiveFallsBackOnTheStoredOne(t *testing.T) {
	s := newSite(t, numbered(2))
	config := live.PathConfig{Path: s.archive, KeyFiles: []string{s.key}, Store: memstore.New()}
	testkit.Check(t, testkit.Must(live.OpenPath(t.Context(), config)).Close())
	testkit.Check(t, numbered(1).WriteFile(s.archive))
	_, err := live.OpenPath(t.Context(), config)
	wantError(t, err, bundle.ErrRollback, s.archive)

	config.Watch = true
	testkit.Check(t, os.Remove(s.archive))
	wantDeciding(t, closing(t)(live.OpenPath(t.Context(), config)), "2")
}

func TestAWatchedDirectoryReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		testkit.Check(t, os.CopyFS(dir, source(1)))
		var changes int
		a := testkit.Must(live.OpenPath(t.Context(), live.PathConfig{
			Path: dir, AllowUnsigned: true, Watch: true, OnChange: func(live.Status) { changes++ },
		}))
		for name, file := range source(2) {
			testkit.Check(t, os.WriteFile(filepath.Join(dir, name), file.Data, 0o600))
		}
		time.Sleep(time.Second)
		wantDeciding(t, a, "2")

		added := filepath.Join(dir, "writ", "new", "bad.rego")
		testkit.Check(t, os.Mkdir(filepath.Dir(added), 0o700))
		testkit.Check(t, os.WriteFile(added, []byte("package writ\n\nx := }\n"), 0o600))
		time.Sleep(time.Second)
		wantError(t, a.Status().Err, nil, "writ/new/bad.rego:3")

		testkit.Check(t, os.Remove(added))
		time.Sleep(5 * time.Second)
		testkit.Check(t, a.Status().Err)
		testkit.Check(t, a.Close())
		_, err := a.Authorize(t.Context(), queryAt(time.Now()))
		wantError(t, err, bundle.ErrClosed, "")
		if changes != 5 {
			t.Errorf("%d changes, want the start, three edits and the end", changes)
		}
	})
}

func TestASharedLookLastsOnlyItsTimeOrUntilTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		testkit.Check(t, os.CopyFS(dir, source(1)))
		a := closing(t)(live.OpenPath(t.Context(), live.PathConfig{Path: dir, AllowUnsigned: true, Watch: true, ReuseCheck: time.Millisecond}))
		save := func(version uint64) {
			testkit.Check(t, os.RemoveAll(dir))
			testkit.Check(t, os.CopyFS(dir, source(version)))
		}
		a.Current()
		save(20)
		wantDeciding(t, a, "1")
		time.Sleep(time.Millisecond)
		wantDeciding(t, a, "20")

		a.Current()
		save(300)
		a.Current()
		wantDeciding(t, a, "300")
	})
}

func TestADecisionOnAWatchedDirectoryFollowsWhatIsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "policy")
		rules := filepath.Join(dir, "writ", "decision.rego")
		testkit.Check(t, os.CopyFS(dir, source(1)))
		a := closing(t)(live.OpenPath(t.Context(), live.PathConfig{Path: dir, AllowUnsigned: true, Watch: true}))
		wantRefused := func(mention string) {
			t.Helper()
			if _, quick := a.AuthorizeQuickly(a, queryAt(time.Now())); quick {
				t.Error("a quick decision was made")
			}
			if got := deciding(a); !strings.HasPrefix(got, "refused") || !strings.Contains(got, mention) || a.Status().Ready {
				t.Errorf("deciding with %q, want a refusal that mentions %q", got, mention)
			}
		}
		wantDeciding(t, a, "1")

		testkit.Check(t, os.WriteFile(rules, []byte("package writ\n\nx := }\n"), 0o600))
		wantRefused("writ/decision.rego:3")
		testkit.Check(t, os.RemoveAll(dir))
		wantRefused(dir)
		testkit.Check(t, os.CopyFS(dir, source(2)))
		wantDeciding(t, a, "2")

		// The first part of this save is a policy that loads.
		testkit.Check(t, os.WriteFile(rules, []byte("package writ\n\ndecision := {\"policy\": \"ALLOW\", \"reasons\": [\"half\"]}\n"), 0o600))
		time.AfterFunc(50*time.Millisecond, func() { _ = os.WriteFile(rules, source(2)["writ/decision.rego"].Data, 0o600) })
		wantDeciding(t, a, "2")
	})
}
