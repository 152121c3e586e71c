package gate

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
)

// A filter leaves out the tools that the policy or the grant would refuse whatever their arguments.
type filter func(ctx context.Context, resource string, tools []upstream.Tool) ([]upstream.Tool, error)

func (b backend) listTools(ctx context.Context, request *mcp.ListToolsRequest) (mcp.Result, error) {
	result, err := b.listFor(ctx, request)
	if _, own := err.(*jsonrpc.Error); err != nil && !own { //nolint:errorlint // A wrapped one is not the server's answer.
		b.config.Logger.Error().Err(err).Msg("cannot list tools")
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "Writ cannot list the tools. " + publicText(err)}
	}
	return result, err
}

func (b backend) listFor(ctx context.Context, request *mcp.ListToolsRequest) (mcp.Result, error) {
	caller, err := b.caller(ctx, request)
	if err != nil {
		return nil, err
	}
	release, err := b.limiter.acquire(caller.Principal.ID, 0)
	if err != nil {
		return nil, err
	}
	defer release()
	return b.list(ctx, request, func(ctx context.Context, resource string, tools []upstream.Tool) (shown []upstream.Tool, err error) {
		offered, err := b.config.Calls.Offered(ctx, caller, resource)
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			if !finite.IsText(tool.Name) {
				continue
			}
			if listed, err := offered(tool.Name); err != nil {
				return nil, err
			} else if listed {
				shown = append(shown, tool)
			}
		}
		if len(shown) == 0 && len(tools) > 0 {
			b.config.Logger.Warn().Str("resource", resource).Msg("no tool is listed: the policy and the grant give the agent none on this resource")
		}
		return shown, nil
	})
}
