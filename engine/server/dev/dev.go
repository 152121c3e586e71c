// Package dev runs a Writ service for development, with nothing to set up: on
// loopback, with SQLite in a directory, an unsigned policy and four random tokens.
//
//	server, err := dev.Start(ctx, dev.Config{Dir: ".writ"})
//	defer server.Close()
//	agent, err := client.New(server.URL, server.Tokens.Agent, nil)
//
// The directory has mode 0700, and these files have 0600:
//
//   - dev.json has the URL and the tokens, from when a server listens until it stops.
//   - tokens.json keeps the tokens across restarts. To replace them, stop every server and delete it.
//   - writ.db has the missions, requests and journals.
//
// Whoever can read the directory holds every token, the owner's included.
//
// Any number of processes may use one directory, together or in turn. Its dev.json names the
// one that started last. When that one ends, another takes its place after about three seconds.
//
// The server refuses a request whose Host header is not loopback, and its /metrics needs no token.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/pages"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/devdir"
	"github.com/writ/writ/internal/visible"
)

// The ids of the four principals. Owner and Reviewer are human, own every resource and may answer every
// requirement. Agent holds every role that the policy lists for a capability. Host finishes, dispatches, settles and reads.
const (
	Owner    = devdir.Owner
	Reviewer = devdir.Reviewer
	Agent    = devdir.Agent
	Host     = devdir.Host
)

// Tokens has the bearer tokens of the four principals, as Owner, Reviewer, Agent and Host, and by id through Of.
type Tokens = devdir.Tokens

// Info is the content of dev.json: a URL and the Tokens.
type Info = devdir.Info

// ReadInfo returns how to reach the server that runs in a directory.
func ReadInfo(dir string) (Info, error) { return devdir.ReadInfo(dir) }

// OwnerRole is held by both humans. A policy that is loaded with
// policy.WithDevelopmentOwner(OwnerRole) lets them own every resource.
const OwnerRole = devdir.OwnerRole

// DefaultListen is a free port on loopback.
const DefaultListen = "127.0.0.1:0"

// Config says where a development server runs. Dir is required.
type Config struct {
	// Dir is created if need be, and made private to its owner.
	Dir string
	// Listen must be a loopback address. The default is [DefaultListen]; fix the port for links that outlast a restart.
	Listen string

	// At most one of PolicyDir, PolicyFS and Authorizer is set; with none, the
	// shipped policy decides. PolicyDir is loaded again whenever it changes. While it
	// does not load, /readyz is 503 and calls are refused with the file, line and cause.
	PolicyDir  string
	PolicyFS   fs.FS
	Authorizer engine.Authorizer
	// Roles returns the principals' roles: Callers for the agent, and the rest for
	// the humans. The default is the roles that the policy in force lists.
	Roles func() policy.Roles

	// Terminal, if set, is shown the address and a sign-in link.
	Terminal io.Writer
	// Observe, EffectTimeout and Logger are as in [service.Parts].
	Observe       func(*engine.Entry)
	EffectTimeout time.Duration
	Logger        zerolog.Logger
}

// A Server is a running development service. Close it when done.
type Server struct {
	*service.Service
	Tokens Tokens
}

// Start returns once the server listens and dev.json is written. The context
// bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Listen = cmp.Or(config.Listen, DefaultListen)
	if config.Dir == "" {
		return nil, errors.New("a development server needs a directory for its state (--dir)")
	}
	if err := devdir.CheckListen(config.Listen); err != nil {
		return nil, err
	}
	s, parts := &Server{}, service.Parts{
		Dev: true, PublicMetrics: true, Observe: config.Observe, EffectTimeout: config.EffectTimeout, Logger: config.Logger,
	}
	err := s.open(ctx, config, &parts)
	if err != nil {
		for _, closer := range slices.Backward(parts.Closers) {
			err = errors.Join(err, closer.Close())
		}
		return nil, err
	}
	keeper := devdir.NewInfoKeeper(config.Dir, Info{URL: parts.PublicURL, Tokens: s.Tokens}, config.Logger)
	parts.Closers = append(parts.Closers, keeper)
	if s.Service, err = service.Assemble(parts); err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if config.Terminal != nil {
		fmt.Fprintf(config.Terminal, "Writ is running for development at %s\n  tokens:  %s\n  sign in: %s\n",
			s.URL, visible.Text(filepath.Join(config.Dir, devdir.InfoFile)), s.SignInURL())
	}
	return s, nil
}

func (s *Server) open(ctx context.Context, config Config, parts *service.Parts) (err error) {
	listed, err := config.openPolicy(ctx, parts)
	if err != nil {
		return err
	}
	if config.Roles != nil {
		listed = config.Roles
	}
	if s.Tokens, err = devdir.Prepare(config.Dir); err != nil {
		return err
	}
	parts.Wrap = s.Tokens.Proving
	if parts.Identities, err = identity.New(s.Tokens.Identities(func(engine.Principal) policy.Roles { return listed() })); err != nil {
		return err
	}
	store, err := devdir.OpenStore(ctx, config.Dir)
	if err != nil {
		return err
	}
	parts.Store, parts.Closers = store, append(parts.Closers, store)
	if parts.Listener, err = net.Listen("tcp", config.Listen); err != nil {
		return err
	}
	parts.PublicURL = "http://" + parts.Listener.Addr().String()
	return nil
}

func (c Config) openPolicy(ctx context.Context, parts *service.Parts) (listed func() policy.Roles, err error) {
	owner := policy.WithDevelopmentOwner(OwnerRole)
	switch {
	case c.Authorizer != nil && c.PolicyFS != nil, c.PolicyDir != "" && (c.Authorizer != nil || c.PolicyFS != nil):
		return nil, errors.New("dev: set at most one of PolicyDir, PolicyFS and Authorizer")
	case c.Authorizer != nil:
		parts.Authorizer = c.Authorizer
	case c.PolicyFS != nil:
		if parts.Authorizer, err = policy.Load(c.PolicyFS, owner); err != nil {
			return nil, err
		}
	default:
		if info, err := os.Stat(c.PolicyDir); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%s is not a directory; a development server follows a policy's source, and a signed archive goes in a config file", c.PolicyDir)
		}
		following, err := live.OpenPath(ctx, live.PathConfig{
			Path: c.PolicyDir, AllowUnsigned: true, Watch: true, Options: []policy.Option{owner}, Logger: c.Logger,
		})
		if err != nil {
			return nil, err
		}
		parts.Authorizer, parts.Closers = following, append(parts.Closers, following)
	}
	authorizer := parts.Authorizer
	return func() policy.Roles {
		if current := service.PolicyOf(authorizer); current != nil {
			return current.Roles()
		}
		return policy.Roles{}
	}, nil
}

// Principal returns [Owner], [Reviewer], [Agent] or [Host], with the roles that
// the policy gives them now. For any other id it is the zero value, which the
// engine refuses.
func (s *Server) Principal(id string) engine.Principal {
	who, _ := s.Identities.Authenticate(context.Background(), s.Tokens.Of(id))
	return who
}

// SignInURL returns a link that signs a browser in as the reviewer. It holds that token.
func (s *Server) SignInURL() string { return pages.SignInURL(s.URL, s.Tokens.Reviewer) }
