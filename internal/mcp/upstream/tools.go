package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/writ/writ/internal/mcp/wire"
)

const (
	// maxPages stops a server whose cursors never end.
	maxPages = 1000
	// maxCatalogAge is how long a tool list is taken to be current, since it can change with no notification.
	maxCatalogAge = time.Minute
)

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

// ParsePage returns the entries in a member of a list's result, and its next cursor if it has one.
func ParsePage(result []byte, member string) (entries []rawJSON, cursor rawJSON, err error) {
	var members map[string]rawJSON
	if err = json.Unmarshal(result, &members, wire.Verbatim); err == nil && members[member] != nil {
		err = json.Unmarshal(members[member], &entries, wire.Verbatim)
	}
	if err != nil {
		return nil, nil, &Failure{Reason: fmt.Sprintf("The server's list of %s is malformed.", member), detail: err.Error()}
	}
	if cursor = members["nextCursor"]; cursor.Kind() == 'n' {
		cursor = nil
	}
	return entries, cursor, nil
}

// AllPages follows a list's cursors. Where a server pages badly, by going round in circles
// or by refusing its own cursor, the list ends there. No entry comes twice.
func AllPages(member string, emptyIsCursor bool, fetch func(cursor rawJSON) ([]byte, error)) (all []rawJSON, err error) {
	var cursor rawJSON
	cursors, seen, size := map[string]bool{}, map[string]bool{}, 0
	for range maxPages {
		result, err := fetch(cursor)
		if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && cursor != nil && answer.Code == jsonrpc.CodeInvalidParams {
			break
		} else if err != nil {
			return nil, err
		}
		var entries []rawJSON
		if entries, cursor, err = ParsePage(result, member); err != nil {
			return nil, err
		}
		had := len(all)
		for _, entry := range entries {
			if !seen[string(entry)] {
				all, seen[string(entry)] = append(all, entry), true
			}
		}
		size += len(result)
		if cursor == nil || string(cursor) == `""` && !emptyIsCursor || len(all) == had && (len(entries) > 0 || cursors[string(cursor)]) ||
			size > wire.MaxMessageBytes {
			break
		}
		cursors[string(cursor)] = true
	}
	return all, nil
}

func (s *session) list(ctx context.Context, method, member string) ([]rawJSON, error) {
	// Before the newest revision, many servers ended a list with an empty cursor.
	return AllPages(member, s.stateless(), func(cursor rawJSON) ([]byte, error) {
		out := outgoing{method: method}
		if cursor != nil {
			out.params = map[string]any{"cursor": cursor}
		}
		return s.request(ctx, out)
	})
}

// List returns all the entries of one of the server's lists.
func (s *Server) List(ctx context.Context, method, member string) (entries []rawJSON, err error) {
	err = s.withSession(ctx, func(live *session) error {
		entries, err = live.list(ctx, method, member)
		return err
	})
	return entries, err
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
