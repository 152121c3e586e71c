package service

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/policy/live"
)

// registerMetrics returns the function that counts an entry. Its labels come
// from the engine's closed sets of kinds, types and codes.
func (s *Service) registerMetrics(registry *prometheus.Registry) (count func(*engine.Entry), err error) {
	entries := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "writ_journal_entries_total", Help: "Journal entries that this process wrote.",
	}, []string{"kind", "type", "code"})
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "writ_calls_total", Help: "What this process recorded of calls: begun, refused, applied, not-applied, unknown or lapsed.",
	}, []string{"event"})
	all := []prometheus.Collector{entries, calls, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})}
	if liveAuthorizer, ok := s.authorizer.(*live.Authorizer); ok {
		gauge := func(name, help string, value func(live.Status) float64) {
			all = append(all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(liveAuthorizer.Status()) }))
		}
		gauge("writ_policy_ready", "1 if a policy is in force.", func(s live.Status) float64 { return oneIf(s.Ready) })
		gauge("writ_policy_error", "1 if the policy's source is down or offers a bad bundle.", func(s live.Status) float64 { return oneIf(s.Err != nil) })
		gauge("writ_policy_sequence", "The sequence of the last bundle activated.", func(s live.Status) float64 { return float64(s.Sequence) })
	}
	for _, collector := range all {
		err = errors.Join(err, registry.Register(collector))
	}
	return func(entry *engine.Entry) {
		code := ""
		if entry.Refusal != nil {
			code = string(entry.Refusal.Code)
		}
		entries.WithLabelValues(string(entry.Kind), entry.Type, code).Inc()
		if event := callEvent(entry); event != "" {
			calls.WithLabelValues(event).Inc()
		}
	}, err
}

var settlements = map[finite.Effect]engine.CallOutcome{
	finite.Applied: engine.CallApplied, finite.NotApplied: engine.CallNotApplied, finite.Unknown: engine.CallUnknown,
}

// callEvent says what an entry does to a call, whether by begin and finish or by bare commands.
func callEvent(entry *engine.Entry) string {
	settle, settling := entry.Parsed.(*finite.Settle)
	switch {
	case entry.Kind == engine.RefusalEntry && (entry.Type == "admit" || entry.Type == "retry" || entry.Type == "dispatch"):
		return "refused"
	case entry.Kind != engine.CommandEntry:
		return ""
	case entry.Via == model.ViaBegin || entry.Type == "dispatch":
		return "begun"
	case entry.Via == model.ViaLapse:
		return "lapsed"
	case settling:
		return string(settlements[settle.Effect])
	}
	return ""
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
