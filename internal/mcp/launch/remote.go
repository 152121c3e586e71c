package launch

import (
	"cmp"
	"context"
	"os"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/upstream"
)

// The variables that hold a gate's tokens.
const (
	TokenVariable     = "WRIT_TOKEN"
	HostTokenVariable = "WRIT_HOST_TOKEN"
)

// Remote makes the gate a client of a service's calls API, with no store. Its fields are as in [gate.Remote].
type Remote struct{ URL, HostToken string }

func (c Config) startRemote(ctx context.Context) (*decider, error) {
	// This checks the URL, also where each agent brings its own token.
	if _, err := client.New(c.Remote.URL, "any", nil); err != nil {
		return nil, err
	}
	if err := c.Servers.checkReach(upstream.Environment(os.Environ())); err != nil {
		return nil, err
	}
	service := &gate.Remote{URL: c.Remote.URL, HostToken: c.Remote.HostToken}
	d := &decider{
		close: func() error { return nil }, calls: service, requestURL: service.RequestURL, authenticate: service.Authenticate,
		environ: upstream.Environment(os.Environ(), c.Token, c.Remote.HostToken),
	}
	var hostErr, agentErr error
	if service.HostToken != "" {
		_, hostErr = d.principalOf(ctx, service.HostToken, engine.Host, HostTokenVariable)
	} else {
		c.Logger.Warn().Msg("without a host's token in " + HostTokenVariable + ", every call that begins is charged, and no fact is made from a result")
	}
	if c.HTTP == nil {
		// The service checks the token again with each call.
		var agent engine.Principal
		agent, agentErr = d.principalOf(ctx, c.Token, engine.Agent, TokenVariable)
		d.agent = func(context.Context) (engine.Principal, error) { return agent, nil }
	}
	return d, cmp.Or(agentErr, hostErr)
}
