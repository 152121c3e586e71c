package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxEventBytes leaves room for a tool's output. Its input must fit in a payload, of 1 MiB.
const maxEventBytes = 64 << 20

// An event is what a client writes to a hook.
type event struct {
	Name    string                    `json:"hook_event_name"`
	Session string                    `json:"session_id"`
	Cwd     string                    `json:"cwd"`
	Tool    string                    `json:"tool_name"`
	Input   map[string]jsontext.Value `json:"-"`
	// RawInput is an object, except for Codex's tools that take free text.
	RawInput jsontext.Value `json:"tool_input"`
	UseID    string         `json:"tool_use_id"`
	// MCP is set by Gemini CLI for a server's tool, and Remote by Codex for a file on another machine.
	MCP    jsontext.Value `json:"mcp_context"`
	Remote bool           `json:"tool_target_is_remote"`

	Response jsontext.Value `json:"tool_response"`
}

func (c Client) readEvent(from io.Reader) (e event, err error) {
	text, err := io.ReadAll(io.LimitReader(from, maxEventBytes+1))
	if err != nil {
		return e, fmt.Errorf("reading the event: %w", err)
	}
	if len(text) > maxEventBytes {
		return e, fmt.Errorf("the event is over the limit of %d bytes", maxEventBytes)
	}
	// A tool's output may be cut in the middle of a character. Its input is parsed strictly below.
	if err := json.Unmarshal(text, &e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return e, fmt.Errorf("the event is not JSON as %s writes it: %w", c.Name, err)
	}
	switch {
	case e.Name == "" || e.Name != c.before && e.Name != c.after && e.Name != c.afterFailure:
		return e, fmt.Errorf("the event is %.80q; the hook for %s takes %s", e.Name, c.Name, strings.Join(strings.Fields(c.before+" "+c.after+" "+c.afterFailure), ", "))
	case e.Session == "" || e.Tool == "" || len(e.RawInput) == 0:
		return e, errors.New("the event lacks its session_id, tool_name or tool_input")
	case !path.IsAbs(e.Cwd):
		return e, fmt.Errorf("the event's cwd is %.200q, which is not an absolute path", e.Cwd)
	case e.RawInput.Kind() == '"':
		e.Input = map[string]jsontext.Value{"text": e.RawInput}
	default:
		if err := json.Unmarshal(e.RawInput, &e.Input); err != nil {
			return e, fmt.Errorf("the event's tool_input: %w", err)
		}
	}
	return e, nil
}

// key is the same in the events before and after one use of a tool. Gemini CLI gives a use no id.
func (e event) key() string {
	use := jsontext.Value(e.UseID)
	if e.UseID == "" {
		use = e.RawInput.Clone()
		_ = use.Canonicalize() // Text that has no canonical form is compared as it is.
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %s", e.Session, e.Tool, []byte(use))))
}
