package gate

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/upstream"
)

// listWait is how long a decision waits for a busy server's tool list. After
// it the last definition seen is used, and confirmed before anything runs.
const listWait = 1500 * time.Millisecond

// A server is what stands behind a gate as one resource.
type server struct {
	source
	resource string
	// prefix is what clients see before the names of its tools and prompts.
	prefix string
	// identity is zero for a server in this process.
	identity upstream.Identity
	// free has the definition of each tool whose last call needed no approval.
	free sync.Map
}

// A source lists and runs a server's tools, on behalf of a client's request.
type source interface {
	list(ctx context.Context, request *mcp.CallToolRequest) (*upstream.Catalog, error)
	// lastList returns nil or an earlier list, and whether that is taken to be current.
	lastList() (catalog *upstream.Catalog, current bool)
	run(ctx context.Context, catalog *upstream.Catalog, call *toolCall, request *mcp.CallToolRequest) (mcp.Result, error)
}

// route returns the server that a client's name is for, and its own name for it.
func route(servers []*server, name string) (*server, string) {
	for _, s := range servers {
		if own, ok := strings.CutPrefix(name, s.prefix); ok {
			return s, own
		}
	}
	return nil, ""
}

// A lookup asks a server for its tools, and may outlast the wait for it.
type lookup struct {
	done    chan struct{}
	catalog *upstream.Catalog
	err     error
}

func (c *toolCall) lookUp(ctx context.Context) *lookup {
	l := &lookup{done: make(chan struct{})}
	go func() {
		defer close(l.done)
		defer func() {
			if cause := recover(); cause != nil {
				l.err = fmt.Errorf("listing tools panicked: %v", cause)
			}
		}()
		ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
		l.catalog, l.err = c.server.list(ctx, c.request)
	}()
	return l
}

func (l *lookup) wait(ctx context.Context) (*upstream.Catalog, error) {
	select {
	case <-l.done:
		return l.catalog, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// findDefinition sets the definition to decide on, or leaves it nil if the server has no such tool. Definitions can
// change with no notification, so only a call that is expected to need no approval relies on an earlier list.
func (c *toolCall) findDefinition(ctx context.Context) (err error) {
	c.lookup = nil
	last, current := c.server.lastList()
	if free, ok := c.server.free.Load(c.tool); ok && current {
		if c.definition = free.(*definition); c.definition.catalog != last {
			c.definition, _ = definitionIn(last, c.tool, c.server.identity) // A new list will show what is wrong.
		}
		if c.definition != nil {
			return nil
		}
	}
	c.lookup = c.lookUp(ctx)
	select {
	case <-c.lookup.done:
	case <-ctx.Done():
	case <-time.After(listWait):
		if last, _ = c.server.lastList(); last != nil {
			if c.definition, _ = definitionIn(last, c.tool, c.server.identity); c.definition != nil {
				return nil
			}
		}
	}
	if last, err = c.lookup.wait(ctx); err == nil {
		c.definition, err = definitionIn(last, c.tool, c.server.identity)
	}
	return err
}

// confirmDefinition returns the catalog to call, if the tool is still as it was decided.
func (c *toolCall) confirmDefinition(ctx context.Context) (*upstream.Catalog, error) {
	approved := c.dispatch.ApprovalID != ""
	if approved {
		c.server.free.Delete(c.tool)
	} else {
		c.server.free.Store(c.tool, c.definition)
	}
	if c.waited || approved && c.lookup == nil {
		c.lookup = c.lookUp(ctx)
	}
	if c.lookup == nil {
		return c.definition.catalog, nil
	}
	catalog, err := c.lookup.wait(ctx)
	if err != nil || catalog == c.definition.catalog {
		return catalog, err
	}
	now, err := definitionIn(catalog, c.tool, c.server.identity)
	if err == nil && (now == nil || now.digest != c.definition.digest) {
		err = errRedefined
	}
	return catalog, err
}
