package gate

import (
	"context"
	sdkjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/mcp/wire"
)

// This file joins the servers' lists, and sends each undecided request to the one server that it is for.

// slowServerWait is how long a list waits for one of several servers.
const slowServerWait = 3 * time.Second

// listMembers has the member that holds the entries of each ungated list.
var listMembers = map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}

// askAll asks all the servers at once. If there are several, a failure is only logged, and that server's list is
// whatever ask returned with the error.
func askAll[T any](ctx context.Context, p *Proxy, ask func(context.Context, Upstream) ([]T, error)) ([][]T, error) {
	if only, ok := p.single(); ok {
		found, err := ask(ctx, only)
		return [][]T{found}, err
	}
	ctx, cancel := context.WithTimeout(ctx, slowServerWait)
	defer cancel()
	found := make([][]T, len(p.upstreams))
	var asking sync.WaitGroup
	for i, u := range p.upstreams {
		asking.Go(func() {
			var err error
			if found[i], err = ask(ctx, u); err != nil {
				p.gate.config.Logger.Warn().Err(err).Str("server", u.Resource).Msg("a server did not give its list")
			}
		})
	}
	asking.Wait()
	return found, nil
}

// listTools gives all the tools on one page. A server that is down keeps the tools that it last had.
func (p *Proxy) listTools(ctx context.Context, request *mcp.ListToolsRequest, offered filter) (mcp.Result, error) {
	if request.Params != nil && request.Params.Cursor != "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the list has only one page; ask without a cursor"}
	}
	lists, err := askAll(ctx, p, func(ctx context.Context, u Upstream) ([]upstream.Tool, error) {
		catalog, err := u.Tools(ctx)
		if err != nil {
			if catalog, _ = u.LastTools(); catalog == nil {
				return nil, err
			}
		}
		return catalog.Tools, err
	})
	if err != nil {
		return nil, err
	}
	var all []jsontext.Value
	for i, u := range p.upstreams {
		shown, err := offered(ctx, u.Resource, lists[i])
		if err != nil {
			return nil, err
		}
		for _, tool := range shown {
			all = append(all, withPrefix(u.Prefix, tool.Definition))
		}
	}
	return privateResult([]byte("{}")).with("tools", all), nil
}

// withPrefix returns a list's entry with a prefix before its name.
func withPrefix(prefix string, entry jsontext.Value) jsontext.Value {
	if prefix == "" {
		return entry
	}
	members, _ := membersOf(entry) // An entry that is not an object gets the prefix as its name.
	members["name"] = prefix + memberText(entry, "name")
	renamed, _ := json.Marshal(members, wire.Verbatim, json.Deterministic(true)) // It is made of JSON.
	return renamed
}

// memberText returns "" for a member that is absent or no string.
func memberText(object jsontext.Value, name string) (text string) {
	members, _ := membersOf(object)
	value, _ := members[name].(jsontext.Value)
	_ = json.Unmarshal(value, &text, wire.Verbatim)
	return text
}

// forward answers a request that the gate has let through, or has the SDK do so.
func (p *Proxy) forward(ctx context.Context, method string, request mcp.Request, local mcp.MethodHandler) (result mcp.Result, err error) {
	switch {
	case listMembers[method] != "":
		result, err = p.joinLists(ctx, method)
	case method == "prompts/get" || method == "resources/read" || method == "completion/complete":
		result, err = p.forwardToOne(ctx, method, request.GetParams())
	default:
		return local(ctx, method, request)
	}
	if _, own := err.(*jsonrpc.Error); err != nil && !own { //nolint:errorlint // Only a bare one is the server's answer.
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: failureText(err)}
	}
	return result, err
}

func (p *Proxy) lists(ctx context.Context, method string) ([][]jsontext.Value, error) {
	return askAll(ctx, p, func(ctx context.Context, u Upstream) ([]jsontext.Value, error) {
		if info := u.Info(); method == "prompts/list" && !info.Prompts || method != "prompts/list" && !info.Resources {
			return nil, nil
		}
		return u.List(ctx, method, listMembers[method])
	})
}

func (p *Proxy) joinLists(ctx context.Context, method string) (mcp.Result, error) {
	lists, err := p.lists(ctx, method)
	if err != nil {
		return nil, err
	}
	if method == "prompts/list" {
		for i, list := range lists {
			for n, prompt := range list {
				list[n] = withPrefix(p.upstreams[i].Prefix, prompt)
			}
		}
	}
	return privateResult([]byte("{}")).with(listMembers[method], slices.Concat(lists...)), nil
}

func (p *Proxy) forwardToOne(ctx context.Context, method string, sent mcp.Params) (mcp.Result, error) {
	target, err := p.serverFor(ctx, sent)
	if err != nil {
		return nil, err
	}
	encoded, err := sdkjson.Marshal(sent)
	if err != nil {
		return nil, err
	}
	params, err := membersOf(encoded)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"_meta", "inputResponses", "requestState"} {
		delete(params, name)
	}
	body, err := target.Request(ctx, method, params, traceMeta(sent.GetMeta()))
	switch result := (&rawResult{body: body}); {
	case err != nil:
		return nil, err
	case needsInput(result):
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the server asked for more input, which Writ does not relay"}
	case method == "resources/read":
		return privateResult(body), nil
	default:
		return result, nil
	}
}

// serverFor returns the server that a request is for. It takes that server's prefix off a prompt's name in params.
func (p *Proxy) serverFor(ctx context.Context, params mcp.Params) (Upstream, error) {
	if only, ok := p.single(); ok {
		return only, nil
	}
	var prompt *string
	switch params := params.(type) {
	case *mcp.ReadResourceParams:
		return p.serverOfResource(ctx, params.URI)
	case *mcp.CompleteParams:
		if prompt = &params.Ref.Name; params.Ref.Type == "ref/resource" {
			return p.serverOfResource(ctx, params.Ref.URI)
		}
	case *mcp.GetPromptParams:
		prompt = &params.Name
	}
	for _, u := range p.upstreams {
		if own, ok := strings.CutPrefix(*prompt, u.Prefix); ok {
			*prompt = own
			return u, nil
		}
	}
	return Upstream{}, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown prompt %.300q", *prompt)}
}

// serverOfResource returns the first server that lists a resource or else the one whose template fits the most of it.
func (p *Proxy) serverOfResource(ctx context.Context, uri string) (holder Upstream, err error) {
	// With several servers, lists returns no error.
	resources, _ := p.lists(ctx, "resources/list")
	for i, list := range resources {
		if slices.ContainsFunc(list, func(entry jsontext.Value) bool { return memberText(entry, "uri") == uri }) {
			return p.upstreams[i], nil
		}
	}
	templates, _ := p.lists(ctx, "resources/templates/list")
	longest := 0
	for i, list := range templates {
		for _, entry := range list {
			if start, _, _ := strings.Cut(memberText(entry, "uriTemplate"), "{"); len(start) > longest && strings.HasPrefix(uri, start) {
				holder, longest = p.upstreams[i], len(start)
			}
		}
	}
	if longest == 0 {
		return holder, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("no server lists the resource %.300q", uri)}
	}
	return holder, nil
}
