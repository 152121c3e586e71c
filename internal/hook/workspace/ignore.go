package workspace

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// ignoreRules say what ripgrep is sure to leave out. Unlike a full reader of .gitignore they err one
// way only: a pattern that is not simple ignores nothing, and an exception wins wherever it stands.
type ignoreRules struct {
	patterns []ignorePattern
	// exceptions are patterns for a name.
	exceptions []string
}

type ignorePattern struct {
	// folder is set if the pattern is for the path from there, not for a name.
	folder, pattern string
	foldersOnly     bool
}

func inRepository(folder string) bool {
	_, err := os.Stat(folder + "/.git")
	return err == nil || folder != "/" && inRepository(path.Dir(folder))
}

// rulesAbove returns the rules of the project's folders above one. It leaves out patterns for paths, which ripgrep does
// not always apply from above its start.
func rulesAbove(folder, project string) (rules ignoreRules) {
	if folder == project {
		return rules
	}
	parent := path.Dir(folder)
	entries, _ := os.ReadDir(parent)
	rules = rulesAbove(parent, project).enter(parent, entries)
	rules.patterns = slices.DeleteFunc(rules.patterns, func(p ignorePattern) bool { return p.folder != "" })
	return rules
}

// enter adds a folder's own rules.
func (r ignoreRules) enter(folder string, entries []fs.DirEntry) ignoreRules {
	r.patterns, r.exceptions = slices.Clip(r.patterns), slices.Clip(r.exceptions)
	for _, entry := range entries { // They are sorted, so .git comes before .gitignore.
		switch entry.Name() {
		case ".git":
			r.patterns = nil
		case ".gitignore", ".ignore", ".rgignore":
			r.read(folder, entry.Name())
		}
	}
	return r
}

func (r *ignoreRules) read(folder, file string) {
	text := readSmall(folder + "/" + file)
	if len(text) == maxSmallBytes || !utf8.ValidString(text) {
		text = "!*"
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, exception := strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		line, foldersOnly := strings.CutSuffix(line, "/")
		if name, ok := strings.CutPrefix(line, "**/"); ok && !strings.Contains(name, "/") {
			line = name
		}
		simple := !strings.ContainsFunc(line, func(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`[]{}\?`, c) })
		switch {
		case exception && simple && line != "":
			r.exceptions = append(r.exceptions, path.Base(line))
		case exception:
			r.exceptions = append(r.exceptions, "*")
		case !simple, line == "", line[0] == '#', strings.Contains(line, "**"):
		case strings.Contains(line, "/"):
			r.patterns = append(r.patterns, ignorePattern{folder + "/", strings.TrimPrefix(line, "/"), foldersOnly})
		default:
			r.patterns = append(r.patterns, ignorePattern{"", line, foldersOnly})
		}
	}
}

func (r ignoreRules) ignore(name string, folder bool) bool {
	base := path.Base(name)
	return slices.ContainsFunc(r.patterns, func(p ignorePattern) bool {
		subject := base
		if p.folder != "" {
			subject = strings.TrimPrefix(name, p.folder)
		}
		return (folder || !p.foldersOnly) && matches(p.pattern, subject)
	}) && !slices.ContainsFunc(r.exceptions, func(pattern string) bool { return matches(pattern, base) })
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A simple pattern is well formed.
	return matched
}
