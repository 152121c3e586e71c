package live_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/policies"
)

func TestBuildSignsThePolicyThatTheSourceLoads(t *testing.T) {
	files := source(1)
	for name, content := range map[string]string{
		"limits/data.yaml":     "a: &a {big: 123456789012345678901234567890, f: 1.50, 0x10: 1_000, on: 2020-01-01}\nb: {<<: *a, f: ~}\n",
		"limits/data.json":     `{"c": 1e400}`,
		"other/data.yml":       "- \"\\x7f\\N\"\n",
		".github/data.json":    "{}",
		"writ/.old/kept.rego":  "package kept\n",
		"lib/.hidden.rego":     "package lib\n",
		"writ/.#decision.rego": "lock",
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	for _, fsys := range []fs.FS{files, policies.FS} {
		b, _, err := live.Build(fsys, key, bundle.Release{})
		check(t, err)
		if got, want := must(policy.Load(b.Files)).Revision(), must(policy.Load(fsys)).Revision(); got != want {
			t.Errorf("revision %s, want %s", got, want)
		}
	}
}

// An edited file system is replaced once its data has been read.
type edited struct{ now, next fs.FS }

func (e *edited) Open(name string) (fs.File, error) {
	file, err := e.now.Open(name)
	if name == "writ/release/data.json" {
		e.now = e.next
	}
	return file, err
}

func TestBuildNoticesAnEdit(t *testing.T) {
	_, _, err := live.Build(&edited{source(1), source(2)}, key, bundle.Release{Revision: "v1"})
	wantError(t, err, nil, "another policy")
}

func TestStockOPASignsTheSamePolicy(t *testing.T) {
	if _, err := exec.LookPath("opa"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("opa is not on PATH")
	}
	dir := t.TempDir()
	policyDir := filepath.Join(dir, ".config", "policy")
	check(t, os.CopyFS(policyDir, policies.FS))
	check(t, os.CopyFS(policyDir, fstest.MapFS{
		"writ/.local/freeze.rego": {Data: []byte("package writ\n\ndeny contains \"frozen\" if input.principal.kind == \"agent\"\n")},
	}))
	check(t, key.WriteFiles(filepath.Join(dir, "key.pem"), filepath.Join(dir, "pub.pem")))
	build := exec.CommandContext(t.Context(), "opa", "build", "-b", policyDir, "--signing-key", "key.pem", "--signing-alg", "EdDSA")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	b := must(bundle.Verify(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "bundle.tar.gz")))), key.Public()))
	if got, want := must(policy.Load(b.Files)).Revision(), must(policy.LoadDir(policyDir)).Revision(); got != want {
		t.Errorf("revision %s, want %s", got, want)
	}
}
