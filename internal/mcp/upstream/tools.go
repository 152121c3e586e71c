package upstream

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/mcp/wire"
)

// maxCatalogAge is how long a tool list is taken to be current, since it can change with no notification.
const maxCatalogAge = time.Minute

type rawJSON = jsontext.Value

// A Tool is an entry of a server's tool list. All of it is the server's claim.
type Tool struct {
	Name string
	// Definition is the whole entry, as written.
	Definition []byte
}

// MarshalJSON returns the definition.
func (t Tool) MarshalJSON() ([]byte, error) { return t.Definition, nil }

// ToolsOf leaves out the entries that have no name, and the tools that run only as tasks, which no gate starts.
func ToolsOf(entries []rawJSON) (tools []Tool) {
	for _, definition := range entries {
		var entry struct {
			Name      string  `json:"name"`
			Execution rawJSON `json:"execution"`
		}
		var execution struct {
			TaskSupport string `json:"taskSupport"`
		}
		if json.Unmarshal(definition, &entry, wire.Verbatim) == nil && entry.Name != "" &&
			(json.Unmarshal(entry.Execution, &execution, wire.Verbatim) != nil || execution.TaskSupport != "required") {
			tools = append(tools, Tool{Name: entry.Name, Definition: definition})
		}
	}
	return tools
}

// A Catalog is a server's tools as it listed them once. It must not be modified.
type Catalog struct {
	Tools []Tool

	session *session
	changes uint64
	listed  time.Time
}

// Tools asks the server for its tools.
func (s *Server) Tools(ctx context.Context) (catalog *Catalog, err error) {
	err = s.withSession(ctx, func(live *session) error {
		catalog = &Catalog{session: live, changes: live.changes.Load(), listed: time.Now()}
		entries, err := live.list(ctx, "tools/list", "tools")
		catalog.Tools = slices.DeleteFunc(ToolsOf(entries), func(tool Tool) bool { return s.Hides != nil && s.Hides(tool.Name) })
		return err
	})
	if err != nil {
		return nil, err
	}
	s.catalog.Store(catalog)
	return catalog, nil
}

// LastTools returns the last catalog, or nil, and whether it is recent and nothing suggests that it has changed.
func (s *Server) LastTools() (catalog *Catalog, current bool) {
	c := s.catalog.Load()
	return c, c != nil && !c.session.ended() && c.changes == c.session.changes.Load() && time.Since(c.listed) < maxCatalogAge
}

// A Call is a call of a tool.
type Call struct {
	Tool string
	// Arguments are sent byte for byte.
	Arguments []byte
	Meta      map[string]any
	// Progress, if set, gets the parameters of each progress notification.
	Progress func(params []byte)
	// Cancelled, when closed, asks the server to stop. The call still waits for an answer.
	Cancelled <-chan struct{}
}

// Call sends a call at most once, over the connection on which the tools were listed, and returns its result.
// The error is a bare *jsonrpc.Error only if that is the server's answer.
func (c *Catalog) Call(ctx context.Context, call Call) ([]byte, error) {
	return c.session.requestAllRounds(c.withParamHeaders(ctx, call), outgoing{
		method: "tools/call", params: map[string]any{"name": call.Tool, "arguments": rawJSON(call.Arguments)},
		meta: call.Meta, progress: call.Progress, cancelled: call.Cancelled,
	})
}
