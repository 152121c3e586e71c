package checks

import (
	"fmt"
	"slices"
	"strings"
)

// Each stands, in a path, for every element of an array or value of an object.
const Each = "\x00each"

// names holds the keys that a policy names at one place in a JSON value. The
// elements of an array share the array's names. A recursive schema makes cycles.
type names struct {
	fields []namedField
	each   []*names // for the value under any key
}

type namedField struct {
	key    string
	inside []*names
}

func (n *names) empty() bool { return len(n.fields)+len(n.each) == 0 }

func (n *names) field(key string) *namedField {
	i := slices.IndexFunc(n.fields, func(f namedField) bool { return f.key == key })
	if i < 0 {
		i = len(n.fields)
		n.fields = append(n.fields, namedField{key: key})
	}
	return &n.fields[i]
}

// child names a key, and returns the names of what it holds.
func (n *names) child(key string) *names {
	inside := &n.each
	if key != Each {
		inside = &n.field(key).inside
	}
	if len(*inside) == 0 {
		*inside = append(*inside, &names{})
	}
	return (*inside)[0]
}

func (n *names) addPath(path []string) {
	if len(path) == 0 {
		return
	}
	n.child(path[0]).addPath(path[1:])
	if path[0] == Each {
		n.addPath(path[1:])
	}
}

// lookalike returns the named key that differs from key only by case, unless key is itself named.
func (n *names) lookalike(key string) (named string, found bool) {
	for i := range n.fields {
		switch candidate := n.fields[i].key; {
		case candidate == key:
			return "", false
		case !found && strings.EqualFold(candidate, key):
			named, found = candidate, true
		}
	}
	return named, found
}

// miscased returns a reason to deny if value has a key that a check would miss
// and that a decoder which ignores case, as Go's does, would still read.
func miscased(value any, known []*names) (reason string) {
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

func miscasedMember(key string, member any, known []*names) string {
	for _, n := range known {
		if named, found := n.lookalike(key); found {
			return fmt.Sprintf("The key %q differs only by case from %q, which the policy checks. Write %[2]q.", key, named)
		}
	}
	switch member.(type) {
	case []any, map[string]any:
		if inside := namesUnder(key, known); len(inside) > 0 {
			return miscased(member, inside)
		}
	}
	return ""
}

func namesUnder(key string, known []*names) (inside []*names) {
	add := func(more []*names) {
		for _, n := range more {
			if !n.empty() && !slices.Contains(inside, n) {
				inside = append(inside, n)
			}
		}
	}
	for _, n := range known {
		add(n.each)
		for _, f := range n.fields {
			if f.key == key {
				add(f.inside)
			}
		}
	}
	return inside
}
