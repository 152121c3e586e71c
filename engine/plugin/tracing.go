package plugin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/open-policy-agent/opa/v1/logging"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/credentials"
)

// tracing is OPA's distributed_tracing section. Only OPA's runtime can read it
// for a plugin, and [Serve] runs without that.
type tracing struct {
	Type             string   `json:"type"`
	Address          string   `json:"address"`
	ServiceName      string   `json:"service_name"`
	SamplePercentage *float64 `json:"sample_percentage"`
	Encryption       string   `json:"encryption"`
	AllowInsecureTLS bool     `json:"allow_insecure_tls"`
	CertFile         string   `json:"tls_cert_file"`
	KeyFile          string   `json:"tls_private_key_file"`
	CAFile           string   `json:"tls_ca_cert_file"`

	Resource map[string]string `json:"resource"`
	Batch    struct {
		Blocking        bool   `json:"blocking"`
		TimeoutMs       uint32 `json:"batch_timeout_ms"`
		ExportTimeoutMs uint32 `json:"export_timeout_ms"`
		MaxExportSize   uint32 `json:"max_export_batch_size"`
		MaxQueueSize    uint32 `json:"max_queue_size"`
	} `json:"batch_span_processor_options"`
}

var resourceKeys = map[string]string{
	"service_version": "service.version", "service_instance_id": "service.instance.id",
	"service_namespace": "service.namespace", "deployment_environment": "deployment.environment",
}

// startTracing returns nil if a config file's JSON asks for no tracing. It does not wait for the collector.
func startTracing(ctx context.Context, config []byte, logger logging.Logger) (*sdktrace.TracerProvider, error) {
	var file struct {
		Tracing tracing `json:"distributed_tracing"`
	}
	if err := json.Unmarshal(config, &file); err != nil || file.Tracing.Type == "" {
		return nil, err
	}
	t := file.Tracing
	percentage := *cmp.Or(t.SamplePercentage, new(100.0))
	if percentage < 0 || percentage > 100 {
		return nil, fmt.Errorf("sample_percentage is %v; it must be from 0 to 100", percentage)
	}
	exporter, err := t.exporter(ctx)
	if err != nil {
		return nil, err
	}
	attributes := []attribute.KeyValue{attribute.String("service.name", cmp.Or(t.ServiceName, Name))}
	for name, key := range resourceKeys {
		if value := t.Resource[name]; value != "" {
			attributes = append(attributes, attribute.String(key, value))
		}
	}
	batch := []sdktrace.BatchSpanProcessorOption{
		sdktrace.WithBatchTimeout(time.Duration(cmp.Or(t.Batch.TimeoutMs, sdktrace.DefaultScheduleDelay)) * time.Millisecond),
		sdktrace.WithExportTimeout(time.Duration(cmp.Or(t.Batch.ExportTimeoutMs, sdktrace.DefaultExportTimeout)) * time.Millisecond),
		sdktrace.WithMaxExportBatchSize(int(cmp.Or(t.Batch.MaxExportSize, sdktrace.DefaultMaxExportBatchSize))),
		sdktrace.WithMaxQueueSize(int(cmp.Or(t.Batch.MaxQueueSize, sdktrace.DefaultMaxQueueSize))),
	}
	if t.Batch.Blocking {
		batch = append(batch, sdktrace.WithBlocking())
	}
	return sdktrace.NewTracerProvider(
		sdktrace.WithResource(resource.NewSchemaless(attributes...)),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(percentage/100))),
		sdktrace.WithBatcher(loggedExporter{exporter, logger}, batch...),
	), nil
}

func (t tracing) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	secure, err := t.tlsConfig()
	if err != nil {
		return nil, err
	}
	switch t.Type {
	case "grpc":
		transport := otlptracegrpc.WithInsecure()
		if secure != nil {
			transport = otlptracegrpc.WithTLSCredentials(credentials.NewTLS(secure))
		}
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(cmp.Or(t.Address, "localhost:4317")), transport)
	case "http":
		transport := otlptracehttp.WithInsecure()
		if secure != nil {
			transport = otlptracehttp.WithTLSClientConfig(secure)
		}
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpoint(cmp.Or(t.Address, "localhost:4318")), transport)
	}
	return nil, fmt.Errorf("type is %q; it must be grpc or http", t.Type)
}

func (t tracing) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.AllowInsecureTLS}
	switch t.Encryption {
	case "", "off":
		return nil, nil
	case "tls":
	case "mtls":
		certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls_cert_file and tls_private_key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	default:
		return nil, fmt.Errorf("encryption is %q; it must be off, tls or mtls", t.Encryption)
	}
	if t.CAFile != "" {
		text, err := os.ReadFile(t.CAFile)
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("tls_ca_cert_file: %w", cmp.Or(err, errors.New("it holds no certificate in PEM")))
		}
	}
	return config, nil
}

// loggedExporter keeps failures in the service's log. OpenTelemetry would print them as plain text.
type loggedExporter struct {
	sdktrace.SpanExporter
	logger logging.Logger
}

func (e loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.logger.Warn("%d spans were dropped: %s", len(spans), err)
	}
	return nil
}
