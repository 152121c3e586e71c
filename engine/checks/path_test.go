package checks_test

import (
	"testing"

	"github.com/writ/writ/engine/checks"
)

func TestPathWithin(t *testing.T) {
	for _, c := range []struct {
		root            string
		inside, outside []string
	}{
		{"/work", []string{"/work", "/work/", "/work/a", "//work/./a", "/work/a/../b", "/work/..a", "/work/a:b"},
			[]string{"", "/", "/workshop", "/Work/a", "/work/..", "/work/../etc", "/work/a/../../etc", "work/a", "a", "/work/a\x00", `/work/..\etc`}},
		{"/work/", []string{"/work", "/work/a"}, []string{"/workshop"}},
		{"/", []string{"/", "/a", "/../a"}, []string{"a", ""}},
		{"docs", []string{"docs", "./docs/a"}, []string{"/docs/a", "docs/../a", "../docs/a", "docs2"}},
		{".", []string{".", "a", "a/../b"}, []string{"..", "../a", "a/../..", "/a", "~/a", "./~/a", "C:/a", "C:a"}},
		{"..", nil, []string{"..", "../a", "../../a"}},
		{"", nil, []string{"", "a", "/a"}},
	} {
		for want, names := range map[bool][]string{true: c.inside, false: c.outside} {
			for _, name := range names {
				if checks.PathWithin(name, c.root) != want {
					t.Errorf("PathWithin(%q, %q) is not %v", name, c.root, want)
				}
			}
		}
	}
}
