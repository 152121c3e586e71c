package plugin

import (
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/plugins"
	opabundle "github.com/open-policy-agent/opa/v1/plugins/bundle"
	"github.com/open-policy-agent/opa/v1/plugins/status"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy/live"
)

// relayStatus replaces the listener of OPA's status plugin, which would make every report and
// health check wait for the status server. The new one keeps the newest status and never blocks.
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

// reportPolicy keeps the state OK while the last good bundle is in force. Any other state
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
	if policy.Err != nil && policy.Err != bundle.ErrNoBundle { //nolint:errorlint // Unwrapped, it only means that the first fetch has not ended.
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
