package checks

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/writ/writ/engine/internal/lettercase"
)

// knownKeys holds the keys that one schema or expression names at one place in a JSON value. The elements of
// an array share the array's place. A recursive schema makes cycles.
type knownKeys struct {
	fields   map[string]*knownKeys // by key, the known keys of its value
	spelling map[string]string     // the keys of fields, by their folded form
	each     *knownKeys            // for the value under any key
	tests    []keyTest
	// computed says that a rule compares the keys with text that is known only when it runs.
	computed bool
}

// A keyTest picks keys by a prefix, a pattern or the like.
type keyTest struct {
	words  []string
	passes func(key string) bool
}

func (n *knownKeys) empty() bool {
	return n == nil || len(n.fields)+len(n.tests) == 0 && n.each == nil && !n.computed
}

// name adds a key, with the known keys of its value.
func (n *knownKeys) name(key string, inside *knownKeys) {
	if n.fields == nil {
		n.fields, n.spelling = map[string]*knownKeys{}, map[string]string{}
	}
	n.fields[key], n.spelling[lettercase.Fold(key)] = inside, key
}

// child adds a key if it is new, and returns the known keys of its value.
func (n *knownKeys) child(key string) *knownKeys {
	if key == Each {
		if n.each == nil {
			n.each = &knownKeys{}
		}
		return n.each
	}
	if n.fields[key] == nil {
		n.name(key, &knownKeys{})
	}
	return n.fields[key]
}

// match adds the keys that fit a pattern. One that does not compile denies when it is used.
func (n *knownKeys) match(pattern string) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		n.tests = append(n.tests, keyTest{lettercase.Words(pattern), compiled.MatchString})
	}
}

// distinct drops empty and repeated sets of keys.
func distinct(all []*knownKeys) (kept []*knownKeys) {
	for _, n := range all {
		if !n.empty() && !slices.ContainsFunc(kept, func(other *knownKeys) bool { return reflect.DeepEqual(n, other) }) {
			kept = append(kept, n)
		}
	}
	return kept
}

// lookalike returns the known key that differs from key only by case, unless key is known itself.
func (n *knownKeys) lookalike(key string) (spelling string, found bool) {
	if n.fields[key] != nil {
		return "", false
	}
	var room [64]byte
	if spelling, found = n.spelling[string(lettercase.AppendFold(room[:0], key))]; found {
		return spelling, true
	}
	for _, test := range n.tests {
		if spelling, found = lettercase.Sought(key, test.words, test.passes); found {
			return spelling, true
		}
	}
	return "", false
}

// miscased returns a reason to deny if value has a key that a check would miss
// and that a decoder which ignores case, as Go's does, would still read.
func miscased(value any, known []*knownKeys) (reason string) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if reason := miscased(element, known); reason != "" {
				return reason
			}
		}
	case map[string]any:
		for key, member := range value {
			// The least reason, so that the answer does not depend on map order.
			if found := miscasedMember(key, member, known); found != "" && (reason == "" || found < reason) {
				reason = found
			}
		}
	}
	return reason
}

func miscasedMember(key string, member any, known []*knownKeys) string {
	for _, n := range known {
		if spelling, found := n.lookalike(key); found {
			return lettercase.Reason(key, spelling)
		}
		if n.computed && !slices.ContainsFunc(known, func(n *knownKeys) bool { return n.fields[key] != nil }) {
			return fmt.Sprintf("A check compares the key %.100q with text that it works out, and would miss it in another case. "+
				"The policy must list the key in its schema, or compare both sides in lowerAscii().", key)
		}
	}
	switch member.(type) {
	case []any, map[string]any:
		if inside := keysUnder(key, known); len(inside) > 0 {
			return miscased(member, inside)
		}
	}
	return ""
}

func keysUnder(key string, known []*knownKeys) (inside []*knownKeys) {
	for _, n := range known {
		for _, under := range [...]*knownKeys{n.each, n.fields[key]} {
			if !under.empty() && !slices.Contains(inside, under) {
				inside = append(inside, under)
			}
		}
	}
	return inside
}
