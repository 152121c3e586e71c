package gate

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A backend is a gate and the servers behind it.
type backend struct {
	*Gate
	servers []*server
	// list answers tools/list, and next whatever the gate lets through undecided.
	list func(context.Context, *mcp.ListToolsRequest, filter) (mcp.Result, error)
	next mcp.MethodHandler
	// transport is nil for a server in this process.
	transport transport
}

// A transport tells a proxy what has become of the client that sent a request.
type transport interface {
	// ifUndelivered has keep called if the client gives up the request, or leaves, before it can have read the answer.
	ifUndelivered(request *mcp.RequestExtra, keep func())
	// cancels reports whether a client that has given up a request cancelled it, rather than just disconnected. It may wait
	// until over is closed.
	cancels(request *mcp.RequestExtra, over <-chan struct{}) bool
}

func (b backend) handle(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
	switch request := request.(type) {
	case *mcp.CallToolRequest:
		return b.callTool(ctx, request)
	case *mcp.ListToolsRequest:
		return b.listTools(ctx, request)
	case *mcp.SubscriptionsListenRequest:
		if request.Params != nil && request.Params.Notifications != nil {
			wanted := request.Params.Notifications
			wanted.PromptsListChanged = wanted.PromptsListChanged && b.config.Prompts
			if !b.config.Resources {
				wanted.ResourcesListChanged, wanted.ResourceSubscriptions = false, nil
			}
		}
	}
	if !b.letsThrough(method, request) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: fmt.Sprintf("%q is not gated, so Writ does not let it through", method)}
	}
	result, err := b.next(ctx, method, request)
	if err != nil {
		return nil, err
	}
	switch result := result.(type) {
	case *mcp.InitializeResult:
		result.Capabilities = b.allowedCapabilities(result.Capabilities)
	case *mcp.DiscoverResult:
		result.Capabilities = b.allowedCapabilities(result.Capabilities)
	}
	return result, nil
}

func (g *Gate) letsThrough(method string, request mcp.Request) bool {
	switch method {
	case "initialize", "server/discover", "ping", "subscriptions/listen", "logging/setLevel",
		"notifications/initialized", "notifications/cancelled", "notifications/progress":
		return true
	case "prompts/list", "prompts/get":
		return g.config.Prompts
	case "resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe":
		return g.config.Resources
	case "completion/complete":
		params, _ := request.GetParams().(*mcp.CompleteParams)
		return params != nil && params.Ref != nil &&
			(params.Ref.Type == "ref/prompt" && g.config.Prompts || params.Ref.Type == "ref/resource" && g.config.Resources)
	}
	return false
}

// allowedCapabilities leaves out the capabilities whose methods would be refused.
func (g *Gate) allowedCapabilities(all *mcp.ServerCapabilities) *mcp.ServerCapabilities {
	if all == nil {
		return nil
	}
	offered := *all
	offered.Experimental, offered.Extensions = nil, nil
	if !g.config.Prompts {
		offered.Prompts = nil
	}
	if !g.config.Resources {
		offered.Resources = nil
	}
	if !g.config.Prompts && !g.config.Resources {
		offered.Completions = nil
	}
	return &offered
}
