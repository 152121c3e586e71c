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

// Config describes a service. It needs a database, a bundle with a trusted key,
// and tokens or an issuer. There is no setting that accepts an unsigned policy.
type Config struct {
	Listen string `json:"listen"`
	// PublicURL is where people reach the service. It is required unless Listen is
	// a loopback address.
	PublicURL string `json:"public_url"`
	TLS       *TLS   `json:"tls"`
	// AllowPlainHTTP permits plain HTTP on an address other than loopback, for a
	// service behind a proxy that ends TLS.
	AllowPlainHTTP bool `json:"allow_plain_http"`
	// Database is a SQLite file or a postgres:// URL.
	Database  string                 `json:"database"`
	Bundle    Bundle                 `json:"bundle"`
	Tokens    []identity.StaticToken `json:"tokens"`
	OIDC      *identity.OIDC         `json:"oidc"`
	Workloads []identity.Workload    `json:"workloads"`
	SignIn    *SignIn                `json:"sign_in"`
	Webhook   *Webhook               `json:"webhook"`
	// PublicMetrics opens /metrics to anyone. Otherwise it takes a host's token.
	PublicMetrics bool `json:"public_metrics"`
	// EffectTimeoutSeconds is the time from a dispatch to its deadline. The default is 30.
	EffectTimeoutSeconds uint32   `json:"effect_timeout_seconds"`
	Refusals             Refusals `json:"refusals"`

	Checkpoints *Checkpoints `json:"checkpoints"`
	Retention   *Retention   `json:"retention"`
}

// Refusals limits the rate of each principal's refusals; see [engine.RefusalRate].
type Refusals struct {
	// Burst is 2,000 by default, and PerSecond 20.
	Burst     uint32 `json:"burst"`
	PerSecond uint32 `json:"per_second"`
}

func (r Refusals) rate() engine.RefusalRate {
	return engine.RefusalRate{Burst: int(cmp.Or(r.Burst, 2000)), PerSecond: float64(cmp.Or(r.PerSecond, 20))}
}

// TLS names a certificate chain and its key, in PEM. The files are read again
// when they change.
type TLS struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// Bundle says where the signed policy comes from: exactly one of File, URL and Service.
type Bundle struct {
	File string `json:"file"`
	URL  string `json:"url"`
	// Service is one of OPA's services, and Resource the path there, or in an OCI registry the reference.
	Service  string `json:"service"`
	Resource string `json:"resource"`
	// PollSeconds is the time between fetches from URL or Service. The default is 10.
	PollSeconds uint32 `json:"poll_seconds"`
	// KeyFiles hold trusted public keys, and KeyIDs name some in OPA's keys.
	KeyFiles []string `json:"key_files"`
	KeyIDs   []string `json:"key_ids"`
	// Name is the metadata.writ.name that bundles must have.
	Name string `json:"name"`
}

// Validate names each fault that it can find without the network, the database or the bundle.
func (c Config) Validate() error {
	_, identities := c.Identities()
	faults := []error{c.Bundle.validate(), identities, c.validateAddresses(), c.validateSignIn(), c.Webhook.validate()}
	if c.Database == "" {
		faults = append(faults, errors.New("database is required: a SQLite file or a postgres:// URL"))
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

// SignIn is the OAuth client through which the pages sign people in. Its fields
// are those of [pages.SignIn].
type SignIn struct {
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes"`
	Parameters   map[string]string `json:"parameters"`
}

// Webhook is where new requests are announced. Its fields are as in [webhook.Config].
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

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
