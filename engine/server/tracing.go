package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/engine/finite"
)

// Spans hold names and codes, and never a payload, a result, a reason or a query.

// spanKey finds the server's own span, and not one that a host's middleware has started.
type spanKey struct{}

// startSpan joins the caller's trace, for a route of the API.
func (s *Server) startSpan(r *http.Request, name string) *http.Request {
	method, path, _ := strings.Cut(name, " ")
	if s.config.Tracing == nil || !strings.HasPrefix(path, "/v1/") {
		return r
	}
	ctx := r.Context()
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
	}
	ctx, span := s.config.Tracing.Tracer("writ").Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("http.request.method", method), attribute.String("http.route", path)))
	return r.WithContext(context.WithValue(ctx, spanKey{}, span))
}

// spanOf returns nil unless the request is being traced.
func spanOf(r *http.Request) trace.Span {
	if span, ok := r.Context().Value(spanKey{}).(trace.Span); ok && span.IsRecording() {
		return span
	}
	return nil
}

func endSpan(r *http.Request, status int, err error) {
	span := spanOf(r)
	if span == nil {
		return
	}
	span.SetAttributes(attribute.Int("http.response.status_code", status))
	if err != nil {
		annotate(span, "writ.code", string(refusalOf(err).Code))
	}
	// A 4xx refusal is normal work, so it does not mark the span as failed.
	if status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

func (x *exchange) traceCaller() {
	if span := spanOf(x.Request); span != nil {
		annotate(span, "writ.principal", x.who.ID)
		annotate(span, "writ.mission", x.mission())
		annotate(span, "writ.call", x.PathValue("call"))
	}
}

// traceCall names a call, which has an id here only if it was begun or the caller sent one.
func (x *exchange) traceCall(id string) {
	var sent struct {
		ID         string `json:"id"`
		Capability string `json:"capability"`
		Resource   string `json:"resource"`
	}
	if span := spanOf(x.Request); span != nil && json.Unmarshal(x.body, &sent) == nil {
		annotate(span, "writ.call", cmp.Or(id, sent.ID))
		annotate(span, "writ.capability", sent.Capability)
		annotate(span, "writ.resource", sent.Resource)
	}
}

// annotate shortens a caller's text and makes it valid UTF-8, since one bad string would fail the export of a whole batch.
func annotate(span trace.Span, key, value string) {
	if value != "" {
		span.SetAttributes(attribute.String(key, strings.ToValidUTF8(fmt.Sprintf("%.*s", finite.MaxTextRunes, value), "\uFFFD")))
	}
}
