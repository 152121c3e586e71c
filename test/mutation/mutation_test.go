package mutation

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

var (
	mutate       = flag.Bool("mutate", false, "turn each mutant on in turn, and require a test to fail")
	trySurvivors = flag.Bool("survivors", false, "with -mutate, also try those that may survive, and require that they do")
)

func TestEachNamedFunctionAndSurvivorExists(t *testing.T) {
	mutants, unused := allMutants(t), excuses()
	for _, m := range mutants {
		delete(unused, m.name)
	}
	for name := range unused {
		t.Errorf("%q is among the survivors, but is no mutant", name)
	}
	t.Logf("%d mutants", len(mutants))
}

func TestMutantsFollowFromTheSyntaxTree(t *testing.T) {
	file := parse(t, "p/any.go", `package p
func (g *door[T]) pass() error {
	if a || b && c { return no }
	if e && f || g == nil { return refuse(code) }
	if err := g.check(); err != nil { return err }
	if v, err := read(); err != nil { return err }
	switch { case d: g.count(sum.Add(v)) }
	return cmp.Or(err, g.last())
}
func unnamed() { if a { return } }
func empty() {}`)
	mutants, err := target{folder: "p", functions: "door.pass"}.mutants([]*source{file})
	var names []string
	for _, m := range mutants {
		names = append(names, strings.TrimPrefix(m.name, "p/door.pass/"))
	}
	want := []string{"never a", "never b && c", "always b", "always c", "never e && f", "never g.check fails", "never d", "skip g.count", "without v", "without g.last"}
	if err != nil || !slices.Equal(names, want) {
		t.Fatalf("got %q, %v; want %q", names, err, want)
	}
	const nested = `mutantSwap("p/door.pass/never b && c", mutantSwap("p/door.pass/always b", b, true) && mutantSwap("p/door.pass/always c", c, true), false) {`
	if text := parse(t, file.path, rewrite(file, mutants)).text; !strings.Contains(text, nested) {
		t.Errorf("the switches are placed as in\n%s", text)
	}
	for _, name := range []string{"gone", "pass", "empty"} {
		if _, err := (target{functions: name}).mutants([]*source{file}); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestEachMutantFailsATest(t *testing.T) {
	if !*mutate {
		t.Skip("run with -mutate")
	}
	mutants, excused := allMutants(t), excuses()
	overlay, programs, suites := writeOverlay(t, mutants), t.TempDir(), map[string]*suite{}
	var killed, spared atomic.Int64
	t.Cleanup(func() { t.Logf("%d mutants were killed and %d may survive", killed.Load(), spared.Load()) })
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			reason := excused[m.name]
			// A survivor costs every test that reaches it.
			if reason != "" && !*trySurvivors {
				spared.Add(1)
				t.Skipf("it may survive: %s", reason)
			}
			var testedIn []*suite
			for folder := range strings.FieldsSeq(m.testedIn) {
				if suites[folder] == nil {
					suites[folder] = &suite{folder: folder, program: filepath.Join(programs, folder, "test.exe")}
					suites[folder].prepare(t, overlay)
				}
				if testedIn = append(testedIn, suites[folder]); suites[folder].reached == nil {
					t.Fatalf("the tests of %s do not compile with the mutants", folder)
				}
			}
			t.Parallel()
			complaint, reach, skipped := "", 0, []string{}
			for _, s := range testedIn {
				if reach, skipped = reach+len(s.reached[m.name]), append(skipped, s.skipped...); complaint == "" {
					complaint = s.complaintAbout(t, m)
				}
			}
			switch {
			case complaint != "" && reason != "":
				t.Errorf("it is among the survivors, but a test notices it: %.200s", complaint)
			case complaint != "":
				killed.Add(1)
				t.Logf("%.200s", complaint)
			case reason != "":
				spared.Add(1)
			// Only the lack of a database excuses a mutant that a skipped test might have noticed.
			case len(skipped) > 0 && os.Getenv("WRIT_TEST_POSTGRES") == "":
				t.Skipf("no test notices, but %s is skipped", skipped[0])
			default:
				t.Errorf("no test of %s notices %q; %d reach it", m.testedIn, m.name, reach)
			}
		})
	}
}

// excuses gives the reason for each survivor.
func excuses() map[string]string {
	reasons := map[string]string{}
	for reason, names := range survivors {
		for _, name := range names {
			reasons[name] = reason
		}
	}
	return reasons
}
