package upstream

import (
	"fmt"
	"iter"
	"maps"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// rootVariable matches the names by which servers are told what to serve. Other
// variables, such as HOME and PWD, often hold a private path and give away nothing.
var rootVariable = regexp.MustCompile(`(?i)ALLOW|ROOT|MCP|BASE_?(DIR|PATH)`)

// CheckReach returns an error if one of the private paths, which need not exist yet,
// is or lies under a path that the command's arguments or root variables name. A server
// given such a path could hand the agent the reviewers' tokens, or rewrite its policy.
//
// It reads them as servers commonly do; it cannot know what else a server can open.
func (c Command) CheckReach(private ...string) error {
	for root, where := range c.givenPaths() {
		for _, path := range private {
			if within(path, c.expand(root)) {
				return fmt.Errorf("%q lies under %q, which the MCP server is given in %s, so the agent could read or change it; keep it somewhere else", path, root, where)
			}
		}
	}
	return nil
}

// CheckNoFolderIn returns an error if the command is given a folder in dir. It
// is for a policy's source, where a new file at any depth is a new rule.
func (c Command) CheckNoFolderIn(dir string) error {
	for path, where := range c.givenPaths() {
		if info, err := os.Stat(c.expand(path)); err == nil && info.IsDir() && within(c.expand(path), dir) {
			return fmt.Errorf("%q, which the MCP server is given in %s, lies under %q, so the agent could add files there; keep the two apart", path, where, dir)
		}
	}
	return nil
}

// givenPaths yields the paths that the server is given, each with where it is named.
func (c Command) givenPaths() iter.Seq2[string, string] {
	places := map[string]string{}
	for _, variable := range c.Env {
		if name, value, _ := strings.Cut(variable, "="); len(c.Args) > 0 && rootVariable.MatchString(name) {
			for _, path := range pathsIn(value, false) {
				places[path] = "the variable " + name
			}
		}
	}
	for i, arg := range c.Args[min(1, len(c.Args)):] {
		for _, path := range pathsIn(arg, isShellScript(c.Args[:i+1])) {
			places[path] = "its arguments"
		}
	}
	return func(yield func(string, string) bool) {
		for _, path := range slices.Sorted(maps.Keys(places)) {
			if !yield(path, places[path]) {
				return
			}
		}
	}
}

// isShellScript reports whether the argument after these is a shell's command line.
func isShellScript(before []string) bool {
	flag := before[len(before)-1]
	return strings.EqualFold(flag, "/c") || strings.HasPrefix(flag, "-") && strings.HasSuffix(flag, "c") &&
		slices.ContainsFunc(before, func(arg string) bool { return strings.HasSuffix(arg, "sh") })
}

// pathsIn returns every part of an argument that a server might take for a path.
func pathsIn(arg string, script bool) []string {
	paths := []string{arg}
	if !script && strings.Contains(arg, "(") && strings.ContainsAny(arg, "\"'") {
		// This is a program's source, in which "/" and "." are seldom paths.
		return paths
	}
	split := func(separator func(rune) bool) {
		for _, path := range paths {
			paths = append(paths, strings.FieldsFunc(path, separator)...)
		}
	}
	split(func(r rune) bool { return r == '"' || r == '\'' })
	if script {
		split(func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";&|()<>", r) })
	}
	for _, path := range paths {
		if _, value, ok := strings.Cut(path, "="); ok {
			paths = append(paths, value)
		}
		if len(path) > 2 && path[0] == '-' && path[1] != '-' {
			paths = append(paths, path[2:])
		}
	}
	split(func(r rune) bool { return r == '=' || r == ',' || r == ';' })
	for _, path := range paths {
		if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
			paths = append(paths, link.Path)
		} else if !strings.Contains(path, "://") {
			paths = append(paths, strings.Split(path, ":")...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// expand does what a shell, or a server that imitates one, would do with ~ and $NAME.
func (c Command) expand(path string) string {
	lookUp := func(name string) string {
		for _, variable := range slices.Backward(c.Env) {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value
			}
		}
		return "$" + name
	}
	if _, err := os.Lstat(c.fromDir(path)); err == nil && path[0] != '~' {
		return c.fromDir(path)
	}
	path = os.Expand(path, lookUp)
	first, rest, _ := strings.Cut(filepath.ToSlash(path), "/")
	if first == "~" {
		if home, err := os.UserHomeDir(); err == nil {
			return home + "/" + rest
		}
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir + "/" + rest
		}
	}
	return c.fromDir(path)
}

func (c Command) fromDir(path string) string {
	if c.Dir == "" || filepath.IsAbs(path) {
		return path
	}
	return c.Dir + string(filepath.Separator) + path
}

// within reports whether path is root or lies under it. It compares by name, for a root that does not exist yet, and by
// identity, for links and for file systems that ignore case.
func within(path, root string) bool {
	roots := spellings(root)
	var infos []os.FileInfo
	for _, root := range roots {
		if info, err := os.Stat(root); err == nil {
			infos = append(infos, info)
		}
	}
	for _, dir := range spellings(path) {
		for child := ""; dir != child; dir, child = filepath.Dir(dir), dir {
			info, err := os.Stat(dir)
			if slices.Contains(roots, dir) || err == nil && slices.ContainsFunc(infos, func(root os.FileInfo) bool { return os.SameFile(root, info) }) {
				return true
			}
		}
	}
	return false
}

// spellings returns a path made absolute, and with its links followed both before and after ".." is applied.
func spellings(path string) []string {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path
	}
	return []string{filepath.Clean(path), resolve(filepath.Clean(path)), resolve(path)}
}

// resolve follows links as far as the path exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if dir == "" {
		return path
	}
	return filepath.Join(resolve(dir), name)
}
