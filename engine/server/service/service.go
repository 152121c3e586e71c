// Package service puts a whole Writ service together: a store, a signed policy,
// the engine, the HTTP API, the reviewer pages and the webhook.
//
// [Start] does so from a [Config], which is the "plugins.writ" section of a config
// file. [Assemble] takes parts that are already open.
package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/webhook"
)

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

func (s *Service) announce(ctx context.Context, parts Parts) error {
	return webhook.Run(ctx, webhook.Config{
		Engine: s.Engine, URL: parts.Webhook.URL, Secret: parts.Webhook.Secret, PublicURL: s.URL, Logger: &parts.Logger,
	})
}
