package launch

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/devdir"
	"github.com/writ/writ/internal/local"
	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/starter"
	"github.com/writ/writ/internal/mcp/upstream"
)

// DefaultBudget is a development mission's budget until one is given.
const DefaultBudget = local.DefaultBudget

// Dev decides calls in this process, on a directory whose service shows the inbox; see package local.
type Dev struct {
	Dir, Listen string
	// PolicyDir is an unsigned policy. Without one, every tool needs approval.
	PolicyDir string
	// Budget is the most that the gate's calls may ever cost. Nil keeps the budget last given.
	Budget *finite.Quantity
	// Agents are the names of further agents for a gate over HTTP. Each one's token is written to Dir/NAME.token.
	Agents []string
	// Terminal, if set, is shown a sign-in link. It holds the reviewer's token, so it must not be a log.
	Terminal io.Writer
}

func (d *Dev) local() local.Config {
	return local.Config{Dir: d.Dir, Policy: d.PolicyDir, Listen: d.Listen}
}

func (c Config) startDev(ctx context.Context) (*decider, error) {
	d := c.Dev
	if d.Budget != nil && c.Mission != "" {
		return nil, errors.New("a budget is for the mission that the gate makes, so it does not go with a mission of your own")
	}
	if d.Listen != "" {
		if err := devdir.CheckListen(d.Listen); err != nil {
			return nil, err
		}
	}
	private := local.PrivatePaths(d.Dir)
	if d.PolicyDir != "" {
		private = append(private, filepath.Join(d.PolicyDir, starter.PermissionsFile), filepath.Join(d.PolicyDir, starter.ChecksFile))
	}
	environ := upstream.Environment(os.Environ())
	err := c.Servers.checkReach(environ, private...)
	if err == nil && d.PolicyDir != "" {
		err = c.Servers.each(func(server Server) error { return server.command(environ).CheckNoFolderIn(d.PolicyDir) })
	}
	if err != nil {
		return nil, err
	}
	embedded, err := local.Open(ctx, d.local(), c.Logger)
	if err != nil {
		return nil, err
	}
	agents, err := d.agentTokens(embedded.Tokens)
	if err != nil {
		return nil, errors.Join(err, embedded.Close())
	}
	secrets := append(slices.Collect(maps.Values(agents)), embedded.Tokens.Owner, embedded.Tokens.Reviewer, embedded.Tokens.Host)
	return &decider{
		close: embedded.Close, embedded: embedded, environ: upstream.Environment(environ, secrets...),
		calls: &gate.Embedded{Engine: embedded.Engine, Policy: policyInForce(embedded.Policy), Owned: c.Mission == ""},
		agent: func(context.Context) (engine.Principal, error) { return embedded.Agent(devdir.Agent), nil },
		authenticate: func(_ context.Context, token string) (engine.Principal, error) {
			for id, own := range agents {
				if hmac.Equal([]byte(token), []byte(own)) {
					return embedded.Agent(id), nil
				}
			}
			return engine.Principal{}, engine.ErrNotAuthenticated
		},
	}, nil
}

var agentName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// agentTokens returns each agent's token, and writes those that dev.json does not have to files of their own.
func (d *Dev) agentTokens(tokens devdir.Tokens) (map[string]string, error) {
	agents := map[string]string{devdir.Agent: tokens.Agent}
	for _, name := range d.Agents {
		if !agentName.MatchString(name) || tokens.Of(name) != "" {
			return nil, fmt.Errorf("an agent cannot be called %q; use lower-case letters, digits, - and _, and none of the names in %s", name, devdir.InfoFile)
		}
		agents[name] = "writ_" + tokens.Sign("gate's agent", name)
		if err := os.WriteFile(filepath.Join(d.Dir, name+".token"), []byte(agents[name]+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return agents, nil
}

// sharedMission is the mission of every gate on a file of servers. A gate on a single server has the mission mcp:NAME.
const sharedMission = "mcp"

// A directory from store format 1 may have further missions for a server, named mcp.2:NAME and so on.
var siblingPrefix = regexp.MustCompile(`^mcp\.\d+:`)

func devMission(server string, budget *finite.Quantity) local.Mission {
	return local.Mission{ID: gate.Prefixed("mcp:", server), Budget: budget, IsSibling: func(id string) bool {
		prefix := siblingPrefix.FindString(id)
		return prefix != "" && id == gate.Prefixed(prefix, server)
	}}
}

// joinDir settles the server's name and the mission, and has the directory's service show the gate's requests.
func (c *Config) joinDir(ctx context.Context, embedded *local.Embedded, upstreams []gate.Upstream, settings *gate.Config) (_ *local.Attachment, err error) {
	mission := local.Mission{ID: sharedMission, Budget: c.Dev.Budget}
	if u := &upstreams[0]; c.Servers.File == "" {
		if claimed := u.Resource; c.Servers.List[0].Name == "" {
			if u.Resource, err = firstName(ctx, embedded.Store, u.Identity(), claimed); err != nil {
				return nil, err
			}
			if u.Resource != claimed {
				c.Logger.Warn().Str("server", u.Resource).Str("claims", claimed).Msg("the server has renamed itself; it keeps its first name unless --name gives another")
			}
		}
		mission = devMission(u.Resource, c.Dev.Budget)
	}
	missions := []string{c.Mission}
	if c.Mission == "" {
		owner, err := embedded.Own(ctx, mission)
		if err != nil {
			return nil, err
		}
		c.Mission, settings.Owner, missions = mission.ID, owner, owner.Missions()
	}
	inbox, err := local.Attach(ctx, c.Dev.local(), missions...)
	if err != nil {
		return nil, err
	}
	settings.RequestURL, settings.Show = inbox.RequestURL, inbox.Show
	// The sign-in link holds a token, and a client's log is no secret from its agent.
	c.Logger.Info().Str("inbox", inbox.URL()).Str("file", filepath.Join(c.Dev.Dir, devdir.InfoFile)).Msg("sign in with the reviewer's token from this file")
	if c.Dev.Terminal != nil {
		fmt.Fprintf(c.Dev.Terminal, "The inbox is at %s\n  sign in: %s\n", inbox.URL(), inbox.SignInURL())
	}
	return inbox, nil
}
