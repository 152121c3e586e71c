// Package launch does what `writ mcp` does: it opens an engine or reaches a service, starts the upstream servers, and
// serves one client on stdio or many over HTTP.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/local"
	"github.com/writ/writ/internal/mcp/gate"
)

// Config is what [Run] needs. Exactly one of Dev, Service and Remote is set.
type Config struct {
	Servers Servers
	Dev     *Dev
	Service *Service
	Remote  *Remote
	// HTTP, if set, serves many agents in place of one client on stdio.
	HTTP *HTTP
	// Token is that of the client on stdio, outside development.
	Token string
	// Mission and Grant are made by an owner. Only in development may the mission be left out.
	Mission, Grant string
	// Timeout, Wait, Prompts and Resources are as in [gate.Config].
	Timeout, Wait      time.Duration
	Prompts, Resources bool
	Logger             zerolog.Logger
}

// A decider is where a gate's calls are decided: a development directory, a service's store, or a service.
type decider struct {
	close      func() error
	calls      gate.Calls
	requestURL func(id string) string
	// agent returns the client on stdio, and authenticate the holder of a token over HTTP.
	agent        func(context.Context) (engine.Principal, error)
	authenticate func(ctx context.Context, token string) (engine.Principal, error)
	issuers      []string
	// environ is what a server may see of this process's environment.
	environ []string
	// embedded is set in development.
	embedded *local.Embedded
}

// Run serves until ctx ends, or the client that speaks MCP on in and out leaves.
func Run(ctx context.Context, config Config, in io.Reader, out io.Writer) (err error) {
	if err := config.check(); err != nil {
		return err
	}
	var d *decider
	switch {
	case config.Dev != nil:
		d, err = config.startDev(ctx)
	case config.Service != nil:
		d, err = config.startService(ctx)
	default:
		d, err = config.startRemote(ctx)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()

	upstreams, err := config.Servers.connect(ctx, d.environ, config.Logger)
	if err != nil {
		return err
	}
	defer closeAll(upstreams, config.Logger)
	settings := gate.Config{
		Calls: d.calls, RequestURL: d.requestURL, Timeout: config.Timeout, Wait: config.Wait,
		Prompts: config.Prompts, Resources: config.Resources, Logger: &config.Logger,
	}
	if config.Dev != nil {
		inbox, err := config.joinDir(ctx, d.embedded, upstreams, &settings)
		if err != nil {
			return err
		}
		defer inbox.Close()
	}
	settings.Caller = config.caller(d)
	front, err := gate.New(settings)
	if err != nil {
		return err
	}
	config.Logger.Info().Str("mission", config.Mission).Int("servers", len(upstreams)).Msg("gating")
	if config.HTTP != nil {
		return config.HTTP.serve(ctx, front.Proxy(upstreams...), d, config.Logger)
	}
	return front.Proxy(upstreams...).ServeStdio(ctx, in, out)
}

func (c Config) check() error {
	if c.HTTP != nil {
		if err := c.HTTP.check(c.Dev != nil); err != nil {
			return err
		}
	}
	switch {
	case c.Mission == "" && c.Grant != "":
		return errors.New("a grant needs its mission (--mission)")
	case c.Dev != nil:
	case c.Mission == "":
		return errors.New("outside development the gate needs a mission and a grant that an owner has made (--mission)")
	case c.Servers.List[0].Name == "":
		return errors.New("outside development the server cannot choose its own name; give the resource that it stands for (--name)")
	case c.Token == "" && c.HTTP == nil:
		return errors.New("outside development the gate needs the agent's token (WRIT_TOKEN)")
	}
	return nil
}

// caller identifies the agent anew for each request, since its token can expire and its roles change.
func (c Config) caller(d *decider) func(context.Context, mcp.Request) (gate.Caller, error) {
	return func(ctx context.Context, request mcp.Request) (_ gate.Caller, err error) {
		caller := gate.Caller{Mission: c.Mission, Grant: c.Grant, Token: c.Token}
		if c.HTTP != nil {
			caller.Principal, caller.Token, err = gate.Bearer(request)
		} else {
			caller.Principal, err = d.agent(ctx)
		}
		return caller, err
	}
}

// principalOf returns a token's principal if that is of the kind wanted. Errors name the variable that held the token.
func (d *decider) principalOf(ctx context.Context, token string, kind engine.Kind, variable string) (engine.Principal, error) {
	who, err := d.authenticate(ctx, token)
	switch {
	case err == nil && who.Kind != kind && kind == engine.Agent:
		err = fmt.Errorf("it stands for a %s, and the gate acts for an agent", who.Kind)
	case err == nil && who.Kind != kind:
		err = fmt.Errorf("it is of kind %s, and must be of kind %s", who.Kind, kind)
	}
	if err != nil {
		return engine.Principal{}, fmt.Errorf("the token in %s is refused: %w", variable, err)
	}
	return who, nil
}

var errNoPolicy = errors.New("no policy is in force")

// policyInForce follows a policy as it is replaced.
type policyInForce func() *policy.Policy

func (p policyInForce) MayCall(ctx context.Context, principal engine.Principal, mission engine.QueryMission, capability, resource string) (bool, error) {
	if current := p(); current != nil {
		return current.MayCall(ctx, principal, mission, capability, resource)
	}
	return false, errNoPolicy
}
