package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
)

// codeServerRefused is the code of a call that the server turned away, or that could not be sent to it.
const codeServerRefused finite.Code = "SERVER_REFUSED"

// refuse returns a refusal whose reason the agent may read.
func refuse(code finite.Code, format string, args ...any) *engine.Refusal {
	return &engine.Refusal{Code: code, Reasons: []string{fmt.Sprintf(format, args...)}}
}

// errorResult returns a tool's error result. It is raw because the newest revision requires a result type, which the SDK
// adds only to the results of its own tool handlers.
func errorResult(text string) *rawResult {
	return &rawResult{body: fmt.Appendf(nil, `{"content":[%s],"isError":true}`, textContent(text))}
}

// errorWithoutID returns the JSON-RPC answer to a message whose id is not known.
func errorWithoutID(code int, text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%s}}`, code, quoted)
}

// publicText is what the agent may know of an error. Causes can hold addresses and credentials.
func publicText(err error) string {
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		return string(refusal.Code) + ": " + refusal.Message()
	}
	if refusal, ok := errors.AsType[*finite.Refusal](err); ok {
		return string(refusal.Code) + ": " + refusal.Reason
	}
	if failure, ok := errors.AsType[*upstream.Failure](err); ok {
		return failure.Reason
	}
	return "The server, the policy or Writ's service is not available; the gate's log has the cause."
}

// advice returns how a refusal begins, and what the model should do next.
func advice(code finite.Code) (headline, next string) {
	switch code {
	case engine.ErrApprovalRequired:
		return "NOT EXECUTED: this call is waiting for a person to approve it.",
			"Show the user the link. After approval, call this tool again with the same arguments; different arguments need a new approval."
	case engine.ErrApprovalRejected:
		return "NOT EXECUTED: a person rejected this call.", "Do not repeat it. Tell the user the reason."
	case finite.ErrBudgetExhausted, finite.ErrGrantBudgetExhausted:
		return "NOT EXECUTED: this call is over budget.", "Repeating it will not help until an owner has done that. Tell the user."
	case engine.ErrLimitReached:
		return "NOT EXECUTED: this call is over a limit.", "Repeating it before there is room will not help. Do not work around the limit; tell the user."
	case engine.ErrOutcomeUnknown:
		return "OUTCOME UNKNOWN: an identical earlier call may or may not have taken effect, so this one was not executed.",
			"If the earlier call is still running, this call will return its result later. Otherwise tell the user: a person must check what happened and settle it."
	case finite.ErrUnsafeNumber:
		return "NOT EXECUTED: a number in the arguments cannot be kept exactly.", "Send that number as a string."
	case finite.ErrInvalidRecord, finite.ErrInvalidJSON, finite.ErrInvalidUnicode, finite.ErrDuplicateKey, finite.ErrInputLimit:
		return "NOT EXECUTED: the arguments are not valid.", "Correct them and call again."
	case engine.ErrTooManyRequests:
		return "NOT EXECUTED: too many calls are already waiting for people.", "Call again when some have been answered."
	case engine.ErrOverloaded:
		return "NOT EXECUTED: Writ is too busy to decide this call.", "Wait a few seconds, and make the same call again. Make fewer calls at once."
	case engine.ErrRateLimited:
		return "NOT EXECUTED: calls are coming too fast.", "Wait a few seconds, and make the same call again. Do not repeat calls that were denied."
	case "", engine.ErrStoreUnavailable, engine.ErrAuthorization:
		return "NOT EXECUTED: this call could not be decided.", "Try again later, and tell the user if it persists."
	default:
		return "NOT EXECUTED: this call is denied.", "Repeating it unchanged will not help. Tell the user."
	}
}

type requestLink struct {
	ID  string `json:"id"`
	URL string `json:"url,omitempty"`
}

// refusalResult words a refusal for a model, and repeats its code in _meta for programs.
func (c *toolCall) refusalResult(err error) mcp.Result {
	code := engine.CodeOf(err)
	refusal, _ := errors.AsType[*engine.Refusal](err)
	headline, next := advice(code)
	lines := []string{headline, publicText(err)}
	failure, _ := errors.AsType[*upstream.Failure](err)
	switch {
	case failure != nil && refusal == nil:
		c.config.Logger.Warn().Err(err).Str("server", c.server.resource).Msg("a tool call did not reach its tool")
		code, lines[0], next = codeServerRefused, "NOT EXECUTED: the server did not take this call.", "Tell the user. Once that is dealt with, the same call may be made again."
		for _, link := range failure.Links {
			lines, next = append(lines, "Link: "+link), "Show the user the link, which is the server's own. Afterwards, make the same call again."
		}
	case code == finite.ErrGrantBudgetExhausted && c.caller.Grant != "":
		next = fmt.Sprintf("This gate was told to draw only on grant %q, so it must also be told of the new one, or of none. Tell the user.", c.caller.Grant)
	case errors.Is(err, errRedefined):
		next = "List the tools and call again. The call will need a new approval."
	case errors.Is(err, errInProgress):
		code, lines, next = engine.ErrOutcomeUnknown, []string{"NOT EXECUTED: an identical call is in progress."},
			"OUTCOME_UNKNOWN: its outcome is unknown until it returns. Wait for its result."
	case errors.Is(err, errKeptElsewhere):
		code, lines = engine.ErrOutcomeUnknown, []string{"NOT EXECUTED: an identical call has already run, and its result was never collected."}
		next = "OUTCOME_UNKNOWN: it went to a server of this name under another command or URL, which may be this one. " +
			"Tell the user, and call again only if the call should run here as well."
	case errors.Is(err, engine.ErrAlreadyApplied):
		lines[0], next = "NOT EXECUTED: an identical call has already run, and its result cannot be shown.", "Call again only if it should run a second time."
	case c.ran:
		lines[0] = "OUTCOME UNKNOWN: the call was sent and may or may not have taken effect. " + failureText(err)
		next = "Do not repeat it or work around it. Tell the user: a person must check what happened and settle it."
	case refusal == nil && code == "" || refusal != nil && refusal.Cause != nil:
		c.config.Logger.Error().Err(err).Msg("cannot decide a tool call")
	case refusal == nil:
		c.config.Logger.Warn().Str("code", string(code)).Msg("refused a tool call's arguments")
	}
	if c.ran {
		c.config.Logger.Warn().Err(err).Str("mission", c.caller.Mission).Str("operation", c.dispatch.OperationID).Msg("a tool call gave no result")
	}
	var links []requestLink
	if code == engine.ErrApprovalRequired && refusal != nil {
		for _, request := range refusal.Requests {
			link, line := requestLink{ID: request.ID}, "Request: "+request.ID
			if c.config.RequestURL != nil {
				link.URL = c.config.RequestURL(request.ID)
				line = "Link: " + link.URL
			}
			links, lines = append(links, link), append(lines, line)
		}
	}
	return refusalOf(code, links, append(lines, next)...)
}

// plainRefusal words the refusal of a call whose parameters were not parsed.
func plainRefusal(err error) *rawResult {
	headline, next := advice(engine.CodeOf(err))
	return refusalOf(engine.CodeOf(err), nil, headline, publicText(err), next)
}

func refusalOf(code finite.Code, links []requestLink, lines ...string) *rawResult {
	result := errorResult(strings.Join(lines, "\n"))
	result.Meta = mcp.Meta{MetaRefusal: map[string]any{"code": code, "requests": append([]requestLink{}, links...)}}
	return result
}

func failureText(err error) string {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Sprintf("The server answered with error %d: %.2000q.", answer.Code, answer.Message)
	}
	if failure, ok := errors.AsType[*upstream.Failure](err); ok {
		return failure.Reason
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "The server did not answer in time."
	}
	return "The server failed before it answered."
}
