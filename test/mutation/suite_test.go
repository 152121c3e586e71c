package mutation

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A suite is one package's tests, built with the overlay.
type suite struct {
	folder, program string
	// reached lists for each mutant the tests in which it could change a value.
	reached map[string][]*test
	skipped []string
	// mutex guards the fields above while the tests are traced, and then each test's kills.
	mutex sync.Mutex
}

// A test is one that passes with no mutant on.
type test struct {
	name         string
	cpu, elapsed time.Duration
	// kills counts the mutants that it has noticed, by their function.
	kills map[string]int
}

// prepare runs each test alone with no mutant on, so that a later failure is the mutant's doing.
func (s *suite) prepare(t *testing.T, overlay string) {
	t.Helper()
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", s.program, "./"+s.folder)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the mutants do not compile: %v\n%s", err, output)
	}
	s.reached = map[string][]*test{}
	traces, names := t.TempDir(), make(chan string)
	var workers sync.WaitGroup
	for range flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int) {
		workers.Go(func() {
			for name := range names {
				s.trace(t, name, filepath.Join(traces, name))
			}
		})
	}
	for name := range strings.FieldsSeq(s.run(t, "", "-test.list", "^Test").output) {
		names <- name
	}
	close(names)
	workers.Wait()
}

func (s *suite) trace(t *testing.T, name, file string) {
	t.Helper()
	began := time.Now()
	result := s.run(t, tracer+"="+file, "-test.v", "-test.run", "^"+name+"$")
	if !result.passed {
		t.Errorf("%s does not pass without a mutant:\n%s", name, result.output)
		return
	}
	// A test that reaches no mutant leaves no file, and several processes of one may name the same mutant.
	text, _ := os.ReadFile(file)
	mutants := slices.Compact(slices.Sorted(strings.Lines(string(text))))
	traced := &test{name, result.cpu, time.Since(began), map[string]int{}}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if strings.Contains(result.output, "--- SKIP: "+name+" (") {
		s.skipped = append(s.skipped, name)
	}
	for _, mutant := range mutants {
		mutant = strings.TrimSuffix(mutant, "\n")
		s.reached[mutant] = append(s.reached[mutant], traced)
	}
}

var complaint = regexp.MustCompile(`(?m)^(?:--- FAIL: (\w+)|panic: |fatal error: ).*(?:\n.*\.go:\d+: .*)?`)

// complaintAbout returns what the first test to fail said. It tries the most promising first, in growing groups.
func (s *suite) complaintAbout(t *testing.T, m mutant) string {
	t.Helper()
	tests := s.mostPromisingFirst(m)
	for size := 1; len(tests) > 0; size *= 2 {
		// A test that hangs has noticed too, so the limit is far above what the group needs.
		limit, names := 15*time.Second, []string{}
		var cpu time.Duration
		// A group's tests run in the order of their files, so a slow one would hold up the others.
		for len(tests) > 0 && len(names) < size && (len(names) == 0 || cpu+tests[0].cpu < time.Second) {
			cpu, limit, names = cpu+tests[0].cpu, limit+10*tests[0].elapsed, append(names, tests[0].name)
			tests = tests[1:]
		}
		result := s.run(t, selector+"="+m.name, "-test.failfast", "-test.timeout", limit.String(), "-test.run", "^("+strings.Join(names, "|")+")$")
		if result.passed {
			continue
		}
		said := complaint.FindStringSubmatch(result.output)
		if said == nil {
			return "the tests ended without a word"
		}
		s.credit(m, said[1])
		return said[0]
	}
	return ""
}

// mostPromisingFirst prefers quick tests, and above all those that noticed another mutant of the same function.
func (s *suite) mostPromisingFirst(m mutant) []*test {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	price := func(t *test) time.Duration { return t.cpu / time.Duration(1+20*t.kills[m.function]) }
	return slices.SortedFunc(slices.Values(s.reached[m.name]), func(a, b *test) int { return cmp.Compare(price(a), price(b)) })
}

func (s *suite) credit(m mutant, name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, test := range s.reached[m.name] {
		if test.name == name {
			test.kills[m.function]++
		}
	}
}

type result struct {
	output string
	passed bool
	cpu    time.Duration
}

func (s *suite) run(t *testing.T, variable string, arguments ...string) result {
	t.Helper()
	run := exec.CommandContext(t.Context(), s.program, arguments...)
	// A property test that fails would otherwise spend half a minute on a smaller case, and save it in the tree.
	run.Dir, run.Env = filepath.Join(root, s.folder), append(os.Environ(), variable, "RAPID_SHRINKTIME=1ms", "RAPID_NOFAILFILE=true")
	printed, err := run.CombinedOutput()
	if run.ProcessState == nil {
		t.Errorf("%s did not start: %v", s.program, err)
		return result{passed: true}
	}
	return result{string(printed), err == nil, run.ProcessState.UserTime() + run.ProcessState.SystemTime()}
}
