package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/mcp/starter"
	"github.com/writ/writ/internal/mcp/upstream"
)

// Init writes a policy for the servers' tools to a new or empty directory. It fails
// if a server gives no list, since the policy would hide all of that server's tools.
func Init(ctx context.Context, dir string, servers Servers, wishes starter.Wishes) (starter.Summary, error) {
	environ := upstream.Environment(os.Environ())
	if err := cmp.Or(starter.CheckEmpty(dir), servers.checkReach(environ, dir)); err != nil {
		return starter.Summary{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	upstreams, err := servers.connect(ctx, environ, zerolog.Nop())
	if err != nil {
		return starter.Summary{}, err
	}
	defer closeAll(upstreams, zerolog.Nop())
	var listed []starter.Server
	for _, u := range upstreams {
		catalog, err := u.Tools(ctx)
		if err != nil {
			return starter.Summary{}, fmt.Errorf("cannot list the tools of %q, so mend that server or leave it out: %w", u.Resource, err)
		}
		listed = append(listed, starter.Server{Name: u.Resource, Tools: catalog.Tools})
	}
	return starter.Write(dir, listed, wishes)
}
