// Package gate translates MCP tool calls into the engine's calls, and its refusals into results that a model can act on.
//
// [Gate.Guard] gates a Go server, and package mcpgate offers that to hosts. A [Proxy] gates any other servers, reached
// through package upstream.
//
// A tool call goes through call.go, which begins it, and run.go, which sends it to the server and finishes it.
package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// DefaultTimeout is how long a tool may run before its outcome is unknown.
const DefaultTimeout = 10 * time.Minute

// Config is what a gate is made from. Calls and Caller are required. Those fields that mcpgate.Config has too are described there.
type Config struct {
	Calls  Calls
	Caller func(context.Context, mcp.Request) (Caller, error)
	Owner  Owner

	RequestURL func(id string) string
	// Show, if set, is called every few seconds with a request that a call waits for.
	Show               func(ctx context.Context, requestID string) error
	Timeout, Wait      time.Duration
	Prompts, Resources bool
	Logger             *zerolog.Logger
}

// Calls is how a gate reaches the engine: [Embedded] in this process, or [Remote] over HTTP.
// Errors are the engine's refusals either way.
type Calls interface {
	Begin(ctx context.Context, caller Caller, call engine.Call) (engine.Dispatch, error)
	Finish(ctx context.Context, caller Caller, operationID string, report engine.Report) error
	// Action returns the action of one of the caller's earlier calls.
	Action(ctx context.Context, caller Caller, operationID string) (finite.Action, error)
	// Offered returns a function that says whether to list a tool. A listed tool's calls are still decided one by one.
	Offered(ctx context.Context, caller Caller, resource string) (func(tool string) (bool, error), error)
}

// A Caller is an agent and the authority that it acts under.
type Caller struct {
	Principal engine.Principal
	// Grant is optional. Without it the engine chooses one.
	Mission, Grant string
	// Token is the agent's, for [Remote].
	Token string
}

// An Owner makes the mission and grants behind a gate as its tools are called.
type Owner interface {
	// Provide returns the authority for an action. The tools are all that its server lists.
	Provide(ctx context.Context, agent engine.Principal, action finite.Action, tools []string) (mission, grant string, err error)
	// Confirm may still stop a call that has begun, before it is sent.
	Confirm(ctx context.Context) error
}

// A Gate decides tool calls. It is safe for concurrent use.
type Gate struct {
	config  Config
	running runningCalls
	limiter limiter
}

// New returns a gate. It needs no closing.
func New(config Config) (*Gate, error) {
	switch {
	case config.Calls == nil || config.Caller == nil:
		return nil, errors.New("the Config needs Calls and Caller")
	case config.Timeout < 0 || config.Wait < 0:
		return nil, errors.New("the time-out or the wait is negative")
	}
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.Logger = cmp.Or(config.Logger, new(zerolog.Nop()))
	return &Gate{config: config}, nil
}

// CheckResource returns an error unless a server's name can be a resource.
func CheckResource(name string) error {
	if !finite.IsText(name) {
		return fmt.Errorf("the server's name %.300q must be text of 1 to %d characters", name, finite.MaxTextRunes)
	}
	return nil
}

func (g *Gate) caller(ctx context.Context, request mcp.Request) (Caller, error) {
	caller, err := g.config.Caller(ctx, request)
	switch {
	case err != nil:
		return Caller{}, &engine.Refusal{Code: engine.ErrNotAuthenticated, Reasons: []string{"the server does not know who is calling"}, Cause: err}
	case caller.Mission == "":
		return Caller{}, refuse(finite.ErrAuthorityDenied, "%q has no mission; an owner must make one, and a grant", caller.Principal.ID)
	}
	return caller, nil
}

// Prefixed returns an id made of a prefix and a name, or the name's digest if it is long. Stored ids depend on it.
func Prefixed(prefix, name string) string {
	if len(name) > 200 {
		name = Digest(name)
	}
	return prefix + name
}

// Digest hashes parts so that they cannot run into each other. Stored ids and preconditions depend on it.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil))
}
