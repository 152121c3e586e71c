// Package workspace says where a path really leads, and what kind of place that is
// for an agent that works on one project.
package workspace

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Kind is a kind of place.
type Kind string

// The kinds. A path that is of several has the last.
const (
	Project Kind = "project"
	Setup   Kind = "setup"   // in the project, and steers a client, git or a search
	Outside Kind = "outside" // not in the project
	Guarded Kind = "guarded" // a client's settings, or git's own files
	Secret  Kind = "secret"
	Writ    Kind = "writ" // Writ's folder, policy and tokens
)

func (k Kind) ordinary() bool { return k == Project || k == Setup }

func stricter(a, b Kind) Kind {
	order := []Kind{Project, Setup, Outside, Guarded, Secret, Writ}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// A Path is absolute, and has no link in it.
type Path struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
}

// Config has absolute paths, which may have links in them.
type Config struct {
	Project, Home string
	// Writ and Guarded are files and folders of those kinds, whatever their names.
	Writ, Guarded []string
}

// A Workspace resolves paths and tells their kinds. It is meant for one call, since links change.
type Workspace struct {
	// project is empty where the agent has none.
	project, home string
	// marked are the files and folders whose kind does not depend on their names, as foldName gives them. writ has those of
	// kind Writ as they are spelt.
	marked  []Path
	writ    []string
	scanned map[string]bool
}

// New finds the project. A home folder, or one above it, is not taken for a project, since it holds what every shell
// runs.
func New(config Config) (*Workspace, error) {
	project, _, err := resolve(config.Project)
	home, _, homeErr := resolve(config.Home)
	if err := errors.Join(err, homeErr); err != nil {
		return nil, fmt.Errorf("finding the project: %w", err)
	}
	w := &Workspace{project: project, home: home, scanned: map[string]bool{}}
	if within(foldName(home), foldName(project)) {
		w.project = ""
	}
	for _, name := range config.Writ {
		err = errors.Join(err, w.mark(name, Writ))
	}
	for _, name := range config.Guarded {
		err = errors.Join(err, w.mark(name, Guarded))
	}
	w.scanAbove(project)
	return w, err
}

func (w *Workspace) mark(name string, kind Kind) error {
	resolved, _, err := resolve(name)
	if err != nil {
		return err
	}
	if w.marked = append(w.marked, Path{foldName(resolved), kind}); kind == Writ {
		w.writ = append(w.writ, resolved)
	}
	return nil
}

// Locate resolves an absolute path. A link in the project passes its own kind on to its target.
func (w *Workspace) Locate(name string) (Path, error) {
	resolved, links, err := resolve(name)
	if err != nil {
		return Path{}, err
	}
	if w.Contains(resolved) {
		w.scanAbove(resolved)
	}
	info, err := os.Lstat(resolved)
	kind := w.kindOf(resolved, err == nil && info.IsDir())
	for _, link := range links {
		if w.Contains(link) {
			kind = stricter(kind, w.kindOf(link, false))
		}
	}
	return Path{resolved, kind}, nil
}

// Contains reports whether a resolved path is in the project, whatever its kind.
func (w *Workspace) Contains(resolved string) bool {
	return w.project != "" && within(resolved, w.project)
}

// worktrees matches where clients keep worktrees in their own folders. Each counts as the project, not as a client's
// settings.
var worktrees = regexp.MustCompile(`/\.(claude|codex|gemini)/worktrees/`)

func (w *Workspace) kindOf(resolved string, folder bool) Kind {
	kind, named := Outside, resolved
	inProject := w.Contains(resolved)
	if inProject {
		kind, named = Project, worktrees.ReplaceAllString(resolved, "/")
	}
	names := strings.Split(named, "/")
	for i, name := range names {
		kind = stricter(kind, kindOfName(name, folder || i < len(names)-1))
	}
	resolved = foldName(resolved)
	for _, marked := range w.marked {
		inWorktree := inProject && marked.Kind == Guarded && strings.HasPrefix(resolved, marked.Path+"/worktrees/")
		if within(resolved, marked.Path) && !inWorktree {
			kind = stricter(kind, marked.Kind)
		}
	}
	return kind
}
