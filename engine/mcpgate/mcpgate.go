// Package mcpgate puts an [engine.Engine] in front of the tools of a Go server that is built on the official MCP SDK.
// `writ mcp` does the same for any other server.
//
//	gate, err := mcpgate.New(mcpgate.Config{
//		Engine: writ, Policy: rules, Resource: "orders",
//		Caller: mcpgate.As(mcpgate.Caller{Principal: agent, Mission: "support"}),
//	})
//	if err != nil {
//		return err
//	}
//	gate.Guard(server)
//
// A call is an action: the tool is the capability, the server's name is the resource, the arguments are the payload, and
// a digest of the tool's definition is a precondition, so a redefined tool voids its approvals. The handler gets the
// arguments as canonical JSON. They are refused if they exceed 1 MiB, repeat a key, or hold a number that cannot be kept
// exactly. A refusal is an ordinary error result that a model can act on.
//
// # Outcomes
//
// What a handler returns settles its call:
//
//   - A result is applied and charged. It counts as failed if it has IsError. The policy's facts see its structured
//     content, or else its text.
//   - [NotApplied] frees the budget.
//   - A request for more input, and the JSON-RPC errors -32600 to -32602, are charged as failed. The handler is run
//     again only if it asks for nothing but its own request state.
//   - Any other error, and a panic, leave the outcome unknown. That holds the budget, and blocks the identical call
//     until a person settles it. A repeatable call is instead charged as failed, and may be made again.
//
// A handler's context ends when its caller leaves. If it still returns a result, of up to 1 MiB, the next identical call
// gets that result, once, and does not run. The result of a repeatable call is not kept.
//
// # Limits
//
// Each principal may have 128 requests and 8 MiB of arguments in flight, and all principals together eight times as
// much. Further calls are refused with OVERLOADED, and do not go on record.
package mcpgate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/mcp/gate"
)

// DefaultTimeout is how long a tool may run before its outcome is unknown.
const DefaultTimeout = gate.DefaultTimeout

// The keys that a gate sets in _meta.
const (
	// MetaIdempotencyKey, in a call, holds the operation's [engine.Dispatch.IdempotencyKey].
	MetaIdempotencyKey = gate.MetaIdempotencyKey
	// MetaRefusal, in an error result, holds the refusal's "code", and its "requests" with their "id" and "url".
	MetaRefusal = gate.MetaRefusal
	// MetaKeptFrom, in a result that was kept for a client that left, holds the operation's id.
	MetaKeptFrom = gate.MetaKeptFrom
)

// Config is what a gate is made from. The first four fields are required.
type Config struct {
	// Engine decides and prices the calls. Its authorizer must be an [engine.Pricer] if any tool has a cost.
	Engine *engine.Engine
	Policy Policy
	// Resource is the server's name in policies and grants.
	Resource string
	// Caller says who sent a request. It must rest on what the host has
	// authenticated, such as the request's TokenInfo, and never on its parameters.
	Caller func(context.Context, mcp.Request) (Caller, error)

	// Host reads missions and finishes calls. The default is the engine's default host.
	Host engine.Principal
	// RequestURL returns the page on which a person answers a request.
	RequestURL func(id string) string
	// Timeout replaces [DefaultTimeout].
	Timeout time.Duration
	// Wait is how long a call waits for approval, and goes on if it comes. By default it is refused at once. Keep it below
	// the time-out of the clients, which is often a minute.
	Wait time.Duration
	// Prompts and Resources let those methods through. Nothing about them is decided or recorded.
	Prompts, Resources bool
	// Logger gets the causes of failures, which the agent does not. The default is silent.
	Logger *zerolog.Logger
}

// A Policy says, with its method MayCall, which tools to list. A listed tool's calls are still decided one by one. A
// *policy.Policy is a Policy.
type Policy = gate.Policy

// A Caller is an agent and the authority that it acts under.
type Caller struct {
	Principal engine.Principal
	// Mission is required. Grant is optional; without it each call draws on one of the agent's grants that has room.
	Mission, Grant string
}

// As returns a [Config.Caller] for a server that has one client, as over stdio.
func As(caller Caller) func(context.Context, mcp.Request) (Caller, error) {
	return func(context.Context, mcp.Request) (Caller, error) { return caller, nil }
}

// A Gate decides the tool calls of one MCP server. It is safe for concurrent
// use, and any number of gates may share a store.
type Gate struct {
	gate     *gate.Gate
	resource string
}

// New returns a gate. It needs no closing.
func New(config Config) (*Gate, error) {
	if config.Engine == nil || config.Policy == nil || config.Caller == nil {
		return nil, errors.New("mcpgate: the Config needs Engine, Policy and Caller")
	}
	made, err := gate.New(gate.Config{
		Calls: &gate.Embedded{Engine: config.Engine, Policy: config.Policy, Host: config.Host},
		Caller: func(ctx context.Context, request mcp.Request) (gate.Caller, error) {
			caller, err := config.Caller(ctx, request)
			return gate.Caller{Principal: caller.Principal, Mission: caller.Mission, Grant: caller.Grant}, err
		},
		RequestURL: config.RequestURL, Timeout: config.Timeout, Wait: config.Wait,
		Prompts: config.Prompts, Resources: config.Resources, Logger: config.Logger,
	})
	if err = cmp.Or(err, gate.CheckResource(config.Resource)); err != nil {
		return nil, fmt.Errorf("mcpgate: %w", err)
	}
	return &Gate{made, config.Resource}, nil
}

// Guard adds the gate to a server, as middleware. It decides tools/call, filters tools/list, and refuses every method
// that is neither housekeeping nor turned on in the [Config]. It also keeps the server from asking its clients for
// roots, sampling or elicitation, since an answer would steer a tool without being decided.
//
// Middleware that is added later runs earlier. Call Guard before you add any that changes a call, so that nothing alters
// what was decided. The gate lists the server's tools for every call. To serve revision 2026-07-28 over HTTP, set
// Stateless in the SDK's options.
func (g *Gate) Guard(server *mcp.Server) { g.gate.Guard(server, g.resource) }

// NotApplied is the error by which a guarded server's handler says that it did nothing. The call then costs nothing,
// though its approval is used up. It counts only if it is returned unwrapped. The agent is told the reason.
func NotApplied(reason string) error { return gate.NotAppliedError(reason) }
