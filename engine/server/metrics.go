package server

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/writ/writ/engine"
)

// metrics are labelled from the route table only, so callers cannot add series.
type metrics struct {
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	page     http.Handler
}

func newMetrics(registry *prometheus.Registry) (*metrics, error) {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "writ_http_requests_total", Help: "HTTP requests answered.",
		}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "writ_http_request_duration_seconds", Help: "Time taken to answer an HTTP request.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}, []string{"route"}),
		page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
	}
	return m, errors.Join(registry.Register(m.requests), registry.Register(m.seconds))
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(route).Observe(took.Seconds())
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	if !s.config.PublicMetrics {
		who, err := s.config.Identities.Authenticate(r.Context(), bearerToken(r))
		if err != nil {
			return err
		}
		if who.Kind != engine.Host {
			return refuse(engine.ErrNotAuthorized, "metrics are for callers of kind host, and %q is of kind %s", who.ID, who.Kind)
		}
	}
	s.metrics.page.ServeHTTP(w, r)
	return nil
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// Unwrap serves [http.ResponseController].
func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
