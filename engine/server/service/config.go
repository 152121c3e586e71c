package service

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/publicurl"
	"github.com/writ/writ/engine/server/webhook"
	"github.com/writ/writ/internal/loopback"
)

// DefaultListen is the address that a service listens on unless told another.
const DefaultListen = "127.0.0.1:8282"

// Config describes a service. It needs a database, a bundle with a trusted key, and one of
// Tokens, OIDC and Workloads. There is no setting that accepts an unsigned policy.
//
// Paths are relative to the working directory. A change takes a restart; only
// bundles and TLS certificates are followed without one.
type Config struct {
	// Listen is a host and a port. The default is [DefaultListen].
	Listen string `json:"listen"`
	// PublicURL is where people reach the service, and links start with it. It is
	// required unless Listen is on loopback, where the default is the listening address.
	PublicURL string `json:"public_url"`
	// TLS is required unless Listen is on loopback or AllowPlainHTTP is set.
	TLS *TLS `json:"tls"`
	// AllowPlainHTTP permits plain HTTP off loopback, in Listen and in PublicURL, for a
	// service behind a proxy that ends TLS.
	AllowPlainHTTP bool `json:"allow_plain_http"`
	// Database is a SQLite file, or a postgres:// URL as package postgres describes it.
	// The service does not start while it is unreachable.
	Database string `json:"database"`
	// Bundle says where the signed policy comes from, and whose signatures are trusted.
	Bundle Bundle `json:"bundle"`
	// Tokens, OIDC and Workloads say who the callers are; see [identity.Config].
	Tokens    []identity.StaticToken `json:"tokens"`
	OIDC      *identity.OIDC         `json:"oidc"`
	Workloads []identity.Workload    `json:"workloads"`
	// SignIn lets people sign in to the pages through OIDC. Without it they paste a token.
	SignIn *SignIn `json:"sign_in"`
	// Webhook, if set, is told of each new request.
	Webhook *Webhook `json:"webhook"`
	// PublicMetrics opens /metrics to anyone. Otherwise it takes a host's token.
	PublicMetrics bool `json:"public_metrics"`
	// EffectTimeoutSeconds is the time from a begin or a dispatch to its deadline. The default is 30.
	EffectTimeoutSeconds uint32 `json:"effect_timeout_seconds"`
	// Refusals keeps a caller in a loop from filling the journal.
	Refusals Refusals `json:"refusals"`
	// Checkpoints and Retention are off unless set.
	Checkpoints *Checkpoints `json:"checkpoints"`
	Retention   *Retention   `json:"retention"`
}

// Refusals limits how many of one principal's refusals are recorded; see [engine.RefusalRate]. Past
// the limit, a call that would be refused gets RATE_LIMITED and is only counted. Each replica counts for itself.
type Refusals struct {
	// Burst is how many may come at once. The default is 2,000.
	Burst uint32 `json:"burst"`
	// PerSecond is how fast that allowance comes back. The default is 20.
	PerSecond uint32 `json:"per_second"`
}

func (r Refusals) rate() engine.RefusalRate {
	return engine.RefusalRate{Burst: int(cmp.Or(r.Burst, 2000)), PerSecond: float64(cmp.Or(r.PerSecond, 20))}
}

// TLS names a certificate chain and its key, in PEM. The files are read again when they
// change, and the last good pair stays in use. Clients need TLS 1.2 or later.
type TLS struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// Bundle says where the signed policy comes from: exactly one of File, URL and Service.
type Bundle struct {
	// File is a signed archive on disk, and URL one on a bundle server. Both are followed as they change.
	File string `json:"file"`
	URL  string `json:"url"`
	// Service names one of OPA's services, whose credentials are used. Resource is the path there or,
	// in an OCI registry, a reference such as registry.example.com/team/policy:tag.
	Service  string `json:"service"`
	Resource string `json:"resource"`
	// PollSeconds is the time between fetches from URL or Service. The default is 10.
	PollSeconds uint32 `json:"poll_seconds"`
	// KeyFiles hold trusted public keys in PEM, and KeyIDs name some of OPA's keys, which must have no scope.
	// At least one key is required.
	KeyFiles []string `json:"key_files"`
	KeyIDs   []string `json:"key_ids"`
	// Name, if set, is the metadata.writ.name that bundles must have, where one store serves several policies.
	Name string `json:"name"`
}

// SignIn is the OAuth client through which the pages sign people in. Register the
// public URL followed by "/signin/callback" as its redirect URI.
type SignIn struct {
	// ClientID must be one of oidc.person_clients.
	ClientID string `json:"client_id"`
	// ClientSecret is left out for a public client.
	ClientSecret string `json:"client_secret"`
	// Scopes are asked for besides "openid" and those that the provider's preset needs.
	Scopes []string `json:"scopes"`
	// Parameters go with the authorization and token requests, such as "resource" or
	// "audience" where that makes the issuer give a JWT.
	Parameters map[string]string `json:"parameters"`
}

// Webhook is where new requests are announced. Package [webhook] describes what is sent.
type Webhook struct {
	// URL is an http or https address. It is never logged.
	URL string `json:"url"`
	// Secret signs each delivery. It is 24 to 64 random bytes in base64, with or without the prefix "whsec_".
	Secret string `json:"secret"`
}

// Validate names each fault that it can find without the network, the database or the bundle.
func (c Config) Validate() error {
	_, identities := c.Identities()
	faults := []error{c.Bundle.validate(), identities, c.validateAddresses(), c.validateSignIn(), c.Webhook.validate()}
	switch c.Database {
	case "":
		faults = append(faults, errors.New("database is required: a SQLite file or a postgres:// URL"))
	case ":memory:":
		faults = append(faults, errors.New("database is :memory:, so a restart would forget all spending and the record; name a file"))
	}
	return errors.Join(append(faults, c.Checkpoints.validate(), c.Retention.validate())...)
}

// Identities returns the callers that the config lists.
func (c Config) Identities() (*identity.Identities, error) {
	return identity.New(identity.Config{Tokens: c.Tokens, OIDC: c.OIDC, Workloads: c.Workloads})
}

func (c Config) address() string { return cmp.Or(c.Listen, DefaultListen) }

func (c Config) validateAddresses() error {
	if _, _, err := net.SplitHostPort(c.address()); err != nil {
		return fmt.Errorf("listen must be a host and a port, such as %s: %w", DefaultListen, err)
	}
	switch local := loopback.Is(c.address()); {
	case c.TLS != nil && (c.TLS.CertFile == "" || c.TLS.KeyFile == ""):
		return errors.New("tls needs cert_file and key_file")
	case !local && c.TLS == nil && !c.AllowPlainHTTP:
		return fmt.Errorf("listen is %q, where plain HTTP would expose tokens: set tls, or allow_plain_http behind a proxy that ends TLS", c.Listen)
	case !local && c.PublicURL == "":
		return errors.New("public_url is required unless listen is a loopback address: links to requests start with it")
	case c.PublicURL == "":
		return nil
	}
	public, err := publicurl.Clean(c.PublicURL)
	if err != nil {
		return fmt.Errorf("public_url: %w", err)
	}
	if u, _ := url.Parse(public); u.Scheme == "http" && !loopback.Is(u.Host) && !c.AllowPlainHTTP {
		return errors.New("public_url is plain HTTP, which would expose tokens: use https, or set allow_plain_http")
	}
	return nil
}

func (b Bundle) validate() error {
	sources := oneIf(b.File != "") + oneIf(b.URL != "") + oneIf(b.Service != "")
	switch {
	case len(b.KeyFiles)+len(b.KeyIDs) == 0:
		return errors.New("there is no trusted key: set bundle.key_files to the public key from `writ keygen`, or use --dev for an unsigned policy")
	case sources != 1:
		return errors.New("bundle needs exactly one of file, url and service")
	case (b.Service == "") != (b.Resource == ""):
		return errors.New("bundle.service and bundle.resource go together")
	}
	return nil
}

func seconds(n uint32) time.Duration { return time.Duration(n) * time.Second }

func (c Config) validateSignIn() error {
	if c.SignIn != nil && (c.OIDC == nil || !slices.Contains(c.OIDC.PersonClients, c.SignIn.ClientID)) {
		return errors.New("sign_in.client_id must be one of oidc.person_clients")
	}
	return nil
}

func (w *Webhook) validate() error {
	if w == nil {
		return nil
	}
	return webhook.Config{URL: w.URL, Secret: w.Secret}.Validate()
}
