package launch

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/plugin"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/textfile"
)

// Service runs the gate on a service's store and signed policy.
type Service struct {
	// ConfigFile is the service's config.
	ConfigFile string
	// Listen is where the gate serves the reviewer pages itself. Without it the
	// gate listens nowhere, and links to the service.
	Listen string
}

func (c Config) startService(ctx context.Context) (*decider, error) {
	s := c.Service
	config, opa, err := plugin.ReadConfig(s.ConfigFile)
	if err != nil {
		return nil, err
	}
	environ, err := s.environ(config, c.Token)
	if err != nil {
		return nil, err
	}
	if err := c.Servers.checkReach(environ, privatePaths(s.ConfigFile, config)...); err != nil {
		return nil, err
	}
	options := service.Options{OPA: opa, WaitForPolicy: true, NoListener: s.Listen == "", Logger: c.Logger}
	if options.NoListener {
		scheme := "http://"
		if config.TLS != nil {
			scheme = "https://"
		}
		// The service announces the requests in the store that they share.
		config.PublicURL, config.Webhook = cmp.Or(config.PublicURL, scheme+cmp.Or(config.Listen, service.DefaultListen)), nil
	} else {
		config.Listen = s.Listen
	}
	// Check the token first, since starting may put a bundle in force.
	identities, err := config.Identities()
	if err != nil {
		return nil, err
	}
	d := &decider{environ: environ, authenticate: identities.Authenticate}
	d.agent = func(ctx context.Context) (engine.Principal, error) {
		return d.principalOf(ctx, c.Token, engine.Agent, TokenVariable)
	}
	if c.HTTP == nil {
		if _, err := d.agent(ctx); err != nil {
			return nil, err
		}
	}
	if config.OIDC != nil {
		d.issuers = []string{config.OIDC.Issuer}
	}
	started, err := service.Start(ctx, config, options)
	if err != nil {
		return nil, err
	}
	d.close, d.requestURL, d.calls = started.Close, started.RequestURL, &gate.Embedded{Engine: started.Engine, Policy: policyInForce(started.Policy)}
	return d, nil
}

func privatePaths(configFile string, config service.Config) []string {
	paths := append([]string{configFile}, config.Bundle.KeyFiles...)
	if !strings.Contains(config.Database, "://") {
		paths = append(paths, config.Database)
	}
	if config.TLS != nil {
		paths = append(paths, config.TLS.KeyFile)
	}
	return paths
}

// environ returns the environment for the servers. It leaves out the variables that the config or its database driver
// reads, and any that holds one of the config's secrets.
func (s Service) environ(config service.Config, token string) ([]string, error) {
	text, err := os.ReadFile(s.ConfigFile)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return nil, err
	}
	read := datafile.Variables(text)
	// A config may well use these in a path, and no server works without them.
	read = slices.DeleteFunc(read, func(name string) bool { return name == "HOME" || name == "PATH" })
	secrets := []string{token}
	if strings.Contains(config.Database, "://") {
		secrets, read = append(secrets, config.Database), append(read, "PGPASSWORD", "PGPASSFILE", "PGSSLKEY", "PGSSLPASSWORD", "PGSERVICEFILE")
		if address, err := url.Parse(config.Database); err == nil && strings.Contains(address.User.String(), ":") {
			secrets = append(secrets, address.User.String()+"@")
		}
	}
	if config.SignIn != nil {
		secrets = append(secrets, config.SignIn.ClientSecret)
	}
	if config.Webhook != nil {
		secrets = append(secrets, config.Webhook.Secret, config.Webhook.URL)
	}
	return slices.DeleteFunc(upstream.Environment(os.Environ(), secrets...), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		hash := identity.Hash(strings.TrimPrefix(value, "Bearer "))
		return slices.Contains(read, name) || slices.ContainsFunc(config.Tokens, func(listed identity.StaticToken) bool { return listed.Hash == hash })
	}), nil
}
