package service

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy/live"
)

// registerMetrics returns the function that counts an entry. Its labels come
// from the engine's closed sets of kinds, types and codes.
func (s *Service) registerMetrics(registry *prometheus.Registry) (count func(*engine.Entry), err error) {
	entries := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "writ_journal_entries_total", Help: "Journal entries that this process wrote.",
	}, []string{"kind", "type", "code"})
	all := []prometheus.Collector{entries, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})}
	if following, ok := s.authorizer.(*live.Authorizer); ok {
		gauge := func(name, help string, value func(live.Status) float64) {
			all = append(all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(following.Status()) }))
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
	}, err
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
