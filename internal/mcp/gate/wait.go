package gate

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/mcp/wire"
)

// This file gets a waiting call's link to the user. What the client answers to it is never
// read: only a person's answer on the page lets a call go on.

const (
	// noticeInterval is short enough for the clients that let progress extend their time-out.
	noticeInterval = 3 * time.Second
	// linkInput names the gate's own input request.
	linkInput = "writ/approval"
)

// ownRequestKey marks the context of a request that the gate itself sends a client.
type ownRequestKey struct{}

func (c *toolCall) stateless() bool { return c.request.ProtocolVersion() >= wire.NewestRevision }

func (c *toolCall) clientOpensLinks() bool {
	capabilities := c.request.ClientCapabilities()
	return capabilities != nil && capabilities.Elicitation != nil && capabilities.Elicitation.URL != nil
}

// mustReturnLink reports whether the approval's link can only be given in a result, as in the newest revision. The call
// then waits when the client sends it again.
func (c *toolCall) mustReturnLink() bool {
	return c.config.Wait > 0 && c.config.RequestURL != nil && len(c.request.Params.InputResponses) == 0 && c.stateless() && c.clientOpensLinks()
}

func (c *toolCall) elicitation(requestID string) *mcp.ElicitParams {
	return &mcp.ElicitParams{Mode: "url", URL: c.config.RequestURL(requestID), Message: "A tool call is waiting for approval. Open the link to see it and answer."}
}

func (c *toolCall) askToOpen(ctx context.Context, requests []engine.RequestRef) mcp.Result {
	asked := map[string]any{linkInput: map[string]any{"method": "elicitation/create", "params": c.elicitation(requests[0].ID)}}
	c.show(ctx, requests[0].ID)
	return (&rawResult{body: []byte(`{"inputRequests":` + textOfValue(asked) + `}`)}).with("resultType", "input_required")
}

func (c *toolCall) show(ctx context.Context, requestID string) {
	if c.config.Show == nil {
		return
	}
	if err := c.config.Show(ctx, requestID); err != nil && ctx.Err() == nil {
		c.config.Logger.Warn().Err(err).Msg("cannot show the request")
	}
}

// A notifier tells the client and the user of the request that a call waits for.
type notifier struct {
	call      *toolCall
	requestID string
	stop      context.CancelFunc
	telling   sync.WaitGroup
}

func (n *notifier) start(ctx context.Context, requests []engine.RequestRef) {
	if n.call.waited = true; len(requests) == 0 || requests[0].ID == n.requestID {
		return
	}
	n.end()
	n.requestID = requests[0].ID
	waiting, stop := context.WithCancel(ctx)
	n.stop = stop
	n.telling.Go(func() { n.notify(ctx, waiting) })
}

// end returns once no more progress can follow.
func (n *notifier) end() {
	n.stop()
	n.telling.Wait()
}

// notify sends the link, and then progress until waiting ends. It drops errors, since a client that cannot be written to
// has left, which ctx reports.
func (n *notifier) notify(ctx, waiting context.Context) {
	c, message := n.call, "Waiting for a person to approve request "+n.requestID
	if c.config.RequestURL != nil {
		link := c.elicitation(n.requestID)
		if message = "Waiting for a person to approve this call at " + link.URL; c.clientOpensLinks() && !c.stateless() {
			link.ElicitationID = n.requestID
			go c.request.Session.Elicit(context.WithValue(waiting, ownRequestKey{}, true), link)                               //nolint:errcheck // As above.
			defer c.request.Session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: n.requestID}) //nolint:errcheck // As above.
		}
	}
	for {
		if token := c.request.Params.GetProgressToken(); token != nil {
			_ = c.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: c.notices, Message: message})
			c.notices++
		}
		c.show(waiting, n.requestID)
		select {
		case <-waiting.Done():
			return
		case <-time.After(noticeInterval):
		}
	}
}
