package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type stringSet map[string]bool

func newStringSet(all ...string) stringSet {
	set := stringSet{}
	for _, text := range all {
		set[text] = true
	}
	return set
}

func union(a, b stringSet) stringSet {
	if len(a) == 0 {
		return b
	} else if len(b) == 0 {
		return a
	}
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

func intersection(a, b stringSet) stringSet {
	both := stringSet{}
	for text := range a {
		if b[text] {
			both[text] = true
		}
	}
	return both
}

// String lists the first few.
func (t stringSet) String() string {
	const most = 24
	var quoted []string
	for _, text := range slices.Sorted(maps.Keys(t))[:min(len(t), most)] {
		if other, ok := strings.CutPrefix(text, "\x00"); ok {
			quoted = append(quoted, other)
		} else {
			quoted = append(quoted, fmt.Sprintf("%q", text))
		}
	}
	if len(t) > most {
		quoted = append(quoted, "…")
	}
	return "{" + strings.Join(quoted, ", ") + "}"
}
