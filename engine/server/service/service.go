// Package service puts a whole Writ service together: a store, a signed policy,
// the engine, the HTTP API, the reviewer pages and the webhook.
//
// [Start] does so from a [Config], which is the "plugins.writ" section of a config
// file. [Assemble] takes parts that are already open.
package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/publicurl"
)

// Parts are what [Assemble] joins. Store, Authorizer and Identities are required.
type Parts struct {
	Store      engine.Store
	Authorizer engine.Authorizer
	Identities *identity.Identities
	// Listener is where the API and the pages are served. With none, they are not.
	Listener net.Listener
	// Wrap is as in [server.Config].
	Wrap func(http.Handler) http.Handler
	// PublicURL is where people reach the pages, here or on another service.
	PublicURL string
	// Dev turns on the Host check and the sign-in link.
	Dev bool
	// SignIn, Webhook, Refusals and PublicMetrics are as in [Config].
	Refusals      Refusals
	SignIn        *SignIn
	Webhook       *Webhook
	PublicMetrics bool
	// Checkpoints and Retention are too. Retention needs a store that is an [engine.Remover].
	Checkpoints *Checkpoints
	Retention   *Retention
	// Metrics defaults to a new registry.
	Metrics *prometheus.Registry
	// Observe and EffectTimeout are as in [engine.Config].
	Observe       func(*engine.Entry)
	EffectTimeout time.Duration
	// Tracing is as in [server.Config].
	Tracing trace.TracerProvider
	// Logger gets warnings, and at debug level a line for each journal entry.
	Logger zerolog.Logger
	// Closers are closed, last first, when the service ends or fails to start.
	Closers []io.Closer
}

// A Service is running. Its fields must not be changed.
type Service struct {
	Engine     *engine.Engine
	Store      engine.Store
	Identities *identity.Identities
	// URL is the public URL, without a final slash.
	URL string

	authorizer   engine.Authorizer
	api          *server.Server
	checkpointer *checkpointer
	stop         context.CancelFunc
	done         chan struct{}
	err          error
}

// Assemble starts a service. From then on it owns the listener and the closers,
// even if it fails.
func Assemble(parts Parts) (*Service, error) {
	s, err := parts.build()
	if err == nil {
		err = s.checkpointer.start()
	}
	if err != nil {
		return nil, parts.closeAfter(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.done = stop, make(chan struct{})
	jobs := []func() error{func() error { s.freeLapsed(ctx, parts.Logger); return nil }}
	if s.checkpointer != nil {
		jobs = append(jobs, func() error { s.checkpointer.run(ctx); return nil })
	}
	if parts.Retention != nil {
		jobs = append(jobs, func() error { parts.Retention.run(ctx, parts.Store.(engine.Remover), parts.Logger); return nil })
	}
	if parts.Listener != nil {
		jobs = append(jobs, func() error { return s.api.Serve(ctx, parts.Listener) })
	}
	if parts.Webhook != nil {
		jobs = append(jobs, func() error { return s.announce(ctx, parts) })
	}
	go func() {
		defer close(s.done)
		var running sync.WaitGroup
		errs := make([]error, len(jobs))
		for i, job := range jobs {
			running.Go(func() { errs[i] = job(); stop() })
		}
		running.Wait()
		s.Engine.Flush()
		s.checkpointer.finish()
		s.err = errors.Join(append(errs, closeAll(parts.Closers))...)
	}()
	return s, nil
}

const lapseInterval = time.Minute

// freeLapsed frees, until ctx ends, the attempts in idle missions that were admitted and never dispatched.
func (s *Service) freeLapsed(ctx context.Context, logger zerolog.Logger) {
	for ctx.Err() == nil {
		if err := s.Engine.FreeLapsed(ctx); err != nil && ctx.Err() == nil {
			logger.Warn().Err(err).Msg("cannot free lapsed attempts; trying again in a minute")
		}
		select {
		case <-ctx.Done():
		case <-time.After(lapseInterval):
		}
	}
}

func (p Parts) build() (_ *Service, err error) {
	if p.Store == nil || p.Identities == nil {
		return nil, errors.New("service: a store and identities are required")
	}
	if err := p.Webhook.validate(); err != nil {
		return nil, err
	}
	s := &Service{Store: p.Store, Identities: p.Identities, authorizer: p.Authorizer}
	if s.URL, err = publicurl.Clean(p.PublicURL); err != nil {
		return nil, err
	}
	registry := cmp.Or(p.Metrics, prometheus.NewRegistry())
	count, err := s.registerMetrics(registry)
	if err != nil {
		return nil, err
	}
	if s.checkpointer, err = p.Checkpoints.open(p.Store, p.Logger, registry); err != nil {
		return nil, err
	}
	if err := p.Retention.checkStore(p.Store); err != nil {
		return nil, err
	}
	// The engine logs every entry as information, which is too much for a service.
	engineLog := p.Logger
	if engineLog.GetLevel() == zerolog.InfoLevel {
		engineLog = engineLog.Level(zerolog.WarnLevel)
	}
	store := newCheckedStore(p.Store)
	s.Engine, err = engine.New(engine.Config{
		Store: store, Authorizer: p.Authorizer, Approvers: p.Identities.Approvers(),
		Logger: &engineLog, EffectTimeout: p.EffectTimeout, Refusals: p.Refusals.rate(),
		Observe: func(entry *engine.Entry) {
			count(entry)
			s.checkpointer.observe(entry)
			if p.Observe != nil {
				p.Observe(entry)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	pages, err := s.pages(p)
	if err != nil {
		return nil, err
	}
	s.api, err = server.New(server.Config{
		Engine: s.Engine, Identities: p.Identities, PublicURL: s.URL, Pages: pages, Wrap: p.Wrap,
		PolicyReady: s.policyReady, StoreReady: store.ready, Tracing: p.Tracing,
		Metrics: registry, PublicMetrics: p.PublicMetrics, LoopbackOnly: p.Dev, Logger: p.Logger,
	})
	return s, err
}

// closeAfter closes the parts of a service that could not start.
func (p Parts) closeAfter(cause error) error {
	if p.Listener != nil {
		p.Closers = append(p.Closers, p.Listener)
	}
	return errors.Join(cause, closeAll(p.Closers))
}

func closeAll(closers []io.Closer) (err error) {
	for _, closer := range slices.Backward(closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// Policy returns the policy in force. It is nil if there is none, or if the
// authorizer is of the host's own making.
func (s *Service) Policy() *policy.Policy { return PolicyOf(s.authorizer) }

// PolicyOf is [Service.Policy] for an authorizer.
func PolicyOf(authorizer engine.Authorizer) *policy.Policy {
	if liveAuthorizer, ok := authorizer.(*live.Authorizer); ok {
		return liveAuthorizer.Current()
	}
	fixed, _ := authorizer.(*policy.Policy)
	return fixed
}

func (s *Service) policyReady() error {
	if liveAuthorizer, ok := s.authorizer.(*live.Authorizer); ok {
		if status := liveAuthorizer.Status(); !status.Ready {
			return status.Err
		}
	}
	return nil
}

// RequestURL returns the address of a request's page.
func (s *Service) RequestURL(id string) string { return s.api.RequestURL(id) }

// Done is closed once the service has ended, by [Service.Close] or because its
// listener failed.
func (s *Service) Done() <-chan struct{} { return s.done }

// Close lets requests in progress finish, closes the parts, and returns whatever
// ended the service or went wrong in closing. It may be called more than once.
func (s *Service) Close() error {
	s.stop()
	<-s.done
	return s.err
}
