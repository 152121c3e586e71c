package checks

import (
	"path"
	"strings"
)

// PathWithin reports whether name is root or lies under it, once "." and ".."
// are resolved. It compares slash-separated text and follows no symbolic link.
//
// It is false wherever a file system might read the name otherwise: an empty
// name, a NUL, a backslash, a leading "~" or drive letter, or one of the two
// absolute and the other not. So use it to allow a folder, never to forbid one.
func PathWithin(name, root string) bool {
	if !isPlainPath(name) || !isPlainPath(root) || path.IsAbs(name) != path.IsAbs(root) {
		return false
	}
	name, root = path.Clean(name), path.Clean(root)
	switch {
	case name == ".." || strings.HasPrefix(name, "../"):
		return false
	case root == "/":
		return true
	case root == ".":
		return isPlainPath(name)
	}
	rest, ok := strings.CutPrefix(name, root)
	return ok && (rest == "" || rest[0] == '/')
}

func isPlainPath(name string) bool {
	hasDrive := len(name) > 1 && name[0] != '/' && name[1] == ':'
	return name != "" && name[0] != '~' && !hasDrive && !strings.ContainsAny(name, "\x00\\")
}
