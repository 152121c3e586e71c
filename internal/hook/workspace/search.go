package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxSearched is how many files and folders are looked at for one search.
const maxSearched = 100_000

// A Search reads the files under a folder.
type Search struct {
	// Ignores says that it leaves out what .gitignore does, as ripgrep would, unless one of Globs matches.
	Ignores bool
	Globs   []string
}

// FirstSensitive returns the first thing under a folder of the project that a search may read, and
// that is secret, Writ's own, or beyond a link that leaves the project. It is nil if there is none.
// Under any other folder it looks only for Writ's own.
func (w *Workspace) FirstSensitive(folder Path, search Search) (*Path, error) {
	if info, err := os.Stat(folder.Path); err != nil || !info.IsDir() {
		return nil, nil //nolint:nilerr // What is not there is not read.
	}
	if !folder.Kind.ordinary() {
		if at := slices.IndexFunc(w.writ, func(own string) bool { return within(own, folder.Path) }); at >= 0 {
			return &Path{w.writ[at], Writ}, nil
		}
		return nil, nil
	}
	s := walk{Workspace: w}
	var rules ignoreRules
	if s.endings, s.ignores = endingsOf(search.Globs); s.ignores {
		s.ignores = search.Ignores && inRepository(folder.Path)
		rules = rulesAbove(folder.Path, w.project)
	}
	return s.folder(folder.Path, rules)
}

type walk struct {
	*Workspace
	ignores bool
	// endings are those of the names that a glob brings back in.
	endings []string
	seen    int
}

func (s *walk) folder(folder string, rules ignoreRules) (*Path, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	if s.seen += len(entries); s.seen > maxSearched {
		return nil, fmt.Errorf("it has more than %d files", maxSearched)
	}
	if s.ignores {
		rules = rules.enter(folder, entries)
	}
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		if s.ignores && rules.ignore(name, entry.IsDir()) && !hasEnding(name, s.endings) {
			continue
		}
		if found, err := s.entry(name, entry, rules); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (s *walk) entry(name string, entry fs.DirEntry, rules ignoreRules) (*Path, error) {
	switch {
	case entry.Name() == ".git" && entry.IsDir():
		return gitCredentials(name), nil
	case entry.IsDir():
		return s.folder(name, rules)
	case entry.Type()&fs.ModeSymlink != 0:
		// ripgrep follows no link, and what other searches do is not certain.
		if s.ignores {
			return nil, nil
		}
		target, err := s.Locate(name)
		if err != nil || target.Kind.ordinary() {
			return nil, err
		}
		return &target, nil
	}
	switch kind := s.kindOf(name, false); {
	case kind == Secret, kind == Writ:
		return &Path{name, kind}, nil
	case kind == Guarded && (path.Ext(name) == ".json" || path.Ext(name) == ".toml"):
		return withCredentials(name), nil
	}
	return nil, nil
}

// gitCredentials looks at a repository's config and its submodules'. The rest is history, in a form that a search cannot read.
func gitCredentials(folder string) *Path {
	found := cmp.Or(withCredentials(folder+"/config"), withCredentials(folder+"/config.worktree"))
	entries, _ := os.ReadDir(folder)
	isRepository := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "HEAD" })
	for _, entry := range entries {
		if found == nil && entry.IsDir() && (!isRepository || entry.Name() == "modules" || entry.Name() == "worktrees") {
			found = gitCredentials(folder + "/" + entry.Name())
		}
	}
	return found
}

var credentials = regexp.MustCompile(`(?i)https?://[^/\s]*@|://[^/\s]*:[^/\s]*@|authorization|bearer|(key|token|secret|password)"?\s*[:=]`)

// withCredentials returns a file of settings as a secret only if it seems to hold a credential. Nearly every project has
// such files, and each search would otherwise ask.
func withCredentials(name string) *Path {
	if credentials.MatchString(readSmall(name)) {
		return &Path{name, Secret}
	}
	return nil
}

var endingGlob = regexp.MustCompile(`^[\w*/.-]*\.(\w+|\{\w+(?:,\w+)*\})$`)

// endingsOf reports whether each glob only narrows a search, or picks names by how they end.
func endingsOf(globs []string) (endings []string, ok bool) {
	for _, glob := range globs {
		if match := endingGlob.FindStringSubmatch(glob); match != nil {
			endings = append(endings, strings.Split(strings.Trim(strings.ToLower(match[1]), "{}"), ",")...)
		} else if !strings.HasPrefix(glob, "!") || strings.ContainsAny(glob, " \t\n,") {
			return nil, false
		}
	}
	return endings, true
}

func hasEnding(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.EqualFold(path.Ext(name), "."+ending) })
}
