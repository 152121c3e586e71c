package gate

import (
	"context"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/mcp/wire"
)

// The engine keeps a result that its caller never received, and gives it to the next
// identical call. This file tells it which those are, and passes them on.

// errKeptElsewhere refuses, once, a call whose kept result came from another command or URL, which may or may not be
// this server.
var errKeptElsewhere = errors.New("an identical call took effect under another command")

// keeper returns a function that, if the caller has left, reports the result as unreceived and returns true. A proxy
// also reports it so if the answer never reaches its client. Either way it is reported only once.
func (c *toolCall) keeper(ctx context.Context, operationID string, report engine.Report, encode func() ([]byte, error)) (keepIfLeft func() bool) {
	keep := sync.OnceFunc(func() {
		var err error
		if report.Result, err = encode(); err != nil {
			c.config.Logger.Error().Err(err).Str("operation", operationID).Msg("cannot keep a result that its client did not get")
		}
		// If the result is too long, the journal keeps only that the call ran.
		if report.Unreceived = true; len(report.Result) > engine.MaxResultBytes {
			report.Result = nil
		}
		c.finish(ctx, operationID, report)
	})
	if c.transport != nil {
		c.transport.ifUndelivered(c.request.Extra, keep)
	}
	return func() bool {
		left := ctx.Err() != nil
		if left {
			keep()
		}
		return left
	}
}

// encodeToKeep encodes a result with a digest of the server's command or URL. The precondition alone would not show
// whether that changed, or only the environment.
func (c *toolCall) encodeToKeep(result mcp.Result) ([]byte, error) {
	raw, err := rawOf(result)
	if err != nil {
		return nil, err
	}
	kept := &rawResult{body: raw.body}
	if c.server.identity.Server != "" {
		kept.SetMeta(mcp.Meta{metaServer: c.server.identity.Server})
	}
	return kept.MarshalJSON()
}

// deliverKept answers with the result that came with an ALREADY_APPLIED.
func (c *toolCall) deliverKept(ctx context.Context, refusal *engine.Refusal) (mcp.Result, error) {
	kept := refusal.Recorded
	var head struct {
		Meta struct {
			Server string `json:"writ/server"`
		} `json:"_meta"`
	}
	// It may have been too long to keep, or have come through another front end.
	if json.Unmarshal(kept.Result, &head, wire.Verbatim) != nil {
		return nil, refusal
	}
	result := &rawResult{body: kept.Result}
	result.SetMeta(mcp.Meta{MetaKeptFrom: kept.OperationID})
	// The engine has handed it over, so nothing below may stop because the caller has left.
	lasting := context.WithoutCancel(ctx)
	if kept.OtherPreconditions {
		earlier, err := c.config.Calls.Action(lasting, c.caller, kept.OperationID)
		if err != nil {
			return nil, errors.Join(refusal, err)
		}
		if server, _ := earlier.Preconditions.Value()["server"].(string); server != serverPrecondition(c.server.identity) {
			if head.Meta.Server == "" || head.Meta.Server != c.server.identity.Server {
				return nil, errKeptElsewhere
			}
			result.addText("Note from Writ: this is the result of an identical earlier call, made to this server in another directory or under " +
				"other environment variables or headers. If that may have been another account or system, check before relying on it.")
		}
		// Repeating the very call cannot run it, and tells the engine that its result is received.
		_, err = c.config.Calls.Begin(lasting, c.caller, engine.Call{Mission: c.caller.Mission, OperationID: kept.OperationID, Action: earlier})
		if !errors.Is(err, engine.ErrAlreadyApplied) {
			c.config.Logger.Warn().Err(err).Str("operation", kept.OperationID).Msg("a kept result may be delivered again")
		}
	}
	report := engine.Report{Effect: kept.Effect, Cost: &kept.Cost, Failed: kept.Failed}
	if keepIfLeft := c.keeper(ctx, kept.OperationID, report, func() ([]byte, error) { return kept.Result, nil }); keepIfLeft() {
		return nil, ctx.Err()
	}
	return result, nil
}
