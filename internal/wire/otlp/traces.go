package otlp

import (
	"cmp"
	"encoding/binary"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// FromTraces converts spans. Those without ids or a start are counted as skipped.
func FromTraces(traces ptrace.Traces) *telemetry.Batch {
	b := &telemetry.Batch{Spans: make([]telemetry.Span, 0, traces.SpanCount())}
	var attributes attributeReader
	known := sources{}
	for _, resource := range traces.ResourceSpans().All() {
		src := known.of(resource.Resource())
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				switch {
				case span.TraceID().IsEmpty() || span.SpanID().IsEmpty():
					b.Skip("traces", "a span has no valid trace id or span id", 1)
				case instant(span.StartTimestamp()) == 0:
					b.Skip("traces", "a span has no start time", 1)
				default:
					b.Spans = b.Spans[:len(b.Spans)+1]
					fillSpan(&b.Spans[len(b.Spans)-1], span, src, &attributes)
				}
			}
		}
	}
	return b
}

func fillSpan(s *telemetry.Span, span ptrace.Span, src *telemetry.Source, attributes *attributeReader) {
	s.Trace, s.ID, s.Parent = telemetry.TraceID(span.TraceID()), spanID(span.SpanID()), spanID(span.ParentSpanID())
	s.Start, s.End = instant(span.StartTimestamp()), instant(span.EndTimestamp())
	s.Source, s.Name = src, attributes.name(span.Name())
	if kind := span.Kind(); kind > 0 && kind <= ptrace.SpanKindConsumer {
		s.Kind = telemetry.SpanKind(kind)
	}
	s.Attributes, s.Status = attributes.read(span.Attributes())
	s.Failed = span.Status().Code() == ptrace.StatusCodeError
	if s.Message = span.Status().Message(); s.Message == "" {
		s.Message = exception(span.Events())
	}
	finish(s)
}

// finish derives what a span does not state.
func finish(s *telemetry.Span) {
	s.End, s.Failed = cmp.Or(s.End, s.Start), s.Failed || s.Status >= 500
	if s.Message != "" {
		s.Message = scrub.Text(s.Message)
	}
}

func spanID(id pcommon.SpanID) telemetry.SpanID {
	return telemetry.SpanID(binary.BigEndian.Uint64(id[:]))
}

// exception describes the last exception among a span's events.
func exception(events ptrace.SpanEventSlice) string {
	for i := events.Len() - 1; i >= 0; i-- {
		if event := events.At(i); event.Name() == "exception" {
			return describeException(event.Attributes())
		}
	}
	return ""
}

func describeException(attributes pcommon.Map) string {
	return describe(text(attributes, "exception.type"), text(attributes, "exception.message"))
}

func describe(kind, message string) string {
	if message == "" || strings.HasPrefix(message, kind) {
		return cmp.Or(message, kind)
	}
	return kind + ": " + message
}

func text(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return value.Str()
	}
	return ""
}
