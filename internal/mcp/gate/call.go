package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
)

// The keys that a gate sets in _meta.
const (
	// MetaIdempotencyKey, in a call, holds the operation's [engine.Dispatch.IdempotencyKey].
	MetaIdempotencyKey = "writ/idempotencyKey"
	// MetaRefusal, in an error result, holds the refusal's code and requests.
	MetaRefusal = "writ/refusal"
	// MetaKeptFrom, in a result that was kept for a client that left, holds the operation's id.
	MetaKeptFrom = "writ/keptFrom"
	// metaServer, in such a result, holds a digest of the command or URL that gave it.
	metaServer = "writ/server"
)

var errRedefined = refuse(finite.ErrApprovalInvalid, "the tool was redefined while the call was being decided")

// A toolCall is one tools/call on its way through the gate.
type toolCall struct {
	backend
	request *mcp.CallToolRequest
	caller  Caller
	server  *server
	// tool is the server's own name for it.
	tool    string
	payload finite.Object
	// key is the same for identical calls of one agent.
	key        string
	definition *definition
	// lookup is nil while the call relies on an earlier list.
	lookup *lookup

	// waited is set if the call has waited for people, and notices counts the progress that it reported meanwhile.
	waited  bool
	notices float64
	// dispatch is set once the call has begun, and ran once it may have reached the tool.
	dispatch engine.Dispatch
	ran      bool
}

// A serverError is a JSON-RPC error that goes to the client as it is.
type serverError struct{ answer *jsonrpc.Error }

func (e serverError) Error() string { return e.answer.Message }

func (b backend) callTool(ctx context.Context, request *mcp.CallToolRequest) (mcp.Result, error) {
	call := &toolCall{backend: b, request: request}
	result, err := call.answer(ctx)
	if refused, ok := errors.AsType[serverError](err); ok {
		return nil, refused.answer
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return call.refusalResult(err), nil
}

func (c *toolCall) answer(ctx context.Context) (result mcp.Result, err error) {
	if c.request.Params == nil {
		return nil, serverError{&jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "tools/call needs the name of a tool"}}
	}
	if c.caller, err = c.backend.caller(ctx, c.request); err != nil {
		return nil, err
	}
	release, err := c.limiter.acquire(c.caller.Principal.ID, min(len(c.request.Params.Arguments), finite.MaxInputBytes))
	if err != nil {
		return nil, err
	}
	defer release()
	if c.payload, err = payloadOf(c.request.Params); err != nil {
		return nil, err
	}
	if c.server, c.tool = route(c.servers, c.request.Params.Name); !finite.IsText(c.tool) {
		return nil, c.unknownTool()
	}
	c.key = Digest(c.caller.Principal.ID, c.caller.Mission, c.server.resource, c.tool, c.payload.String())
	if _, err := c.running.find(c.key).awaitIfAbandoned(ctx, 0); err != nil {
		return nil, err
	}
	result, err = c.attempt(ctx)
	// If nothing ran because the session or the tool's definition was out of date, a second attempt may pass.
	failure, _ := errors.AsType[*upstream.Failure](err)
	outdated := failure != nil && failure.NotRun && failure.Outdated
	if outdated || errors.Is(err, errRedefined) && !c.waited {
		return c.attempt(ctx)
	}
	return result, err
}

func (c *toolCall) unknownTool() error {
	return serverError{&jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %.300q", c.request.Params.Name)}}
}

// payloadOf returns the arguments, or an empty object if there are none.
func payloadOf(params *mcp.CallToolParamsRaw) (finite.Object, error) {
	_, own := params.InputResponses[linkInput]
	if len(params.InputResponses) > 1 || len(params.InputResponses) == 1 && !own || params.RequestState != "" {
		return finite.Object{}, refuse(finite.ErrInvalidRecord,
			"inputResponses and requestState would steer the tool without being decided; put everything in the arguments")
	}
	if kind := jsontext.Value(params.Arguments).Kind(); len(params.Arguments) == 0 || kind == 'n' {
		return finite.Object{}, nil
	}
	return finite.ParseObject(params.Arguments)
}

// attempt decides the call once, and runs it if it may begin.
func (c *toolCall) attempt(ctx context.Context) (mcp.Result, error) {
	call, err := c.engineCall(ctx)
	if err != nil {
		return nil, err
	}
	// A second attempt of one operation keeps its approval.
	if c.dispatch.OperationID != "" && c.dispatch.Action.Fingerprint() == call.Action.Fingerprint() {
		call.OperationID = c.dispatch.OperationID
	}
	if err = c.begin(ctx, call); call.OperationID != "" && errors.Is(err, engine.ErrAlreadyApplied) {
		// Without a host's token the first attempt was charged, though it did not run. So this is a new operation.
		call.OperationID = ""
		err = c.begin(ctx, call)
	}
	refusal, _ := errors.AsType[*engine.Refusal](err)
	switch {
	case err == nil:
		return c.run(ctx)
	case refusal != nil && refusal.Code == engine.ErrAlreadyApplied && refusal.Recorded != nil:
		return c.deliverKept(ctx, refusal)
	case refusal != nil && refusal.Code == engine.ErrApprovalRequired:
		c.server.free.Delete(c.tool)
		if c.mustReturnLink() {
			return c.askToOpen(ctx, refusal.Requests), nil
		}
	}
	return nil, err
}

// engineCall puts the call in the engine's terms.
func (c *toolCall) engineCall(ctx context.Context) (call engine.Call, err error) {
	if err := c.findDefinition(ctx); err != nil {
		return call, err
	}
	if c.definition == nil {
		return call, c.unknownTool()
	}
	call.Action = finite.Action{Capability: c.tool, Resource: c.server.resource, Payload: c.payload, Preconditions: c.definition.preconditions}
	// The engine denies a hidden tool, on record. The amount keeps it from working out the tool's cost first.
	if _, free := c.server.free.Load(c.tool); !free && c.hidden(ctx) {
		call.Amount = finite.Q(1)
	}
	if owner := c.config.Owner; owner != nil {
		if c.caller.Mission, c.caller.Grant, err = owner.Provide(ctx, c.caller.Principal, call.Action, c.definition.tools); err != nil {
			return call, err
		}
	}
	call.Mission, call.GrantID, call.Timeout = c.caller.Mission, c.caller.Grant, c.config.Timeout
	if embedded, ok := c.config.Calls.(*Embedded); ok && c.lookup != nil {
		earlier := call
		if earlier.Action.Preconditions = c.definition.format1; embedded.askedUnderFormat1(ctx, c.caller, earlier) {
			return earlier, nil
		}
	}
	return call, nil
}

// hidden reports whether the tool is known to be left out of the caller's list.
func (c *toolCall) hidden(ctx context.Context) bool {
	offered, err := c.config.Calls.Offered(ctx, c.caller, c.server.resource)
	if err != nil {
		return errors.Is(err, finite.ErrNotFound)
	}
	listed, err := offered(c.tool)
	return err == nil && !listed
}

// begin asks the engine to begin the call. A client may repeat a call before the gate has seen it cancel the first one,
// so a call that is blocked by such a one waits for its result and asks again.
func (c *toolCall) begin(ctx context.Context, call engine.Call) (err error) {
	if !c.mustReturnLink() {
		notifier := &notifier{call: c, stop: func() {}}
		defer notifier.end()
		call.Wait, call.OnWait = c.config.Wait, func(requests []engine.RequestRef) { notifier.start(ctx, requests) }
	}
	first := c.running.find(c.key)
	if c.dispatch, err = c.config.Calls.Begin(ctx, c.caller, call); !errors.Is(err, engine.ErrOutcomeUnknown) {
		return err
	}
	first = cmp.Or(c.running.find(c.key), first)
	switch finished, failure := first.awaitIfAbandoned(ctx, cancellationLag); {
	case failure != nil:
		return failure
	case finished:
		c.dispatch, err = c.config.Calls.Begin(ctx, c.caller, call)
	case first != nil && !closed(first.finished):
		return errInProgress
	}
	return err
}
