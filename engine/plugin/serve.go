package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/plugins/discovery"
	opalogs "github.com/open-policy-agent/opa/v1/plugins/logs"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/writ/writ/engine/server/service"
)

const (
	// These bound the last uploads of decision logs, status and spans.
	flushTimeout  = 5 * time.Second
	statusTimeout = time.Second
	spansTimeout  = 2 * time.Second
)

// Serve runs the plugin from an OPA config file until ctx ends, with the decision logs, status and
// distributed_tracing that the file asks for. It has no REST server, version check or discovery, and
// allows no other plugin. Logs of the given level and above are written as JSON lines.
//
// At the end it waits up to five seconds for its last decision logs, one for its last status, and two
// for its last spans. Spans have the service_name "writ" by default.
func Serve(ctx context.Context, configFile string, logs io.Writer, level slog.Level) error {
	raw, err := service.ReadFile(configFile)
	if err != nil {
		return err
	}
	logger := jsonLogger(logs, level)
	tracer, err := startTracing(ctx, raw, logger)
	if err != nil {
		return fmt.Errorf("%s: distributed_tracing: %w", configFile, err)
	}
	if tracer != nil {
		defer func() {
			flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), spansTimeout)
			defer cancel()
			_ = tracer.Shutdown(flushing) // It fails only if the collector hangs.
		}()
	}
	manager, err := plugins.New(raw, rand.Text(), inmem.New(),
		plugins.Logger(logger), plugins.ConsoleLogger(jsonLogger(logs, slog.LevelInfo)), plugins.WithTracerProvider(tracer),
		plugins.WithEnableVersionCheck(false))
	if err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	writ, err := configure(manager)
	if err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	// The plugins outlive ctx, in order to report the requests that finish after it.
	pluginCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer stopPlugins(manager, interrupt)
	if err := manager.Start(pluginCtx); err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	running := writ.current
	select {
	case <-ctx.Done():
	case <-running.ended:
	}
	// Stop Writ before the manager does, which would stop the decision log first and lose the last decisions.
	writ.Stop(pluginCtx)
	return running.err
}

// stopPlugins gives up on servers that hang. OPA's plugins wait for an upload in
// progress whatever their deadline, and only a status upload can be interrupted.
func stopPlugins(manager *plugins.Manager, interrupt context.CancelFunc) {
	defer interrupt()
	time.AfterFunc(statusTimeout, interrupt)
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	// Once the decision log has stopped, only the status is left.
	shortenIfLogsStopped := func(statuses map[string]*plugins.Status) {
		if uploader := statuses[opalogs.Name]; uploader == nil || uploader.State != plugins.StateOK {
			time.AfterFunc(statusTimeout, cancel)
		}
	}
	shortenIfLogsStopped(manager.PluginStatus())
	manager.RegisterPluginStatusListener(Name, shortenIfLogsStopped)
	go func() {
		defer cancel()
		manager.Stop(ctx)
	}()
	<-ctx.Done()
}

func configure(manager *plugins.Manager) (*plugin, error) {
	config := manager.GetConfig()
	for _, warning := range config.Warnings {
		manager.Logger().Warn("%s", warning)
	}
	for name := range config.Plugins {
		if name != Name {
			return nil, fmt.Errorf("unknown key %q; the only plugin here is %s", "plugins."+name, Name)
		}
	}
	switch {
	case config.Plugins[Name] == nil:
		return nil, fmt.Errorf("there is no plugins.%s section", Name)
	case config.Discovery != nil:
		return nil, errors.New("discovery needs OPA's own runtime: use `writ opa run --server`")
	case config.Server != nil || config.Storage != nil || config.MetricsExport != nil:
		manager.Logger().Warn("server, storage and metrics_export are for OPA's REST server, which is not running")
	}
	// With no discovery section, this only makes and registers the configured plugins.
	if _, err := discovery.New(manager, discovery.Factories(map[string]plugins.Factory{Name: Factory{}})); err != nil {
		return nil, err
	}
	return manager.Plugin(Name).(*plugin), nil
}
