package mutation

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "remove each safety check in turn, and require its test to fail")

var targets = slices.Concat(coreTargets, engineTargets, proofTargets, storeTargets, bundleTargets, memoTargets)

func TestTheListFitsTheCode(t *testing.T) {
	seen := map[string]bool{}
	for _, target := range targets {
		source := read(t, filepath.Join(root, target.file))
		files, err := filepath.Glob(filepath.Join(root, target.folder(), "*_test.go"))
		if err != nil {
			t.Fatal(err)
		}
		var tests strings.Builder
		for _, file := range files {
			tests.WriteString(read(t, file))
		}
		for _, m := range target.mutants {
			id := target.id(m)
			if _, err := m.spans(id, source); err != nil {
				t.Errorf("%v; make the mutant match the check as it is now written", err)
			}
			if name, _, _ := strings.Cut(m.test, "/"); !strings.Contains(tests.String(), "func "+name+"(") {
				t.Errorf("%s: its package has no %s", id, name)
			}
			if seen[id] {
				t.Errorf("%s is listed twice", id)
			}
			seen[id] = true
		}
	}
}

func TestMarksBecomeSwitches(t *testing.T) {
	nested := target{"f", []mutant{{name: "1", code: "«a || b → c»"}, {name: "2", code: "«a»"}, {name: "3", code: "«b»"}, {name: "4", code: "«b → d»"}}}
	const want = `if mutantSwap("f/1", mutantZero("f/2", a) || mutantSwap("f/4", mutantZero("f/3", b), d), c) {`
	if got, err := nested.rewrite("if a || b {"); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, code := range []string{"«gone»", "«twice»", "once"} {
		if _, err := (target{"f", []mutant{{code: code}}}).rewrite("once twice twice"); err == nil {
			t.Errorf("%s was accepted", code)
		}
	}
}

func TestEachMutantFailsItsTest(t *testing.T) {
	if !*mutate {
		t.Skip("run with -mutate")
	}
	overlay, programs := writeOverlay(t), t.TempDir()
	suites := map[string]*suite{}
	var tried, killed int
	for _, target := range targets {
		folder := target.folder()
		if suites[folder] == nil {
			suites[folder] = &suite{folder: folder, program: filepath.Join(programs, folder, "test.exe"), unmutated: map[string]string{}}
		}
		for _, m := range target.mutants {
			t.Run(target.id(m), func(t *testing.T) {
				tried++
				s := suites[folder]
				s.build(t, overlay)
				s.requirePass(t, m.test)
				output := s.run(t, m.test, target.id(m))
				if !reports(output, "FAIL", m.test) {
					t.Fatalf("%s does not fail without this check: %s\n%s", m.test, m.code, lastLines(output))
				}
				killed++
				t.Logf("%s: %.200s", m.test, complaint.FindString(output))
			})
		}
	}
	t.Logf("%d of %d mutants killed", killed, tried)
}

// A suite is one package's tests, built with the overlay.
type suite struct {
	folder, program string
	built           bool
	buildFailure    string
	// unmutated holds each test's output with every check in place.
	unmutated map[string]string
}

func (s *suite) build(t *testing.T, overlay string) {
	t.Helper()
	if !s.built {
		build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", s.program, "./"+s.folder)
		build.Dir, s.built = root, true
		if output, err := build.CombinedOutput(); err != nil {
			s.buildFailure = err.Error() + "\n" + string(output)
		}
	}
	if s.buildFailure != "" {
		t.Fatalf("the mutants do not compile: %s", s.buildFailure)
	}
}

// requirePass makes sure that a failure is the mutant's doing.
func (s *suite) requirePass(t *testing.T, test string) {
	t.Helper()
	if _, ran := s.unmutated[test]; !ran {
		s.unmutated[test] = s.run(t, test, "")
	}
	switch output := s.unmutated[test]; {
	case reports(output, "PASS", test):
	case reports(output, "SKIP", test):
		t.Skipf("%s is skipped:\n%s", test, lastLines(output))
	default:
		t.Fatalf("%s does not pass with every check in place:\n%s", test, lastLines(output))
	}
}

// run returns a test's output. The exit status is no verdict: a time-out sets it too.
func (s *suite) run(t *testing.T, test, id string) string {
	t.Helper()
	pattern := "^" + strings.ReplaceAll(test, "/", "$/^") + "$"
	run := exec.CommandContext(t.Context(), s.program, "-test.run", pattern, "-test.v", "-test.failfast", "-test.timeout", "1m")
	run.Dir, run.Env = filepath.Join(root, s.folder), append(os.Environ(), selector+"="+id)
	output, err := run.CombinedOutput()
	if run.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output)
}

// complaint finds what a failed test said, so that -v shows why each mutant died.
var complaint = regexp.MustCompile(`(?m)(^panic: |\w+\.go:\d+: ).*`)

func reports(output, result, test string) bool {
	return strings.Contains(output, "--- "+result+": "+test+" (")
}

func lastLines(output string) string {
	lines := strings.SplitAfter(output, "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "")
}
