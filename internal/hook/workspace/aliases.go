package workspace

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
)

// This file finds the ordinary names under which a guarded file could be changed, or a secret read.

// maxIncludes bounds how many files of git's config are read for one repository.
const maxIncludes = 32

var (
	gitSetting = regexp.MustCompile(`(?im)^\s*(?:\[[^\]\n]*\]\s*)?(hookspath|path)\s*=\s*"?([^"\r\n#;]*[^"\s#;])`)
	gitLink    = regexp.MustCompile(`^gitdir:\s*(.*\S)`)
)

// scanAbove looks once at each folder that holds a path, since any may be a repository or have links to it.
func (w *Workspace) scanAbove(resolved string) {
	for folder := resolved; !w.scanned[folder]; folder = path.Dir(folder) {
		w.scanned[folder] = true
		w.markGitFiles(folder)
		if w.Contains(folder) {
			w.markLinkedNames(folder)
		}
	}
}

// markLinkedNames gives the target of a link such as CLAUDE.md or .claude/skills the kind of that name.
func (w *Workspace) markLinkedNames(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		switch name, kind := folder+"/"+entry.Name(), kindOfName(entry.Name(), false); {
		case kind == Guarded && entry.Name() != ".git":
			w.guardWithLinks(name, 2)
		case kind != Project && entry.Type()&fs.ModeSymlink != 0:
			_ = w.mark(name, kind) // A link that leads nowhere is no second name.
		}
	}
}

// guardWithLinks guards a file or folder, and what the links in it lead to, down to some depth.
func (w *Workspace) guardWithLinks(name string, depth int) {
	_ = w.mark(name, Guarded) // As above.
	if depth == 0 {
		return
	}
	entries, _ := os.ReadDir(name)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 || entry.IsDir() && entry.Name() != "worktrees" {
			w.guardWithLinks(name+"/"+entry.Name(), depth-1)
		}
	}
}

// markGitFiles guards a work tree's hooks, and the files that its config brings in.
func (w *Workspace) markGitFiles(tree string) {
	own := tree + "/.git"
	if _, err := os.Lstat(own); err != nil {
		return
	}
	if match := gitLink.FindStringSubmatch(readSmall(own)); match != nil {
		own = Join(tree, match[1])
	}
	common := own
	if shared := strings.TrimSpace(readSmall(own + "/commondir")); shared != "" {
		common = Join(own, shared)
	}
	w.guardWithLinks(own, 0)
	w.guardWithLinks(common, 0)
	w.guardWithLinks(common+"/hooks", 1)
	configs := []string{common + "/config", own + "/config.worktree", w.home + "/.gitconfig", w.home + "/.config/git/config"}
	for i := 0; i < min(len(configs), maxIncludes); i++ {
		w.guardWithLinks(configs[i], 0)
		for _, match := range gitSetting.FindAllStringSubmatch(readSmall(configs[i]), -1) {
			name := match[2]
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				name = w.home + "/" + rest
			}
			if strings.EqualFold(match[1], "path") {
				configs = append(configs, Join(configs[i][:strings.LastIndex(configs[i], "/")], name))
			} else {
				w.guardWithLinks(Join(tree, name), 1)
			}
		}
	}
}
