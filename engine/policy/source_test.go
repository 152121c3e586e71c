package policy_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func TestFilesLoadTheSameHoweverTheyWereSaved(t *testing.T) {
	source := shipped(t, files{
		"writ/own.rego":        "package writ\ndeny contains `two\nlinés` if data.writ.flags.on\n",
		"writ/flags/data.yaml": "\"on\": true\nnote: |\n  é\n",
	})
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			saved, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			testkit.Check(t, err)
			return saved
		}
	}
	clean := load(t, source)
	for name, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\ufeff" + text },
		"CRLF":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		saved := files{}
		for file, text := range source {
			saved[file] = save(text)
		}
		p := load(t, saved)
		if got := decide(t, p, read(t)); p.Revision() != clean.Revision() || got.Reasons[0] != "two\nlinés" {
			t.Errorf("%s: got %s, %+v", name, p.Revision(), got)
		}
	}
}

func TestYAMLGivesTheSameDataAsJSON(t *testing.T) {
	revision := func(name, content string) string { return load(t, shipped(t, files{name: content})).Revision() }
	fromYAML := revision("writ/extra/data.yaml", `
base: &base {a: 1, b: 0x10}
more: {<<: *base, a: 2}
404: [~, true, .5, 2030-01-01, "7", 123456789012345678901234567890]`)
	fromJSON := revision("writ/extra/data.json", `{"base": {"a": 1, "b": 16}, "more": {"a": 2, "b": 16},
		"404": [null, true, 0.5, "2030-01-01", "7", 123456789012345678901234567890]}`)
	if fromYAML != fromJSON {
		t.Error("the revisions differ")
	}
}

func TestTheRevisionFollowsRulesAndDataOnly(t *testing.T) {
	base := load(t, shipped(t, nil)).Revision()
	if !strings.HasPrefix(base, "starter@sha256:") {
		t.Errorf("got %s", base)
	}
	for name, same := range map[string]bool{
		"writ/own.rego": false, "writ/own_test.rego": true, "scenarios/day/day.yaml": true, "schemas/input.json": true, "README.md": true,
		".git/x/data.json": true, ".regal/rules/x.rego": true, "writ/.#own.rego": true, "writ/._own.rego": true, "writ/decision.rego~": true,
		"writ/.own.rego.swp": true, "writ/#own.rego#": true, "writ/checks/data.json.bak": true, "writ/.DS_Store": true,
		"writ/.hidden/own.rego": false,
	} {
		content := "not a file of the policy"
		if !same {
			content = "package writ\ndeny contains \"x\""
		} else if strings.HasSuffix(name, "_test.rego") {
			content = "package writ.own_test\ntest_x if true"
		}
		if got := load(t, shipped(t, files{name: content})).Revision(); (got == base) != same {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if load(t, shipped(t, files{"writ/checks/data.json": "{}"})).Revision() == base {
		t.Error("other data has the same revision")
	}
}

func TestLoadDirFollowsAConfigMapsLinks(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, os.CopyFS(filepath.Join(dir, "..2030_01_01"), policies.FS))
	testkit.Check(t, os.Symlink("..2030_01_01", filepath.Join(dir, "..data")))
	for _, name := range []string{"writ", ".manifest"} {
		testkit.Check(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	want := load(t, shipped(t, nil)).Revision()
	for _, open := range []func() (*policy.Policy, error){
		func() (*policy.Policy, error) { return policy.LoadDir(dir) },
		func() (*policy.Policy, error) { return policy.Load(os.DirFS(dir)) },
	} {
		p, err := open()
		if testkit.Check(t, err); p.Revision() != want {
			t.Errorf("got %s, want %s", p.Revision(), want)
		}
	}
}

func TestLoadDirNamesWhatIsWrong(t *testing.T) {
	for cause, damage := range map[string]func(dir string) error{
		"own.rego:1:": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "writ/own.rego"), []byte("oops"), 0o600)
		},
		"gone: the link cannot be followed": func(dir string) error { return os.Symlink("nowhere", filepath.Join(dir, "writ/gone")) },
		"a loop of links":                   func(dir string) error { return os.Symlink(".", filepath.Join(dir, "writ/again")) },
		"no such file or directory":         os.RemoveAll,
	} {
		dir := t.TempDir()
		testkit.Check(t, os.CopyFS(dir, policies.FS))
		testkit.Check(t, damage(dir))
		_, err := policy.LoadDir(dir)
		wantError(t, err, dir, cause)
	}
}

func TestTooManyFilesAreRefused(t *testing.T) {
	source := files{}
	for i := range 10_001 {
		source[fmt.Sprint(i, ".rego")] = "package empty"
	}
	_, err := policy.Load(source.fs())
	wantError(t, err, "more than 10000 files")
}

func opa(t *testing.T, args ...string) (string, error) {
	t.Helper()
	testkit.NeedProgram(t, "opa")
	output, err := exec.CommandContext(t.Context(), "opa", args...).CombinedOutput()
	return string(output), err
}

func TestAnArchiveBuiltByStockOPAHasItsDirectorysRevision(t *testing.T) {
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "bundle.tar.gz")
	testkit.Check(t, os.CopyFS(dir, policies.FS))
	testkit.Check(t, os.CopyFS(dir, files{
		"writ/own.rego":       "package writ\n  deny contains \"x\"   if {not writ.path_within(input.subject,data.writ.home.path) ;input.amount;input.amount>1.50}",
		"writ/home/data.yaml": "path: /home",
	}.fs()))
	if output, err := opa(t, "build", "--capabilities", "capabilities.json", "-b", dir, "-o", archive); err != nil {
		t.Fatal(output)
	}
	packed, err := os.Open(archive)
	testkit.Check(t, err)
	defer packed.Close()
	unzipped, err := gzip.NewReader(packed)
	testkit.Check(t, err)
	unpacked := files{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Check(t, err)
		content, err := io.ReadAll(entries)
		testkit.Check(t, err)
		unpacked[strings.TrimLeft(header.Name, "/")] = string(content)
	}
	fromDir, err := policy.LoadDir(dir)
	testkit.Check(t, err)
	if got := load(t, unpacked).Revision(); got != fromDir.Revision() || unpacked["data.json"] == "" {
		t.Errorf("got %s, want %s", got, fromDir.Revision())
	}
}

func TestStockOPAChecksWithTheCapabilitiesAndSchema(t *testing.T) {
	schema := filepath.Join(t.TempDir(), "input.json")
	testkit.Check(t, os.WriteFile(schema, policy.InputSchema(), 0o600))
	for condition, complaint := range map[string]string{
		`writ.grant_contains(input.parentGrant, input.grant) != "CONTAINED"`: "",
		`time.now_ns() > 0`:    "undefined function time.now_ns",
		`input.subjct == "me"`: "undefined ref",
	} {
		dir := t.TempDir()
		testkit.Check(t, os.CopyFS(dir, withRules(t, `deny contains "x" if `+condition).fs()))
		output, err := opa(t, "check", "--strict", "--capabilities", "capabilities.json", "--schema", schema, dir)
		if (err == nil) != (complaint == "") || !strings.Contains(output, complaint) {
			t.Errorf("%s: got %v, %s", condition, err, output)
		}
	}
}
