package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/internal/testkit"
)

const root = "../.."

var repository = os.DirFS(root)

// read returns the text of each file that matches a pattern, by its path in the repository.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		names, err := fs.Glob(repository, pattern)
		if err != nil || len(names) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, name := range names {
			texts[name] = strings.ReplaceAll(string(testkit.Must(fs.ReadFile(repository, name))), "\r", "")
		}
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
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\d) \\| `(.*?)` \\| `(.*)` \\|$").FindAllStringSubmatch(read(t, "docs/security.md")["docs/security.md"], -1) {
		guarantee, folder := row[1], row[2]
		tests := read(t, folder+"/*_test.go")
		for name := range strings.SplitSeq(row[3], "`, `") {
			if listed[guarantee] = true; !anyContains(tests, "func TestGuarantee"+guarantee+name+"(") {
				t.Errorf("%s has no TestGuarantee%s%s", folder, guarantee, name)
			}
		}
	}
	testkit.Equal(t, "guarantees that list tests", len(listed), 9)
}

func TestTheBundlesPageQuotesTheCode(t *testing.T) {
	const page, example = "docs/bundles.md", "engine/policy/live/example_test.go"
	texts := read(t, page, example)
	code := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(texts[page])
	testkit.Contains(t, strings.ReplaceAll(texts[example], "\n\t", "\n"), code[1])
	for _, refusal := range []error{
		bundle.ErrTooLarge, bundle.ErrMalformed, bundle.ErrUnsupported, bundle.ErrUnsigned, bundle.ErrAlgorithm,
		bundle.ErrUntrustedKey, bundle.ErrTampered, bundle.ErrNoSequence, bundle.ErrNotYetValid, bundle.ErrExpired,
		bundle.ErrWrongName, bundle.ErrRollback, bundle.ErrReused,
	} {
		testkit.Contains(t, texts[page], "| `"+refusal.Error()+"` |")
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w\n#-]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for page, text := range read(t, "*.md", "docs/*.md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" {
				slugs := punctuation.ReplaceAllString(strings.ReplaceAll(strings.ToLower(read(t, target)[target]), " ", "-"), "")
				if !strings.Contains(slugs, "#-"+anchor+"\n") {
					t.Errorf("%s: %s has no heading %q", page, target, anchor)
				}
			}
		}
	}
}
