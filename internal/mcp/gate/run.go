package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
)

// run carries out a call that has begun, and finishes it.
func (c *toolCall) run(ctx context.Context) (mcp.Result, error) {
	// Whoever wants the result of a repeatable call can make it again, so nothing waits for one and none is kept.
	repeatable := c.dispatch.Repeatable
	if !repeatable {
		defer c.running.remove(c.key, c.running.add(c.key, ctx.Done()))
	}
	effectCtx, cancel := context.WithDeadline(ctx, c.dispatch.Ends)
	defer cancel()
	effect, result, err := c.execute(effectCtx)
	if effect == finite.Unknown && repeatable {
		effect, result, err = finite.Applied, errorResult("FAILED: the call gave no result. "+failureText(err)+"\nIt is safe to make it again."), nil
	}
	report := engine.Report{Ticket: c.dispatch.Ticket, Effect: effect, Failed: effect == finite.Applied && (err != nil || isError(result))}
	keepIfLeft := func() bool { return false }
	if effect == finite.Applied && err == nil {
		if report.Observed = resultForFacts(result); !repeatable {
			keepIfLeft = c.keeper(ctx, c.dispatch.OperationID, report, func() ([]byte, error) { return c.encodeToKeep(result) })
		}
	}
	// If the caller has left by now, the result is kept in the commit that lets an identical call begin.
	if !keepIfLeft() {
		c.finish(ctx, c.dispatch.OperationID, report)
	}
	if keepIfLeft() {
		return nil, ctx.Err()
	}
	if effect == finite.Unknown {
		unknown := refuse(engine.ErrOutcomeUnknown, "call %q holds %s of the budget until it is settled", c.dispatch.OperationID, c.dispatch.Amount)
		unknown.Cause, err = err, unknown
	}
	return result, err
}

// finish reports on a call whether or not its caller is still there. The caller gets the tool's answer even if that fails.
func (c *toolCall) finish(ctx context.Context, operationID string, report engine.Report) {
	if err := c.config.Calls.Finish(context.WithoutCancel(ctx), c.caller, operationID, report); err != nil {
		c.config.Logger.Error().Err(err).Str("mission", c.caller.Mission).Str("operation", operationID).Bool("unreceived", report.Unreceived).
			Msg("cannot put the outcome of a tool call on record; a person must look")
	}
}

// execute sends the server what was decided, and nothing else that could steer it. Its last checks come here, when the
// call already holds its budget and blocks identical calls.
func (c *toolCall) execute(ctx context.Context) (effect finite.Effect, result mcp.Result, err error) {
	catalog, err := c.confirmDefinition(ctx)
	if err == nil && c.config.Owner != nil {
		err = c.config.Owner.Confirm(ctx)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return finite.NotApplied, nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			effect, result, err = finite.Unknown, nil, fmt.Errorf("the tool panicked: %v", cause)
		}
	}()
	meta := traceMeta(c.request.Params.Meta)
	meta[MetaIdempotencyKey] = c.dispatch.IdempotencyKey
	c.ran = true
	return c.effectOf(c.server.run(ctx, catalog, c, &mcp.CallToolRequest{
		Session: c.request.Session, Extra: c.request.Extra,
		Params: &mcp.CallToolParamsRaw{Meta: meta, Name: c.dispatch.Action.Capability, Arguments: c.dispatch.Action.Payload.Bytes()},
	}))
}

// effectOf says what a server's answer means for the call.
func (c *toolCall) effectOf(result mcp.Result, err error) (finite.Effect, mcp.Result, error) {
	if reason, said := saidNotApplied(result, err); said {
		return finite.NotApplied, errorResult("NOT EXECUTED: the tool did nothing.\n" + string(reason)), nil
	}
	// Only a bare error is the answer to this call. A wrapped one is about some other request, which the tool made.
	answer, _ := err.(*jsonrpc.Error)     //nolint:errorlint // As above.
	failure, _ := err.(*upstream.Failure) //nolint:errorlint // As above.
	switch {
	case answer != nil && jsonrpc.CodeInvalidParams <= answer.Code && answer.Code <= jsonrpc.CodeInvalidRequest:
		// These should mean that nothing ran, but SDKs also send them for a bad result.
		return finite.Applied, nil, serverError{answer}
	case failure != nil && failure.NotRun:
		if c.ran = false; failure.SignIn != nil && c.clientOpensLinks() && !c.stateless() {
			err = serverError{failure.SignIn}
		}
		return finite.NotApplied, nil, err
	case errors.Is(err, errNoInput), err == nil && needsInput(result), answer != nil && answer.Code == mcp.CodeMissingRequiredClientCapabilities:
		result = errorResult("INCOMPLETE: the tool started and then asked for more input, which Writ does not relay. The call counts as made.")
	case err != nil:
		return finite.Unknown, nil, err
	case isNil(result):
		return finite.Unknown, nil, errors.New("the tool gave no result")
	}
	return finite.Applied, result, nil
}

func isNil(result mcp.Result) bool {
	typed, ok := result.(*mcp.CallToolResult)
	return result == nil || ok && typed == nil
}

// traceContext has the forms of W3C Trace Context. Baggage is left out, since it is free text that a server may act on.
var traceContext = map[string]*regexp.Regexp{
	"traceparent": regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`),
	"tracestate":  regexp.MustCompile(`^[ -~]{1,512}$`),
}

// traceMeta returns all that a server gets of a client's _meta.
func traceMeta(sent mcp.Meta) mcp.Meta {
	meta := mcp.Meta{}
	for key, form := range traceContext {
		if value, _ := sent[key].(string); form.MatchString(value) {
			meta[key] = value
		}
	}
	return meta
}
