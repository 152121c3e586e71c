package service_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/testkit"
)

// A spanLog is an OpenTelemetry collector that writes a line for each span.
type spanLog struct {
	collector.UnimplementedTraceServiceServer
	lines, everything output
}

func (l *spanLog) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	fmt.Fprint(&l.everything, request)
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				line := fmt.Sprintf("%x-%x %s", span.GetTraceId(), span.GetParentSpanId(), span.GetName())
				for _, attribute := range span.GetAttributes() {
					if name, ok := strings.CutPrefix(attribute.GetKey(), "writ."); ok {
						line += " " + name + "=" + attribute.GetValue().GetStringValue()
					}
				}
				fmt.Fprintln(&l.lines, line)
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

// listen returns the address of the collector under one of OTLP's protocols.
func (l *spanLog) listen(t *testing.T, protocol string) string {
	if protocol == "grpc" {
		listener, server := testkit.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
		collector.RegisterTraceServiceServer(server, l)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		request := new(collector.ExportTraceServiceRequest)
		if body, err := io.ReadAll(r.Body); err == nil && proto.Unmarshal(body, request) == nil {
			testkit.Must(l.Export(r.Context(), request))
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

const callersSpan = "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7"

type inCallersTrace struct{}

func (inCallersTrace) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Traceparent", "00-"+callersSpan+"-01")
	return http.DefaultTransport.RoundTrip(r)
}

func TestACallsSpansJoinTheCallersTraceWithoutItsPayload(t *testing.T) {
	for _, protocol := range []string{"http", "grpc"} {
		spans := new(spanLog)
		more := fmt.Sprintf("distributed_tracing: {type: %s, address: %q, service_name: billing, batch_span_processor_options: {batch_timeout_ms: 50}}\n", protocol, spans.listen(t, protocol))
		bothWays(t, more, func(t *testing.T, site site, env, args []string) {
			before := len(spans.lines.String())
			p := site.start(env, args...)
			p.awaitReady()
			p.open(1000)
			p.client.Transport = inCallersTrace{}
			const call = `{"id": %q, "capability": "refund", "resource": "orders", "payload": {"order": "card-4111", "amount": %d}}`
			p.get("/v1/missions/%ff?card-4111", agent)
			p.post("/v1/missions/m/calls", agent, fmt.Sprintf(call, "large", 250)).want(403, "APPROVAL_REQUIRED")
			p.post("/v1/missions/m/calls", agent, fmt.Sprintf(call, "small", 20)).want(200, "")
			p.post("/v1/missions/m/calls/small/finish", host, `{"outcome": "applied", "result": "card-4111"}`).want(200, "")
			testkit.Eventually(t, "the spans arrive", func() bool { return strings.Count(spans.lines.String()[before:], callersSpan) == 4 })
			const route = callersSpan + " POST /v1/missions/{mission}/calls"
			testkit.Contains(t, spans.lines.String()[before:],
				route+" principal=agent mission=m call=large capability=refund resource=orders code=APPROVAL_REQUIRED\n",
				route+" principal=agent mission=m call=small capability=refund resource=orders\n",
				route+"/{call}/finish principal=host mission=m call=small\n")
			testkit.Contains(t, spans.everything.String(), "billing")
			testkit.Equal(t, "a payload is in a span", strings.Contains(spans.everything.String(), "card-4111"), false)
		})
	}
}

func TestTheLastSpansAreSentAtShutdown(t *testing.T) {
	spans := new(spanLog)
	p := newSite(t, "writ.db", fromFile, fmt.Sprintf("distributed_tracing: {type: http, address: %q, batch_span_processor_options: {batch_timeout_ms: 3600000}}\n",
		spans.listen(t, "http"))).serve()
	p.get("/v1/me", agent).want(200, "")
	p.terminate()
	p.wantCleanExit()
	testkit.Contains(t, spans.lines.String(), "GET /v1/me principal=agent")
}
