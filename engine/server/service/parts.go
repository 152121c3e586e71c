package service

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/publicurl"
	"github.com/writ/writ/engine/server/pages"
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
	// Dev refuses a Host header that is not loopback, and accepts a sign-in link; see [pages.Config].
	Dev bool
	// These are as in [Config]. Retention needs a store that is an [engine.Remover].
	Refusals      Refusals
	SignIn        *SignIn
	Webhook       *Webhook
	PublicMetrics bool
	Checkpoints   *Checkpoints
	Retention     *Retention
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
	site, err := pages.New(pages.Config{
		Engine: s.Engine, Identities: s.Identities, PublicURL: s.URL, Dev: p.Dev, SignIn: (*pages.SignIn)(p.SignIn), Logger: &p.Logger,
	})
	if err != nil {
		return nil, err
	}
	s.api, err = server.New(server.Config{
		Engine: s.Engine, Identities: p.Identities, PublicURL: s.URL, Pages: site, Wrap: p.Wrap,
		PolicyReady: s.policyReady, StoreReady: store.ready, Tracing: p.Tracing,
		Metrics: registry, PublicMetrics: p.PublicMetrics, LoopbackOnly: p.Dev, Logger: p.Logger,
	})
	return s, err
}

// closeAfter closes the parts of a service that could not start, and returns the cause with any further errors.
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
