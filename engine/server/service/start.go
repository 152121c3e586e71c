package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/stores"
)

// Options are what a program adds to a [Config]. All are optional.
type Options struct {
	// WaitForPolicy makes [Start] return only with a bundle in force, or else fail.
	// Without it the service starts at once, and is not ready until there is one.
	WaitForPolicy bool
	// NoListener serves nothing, for a process that shares its store with the
	// service at the config's public URL.
	NoListener bool
	// OPA gives meaning to bundle.service and bundle.key_ids.
	OPA           OPA
	PolicyOptions []policy.Option
	// OnPolicy is [live.Config.OnChange].
	OnPolicy func(live.Status)
	// Metrics, Tracing, Observe and Logger are as in [Parts].
	Metrics *prometheus.Registry
	Tracing trace.TracerProvider
	Observe func(*engine.Entry)
	Logger  zerolog.Logger
}

// OPA is the rest of an OPA config file. Package plugin implements it.
type OPA interface {
	// Get fetches a resource from a service, unless it still has the etag.
	Get(ctx context.Context, service, resource, etag string) (*http.Response, error)
	// Key returns a public key in PEM.
	Key(id string) ([]byte, error)
}

// Start opens what config names and starts a service. The context bounds only the start.
func Start(ctx context.Context, config Config, options Options) (*Service, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	parts := Parts{
		PublicURL: config.PublicURL, SignIn: config.SignIn, Webhook: config.Webhook, PublicMetrics: config.PublicMetrics,
		EffectTimeout: seconds(config.EffectTimeoutSeconds), Metrics: options.Metrics, Observe: options.Observe, Logger: options.Logger,
		Refusals: config.Refusals, Checkpoints: config.Checkpoints, Retention: config.Retention, Tracing: options.Tracing,
	}
	if err := parts.open(ctx, config, options); err != nil {
		return nil, parts.closeAfter(err)
	}
	s, err := Assemble(parts)
	if err == nil && parts.Listener != nil {
		options.Logger.Info().Stringer("address", parts.Listener.Addr()).Str("url", s.URL).Msg("listening")
	}
	return s, err
}

func (p *Parts) open(ctx context.Context, config Config, options Options) (err error) {
	if options.NoListener && config.PublicURL == "" {
		return errors.New("public_url is required: it is the service that shows this process's requests")
	}
	if p.Identities, err = config.Identities(); err != nil {
		return err
	}
	policyConfig := live.Config{Name: config.Bundle.Name, Options: options.PolicyOptions, Logger: options.Logger, OnChange: options.OnPolicy}
	if policyConfig.Keys, err = config.Bundle.keys(options.OPA); err != nil {
		return err
	}
	if policyConfig.Source, err = config.Bundle.source(options.OPA); err != nil {
		return err
	}

	store, err := stores.Open(ctx, config.Database)
	if err != nil {
		return fmt.Errorf("database: %w", err)
	}
	p.Store, policyConfig.Store, p.Closers = store, store, append(p.Closers, store)

	// Loading a bundle releases it to every host that shares the store. So do that last, once all else works.
	if !options.NoListener {
		if err := p.listen(config); err != nil {
			return err
		}
	}
	if err := p.tryBuild(); err != nil {
		return err
	}
	var authorizer *live.Authorizer
	if options.WaitForPolicy {
		authorizer, err = live.Open(ctx, policyConfig)
	} else {
		authorizer, err = live.Start(policyConfig)
	}
	if err != nil {
		return fmt.Errorf("bundle: %w", err)
	}
	p.Authorizer, p.Closers = authorizer, append(p.Closers, authorizer)
	return nil
}

// tryBuild finds faults in the parts by building a service that has no policy and is never started.
func (p *Parts) tryBuild() error {
	trial := *p
	trial.Metrics = nil
	trial.Authorizer = engine.AuthorizerFunc(func(context.Context, *engine.Query) (engine.Decision, error) { return engine.Decision{}, nil })
	_, err := trial.build()
	return err
}

func (p *Parts) listen(config Config) (err error) {
	scheme := "http://"
	var secure *tls.Config
	if config.TLS != nil {
		scheme = "https://"
		if secure, err = config.TLS.load(p.Logger); err != nil {
			return fmt.Errorf("tls: %w", err)
		}
	}
	if p.Listener, err = net.Listen("tcp", config.address()); err != nil {
		return err
	}
	if secure != nil {
		p.Listener = tls.NewListener(p.Listener, secure)
	}
	if p.PublicURL == "" {
		p.PublicURL = scheme + p.Listener.Addr().String()
	}
	return nil
}

func (b Bundle) keys(opa OPA) (keys []bundle.PublicKey, err error) {
	if len(b.KeyFiles) > 0 {
		if keys, err = bundle.ReadPublicKeys(b.KeyFiles...); err != nil {
			return nil, fmt.Errorf("bundle.key_files: %w", err)
		}
	}
	for _, id := range b.KeyIDs {
		if opa == nil {
			return nil, errors.New("bundle.key_ids needs an OPA config file; use bundle.key_files")
		}
		text, err := opa.Key(id)
		if err != nil {
			return nil, fmt.Errorf("bundle.key_ids: %w", err)
		}
		more, err := bundle.ParsePublicKeys(text)
		if err != nil {
			return nil, fmt.Errorf("keys.%s: %w", id, err)
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

func (b Bundle) source(opa OPA) (bundle.Source, error) {
	switch {
	case b.File != "":
		return bundle.File(b.File), nil
	case b.URL != "":
		return bundle.HTTP(b.URL, bundle.HTTPOptions{Interval: seconds(b.PollSeconds)})
	case opa == nil:
		return bundle.Source{}, errors.New("bundle.service needs an OPA config file; use bundle.url or bundle.file")
	}
	return bundle.Fetcher(seconds(b.PollSeconds), func(ctx context.Context, etag string) (*http.Response, error) {
		return opa.Get(ctx, b.Service, b.Resource, etag)
	}), nil
}
