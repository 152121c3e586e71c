// Package client calls a Writ service over HTTP.
//
// Begin a call, run it only if there is no error, and then finish it:
//
//	c, err := client.New("https://writ.example.com", token, nil)
//	permit, err := c.Begin(ctx, "support", client.Call{Capability: "refund", Resource: "orders", Payload: payload})
//	// Make the refund here.
//	_, err = c.Finish(ctx, "support", permit.ID, client.Report{Ticket: permit.Ticket, Outcome: engine.CallApplied})
//
// A refusal is a [*Problem], and errors.Is finds its code. A request times out after a minute,
// plus the call's WaitSeconds, and is not retried. The token is never sent over plain HTTP
// to another machine, and no redirect is followed.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine/server/internal/publicurl"
	"github.com/writ/writ/internal/loopback"
)

const (
	timeout       = time.Minute
	maxReplyBytes = 64 << 20
)

// A Client is one caller of one service. It is safe for concurrent use.
type Client struct {
	url, token string
	http       *http.Client
}

// New returns a client. A nil transport means [http.DefaultTransport], with no
// proxy for a service on loopback.
func New(serviceURL, token string, transport http.RoundTripper) (*Client, error) {
	base, err := publicurl.Clean(serviceURL)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(base)
	local := loopback.Is(u.Host)
	if u.Scheme != "https" && !local {
		return nil, fmt.Errorf("%s is plain HTTP to another machine, which would expose the token; use https", base)
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token must be one word of printable ASCII, without the Bearer prefix")
	}
	if transport == nil && local {
		transport = direct
	}
	return &Client{url: base, token: token, http: &http.Client{
		Transport:     cmp.Or(transport, http.DefaultTransport),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

var direct = &http.Transport{IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16}

type request struct {
	method, path, ifMatch string
	query                 url.Values
	body                  []byte
	// wait is how long the service may hold the request.
	wait time.Duration
}

// route returns an API path. It escapes each segment, since an id may be any text, even "..".
func route(segments ...string) string {
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
		if strings.Trim(segment, ".") == "" {
			segments[i] = strings.ReplaceAll(segment, ".", "%2E")
		}
	}
	return "/v1/" + strings.Join(segments, "/")
}

func send[T any](ctx context.Context, c *Client, r request) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout+r.wait)
	defer cancel()
	address := c.url + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	sent, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodGet), address, bytes.NewReader(r.body))
	if err != nil {
		return result, err
	}
	sent.Header.Set("Authorization", "Bearer "+c.token)
	if len(r.body) > 0 {
		sent.Header.Set("Content-Type", "application/json")
	}
	if r.ifMatch != "" {
		sent.Header.Set("If-Match", r.ifMatch)
	}
	response, err := c.http.Do(sent)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	body := io.LimitReader(response.Body, maxReplyBytes)
	var problem Problem
	switch {
	case response.StatusCode/100 == 2:
		if err := json.UnmarshalRead(body, &result); err != nil {
			return *new(T), fmt.Errorf("the reply from %s is not a Writ service's: %w", c.url, err)
		}
		return result, nil
	case response.StatusCode/100 == 3:
		return result, fmt.Errorf("%s redirects to %.200q, where the token is not sent; give the service's final URL", c.url, response.Header.Get("Location"))
	case json.UnmarshalRead(body, &problem) == nil && problem.Code != "":
		return result, &problem
	}
	return result, fmt.Errorf("%s answered with status %d, and not as a Writ service does", c.url, response.StatusCode)
}
