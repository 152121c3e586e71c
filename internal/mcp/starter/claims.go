package starter

import (
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/mcp/wire"
)

const maxDescriptionRunes = 300

// A tool counts as a plain write only if its name says so and each of its arguments is known,
// since another could be a command to run or a place to send the file.
var (
	writeName      = regexp.MustCompile(`^(write|edit|append|create|move|copy|rename)_?(?i:file|directory|folder)$`)
	pathArguments  = []string{"path", "file_path", "filePath", "source", "destination"}
	plainArguments = []string{"content", "text", "edits", "dryRun", "encoding", "mode", "overwrite", "recursive"}
)

// A tool is what a server claims of one.
type tool struct {
	server, name, description string
	readOnly, openWorld       bool
	// paths are the arguments that name what a plain write changes, and arguments are all of them. Other tools have neither.
	paths, arguments []string
}

// toolsOf returns a server's tools by name. It takes no claim from a name that is listed twice, or from a definition
// that cannot be read.
func toolsOf(server Server) (tools []tool) {
	byName := map[string]tool{}
	for _, listed := range server.Tools {
		t := tool{server: server.Name, name: listed.Name}
		if _, twice := byName[t.name]; !twice {
			t.read(listed)
		}
		if finite.IsText(t.name) {
			byName[t.name] = t
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tools = append(tools, byName[name])
	}
	return tools
}

func (t *tool) read(listed upstream.Tool) {
	var claim struct {
		Description string `json:"description"`
		Annotations struct {
			ReadOnly  bool `json:"readOnlyHint"`
			OpenWorld bool `json:"openWorldHint"`
		} `json:"annotations"`
		Schema struct {
			Properties map[string]any `json:"properties"`
			Required   []string       `json:"required"`
		} `json:"inputSchema"`
	}
	if json.Unmarshal(listed.Definition, &claim, wire.Verbatim) != nil {
		return
	}
	t.description, t.readOnly, t.openWorld = claim.Description, claim.Annotations.ReadOnly, claim.Annotations.OpenWorld
	if t.readOnly || t.openWorld || !writeName.MatchString(t.name) {
		return
	}
	var paths []string
	arguments := slices.Sorted(maps.Keys(claim.Schema.Properties))
	for _, name := range arguments {
		schema, _ := claim.Schema.Properties[name].(map[string]any)
		kind, _ := schema["type"].(string)
		switch {
		case slices.Contains(pathArguments, name) && kind == "string" && slices.Contains(claim.Schema.Required, name):
			paths = append(paths, name)
		case !slices.Contains(plainArguments, name):
			return
		}
	}
	t.paths, t.arguments = paths, arguments
}
