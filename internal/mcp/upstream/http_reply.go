package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/writ/writ/internal/mcp/wire"
)

// This file judges the HTTP reply to a request before the SDK does, which
// keeps no status, and waits for ever after some replies that are no answer.

const maxErrorBytes = 64 << 10

var errLegacy = &Failure{Reason: "The server speaks the older HTTP+SSE transport, and Writ speaks streamable HTTP. " +
	"Give its streamable endpoint, which often ends in /mcp, or run it through a stdio bridge."}

var (
	endpointEvent = regexp.MustCompile(`(?m)^event: ?endpoint`)
	sessionWords  = regexp.MustCompile(`(?i)session.?id|not initialized`)
)

// checkReply returns nil if the SDK should read the reply, whose body it may replace.
func (l *httpLink) checkReply(request *http.Request, response *http.Response, id int64) error {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch {
	case response.StatusCode/100 != 2:
		body, _ := readBody(response, maxErrorBytes) // A part of it says enough.
		return checkStatus(response, body, request.Header.Get("Mcp-Session-Id") != "")
	case kind == "application/json":
		body, err := readBody(response, wire.MaxMessageBytes)
		var head struct {
			ID rawJSON `json:"id"`
		}
		if err == nil && (json.Unmarshal(body, &head, wire.Verbatim) != nil || string(head.ID) != strconv.FormatInt(id, 10)) {
			return errGarbled
		}
		return err
	case kind != "text/event-stream":
		return &Failure{Reason: fmt.Sprintf("The server answered with HTTP %d and content of type %.60q, which is not MCP. Check its URL.", response.StatusCode, kind)}
	case l.session.agreedRevision() == "" && opensWithEndpoint(response):
		return errLegacy
	}
	return nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

func readBody(response *http.Response, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(response.Body, limit))
	response.Body = readCloser{bytes.NewReader(text), response.Body}
	return text, err
}

func opensWithEndpoint(response *http.Response) bool {
	reader := bufio.NewReader(response.Body)
	response.Body = readCloser{reader, response.Body}
	_, _ = reader.Peek(len("event: endpoint")) // What has come is looked at either way.
	start, _ := reader.Peek(reader.Buffered())
	return endpointEvent.Match(start)
}

// errorIn returns nil unless a body is a JSON-RPC error.
func errorIn(body []byte) (answer *jsonrpc.Error) {
	message, _ := jsonrpc.DecodeMessage(body)
	if reply, ok := message.(*jsonrpc.Response); ok {
		answer, _ = errors.AsType[*jsonrpc.Error](reply.Error)
	}
	return answer
}

// checkStatus says what a status other than 2xx means for the request. It returns nil if the body has a JSON-RPC error
// for the SDK to pass on.
func checkStatus(response *http.Response, body []byte, inSession bool) error {
	status := response.StatusCode
	answer := errorIn(body)
	failure := &Failure{NotRun: true}
	switch {
	// Servers that follow the TypeScript SDK's examples say it with 400.
	case inSession && (status == http.StatusNotFound || status == http.StatusBadRequest && (answer == nil || answer.Code == -32000) && sessionWords.Match(body)):
		failure.Outdated, failure.Reason = true, "It no longer knows the session."
	case status == http.StatusUnauthorized:
		failure.Reason = "Its credential is missing, wrong or expired. The user must renew the header that the gate sends it."
	case status == http.StatusForbidden:
		failure.Reason = "Its credential does not allow this. The user must give the gate one that does."
	case status == http.StatusTooManyRequests:
		failure.Reason = "It is getting too many requests. Call again later."
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
			failure.Reason = fmt.Sprintf("It is getting too many requests. Call again in %d s.", seconds)
		}
	case status == http.StatusRequestEntityTooLarge:
		failure.Reason = "The request is too large for it."
	case status == http.StatusMethodNotAllowed || status == http.StatusNotAcceptable || status == http.StatusUnsupportedMediaType:
		failure.Reason = "It takes no MCP requests there. Check its URL."
	case status/100 == 3:
		// After 302 or 303 the request may have been carried out.
		failure.NotRun = status != http.StatusFound && status != http.StatusSeeOther
		failure.Reason = "It redirects, which Writ does not follow. Give the gate the server's final URL."
		if location, err := response.Location(); err == nil {
			location.User, location.RawQuery, location.Fragment = nil, "", ""
			failure.detail = fmt.Sprintf("It names %.300q.", location)
		}
	case status/100 == 4 && answer != nil:
		return nil //nolint:nilerr // The SDK passes the server's answer on.
	case status == http.StatusNotFound:
		failure.NotRun, failure.Reason = false, "Check its URL."
	default:
		failure.NotRun, failure.Outdated, failure.Reason = false, status/100 == 4, "Its own log may say why."
	}
	failure.Reason = fmt.Sprintf("The server answered with HTTP %d. %s", status, failure.Reason)
	return failure
}

// isLegacy asks a server that has refused the handshake for the stream with which the older transport begins.
func (l *httpLink) isLegacy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	response, err := l.getStream(ctx, "")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return opensWithEndpoint(response)
}
