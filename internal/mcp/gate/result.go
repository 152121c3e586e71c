package gate

import (
	sdkjson "encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

// A rawResult is a result as the server wrote it. The SDK's own types round large
// integers, and refuse content that they do not know.
type rawResult struct {
	mcp.ResultBase
	body     []byte
	replaced map[string]any
}

func rawOf(result mcp.Result) (*rawResult, error) {
	if raw, ok := result.(*rawResult); ok {
		return raw, nil
	}
	body, err := sdkjson.Marshal(result)
	if err == nil && jsontext.Value(body).Kind() != '{' {
		err = errors.New("the server gave no result")
	}
	return &rawResult{body: body}, err
}

func bodyOf(result mcp.Result, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	raw, err := rawOf(result)
	return raw.body, err
}

// privateResult returns a result that depends on who asks, so that no cache may hold it.
func privateResult(body []byte) *rawResult {
	return (&rawResult{body: body}).with("cacheScope", "private").with("ttlMs", 0)
}

func (r *rawResult) with(name string, value any) *rawResult {
	if r.replaced == nil {
		r.replaced = map[string]any{}
	}
	r.replaced[name] = value
	return r
}

func (r *rawResult) addText(text string) {
	var written struct {
		Content []jsontext.Value `json:"content"`
	}
	_ = json.Unmarshal(r.body, &written, wire.Verbatim) // Content that is no list is replaced.
	r.with("content", append(written.Content, textContent(text)))
}

func textContent(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote([]byte(`{"type":"text","text":`), text) // Invalid UTF-8 is replaced.
	return append(quoted, '}')
}

// MarshalJSON adds what the gate and the SDK have set to what the server wrote.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	if len(r.Meta) == 0 && len(r.replaced) == 0 {
		return r.body, nil
	}
	members, err := membersOf(r.body)
	if err != nil {
		return nil, err
	}
	if len(r.Meta) > 0 {
		written, _ := members["_meta"].(jsontext.Value)
		meta, _ := membersOf(written)
		for name, value := range r.Meta {
			encoded, err := sdkjson.Marshal(value)
			if err != nil {
				return nil, err
			}
			meta[name] = jsontext.Value(encoded)
		}
		members["_meta"] = meta
	}
	// The SDK sets the server's info only for clients of the newest revision, which also need a result type.
	if r.Meta[mcp.MetaKeyServerInfo] != nil {
		members["resultType"] = "complete"
	}
	maps.Copy(members, r.replaced)
	return json.Marshal(members, wire.Verbatim, json.Deterministic(true))
}

// membersOf returns an object's members as jsontext.Values. The map is never nil.
func membersOf(object []byte) (map[string]any, error) {
	var values map[string]jsontext.Value
	err := json.Unmarshal(object, &values, wire.Verbatim)
	members := make(map[string]any, len(values))
	for name, value := range values {
		members[name] = value
	}
	return members, err
}

// needsInput reports whether a result is the first half of a multi-round-trip call.
func needsInput(result mcp.Result) bool {
	switch result := result.(type) {
	case *mcp.CallToolResult:
		return result != nil && result.NeedsInput()
	case *rawResult:
		var head struct {
			Type string `json:"resultType"`
		}
		return json.Unmarshal(result.body, &head, wire.Verbatim) == nil && head.Type == "input_required"
	}
	return false
}

// isError reports whether a tool's result says that it failed.
func isError(result mcp.Result) bool {
	switch result := result.(type) {
	case *mcp.CallToolResult:
		return result.IsError
	case *rawResult:
		var head struct {
			IsError bool `json:"isError"`
		}
		return json.Unmarshal(result.body, &head, wire.Verbatim) != nil || head.IsError
	}
	return false
}

// resultForFacts returns a result as the policy's facts see it: its structured content, or
// else its text, parsed if that is JSON.
func resultForFacts(result mcp.Result) jsontext.Value {
	var written struct {
		Structured jsontext.Value `json:"structuredContent"`
		Content    []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
	}
	raw, err := rawOf(result)
	if err != nil || json.Unmarshal(raw.body, &written, wire.Verbatim) != nil {
		return nil
	}
	if written.Structured != nil && written.Structured.Kind() != 'n' {
		return written.Structured
	}
	var texts []string
	for _, part := range written.Content {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	text := jsontext.Value(strings.Join(texts, "\n"))
	if texts != nil && !text.IsValid() {
		text, _ = jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	}
	return text
}
