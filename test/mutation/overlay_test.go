package mutation

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const root = "../.."

// A mutant is the code without one safety check.
type mutant struct {
	name string
	// code is text that occurs once in the file, with expressions marked. «x» turns
	// x into its zero value, such as false or a nil error, and «x → y» turns it into
	// y. Both are always evaluated, so y must have no effect of its own.
	code string
	// test must notice. It is in the file's package, and is written as for -run.
	test string
}

// A target is a file and its mutants.
type target struct {
	file    string
	mutants []mutant
}

func (t target) folder() string { return path.Dir(t.file) }

func (t target) id(m mutant) string { return t.file + "/" + m.name }

// selector names the variable that turns one mutant on. All of them are compiled
// in together, so that a mutant costs one run of a test rather than a build.
const selector = "WRIT_MUTANT"

const switchSource = `package %s

import ("os"; "strings")

var mutantID = os.Getenv("` + selector + `")

func mutantSwap[T any](id string, original, replacement T) T {
	if id == mutantID {
		return replacement
	}
	return original
}

func mutantZero[T any](id string, original T) T { return mutantSwap(id, original, *new(T)) }

func replaced(text, from, to string) string { return strings.Replace(text, from, to, 1) }
`

var (
	mark          = regexp.MustCompile(`«([^»]*?)(?: → ([^»]*))?»`)
	packageClause = regexp.MustCompile(`(?m)^package (\w+)`)
)

// A span is a marked expression, and the call that goes round it.
type span struct {
	start, end    int
	before, after string
}

func (m mutant) spans(id, source string) (spans []span, err error) {
	plain := func(code string) string { return mark.ReplaceAllString(code, "$1") }
	if count := strings.Count(source, plain(m.code)); count != 1 {
		return nil, fmt.Errorf("%s: %q occurs %d times, not once", id, plain(m.code), count)
	}
	for _, match := range mark.FindAllStringSubmatchIndex(m.code, -1) {
		start := strings.Index(source, plain(m.code)) + len(plain(m.code[:match[0]]))
		s := span{start, start + match[3] - match[2], fmt.Sprintf("mutantZero(%q, ", id), ")"}
		if match[4] >= 0 {
			s.before, s.after = fmt.Sprintf("mutantSwap(%q, ", id), ", "+m.code[match[4]:match[5]]+")"
		}
		spans = append(spans, s)
	}
	if len(spans) == 0 {
		return nil, fmt.Errorf("%s: no expression is marked", id)
	}
	return spans, nil
}

// rewrite returns a file's source with every mutant in it, turned off.
func (t target) rewrite(source string) (string, error) {
	var all []span
	for _, m := range t.mutants {
		spans, err := m.spans(t.id(m), source)
		if err != nil {
			return "", err
		}
		all = append(all, spans...)
	}
	// Shortest first, so that each call goes outside those already placed.
	slices.SortStableFunc(all, func(a, b span) int { return cmp.Compare(a.end-a.start, b.end-b.start) })
	inserted := map[int]string{}
	for _, s := range all {
		inserted[s.start] = s.before + inserted[s.start]
		inserted[s.end] += s.after
	}
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(inserted))) {
		source = source[:at] + inserted[at] + source[at:]
	}
	return source, nil
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// writeOverlay returns the file to give to -overlay.
func writeOverlay(t *testing.T) string {
	t.Helper()
	folder, files := t.TempDir(), map[string]string{}
	write := func(name, text string) string {
		name = filepath.Join(folder, strings.ReplaceAll(name, "/", "_"))
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	for _, target := range targets {
		source, err := target.rewrite(read(t, filepath.Join(root, target.file)))
		if err != nil {
			t.Fatal(err)
		}
		files[target.file] = write(target.file, source)
		added := target.folder() + "/mutant_switch.go"
		files[added] = write(added, fmt.Sprintf(switchSource, packageClause.FindStringSubmatch(source)[1]))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": files})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", string(overlay))
}
