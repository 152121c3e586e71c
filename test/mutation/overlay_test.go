package mutation

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// All mutants are compiled in together, so that one costs a run of a test and not a build.
// The selector turns one on. The tracer names a file, which gets the names of all
// those that could have changed a value: only such a test can notice them.
const (
	selector = "WRIT_MUTANT"
	tracer   = "WRIT_MUTANT_TRACE"
)

const switchSource = `package %s

import ("os"; "sync")

var mutantName, mutantTrace = os.Getenv("` + selector + `"), os.Getenv("` + tracer + `")
var mutantsTraced, mutantsLock = map[string]bool{}, sync.Mutex{}

// Some tests count allocations, so this allocates only the first time.
func mutantOn(name string) bool {
	if mutantTrace != "" {
		mutantsLock.Lock()
		defer mutantsLock.Unlock()
		if !mutantsTraced[name] {
			mutantsTraced[name] = true
			file, _ := os.OpenFile(mutantTrace, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
			file.WriteString(name + "\n")
			file.Close()
		}
	}
	return name == mutantName
}

func mutantSwap(name string, original, replacement bool) bool {
	return original != (original != replacement && mutantOn(name))
}

func mutantZero[T any](name string, original T) (zero T) {
	if mutantOn(name) {
		return zero
	}
	return original
}
`

// rewrite returns a file's text with its mutants in it, turned off.
func rewrite(file *source, all []mutant) string {
	mutants := slices.DeleteFunc(slices.Clone(all), func(m mutant) bool { return m.file != file })
	// Shortest first, so that each switch goes outside those already placed.
	slices.SortStableFunc(mutants, func(a, b mutant) int { return cmp.Compare(a.end-a.start, b.end-b.start) })
	inserted := map[int]string{}
	for _, m := range mutants {
		inserted[m.start] = fmt.Sprintf(m.change.before, m.name) + inserted[m.start]
		inserted[m.end] += m.change.after
	}
	text := file.text
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(inserted))) {
		text = text[:at] + inserted[at] + text[at:]
	}
	return text
}

// writeOverlay returns the file to give to -overlay.
func writeOverlay(t *testing.T, mutants []mutant) string {
	t.Helper()
	folder, files := t.TempDir(), map[string]string{}
	write := func(name, text string) string {
		name = filepath.Join(folder, strings.ReplaceAll(name, "/", "_"))
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	for _, m := range mutants {
		if file := m.file; files[file.path] == "" {
			added := path.Dir(file.path) + "/mutant_switch.go"
			files[file.path], files[added] = write(file.path, rewrite(file, mutants)), write(added, fmt.Sprintf(switchSource, file.tree.Name.Name))
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": files})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", string(overlay))
}
