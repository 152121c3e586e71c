package upstream

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

// An Endpoint is a server that speaks streamable HTTP.
type Endpoint struct {
	URL string
	// Header is sent with every request, and usually holds the server's credential.
	Header http.Header
}

func (e Endpoint) identity() (Identity, error) {
	if parsed, err := url.Parse(e.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return Identity{}, errors.New("the MCP server's URL must begin with http:// or https:// and a host")
	}
	server, headers := digest(e.URL), digest(fmt.Sprintf("%q", e.Header))
	return Identity{Server: server, Environment: headers, Parts: map[string]string{"url": server, "headers": headers}}, nil
}

func (e Endpoint) connect(ctx context.Context, s *session) (mcp.Connection, error) {
	s.http = &httpLink{endpoint: e, session: s}
	// A redirect would send the call, and the credential, a second time.
	s.http.client = &http.Client{Transport: s.http, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return (&mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: s.http.client, MaxEventSize: wire.MaxMessageBytes}).Connect(ctx)
}

// An httpLink adds the headers that the SDK's transport sets only for the SDK's own client.
type httpLink struct {
	endpoint Endpoint
	session  *session
	client   *http.Client
}

type (
	paramHeadersKey struct{}
	// requestIDKey marks the POST of a request, which must be answered.
	requestIDKey struct{}
)

func (l *httpLink) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, l.endpoint.Header)
	if revision := l.session.agreedRevision(); revision != "" {
		request.Header.Set("Mcp-Protocol-Version", revision)
	}
	params, _ := request.Context().Value(paramHeadersKey{}).(http.Header)
	maps.Copy(request.Header, params)
	id, isRequest := request.Context().Value(requestIDKey{}).(int64)
	if !isRequest || request.Method != http.MethodPost {
		return http.DefaultTransport.RoundTrip(request)
	}
	// The transport asks for a second connection only if it wrote nothing to the first.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { connected.Store(false) }, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil && !connected.Load() {
		return nil, &Failure{Reason: "The server cannot be reached.", NotRun: true, detail: err.Error()}
	} else if err != nil {
		return nil, err
	}
	if err := l.checkReply(request, response, id); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (l *httpLink) getStream(ctx context.Context, sessionID string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.endpoint.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/event-stream")
	if sessionID != "" {
		request.Header.Set("Mcp-Session-Id", sessionID)
	}
	return l.client.Do(request)
}

// withParamHeaders mirrors the arguments that a tool's schema marks with x-mcp-header, as the newest revision requires.
func (c *Catalog) withParamHeaders(ctx context.Context, call Call) context.Context {
	if c.session.http == nil || !c.session.stateless() {
		return ctx
	}
	var tool struct {
		Schema rawJSON `json:"inputSchema"`
	}
	at := slices.IndexFunc(c.Tools, func(tool Tool) bool { return tool.Name == call.Tool })
	if at < 0 || json.Unmarshal(c.Tools[at].Definition, &tool, wire.Verbatim) != nil {
		return ctx
	}
	header := http.Header{}
	addParamHeaders(header, tool.Schema, call.Arguments)
	return context.WithValue(ctx, paramHeadersKey{}, header)
}

func addParamHeaders(header http.Header, schema, value rawJSON) {
	var marks struct {
		Header     string             `json:"x-mcp-header"`
		Properties map[string]rawJSON `json:"properties"`
	}
	if json.Unmarshal(schema, &marks, wire.Verbatim) != nil {
		return
	}
	var members map[string]rawJSON
	text := string(value)
	switch kind := value.Kind(); {
	case kind == '{' && json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			addParamHeaders(header, marks.Properties[name], member)
		}
	case marks.Header == "" || kind == '[' || kind == 'n':
	case kind != '"' || json.Unmarshal(value, &text) == nil:
		header.Set("Mcp-Param-"+marks.Header, headerValue(text))
	}
}

func headerValue(text string) string {
	const opening, closing = "=?base64?", "?="
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(text) != text ||
		strings.HasPrefix(text, opening) && strings.HasSuffix(text, closing) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
	}
	return text
}
