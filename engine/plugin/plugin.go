// Package plugin runs Writ's service as an OPA plugin, configured under
// "plugins.writ" with the keys of [service.Config].
//
// A custom OPA build registers it before running OPA's CLI:
//
//	runtime.RegisterPlugin(plugin.Name, plugin.Factory{})
//
// [Serve] runs it without OPA's REST server.
//
// The plugin uses OPA for its service clients, keys, decision logs, status and tracing.
// It verifies and compiles its bundle itself, and never reads OPA's store, so nothing
// written to OPA's data or policy API can change a decision. It closes that API
// unless OPA has authorization, and does not start under unsigned discovery.
package plugin

import (
	"context"
	"errors"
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
	// ConfigFile, if set, returns the path of OPA's config file, or "". The file must then
	// pass [service.ReadFile]: OPA itself takes the last of two equal keys, and keeps a variable that is unset.
	ConfigFile func() string
}

// Validate implements [plugins.Factory]. An unknown key in Writ's section is an
// error. One in OPA's own sections gets a warning, as in OPA.
func (f Factory) Validate(manager *plugins.Manager, text []byte) (any, error) {
	for _, warning := range unknownInServices(manager.GetConfig()) {
		manager.Logger().Warn("%s", warning)
	}
	s, err := f.validate(manager, text)
	if manager.GetConfig().Discovery != nil {
		printStartError(manager, err)
	}
	return s, err
}

func (f Factory) validate(manager *plugins.Manager, text []byte) (section, error) {
	// Once the plugin runs, the file may no longer be the one that OPA read.
	if f.ConfigFile != nil && f.ConfigFile() != "" && manager.Plugin(Name) == nil {
		if _, err := service.ReadFile(f.ConfigFile()); err != nil {
			return section{}, err
		}
	}
	if err := checkDiscovery(manager); err != nil {
		return section{}, inSection(err)
	}
	s, err := parseSection(manager, text)
	if err != nil {
		return section{}, err
	}
	s.discovered = isDiscovered(manager, text)
	if s.discovered && s.Sequence == 0 {
		return section{}, inSection(errors.New("a section from discovery needs a sequence, a number that rises with each change, so that an old one cannot be served again"))
	}
	// Refusing an older section here leaves the service running under the newer one.
	if p, ok := manager.Plugin(Name).(*plugin); ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		return s, inSection(s.checkNotOlder(p.config.Sequence))
	}
	return s, nil
}

// New implements [plugins.Factory].
func (f Factory) New(manager *plugins.Manager, config any) plugins.Plugin {
	closeAPI(manager)
	manager.UpdatePluginStatus(Name, &plugins.Status{State: plugins.StateNotReady})
	return &plugin{factory: f, manager: manager, logger: loggerOf(manager), config: config.(section)}
}

type plugin struct {
	factory Factory
	manager *plugins.Manager
	logger  zerolog.Logger

	mu      sync.Mutex
	config  section
	current *run
	// endRelay is nil unless statuses are being relayed.
	endRelay func()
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
	p.relayStatus()
	err := p.start(ctx)
	printStartError(p.manager, err)
	return err
}

func (p *plugin) start(ctx context.Context) error {
	if p.config.discovered {
		if err := p.config.recordSequence(ctx, opaConfig{p.manager}); err != nil {
			p.reportEnd(err)
			return inSection(err)
		}
	}
	registry := prometheus.NewRegistry()
	decisions := startDecisionLog(p.manager, registry, p.logger)
	options := service.Options{
		OPA: opaConfig{p.manager}, PolicyOptions: p.factory.PolicyOptions, OnPolicy: p.reportPolicy,
		Metrics: registry, Observe: decisions.add, Logger: p.logger,
	}
	if provider := p.manager.TracerProvider(); provider != nil {
		options.Tracing = provider
	}
	running, err := service.Start(ctx, p.config.Config, options)
	if err != nil {
		decisions.close()
		p.reportEnd(err)
		return inSection(err)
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
	if p.endRelay != nil {
		p.endRelay()
		p.endRelay = nil
	}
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
	p.relayStatus()
	next := config.(section)
	// The keys behind key_ids are outside this section, and may have changed.
	if p.current != nil && reflect.DeepEqual(next, p.config) && len(next.Bundle.KeyIDs) == 0 {
		return
	}
	p.stop()
	p.config = next
	_ = p.start(ctx) // It is in the log and the status, and OPA takes no error here.
}
