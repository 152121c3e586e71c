package hook

import (
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/writ/writ/internal/hook/workspace"
)

// fileTool describes a tool that reads or writes the one file in a field.
func fileTool(field string) func(*payloadBuilder) {
	return func(b *payloadBuilder) { b.addToolPath(b.required(field)) }
}

// replaceTool describes Gemini CLI's replace, which looks in other folders for a file that it cannot find.
func replaceTool(b *payloadBuilder) {
	name := b.required("file_path")
	if _, err := os.Stat(b.addToolPath(name).Path); err != nil && !path.IsAbs(name) && b.optional("old_string") != "" {
		b.addUnknown("%.200q does not exist, so the client may edit another file of that name", name)
	}
}

// listingTool describes a tool that shows the names under a folder.
func listingTool(folderField, globField string) func(*payloadBuilder) {
	return func(b *payloadBuilder) { b.folderAndGlob(folderField, globField) }
}

// searchTool describes a tool that reads the files under a folder.
func searchTool(folderField, globField string, ignores bool) func(*payloadBuilder) {
	return func(b *payloadBuilder) {
		folder, glob := b.folderAndGlob(folderField, globField)
		how := workspace.Search{Ignores: ignores}
		if glob != "" {
			how.Globs = []string{glob}
		}
		b.addSearch(folder, how)
	}
}

var (
	alternatives = regexp.MustCompile(`\{\w(?:[\w./-]*\w)?(?:,\w(?:[\w./-]*\w)?)*\}`)
	// escapingGlob matches a glob that may climb or start again from the root, once its plain alternatives are gone.
	escapingGlob = regexp.MustCompile(`^[/~:]|[{(\\,\s]|\[[^\w!^]`)
)

func (b *payloadBuilder) folderAndGlob(folderField, globField string) (workspace.Path, string) {
	folder, glob := b.addToolPath(b.optional(folderField)), b.optional(globField)
	under := strings.TrimPrefix(glob, folder.Path+"/")
	if strings.Contains(under, "..") || escapingGlob.MatchString(alternatives.ReplaceAllString(under, "x")) {
		b.addUnknown("the pattern %.200q may lead out of its folder", glob)
	} else if end := strings.IndexAny(under, "*?[{"); end > 0 && strings.Contains(under[:end], "/") {
		b.addPath(workspace.Join(folder.Path, path.Dir(under[:end])))
	}
	return folder, glob
}

var patchHeader = regexp.MustCompile(`^\*\*\* (?:(?:Add|Delete|Update) File|Move to): (.+)`)

// patchTool describes Codex's apply_patch. Codex trims a line before it looks for a header, so every
// line that could be one counts, even where it is only context.
func patchTool(b *payloadBuilder) {
	for line := range strings.Lines(b.required("command")) {
		line = strings.TrimSpace(line)
		switch header := patchHeader.FindStringSubmatch(line); {
		case header != nil:
			b.addToolPath(header[1])
		case line == "*** Begin Patch", line == "*** End Patch", line == "*** End of File":
		case strings.HasPrefix(line, "*** "):
			b.addUnknown("the effect of the patch's line %.200q is not known", line)
		}
	}
	if len(b.Paths) == 0 {
		b.addUnknown("the patch names no file")
	}
}
