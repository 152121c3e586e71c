package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/upstream"
)

// startWait is how long a client is kept waiting for the slowest of several servers.
const startWait = 15 * time.Second

// Server says how to reach an MCP server: exactly one of Command and URL.
type Server struct {
	Command []string
	// Env is added to what the command inherits, and Dir is where it runs.
	Env []string
	Dir string

	URL    string
	Header http.Header
	// Name replaces the name that the server claims.
	Name string
	// Excluded are tools that the user has turned off, and Included, unless it is nil, the only ones that are on.
	Excluded, Included []string
	// withheld are the variables that the file gives to other servers only.
	withheld []string
}

func (s Server) hides(tool string) bool {
	return slices.Contains(s.Excluded, tool) || s.Included != nil && !slices.Contains(s.Included, tool)
}

// Servers are those behind a gate: one, or those of a file.
type Servers struct {
	List []Server
	// File is set if they are from one. Clients then see each name under its server's prefix.
	File string
	// Stderr gets the commands' logs.
	Stderr io.Writer
}

func (s Server) command(environ []string) upstream.Command {
	environ = slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(s.withheld, name)
	})
	return upstream.Command{Args: s.Command, Env: slices.Concat(environ, s.Env), Dir: s.Dir}
}

// checkReach returns an error if a server is given one of the private paths. The file of servers is private too, since a
// new line in it is a command that runs.
func (s Servers) checkReach(environ []string, private ...string) error {
	if s.File != "" {
		private = append(private, s.File)
	}
	return s.each(func(server Server) error { return server.command(environ).CheckReach(private...) })
}

func (s Servers) each(check func(Server) error) error {
	for _, server := range s.List {
		if err := check(server); err != nil {
			return s.withServerName(server, err)
		}
	}
	return nil
}

func (s Servers) withServerName(server Server, err error) error {
	if s.File == "" {
		return err
	}
	return fmt.Errorf("server %q: %w", server.Name, err)
}

// connect starts or dials the servers, and fails only if none starts. Of several, one that is down or slow is tried
// again when it is next needed.
func (s Servers) connect(ctx context.Context, environ []string, logger zerolog.Logger) (upstreams []gate.Upstream, err error) {
	for _, server := range s.List {
		command, u := server.command(environ), gate.Upstream{Resource: server.Name}
		command.Stderr = s.Stderr
		var target upstream.Target = command
		if server.URL != "" {
			target = upstream.Endpoint{URL: server.URL, Header: server.Header}
		}
		if u.Server, err = upstream.New(target, new(logger.With().Str("server", server.Name).Logger())); err != nil {
			return nil, s.withServerName(server, err)
		}
		if u.Hides = server.hides; s.File != "" {
			u.Prefix = prefixOf(server.Name)
		}
		upstreams = append(upstreams, u)
	}
	if s.File == "" {
		err = connectSingle(ctx, &upstreams[0])
	} else {
		err = s.connectSeveral(ctx, upstreams, logger)
	}
	if err != nil {
		closeAll(upstreams, logger)
	}
	return upstreams, err
}

func connectSingle(ctx context.Context, u *gate.Upstream) error {
	if err := u.Connect(ctx); err != nil {
		return err
	}
	u.Resource = cmp.Or(u.Resource, u.Info().Name)
	if err := gate.CheckResource(u.Resource); err != nil {
		return fmt.Errorf("%w; give it another with --name", err)
	}
	return nil
}

func (s Servers) connectSeveral(ctx context.Context, upstreams []gate.Upstream, logger zerolog.Logger) error {
	waiting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	failures := make([]error, len(upstreams))
	var connecting sync.WaitGroup
	for i, u := range upstreams {
		connecting.Go(func() {
			err := u.Connect(waiting)
			if err != nil && waiting.Err() == nil {
				failures[i] = s.withServerName(s.List[i], err)
			}
			if err != nil {
				logger.Warn().Err(err).Str("server", u.Resource).Msg("a server has not started; its tools are listed once it does")
			}
		})
	}
	if connecting.Wait(); slices.Contains(failures, nil) {
		return ctx.Err()
	}
	return errors.Join(failures...)
}

// closeAll ends the servers at the same time, since a client gives the gate only seconds.
func closeAll(upstreams []gate.Upstream, logger zerolog.Logger) {
	var closing sync.WaitGroup
	for _, u := range upstreams {
		closing.Go(func() {
			if err := u.Close(); err != nil && u.Info() != (upstream.Info{}) {
				logger.Warn().Err(err).Str("server", u.Resource).Msg("an MCP server did not end cleanly")
			}
		})
	}
	closing.Wait()
}
