package upstream

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

// A Failure is a request that got no result, for a reason that the agent may be told.
type Failure struct {
	// Reason names the cause and the way forward. It holds no address or credential of the gate's.
	Reason string
	// NotRun says that the server turned the request away before any tool saw it, or never got it.
	NotRun bool
	// Outdated says that the session or the tool list is out of date, so the same request may pass once the tools are listed
	// again.
	Outdated bool
	// SignIn is set if the server wants the user to visit its Links first. It is the server's error.
	SignIn *jsonrpc.Error
	Links  []string

	// keepsSession says that only the tool list is outdated.
	keepsSession bool
	// detail is for the log.
	detail string
}

func (f *Failure) Error() string { return strings.TrimSpace(f.Reason + " " + f.detail) }

var errNotSent = &Failure{Reason: "The connection to the server had ended.", NotRun: true, Outdated: true}

var errGarbled = &Failure{Reason: "The server's reply is not a valid JSON-RPC answer. " +
	"It must be strict JSON, with no NaN, and over stdio one line with nothing else on it. The server needs mending."}

// failureOf returns a [Failure] for the errors by which the protocol turns a request away, and any other error as it is.
func failureOf(answer *jsonrpc.Error) error {
	switch answer.Code {
	case mcp.CodeHeaderMismatch:
		return &Failure{NotRun: true, Outdated: true, keepsSession: true, Reason: fmt.Sprintf(
			"The server refused the request's headers (error %d: %.300q). A proxy on the way may be changing them.", answer.Code, answer.Message)}
	case mcp.CodeUnsupportedProtocolVersion:
		return &Failure{NotRun: true, Outdated: true, Reason: fmt.Sprintf(
			"The server refused the protocol revision (error %d: %.300q). It or Writ may need an upgrade.", answer.Code, answer.Message)}
	case mcp.CodeURLElicitationRequired:
		var data struct {
			Elicitations []struct {
				URL string `json:"url"`
			} `json:"elicitations"`
		}
		_ = json.Unmarshal(answer.Data, &data, wire.Verbatim) // Without links, the message is all that there is.
		failure := &Failure{NotRun: true, SignIn: answer, Reason: fmt.Sprintf("The server needs the user to sign in or confirm first: %.300q.", answer.Message)}
		for _, elicitation := range data.Elicitations[:min(len(data.Elicitations), 10)] {
			if isLink(elicitation.URL) {
				failure.Links = append(failure.Links, elicitation.URL)
			}
		}
		return failure
	}
	return answer
}

func isLink(text string) bool {
	link, err := url.Parse(text)
	return err == nil && (link.Scheme == "https" || link.Scheme == "http") && len(text) <= 8<<10 &&
		!strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII })
}

// writeFailure finds the server's answer in a failed HTTP exchange. The SDK's own
// failures have the same type, and must not be taken for one.
func writeFailure(err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != codeRejected {
		return answer
	}
	return fmt.Errorf("cannot send to the server: %s", err.Error())
}

// endFailure words the end of a connection. The SDK has no type for an event that it cannot decode.
func endFailure(cause error) error {
	if strings.Contains(cause.Error(), "failed to decode") {
		return &Failure{Reason: errGarbled.Reason, detail: cause.Error()}
	}
	return fmt.Errorf("the connection to the server ended: %s", cause.Error())
}
