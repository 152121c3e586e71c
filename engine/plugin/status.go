package plugin

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/open-policy-agent/opa/v1/logging"
	"github.com/open-policy-agent/opa/v1/plugins"
	opabundle "github.com/open-policy-agent/opa/v1/plugins/bundle"
	"github.com/open-policy-agent/opa/v1/plugins/status"
	"github.com/rs/zerolog"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy/live"
)

// relayStatus replaces the listener of OPA's status plugin, which makes every report
// and health check wait for the status server. The newest status waits instead.
func (p *plugin) relayStatus() {
	reporter := status.Lookup(p.manager)
	if reporter == nil || p.endRelay != nil {
		return
	}
	newest := make(chan map[string]*plugins.Status, 1)
	p.manager.RegisterPluginStatusListener(status.Name, func(statuses map[string]*plugins.Status) {
		select {
		case <-newest:
		default:
		}
		newest <- statuses
	})
	go func() {
		for statuses := range newest {
			reporter.UpdatePluginStatus(statuses)
		}
	}()
	p.endRelay = func() {
		p.manager.UnregisterPluginStatusListener(status.Name)
		close(newest)
	}
}

// reportPolicy keeps the state OK while the last good bundle stands in. Any other
// fails OPA's /health?plugins, so one bad release would take every replica out.
func (p *plugin) reportPolicy(policy live.Status) {
	if errors.Is(policy.Err, bundle.ErrClosed) {
		return
	}
	report := &plugins.Status{State: plugins.StateNotReady, Message: "no policy is in force"}
	if policy.Ready {
		report = &plugins.Status{State: plugins.StateOK, Message: fmt.Sprintf("policy %s, sequence %d", policy.Revision, policy.Sequence)}
	}
	loaded := &opabundle.Status{Name: Name, ActiveRevision: policy.Revision, LastSuccessfulActivation: policy.Activated}
	if policy.Err != nil && policy.Err != bundle.ErrNoBundle { //nolint:errorlint // Bare, it means that the first fetch has not ended.
		report.Message += ": " + policy.Err.Error()
		loaded.Code, loaded.Message = "bundle_error", policy.Err.Error()
	}
	// A report of bundles replaces the one before, so it is left to OPA's own if there are any.
	if reporter := status.Lookup(p.manager); reporter != nil && opabundle.Lookup(p.manager) == nil {
		reporter.BulkUpdateBundleStatus(map[string]*opabundle.Status{Name: loaded})
	}
	p.manager.UpdatePluginStatus(Name, report)
}

func (p *plugin) reportEnd(err error) {
	report := &plugins.Status{State: plugins.StateNotReady, Message: "stopped"}
	if err != nil {
		p.logger.Error().Err(err).Msg("the service is not running")
		report = &plugins.Status{State: plugins.StateErr, Message: err.Error()}
	}
	p.manager.UpdatePluginStatus(Name, report)
}

// printStartError prints an error that would end OPA in silence: OPA holds its log
// back until every plugin has started.
func printStartError(manager *plugins.Manager, err error) {
	if _, heldBack := manager.Logger().(*logging.BufferedLogger); heldBack && err != nil {
		manager.ConsoleLogger().Error("%v", err)
	}
}

// loggerOf writes Writ's log lines to OPA's log, at OPA's level.
func loggerOf(manager *plugins.Manager) zerolog.Logger {
	levels := map[logging.Level]zerolog.Level{
		logging.Error: zerolog.ErrorLevel, logging.Warn: zerolog.WarnLevel, logging.Info: zerolog.InfoLevel, logging.Debug: zerolog.DebugLevel,
	}
	return zerolog.New(opaLog{manager}).Level(levels[manager.Logger().GetLevel()])
}

type opaLog struct{ manager *plugins.Manager }

func (l opaLog) Write(line []byte) (int, error) {
	fields := map[string]any{"plugin": Name}
	if err := json.Unmarshal(line, &fields); err != nil {
		return 0, err
	}
	level, message := fields[zerolog.LevelFieldName], fields[zerolog.MessageFieldName]
	delete(fields, zerolog.LevelFieldName)
	delete(fields, zerolog.MessageFieldName)
	logger := l.manager.Logger().WithFields(fields)
	switch level {
	case zerolog.LevelDebugValue:
		logger.Debug("%v", message)
	case zerolog.LevelWarnValue:
		logger.Warn("%v", message)
	case zerolog.LevelErrorValue:
		logger.Error("%v", message)
	default:
		logger.Info("%v", message)
	}
	return len(line), nil
}
