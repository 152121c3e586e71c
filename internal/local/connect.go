package local

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/devdir"
)

// A Need is an agent and its development mission. Both are required.
type Need struct {
	Agent, Mission string
	// Capability and Resource are those of the call that is about to begin. The service makes or amends
	// the mission, and gives a grant, so that they are covered. Leave both out to finish a call.
	Capability, Resource string
	// Others are further capabilities of the resource, which that grant takes in too.
	Others []string
}

// A Connection is a running service, and clients of it.
type Connection struct {
	URL string
	// Agent begins calls, which are decided by the policy that was asked for. Host finishes them.
	Agent, Host *client.Client

	control controlClient
}

// Connect makes sure that the service runs, from this binary and with this policy, and keeps it for a minute.
// It fails if the policy has never loaded, or if a person has revoked one of the agent's grants in the mission.
func Connect(ctx context.Context, config Config, need Need) (*Connection, error) {
	names := []string{need.Agent, need.Mission}
	if need.Capability != "" || need.Resource != "" {
		names = append(names, need.Capability, need.Resource)
	}
	for _, name := range names {
		if !finite.IsText(name) {
			return nil, fmt.Errorf("%.300q cannot name an agent, a mission, a capability or a resource; it must be text of 1 to %d characters", name, finite.MaxTextRunes)
		}
	}
	req, err := config.startRequest(need.Mission)
	if err != nil {
		return nil, err
	}
	c, err := newControlClient(config.Dir)
	if err != nil {
		return nil, err
	}
	req.Need = need
	got, err := c.send(ctx, req)
	if err != nil {
		return nil, err
	}
	agent, agentErr := client.New(got.url, agentToken(c.tokens, need.Agent, req.Policy), c.http)
	host, hostErr := client.New(got.url, c.tokens.Host, c.http)
	return &Connection{URL: got.url, Agent: agent, Host: host, control: c}, cmp.Or(agentErr, hostErr)
}

// Show opens a request in the person's browser, signed in, unless a page is already open or there is no browser.
func (c *Connection) Show(ctx context.Context, requestID string) error {
	return c.control.show(ctx, requestID)
}

// Dial returns a client of the directory, as its "owner", "reviewer", "agent" or "host". It uses the server
// that dev.json names or else, if the directory has had a service, starts that again.
func Dial(ctx context.Context, dir, who string) (*client.Client, error) {
	info, absent := devdir.ReadInfo(dir)
	last, err := readState(dir)
	if err != nil || absent != nil && last.Address == "" {
		return nil, cmp.Or(err, absent)
	}
	if last.Address != "" && (absent != nil || info.URL == "http://"+last.Address || !isServing(ctx, info)) {
		c, err := newControlClient(dir)
		if err != nil {
			return nil, err
		}
		got, err := c.send(ctx, controlRequest{})
		if err != nil {
			return nil, err
		}
		info = devdir.Info{URL: got.url, Tokens: c.tokens}
	}
	if info.Tokens.Of(who) == "" {
		return nil, fmt.Errorf("--as is %q; it must be owner, reviewer, agent or host", who)
	}
	return client.New(info.URL, info.Tokens.Of(who), info.Tokens.Transport())
}

// isServing reports whether dev.json is not left over from a server that was killed.
func isServing(ctx context.Context, info devdir.Info) bool {
	conn, err := info.Tokens.Transport().DialContext(ctx, "tcp", strings.TrimPrefix(info.URL, "http://"))
	return err == nil && conn.Close() == nil
}
