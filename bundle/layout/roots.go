package layout

import (
	"slices"
	"strings"
)

// Roots are the paths under data that a manifest gives its bundle, such as "writ".
// Nil stands for all of data.
type Roots []string

func within(path, root string) bool { return root == "" || strings.HasPrefix(path+"/", root+"/") }

func (r Roots) overlap() (outer, inner string, found bool) {
	sorted := slices.SortedFunc(slices.Values(r), func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	})
	for i := 1; i < len(sorted); i++ {
		if within(sorted[i], sorted[i-1]) {
			return sorted[i-1], sorted[i], true
		}
	}
	return "", "", false
}
