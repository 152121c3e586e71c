package gate

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/mcp/wire"
)

// stopGrace is how long a proxy that is told to stop waits for results. Clients
// kill a server about two seconds after asking it to end.
const stopGrace = 1500 * time.Millisecond

// An Upstream is a server behind a proxy.
type Upstream struct {
	*upstream.Server
	// Resource is its name in policies and grants.
	Resource string
	// Prefix goes before the names of its tools and prompts. No prefix may start with another,
	// so only a server that is alone has none.
	Prefix string
}

// A Proxy serves other servers as one, through a gate. It serves once, over stdio or HTTP.
type Proxy struct {
	gate      *Gate
	upstreams []Upstream
	// life ends when the proxy stops waiting for results.
	life  context.Context
	abort context.CancelFunc
	// gone is closed when the only client there will be has disconnected.
	gone <-chan struct{}
}

// Proxy returns a proxy for at least one server.
func (g *Gate) Proxy(upstreams ...Upstream) *Proxy {
	p := &Proxy{gate: g, upstreams: upstreams}
	p.life, p.abort = context.WithCancel(context.Background())
	return p
}

// single returns the one server of a proxy that adds no prefix, and so appears to be that server.
func (p *Proxy) single() (Upstream, bool) { return p.upstreams[0], p.upstreams[0].Prefix == "" }

// newFront returns the server that clients see.
func (p *Proxy) newFront(transport transport) *mcp.Server {
	name, info := "writ", upstream.Info{Version: "1", Prompts: true, Resources: true, Completions: true}
	if only, ok := p.single(); ok {
		name, info = only.Resource, only.Info()
	}
	var servers []*server
	var instructions []string
	for _, u := range p.upstreams {
		servers = append(servers, &server{source: proxiedServer{p, u.Server}, resource: u.Resource, prefix: u.Prefix, identity: u.Identity()})
		if said := u.Info().Instructions; said != "" && u.Prefix != "" {
			instructions = append(instructions, "For the tools whose names start with "+u.Prefix+":\n"+said)
		}
	}
	front := mcp.NewServer(&mcp.Implementation{Name: name, Title: info.Title, Version: info.Version},
		&mcp.ServerOptions{Instructions: cmp.Or(info.Instructions, strings.Join(instructions, "\n\n")), Capabilities: capabilitiesOf(info)})
	front.AddReceivingMiddleware(func(local mcp.MethodHandler) mcp.MethodHandler {
		next := func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			return p.forward(ctx, method, request, local)
		}
		return backend{Gate: p.gate, servers: servers, list: p.listTools, next: next, transport: transport}.handle
	})
	for _, u := range p.upstreams {
		u.Watch(func(list string) { p.gate.announce(front, list) })
	}
	return front
}

func capabilitiesOf(info upstream.Info) *mcp.ServerCapabilities {
	capabilities := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}}
	if info.Prompts {
		capabilities.Prompts = &mcp.PromptCapabilities{ListChanged: true}
	}
	if info.Resources {
		capabilities.Resources = &mcp.ResourceCapabilities{ListChanged: true}
	}
	if info.Completions {
		capabilities.Completions = &mcp.CompletionCapabilities{}
	}
	return capabilities
}

// announce tells clients of every revision that a list has changed. The SDK does that only when its own lists change, so
// this adds a placeholder to one. Clients never see it, since the proxy answers the lists itself.
func (g *Gate) announce(front *mcp.Server, list string) {
	const placeholder = "changed"
	switch {
	case list == "tools":
		front.AddTool(&mcp.Tool{Name: placeholder, InputSchema: map[string]any{"type": "object"}}, nil)
	case list == "prompts" && g.config.Prompts:
		front.AddPrompt(&mcp.Prompt{Name: placeholder}, nil)
	case list == "resources" && g.config.Resources:
		front.AddResource(&mcp.Resource{Name: placeholder, URI: "writ:" + placeholder}, nil)
	}
}

// proxiedServer is the source of an upstream server's tools.
type proxiedServer struct {
	proxy  *Proxy
	server *upstream.Server
}

func (s proxiedServer) list(ctx context.Context, _ *mcp.CallToolRequest) (*upstream.Catalog, error) {
	return s.server.Tools(ctx)
}

func (s proxiedServer) lastList() (*upstream.Catalog, bool) { return s.server.LastTools() }

// run goes on when its caller leaves, since the result settles the call. A cancellation is passed on to the server. A
// disconnection is not, so that the client can collect the result later. A repeatable call ends with its caller.
func (s proxiedServer) run(ctx context.Context, catalog *upstream.Catalog, call *toolCall, request *mcp.CallToolRequest) (mcp.Result, error) {
	deadline, _ := ctx.Deadline()
	waitCtx, stopWaiting := context.WithDeadline(s.proxy.life, deadline)
	defer stopWaiting()
	cancelled := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		switch {
		case time.Now().After(deadline):
		case call.dispatch.Repeatable:
			stopWaiting()
		case call.transport.cancels(request.Extra, waitCtx.Done()):
			close(cancelled)
			// Many servers never answer a cancelled call, which must not keep the process alive.
			select {
			case <-s.proxy.gone:
				time.AfterFunc(stopGrace, stopWaiting)
			case <-waitCtx.Done():
			}
		}
	})()

	sent := upstream.Call{Tool: request.Params.Name, Arguments: request.Params.Arguments, Cancelled: cancelled, Meta: request.Params.Meta}
	if token := call.request.Params.GetProgressToken(); token != nil {
		sent.Progress = func(params []byte) { call.passProgress(ctx, token, params) }
	}
	body, err := catalog.Call(waitCtx, sent)
	if err != nil {
		return nil, err
	}
	return &rawResult{body: body}, nil
}

func (c *toolCall) passProgress(ctx context.Context, token any, params []byte) {
	var progress struct {
		Progress float64 `json:"progress"`
		Total    float64 `json:"total"`
		Message  string  `json:"message"`
	}
	if json.Unmarshal(params, &progress, wire.Verbatim) != nil || ctx.Err() != nil {
		return
	}
	// Progress must rise, also from what was reported while the call waited.
	if progress.Progress += c.notices; progress.Total != 0 {
		progress.Total += c.notices
	}
	// A client that cannot be written to has left, which ctx reports.
	_ = c.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
		ProgressToken: token, Progress: progress.Progress, Total: progress.Total, Message: progress.Message,
	})
}
