package live_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func TestBuildSignsThePolicyThatTheSourceLoads(t *testing.T) {
	files := source(1)
	for name, content := range map[string]string{
		"limits/data.yaml":     "a: &a {big: 123456789012345678901234567890, f: 1.50, 404: 1_000, on: 2020-01-01}\nb: {<<: *a, f: ~}\n",
		"limits/data.json":     `{"c": 1e400}`,
		"limits/data.yml":      `{"d": "\ud83d\ude00\/", "e": 1e400}`,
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
		testkit.Check(t, err)
		if got, want := testkit.Must(policy.Load(b.Files)).Revision(), testkit.Must(policy.Load(fsys)).Revision(); got != want {
			t.Errorf("revision %s, want %s", got, want)
		}
	}
}

func TestWhatCannotBeReleasedDoesNotLoad(t *testing.T) {
	for mention, file := range map[string][2]string{
		`unknown key "expire"`:       {".manifest", `{"metadata": {"writ": {"expire": "2999-01-01T00:00:00Z"}}}`},
		`must be written "metadata"`: {".manifest", `{"Metadata": {"writ": {"expires": "2999-01-01T00:00:00Z"}}}`},
		`must be written "writ"`:     {".manifest", `{"metadata": {"Writ": {"expires": "2999-01-01T00:00:00Z"}}}`},
		`"expires" has no effect`:    {".manifest", `{"metadata": {"expires": "2999-01-01T00:00:00Z"}}`},
		`"writ" has no effect`:       {".manifest", `{"writ": {"expires": "2999-01-01T00:00:00Z"}}`},
		"must be a time":             {".manifest", `{"metadata": {"writ": {"expires": "0001-01-01T00:00:00Z"}}}`},
		"wasm bundle":                {".manifest", `{"wasm": [{}]}`},
		"OPA cannot read it":         {".manifest", `{"roots": "writ"}`},
		"overlap":                    {".manifest", `{"roots": ["writ/a", "writ-b", "writ"]}`},
		"do not permit":              {".manifest", `{"roots": ["writ/release"]}`},
		"would drop this file":       {"writ/checks.json", "{}"},
		"plain relative path":        {"a\tb/data.json", "{}"},
		"1024 bytes":                 {strings.Repeat("a", 1024) + ".rego", "package a"},
		"nested more than 128":       {"a/data.json", strings.Repeat("[", 130) + strings.Repeat("]", 130)},
		"the key 0x10 is ambiguous":  {"a/data.yaml", "0x10: a"},
		"limited to 2 MiB":           {"a/data.yaml", strings.Repeat("- 1\n", 1<<20)},
	} {
		files := source(1)
		files[file[0]] = &fstest.MapFile{Data: []byte(file[1])}
		_, err := policy.Load(files)
		wantError(t, err, nil, mention)
		_, err = bundle.Build(files, key, bundle.Release{})
		wantError(t, err, nil, mention)
	}
}

func TestLoadAndBuildAgreeOnTheRoots(t *testing.T) {
	for roots, permitted := range map[string]bool{
		`["writ", "a/b"]`: true, `["/writ/", "a"]`: true, `[""]`: true, `null`: true,
		`["writ"]`: false, `["writ", "a/b/c"]`: false, `["writ", "a/bb"]`: false, `["wri", "a"]`: false, `[]`: false,
	} {
		files := source(1)
		files[".manifest"] = &fstest.MapFile{Data: []byte(`{"roots": ` + roots + `}`)}
		files["a/data.json"] = &fstest.MapFile{Data: []byte(`{"b": 1}`)}
		_, loadErr := policy.Load(files)
		_, buildErr := bundle.Build(files, key, bundle.Release{})
		if (loadErr == nil) != permitted || (buildErr == nil) != permitted {
			t.Errorf("%s: load: %v; build: %v", roots, loadErr, buildErr)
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
	testkit.NeedProgram(t, "opa")
	dir := t.TempDir()
	policyDir := filepath.Join(dir, ".config", "policy")
	testkit.Check(t, os.CopyFS(policyDir, policies.FS))
	testkit.Check(t, os.CopyFS(policyDir, fstest.MapFS{
		"writ/.local/freeze.rego": {Data: []byte("package writ\n\ndeny contains \"frozen\" if input.principal.kind == \"agent\"\n")},
	}))
	testkit.Check(t, key.WriteFiles(filepath.Join(dir, "key.pem"), filepath.Join(dir, "pub.pem")))
	build := exec.CommandContext(t.Context(), "opa", "build", "-b", policyDir, "--signing-key", "key.pem", "--signing-alg", "EdDSA")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	b := testkit.Must(bundle.Verify(bytes.NewReader(testkit.Must(os.ReadFile(filepath.Join(dir, "bundle.tar.gz")))), key.Public()))
	if got, want := testkit.Must(policy.Load(b.Files)).Revision(), testkit.Must(policy.LoadDir(policyDir)).Revision(); got != want {
		t.Errorf("revision %s, want %s", got, want)
	}
}
