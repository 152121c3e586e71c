package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

// lastSessionRevision is the newest revision that begins with initialize.
const lastSessionRevision = "2025-11-25"

func clientInfo() map[string]any { return map[string]any{"name": "writ", "version": "1"} }

func statelessMeta() map[string]any {
	return map[string]any{
		mcp.MetaKeyProtocolVersion: wire.NewestRevision, mcp.MetaKeyClientInfo: clientInfo(), mcp.MetaKeyClientCapabilities: map[string]any{},
	}
}

type implementation struct {
	Name    string `json:"name"`
	Title   string `json:"title"`
	Version string `json:"version"`
}

// A handshakeResult is the result of initialize or of server/discover.
type handshakeResult struct {
	Revision     string             `json:"protocolVersion"`
	Revisions    []string           `json:"supportedVersions"`
	Server       implementation     `json:"serverInfo"`
	Instructions string             `json:"instructions"`
	Capabilities map[string]rawJSON `json:"capabilities"`
	Meta         struct {
		Server implementation `json:"io.modelcontextprotocol/serverInfo"`
	} `json:"_meta"`
}

func (s *Server) open(ctx context.Context) (_ *session, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	opened := &session{server: s}
	opened.life, opened.fail = context.WithCancelCause(context.Background())
	if opened.conn, err = s.target.connect(ctx, opened); err != nil {
		opened.fail(err)
		return nil, err
	}
	opened.close = sync.OnceValue(func() error {
		opened.fail(errors.New("the gate closed it"))
		return opened.conn.Close()
	})
	go opened.read()

	// Some older stdio servers exit on a request that they do not know. Over HTTP
	// the newest revision comes first, since only it gets list changes without a session.
	first, second := opened.initialize, opened.discover
	if opened.http != nil {
		first, second = second, first
	}
	if err = first(ctx); err != nil && ctx.Err() == nil && !opened.ended() {
		if other := second(ctx); other == nil || opened.http != nil {
			err = other
		}
	}
	if err != nil {
		if opened.http != nil && opened.http.isLegacy(ctx) {
			err = errLegacy
		}
		if exit := opened.close(); exit != nil {
			err = fmt.Errorf("%w (%w)", err, exit)
		}
		return nil, fmt.Errorf("the MCP server did not complete its handshake: %w", err)
	}
	return opened, nil
}

func (s *session) handshake(ctx context.Context, out outgoing) (hello handshakeResult, err error) {
	result, err := s.request(ctx, out)
	if err == nil {
		err = json.Unmarshal(result, &hello, wire.Verbatim)
	}
	server := cmp.Or(hello.Server, hello.Meta.Server)
	offers := func(name string) bool { return hello.Capabilities[name].Kind() == '{' }
	s.info = Info{
		Name: server.Name, Title: server.Title, Version: server.Version, Instructions: hello.Instructions,
		Prompts: offers("prompts"), Resources: offers("resources"), Completions: offers("completions"),
	}
	return hello, err
}

func (s *session) initialize(ctx context.Context) error {
	hello, err := s.handshake(ctx, outgoing{method: "initialize", params: map[string]any{
		"protocolVersion": lastSessionRevision, "capabilities": map[string]any{}, "clientInfo": clientInfo(),
	}})
	if err != nil {
		return err
	}
	if !slices.Contains(mcp.SupportedProtocolVersions(), hello.Revision) {
		return fmt.Errorf("it speaks protocol revision %.40q, and Writ speaks %v", hello.Revision, mcp.SupportedProtocolVersions())
	}
	s.revision.Store(hello.Revision)
	s.notify("notifications/initialized", nil)
	if s.http != nil {
		go s.keepListening(s.listenOverHTTP)
	}
	return nil
}

func (s *session) discover(ctx context.Context) error {
	hello, err := s.handshake(ctx, outgoing{method: "server/discover", meta: statelessMeta()})
	if err != nil {
		return err
	}
	if !slices.Contains(hello.Revisions, wire.NewestRevision) {
		return fmt.Errorf("it speaks protocol revisions %.40q, and Writ speaks %v", hello.Revisions, mcp.SupportedProtocolVersions())
	}
	s.revision.Store(wire.NewestRevision)
	go s.keepListening(s.subscribe)
	return nil
}
