// Package plugin runs Writ's service as an OPA plugin, configured under
// "plugins.writ" with the keys of [service.Config].
//
// A custom OPA build registers it before running OPA's CLI:
//
//	runtime.RegisterPlugin(plugin.Name, plugin.Factory{})
//
// [Serve] runs it without OPA's REST server.
//
// The plugin listens on its own address, and uses OPA for its service clients, keys, decision logs,
// status and tracing. It verifies and compiles its bundle itself, so list that under "plugins.writ" and
// not under "bundles". Nothing written to OPA's data or policy API can change a decision.
//
// # OPA's API
//
// While the plugin is configured, OPA answers only /health and /metrics, and gives 403 elsewhere. To open
// the rest, start OPA with --authentication=token --authorization=basic and a system.authz policy. Admit
// only operators there: whoever may query, write or read /v1/config can see the plugin's secrets or drop its logs.
//
// # Discovery
//
// A changed section restarts the service, and one that cannot start leaves it stopped. A discovery
// bundle can say who the callers are, so Writ starts only on these terms:
//
//   - discovery.signing names a key that is not a shared secret, and has neither exclude_files nor
//     allow_unsigned_delta_bundles.
//   - If discovery supplies any of the section, that has a "sequence": a whole number from 1 that rises with
//     each change. The store keeps the highest, and refuses a lower one, or the same one with other callers or keys.
//   - If OPA's own file has no such section, or discovery.persist is set, OPA has --authorization,
//     since the plugin then starts too late to close the API.
//
// # Decision logs
//
// Each command, answer, proposal and refusal is logged under the path "writ/decision" once it is in the journal.
// The decision_id is "MISSION:SEQ", and bundles.writ.revision is the policy revision. A begin is one admit or
// retry, and a finish one settle. input.via tells them from bare commands: it is "begin", "finish", "requester"
// for an agent's own finish, or "lapse". result.allowed is the outcome, and result.policy only the policy's verdict.
//
// Payloads, preconditions, results, documents, notes and reasons are left out. Allowed reads and dry runs are
// not logged. OPA may drop events, and Writ does once 64 MiB await upload, unless buffer_size_limit_bytes sets
// another limit. So the journal is the record.
//
// # Status
//
// plugins.writ is OK while a policy is in force, NOT_READY without one, and ERROR if the service has failed.
// A bad release leaves it OK, with the fault in its message. Where OPA has no bundles of its own, bundles.writ
// reports the same. A status or log server that hangs delays no decision and no release.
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
	// ConfigFile, if set, returns the path of OPA's config file, or "". The file must then pass
	// [service.ReadFile], which refuses a repeated key and an unset variable. OPA itself accepts both.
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
