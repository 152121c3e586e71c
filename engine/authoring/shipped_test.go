package authoring

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestShippedRulesOfAnotherReleaseGetAWarning(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "policy")
	if err := Init(dir); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "writ/shipped/access/reads.rego")
	replace := func(old, with string) []string {
		text, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(file, bytes.ReplaceAll(text, []byte(old), []byte(with)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return shippedWarnings(dir)
	}
	if warnings := replace("\n", "\r\n"); warnings != nil {
		t.Errorf("other line endings gave %q", warnings)
	}
	if warnings := replace("whole_mission_owner", "mission_owner"); len(warnings) != 1 || !strings.Contains(warnings[0], file) {
		t.Errorf("a changed rule gave %q", warnings)
	}
}

func TestAFileAddedToTheShippedRulesGetsAWarning(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, Init(dir))
	added := filepath.Join(dir, "writ/shipped/access/more.rego")
	testkit.Check(t, os.WriteFile(added, []byte("package writ.shipped.access\n\npermitted if input.principal.id == \"eve\"\n"), 0o600))
	report := testkit.Must(Test(t.Context(), dir))
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], added) {
		t.Errorf("got the warnings %q", report.Warnings)
	}
}

func TestTheShippedRulesAreThoseThatLoad(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	testkit.Check(t, Init(dir))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "writ/shipped/._ignored.rego"), nil, 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(elsewhere, "more.rego"), []byte("package writ.shipped.access\n"), 0o600))
	testkit.Check(t, os.Symlink(elsewhere, filepath.Join(dir, "writ/shipped/linked")))
	if warnings := shippedWarnings(dir); len(warnings) != 1 || !strings.Contains(warnings[0], "more.rego") {
		t.Errorf("got the warnings %q", warnings)
	}
}
