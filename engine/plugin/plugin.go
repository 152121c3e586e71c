// Package plugin runs Writ's service as an OPA plugin, configured under
// "plugins.writ" with the keys of [service.Config].
//
// A custom OPA build registers it before running OPA's CLI:
//
//	runtime.RegisterPlugin(plugin.Name, plugin.Factory{})
//
// [Serve] runs it without OPA's REST server.
//
// The plugin uses OPA for its service clients, keys, decision logs and status. It
// verifies and compiles its bundle itself, and never reads OPA's store, so nothing
// written to OPA's data or policy API can change a decision.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/server/service"
)

// Name is the plugin's key under "plugins".
const Name = "writ"

// Factory makes the plugin. Its zero value is ready to register.
type Factory struct {
	// PolicyOptions apply to every bundle, such as the built-ins of a custom build.
	PolicyOptions []policy.Option
}

// Validate implements [plugins.Factory]. It refuses an unknown key anywhere in
// OPA's config, where OPA itself would warn or say nothing.
func (Factory) Validate(manager *plugins.Manager, section []byte) (any, error) {
	// OPA reads its config once more after it has started the plugin.
	if running, ok := manager.Plugin(Name).(*plugin); ok && string(section) == withheld {
		running.mu.Lock()
		defer running.mu.Unlock()
		return running.config, nil
	}
	var config service.Config
	err := service.Decode(section, &config)
	if err == nil {
		err = errors.Join(config.Validate(), opaConfig{manager}.resolves(config.Bundle))
	}
	if err != nil {
		err = fmt.Errorf("plugins.%s: %w", Name, err)
	}
	return config, errors.Join(unknownKeys(manager.GetConfig()), err)
}

// New implements [plugins.Factory].
func (f Factory) New(manager *plugins.Manager, config any) plugins.Plugin {
	withholdFromQueries(manager, config.(service.Config))
	manager.UpdatePluginStatus(Name, &plugins.Status{State: plugins.StateNotReady})
	return &plugin{factory: f, manager: manager, logger: loggerOf(manager), config: config.(service.Config)}
}

type plugin struct {
	factory Factory
	manager *plugins.Manager
	logger  zerolog.Logger

	mu      sync.Mutex
	config  service.Config
	current *run
}

// A run is the service under one config.
type run struct {
	service *service.Service
	// ended is closed, and err set, once the last decision has been handed to OPA.
	ended chan struct{}
	err   error
}

func (p *plugin) Start(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := withholdSection(p.manager); err != nil {
		return err
	}
	return p.start(ctx)
}

func (p *plugin) start(ctx context.Context) error {
	registry := prometheus.NewRegistry()
	decisions := startDecisionLog(p.manager, registry, p.logger)
	running, err := service.Start(ctx, p.config, service.Options{
		OPA: opaConfig{p.manager}, PolicyOptions: p.factory.PolicyOptions, OnPolicy: p.reportPolicy,
		Metrics: registry, Observe: decisions.add, Logger: p.logger,
	})
	if err != nil {
		decisions.close()
		p.reportEnd(err)
		return fmt.Errorf("plugins.%s: %w", Name, err)
	}
	r := &run{service: running, ended: make(chan struct{})}
	p.current = r
	go func() {
		defer close(r.ended)
		<-running.Done()
		r.err = running.Close()
		decisions.close()
		p.reportEnd(r.err)
	}()
	return nil
}

// Stop waits for requests in progress even past OPA's deadline, since the
// service has a limit of its own and its store must be closed.
func (p *plugin) Stop(context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}

func (p *plugin) stop() {
	if p.current != nil {
		_ = p.current.service.Close() // The run reports the same error.
		<-p.current.ended
		p.current = nil
	}
}

// Reconfigure restarts the service. If the new config does not start, nothing is
// served: the old one may list a token that was meant to be withdrawn.
func (p *plugin) Reconfigure(ctx context.Context, config any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := withholdSection(p.manager); err != nil {
		p.logger.Error().Err(err).Msg("cannot withhold the plugin's config from OPA's API")
	}
	next := config.(service.Config)
	// The keys behind key_ids are outside this section, and may have changed.
	if p.current != nil && reflect.DeepEqual(next, p.config) && len(next.Bundle.KeyIDs) == 0 {
		return
	}
	p.stop()
	p.config = next
	_ = p.start(ctx) // It is in the log and the status, and OPA takes no error here.
}
