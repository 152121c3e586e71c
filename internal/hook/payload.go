package hook

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/hook/shell"
	"github.com/writ/writ/internal/hook/workspace"
)

// A payload is what the policy and the reviewer see of a tool's use, and what an approval binds.
type payload struct {
	Client string                    `json:"client"`
	Tool   string                    `json:"tool"`
	Input  map[string]jsontext.Value `json:"input"`
	Cwd    string                    `json:"cwd"`
	// Paths are those that the call names, and Reaches what a search would come upon under them.
	Paths   []workspace.Path `json:"paths"`
	Reaches []workspace.Path `json:"reaches"`
	// Unknown has the reasons why the call may do more than the other fields show.
	Unknown []string      `json:"unknown"`
	Shell   *shell.Script `json:"shell,omitzero"`
}

// A payloadBuilder works out the payload of one event.
type payloadBuilder struct {
	payload
	client    Client
	workspace *workspace.Workspace
	home      string
	named     map[workspace.Path]bool
	searched  map[string]bool
	// err is the first fault in the tool's input.
	err error
}

// actionOf returns the action that an event asks for.
func (c Client) actionOf(e event, where workspace.Config) (finite.Action, error) {
	space, err := workspace.New(where)
	if err != nil {
		return finite.Action{}, err
	}
	b := &payloadBuilder{
		payload: payload{Client: c.Name, Tool: e.Tool, Input: e.Input, Cwd: e.Cwd},
		client:  c, workspace: space, home: where.Home, named: map[workspace.Path]bool{}, searched: map[string]bool{},
	}
	capability := Other
	if len(e.MCP) > 0 && e.MCP.Kind() != 'n' {
		// A server's tool must not pass for one of the client's own.
		b.Tool = "mcp_" + strings.TrimPrefix(e.Tool, "mcp_")
	}
	if known, ok := c.tools[b.Tool]; ok {
		capability = known.capability
		b.keepFields(known)
		known.fill(b)
	} else {
		b.addSensitivePaths()
	}
	if e.Remote {
		b.addUnknown("the tool works on another machine")
	}
	if b.err != nil {
		return finite.Action{}, b.err
	}
	slices.Sort(b.Unknown)
	b.Unknown = slices.Compact(b.Unknown)
	text, err := json.Marshal(b.payload, json.Deterministic(true))
	if err != nil {
		return finite.Action{}, err
	}
	object, err := finite.ParseObject(text)
	return finite.Action{Capability: capability, Resource: Resource, Payload: object}, err
}

func (b *payloadBuilder) addUnknown(format string, args ...any) {
	b.Unknown = append(b.Unknown, fmt.Sprintf(format, args...))
}

// keepFields drops what changes nothing, so that it does not void an approval.
func (b *payloadBuilder) keepFields(known tool) {
	kept := map[string]jsontext.Value{}
	for name, value := range b.Input {
		if value.Kind() == 'n' || slices.Contains(strings.Fields(known.ignored), name) || value.Kind() == 'f' && known.capability == Shell {
			continue
		}
		if kept[name] = value; !slices.Contains(strings.Fields(known.fields), name) {
			b.addUnknown("the effect of the field %.80q is not known", name)
		}
	}
	b.Input = kept
}

func (b *payloadBuilder) optional(field string) (text string) {
	if value, ok := b.Input[field]; ok && field != "" && json.Unmarshal(value, &text) != nil && b.err == nil {
		b.err = fmt.Errorf("the %s of %s is not a string", field, b.Tool)
	}
	return text
}

func (b *payloadBuilder) required(field string) string {
	text := b.optional(field)
	if text == "" && b.err == nil {
		b.err = fmt.Errorf("the input of %s has no %s", b.Tool, field)
	}
	return text
}

// addPath adds an absolute path to those that the call names. If it cannot be resolved, that goes into Unknown and the
// result is zero.
func (b *payloadBuilder) addPath(name string) workspace.Path {
	located, err := b.workspace.Locate(name)
	if err != nil {
		b.addUnknown("a path cannot be resolved: %.300q", err)
	} else if !b.named[located] {
		b.named[located], b.Paths = true, append(b.Paths, located)
	}
	return located
}

// rewrittenPath matches a path that clients trim, expand or decode, each in its own way.
var rewrittenPath = regexp.MustCompile(`^[~@"'\s\pZ\x{85}\x{feff}]|[\s\pZ\x{85}\x{feff}]$|%[[:xdigit:]]{2}|[\\\x00-\x1f]|^(?i:file):`)

// addToolPath adds a path that a client opens itself. The client may resolve ".." before or after links, so both
// readings count.
func (b *payloadBuilder) addToolPath(name string) workspace.Path {
	if rewrittenPath.MatchString(name) {
		b.addUnknown("the client may read %.200q as another path", name)
	}
	name = workspace.Join(b.Cwd, name)
	located := b.addPath(name)
	if cleaned := path.Clean(name); cleaned != name && b.addPath(cleaned).Path != located.Path {
		b.addUnknown("%.200q has two readings, since .. follows a link", name)
	}
	return located
}

// maxGuessed is how many strings of an unknown tool's input are tried as paths.
const maxGuessed = 1000

// addSensitivePaths adds each string of an unknown tool's input that names a secret, a guarded file or one of Writ's, so
// that no standing approval covers those.
func (b *payloadBuilder) addSensitivePaths() {
	guessed := 0
	for _, field := range slices.Sorted(maps.Keys(b.Input)) {
		decoder := jsontext.NewDecoder(bytes.NewReader(b.Input[field]))
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			if token.Kind() != '"' {
				continue
			}
			if guessed++; guessed > maxGuessed {
				b.addUnknown("the input has too many strings to look for paths in")
				return
			}
			name := strings.TrimPrefix(token.String(), "file://")
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				name = b.home + "/" + rest
			}
			name = workspace.Join(b.Cwd, name)
			// Skip prose that only mentions a path. Read as a path, its folder does not exist.
			if _, err := os.Stat(name[:strings.LastIndex(name, "/")+1]); err != nil {
				continue
			}
			if located, _ := b.workspace.Locate(name); slices.Contains([]workspace.Kind{workspace.Guarded, workspace.Secret, workspace.Writ}, located.Kind) {
				b.addPath(name)
			}
		}
	}
}

// addSearch adds to Reaches the first sensitive file that a search of the folder would read.
func (b *payloadBuilder) addSearch(folder workspace.Path, how workspace.Search) {
	key := fmt.Sprintf("%q %v %q", folder.Path, how.Ignores, how.Globs)
	if b.searched[key] {
		return
	}
	b.searched[key] = true
	how.Ignores = how.Ignores && os.Getenv("RIPGREP_CONFIG_PATH") == ""
	if found, err := b.workspace.FirstSensitive(folder, how); err != nil {
		b.addUnknown("what a search of %.200q reads is not known: %.300q", folder.Path, err)
	} else if found != nil && !slices.Contains(b.Reaches, *found) {
		b.Reaches = append(b.Reaches, *found)
	}
}
