// Package service puts a whole Writ service together: a store, a signed policy,
// the engine, the HTTP API, the reviewer pages and the webhook.
//
// [Start] does so from a [Config], which is the "plugins.writ" section of a config
// file, and whose fields are the reference of those settings:
//
//	running, err := service.Start(ctx, config, service.Options{WaitForPolicy: true})
//	defer running.Close()
//
// [Assemble] takes parts that are already open.
//
// A service frees the attempts that were admitted and never dispatched, when it starts and
// then once a minute; see [engine.DispatchWindow].
//
// Replicas share nothing but a PostgreSQL database. Give them the same database, public URL, keys and callers.
package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/webhook"
)

// lapseInterval is how often attempts that were admitted and never dispatched are looked for.
const lapseInterval = time.Minute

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
	jobs := s.jobs(ctx, parts)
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

// jobs returns what runs until ctx ends. The first job to return ends the service.
func (s *Service) jobs(ctx context.Context, parts Parts) (jobs []func() error) {
	repeat := func(pause time.Duration, work func()) {
		jobs = append(jobs, func() error {
			for ctx.Err() == nil {
				work()
				select {
				case <-ctx.Done():
				case <-time.After(pause):
				}
			}
			return nil
		})
	}
	repeat(lapseInterval, func() {
		if err := s.Engine.FreeLapsed(ctx); err != nil && ctx.Err() == nil {
			parts.Logger.Warn().Err(err).Msg("cannot free lapsed attempts; trying again in a minute")
		}
	})
	if s.checkpointer != nil {
		repeat(s.checkpointer.every, func() { s.checkpointer.catchUp(ctx) })
	}
	if parts.Retention != nil {
		repeat(retentionPoll, func() {
			if err := parts.Retention.runIfDue(ctx, parts.Store.(engine.Remover), parts.Logger); err != nil && ctx.Err() == nil {
				parts.Logger.Error().Err(err).Msg("cannot erase or prune; trying again within an hour")
			}
		})
	}
	if parts.Listener != nil {
		jobs = append(jobs, func() error { return s.api.Serve(ctx, parts.Listener) })
	}
	if hook := parts.Webhook; hook != nil {
		jobs = append(jobs, func() error {
			return webhook.Run(ctx, webhook.Config{Engine: s.Engine, URL: hook.URL, Secret: hook.Secret, PublicURL: s.URL, Logger: &parts.Logger})
		})
	}
	return jobs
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
