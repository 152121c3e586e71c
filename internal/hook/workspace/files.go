package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxLinks     = 40
	maxNameBytes = 255
)

// resolve follows an absolute path as the kernel does, name by name, so that ".." after a
// link leaves the link's target. What does not exist yet is taken as it is spelt.
// It also returns the links on the way.
func resolve(name string) (resolved string, links []string, err error) {
	resolved = "/"
	for rest := name; rest != ""; {
		var first string
		first, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, first)
		info, err := os.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), len(first) > maxNameBytes:
		case err != nil:
			return "", nil, err
		case info.Mode()&fs.ModeSymlink == 0:
		case within(next, "/proc"), within(next, "/dev/fd"):
			return "", nil, fmt.Errorf("%s leads elsewhere for each process", next)
		case len(links) == maxLinks:
			return "", nil, fmt.Errorf("%s is one of too many links", next)
		default:
			target, err := os.Readlink(next)
			if err != nil {
				return "", nil, err
			}
			if links, rest = append(links, next), target+"/"+rest; path.IsAbs(target) {
				resolved = "/"
			}
			continue
		}
		resolved = next
	}
	return resolved, links, nil
}

func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// maxSmallBytes is the most that is read of a file of settings or ignore rules.
const maxSmallBytes = 1 << 20

// readSmall returns the start of a regular file, or nothing.
func readSmall(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSmallBytes))
	return string(text)
}

// Join puts a relative name under a folder. It leaves ".." in place, since its meaning depends on links.
func Join(folder, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return folder + "/" + name
}
