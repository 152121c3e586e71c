package architecture_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readAll(t *testing.T, pattern string) map[string]string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil || len(names) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	texts := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = strings.ReplaceAll(string(text), "\r", "")
	}
	return texts
}

func anyContains(texts map[string]string, part string) bool {
	for _, text := range texts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

func TestEachGuaranteeListsTestsThatExist(t *testing.T) {
	quoted := regexp.MustCompile("`([^`]+)`")
	guarantee, listed := "", map[string]bool{}
	for line := range strings.Lines(readAll(t, "docs/security.md")[filepath.Join(root, "docs/security.md")]) {
		if heading, found := strings.CutPrefix(line, "### "); found {
			guarantee = heading[:1]
		}
		if !strings.HasPrefix(line, "- `") {
			continue
		}
		names := quoted.FindAllStringSubmatch(line, -1)
		tests := readAll(t, names[0][1]+"/*_test.go")
		for _, name := range names[1:] {
			if listed[guarantee] = true; !anyContains(tests, "func TestGuarantee"+guarantee+name[1]+"(") {
				t.Errorf("%s has no TestGuarantee%s%s", names[0][1], guarantee, name[1])
			}
		}
	}
	if len(listed) != 9 {
		t.Errorf("%d guarantees list tests, want 9", len(listed))
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w\n#-]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for _, pattern := range []string{"README.md", "docs/*.md"} {
		for page, text := range readAll(t, pattern) {
			for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
				target, anchor := page, match[2]
				if match[1] != "" {
					target = filepath.Join(filepath.Dir(page), match[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if anchor != "" {
					content, err := os.ReadFile(target)
					slugs := punctuation.ReplaceAllString(strings.ReplaceAll(strings.ToLower(string(content)), " ", "-"), "")
					if err != nil || !strings.Contains(slugs, "#-"+anchor+"\n") {
						t.Errorf("%s: %s has no heading %q", page, target, anchor)
					}
				}
			}
		}
	}
}
