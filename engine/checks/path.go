package checks

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// PathWithin reports whether name is root or lies under it, once "." and ".."
// are resolved. It compares slash-separated text and follows no symbolic link.
//
// Where the answer depends on the machine, it returns an error, which quotes
// neither argument. So it can forbid a folder as well as allow one. The error is for:
//
//   - an empty path, a relative one against an absolute root or the reverse, or one that climbs out with "..";
//   - a home folder, drive, host or URL: ~/a, C:/a, //host/a, file:///a;
//   - a backslash, a NUL, or a name of only dots, spaces and quotes;
//   - what macOS or Windows may take for the root: another case or Unicode form, a trailing dot or
//     space, or a short name such as PRIVAT~1.
//
// Since it cannot see links, a tool should also open files with something like [os.Root]. The parent of a
// forbidden folder is outside it, so a tool that moves or searches whole folders needs a rule that allows folders.
func PathWithin(name, root string) (bool, error) {
	if err := CheckRoot(root); err != nil {
		return false, err
	}
	switch flaw := whyAmbiguous(name); {
	case flaw != "":
		return false, safeError("the path " + flaw)
	case path.IsAbs(root) && !path.IsAbs(name):
		return false, safeError("the path is relative; give it in full, starting with /")
	case path.IsAbs(name) && !path.IsAbs(root):
		return false, safeError("the path is absolute, but the rule's root is not; give a relative path")
	}
	folders, names := segments(root), segments(name)
	if len(names) < len(folders) || !slices.EqualFunc(names[:len(folders)], folders, mayBeSame) {
		return false, nil
	}
	if !slices.Equal(names[:len(folders)], folders) {
		return false, safeError("the path may be another spelling of the rule's root; spell each folder exactly, in its own case")
	}
	return true, nil
}

var patternLike = regexp.MustCompile(`[*?]|\$[\w{(]|%\w+%|\{.*\}`)

// CheckRoot returns an error if [PathWithin] can place no path against root. A root is not a pattern, so it
// cannot hold *, ?, braces or a variable such as $USER.
func CheckRoot(root string) error {
	if patternLike.MatchString(root) {
		return safeError("the root looks like a pattern or has a variable, and nothing expands it; name the folder itself")
	}
	if flaw := whyAmbiguous(root); flaw != "" {
		return safeError("the root " + flaw)
	}
	return nil
}

// whyAmbiguous says why a path does not name one place on every machine, or is empty.
func whyAmbiguous(name string) string {
	for segment := range strings.SplitSeq(name, "/") {
		if segment != "" && segment != "." && segment != ".." && strings.TrimFunc(segment, isPadding) == "" {
			return "has a name of only dots, spaces or quotes; leave that out"
		}
	}
	start, _, _ := strings.Cut(name, "/")
	first, _, _ := strings.Cut(path.Clean(name), "/")
	switch {
	case name == "":
		return "is empty; name a file or folder"
	case strings.ContainsAny(name, "\x00\\"):
		return "has a backslash or a NUL; separate names with /"
	case strings.HasPrefix(strings.TrimLeftFunc(start, isWrapping), "~") || strings.HasPrefix(first, "~"):
		return "starts with ~; write the home folder out"
	case strings.HasPrefix(name, "//") || strings.Contains(start, ":"):
		return "starts with a drive, a host or a URL scheme; give a plain path"
	case first == "..":
		return "climbs out of the working folder; leave out the .."
	}
	return ""
}

// Windows gives "private-notes" a second name such as "PRIVAT~1".
var shortName = regexp.MustCompile(`^[^.]{1,6}~[0-9]+(\.[^.]{0,3})?$`)

func segments(name string) []string {
	if name = path.Clean(name); name == "." {
		return nil
	}
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// mayBeSame reports whether some file system takes the two for one name.
func mayBeSame(name, folder string) bool {
	if name == folder {
		return true
	}
	name = folded(name)
	return name == folded(folder) || shortName.MatchString(name)
}

// folded drops what macOS or Windows ignores in a name: case, the form of accents,
// invisible characters, padding, and a stream after a colon.
func folded(name string) string {
	name, _, _ = strings.Cut(name, ":")
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFD.String(name))
	name = norm.NFD.String(cases.Fold().String(name))
	return strings.TrimLeftFunc(strings.TrimRightFunc(name, isPadding), isWrapping)
}

// Tools strip spaces and quotes around a path, and Windows strips dots after a name.
func isWrapping(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' || r == '\ufeff' }
func isPadding(r rune) bool  { return isWrapping(r) || r == '.' }
