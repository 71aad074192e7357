package otlp

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A TaggedSpan is a span as Jaeger and Zipkin have it, where all but ids and times are tags.
type TaggedSpan struct {
	Trace           pcommon.TraceID
	ID, Parent      pcommon.SpanID
	Start, Duration float64 // in microseconds
	Name, Kind      string
	Tags            map[string]string
	Process         map[string]string // the resource's attributes
}

// AppendTo translates the span, as OpenTelemetry's specification maps the two formats.
func (s TaggedSpan) AppendTo(traces ptrace.Traces) {
	resource := traces.ResourceSpans().AppendEmpty()
	putAll(resource.Resource().Attributes(), s.Process)
	span := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(s.Trace)
	span.SetSpanID(s.ID)
	span.SetParentSpanID(s.Parent)
	span.SetName(s.Name)
	span.SetStartTimestamp(microseconds(s.Start))
	span.SetEndTimestamp(microseconds(s.Start) + microseconds(s.Duration))
	for kind := ptrace.SpanKindInternal; kind <= ptrace.SpanKindConsumer; kind++ {
		if strings.EqualFold(s.Kind, kind.String()) {
			span.SetKind(kind)
		}
	}
	putAll(span.Attributes(), s.Tags)

	message, failed := s.Tags["error"] // Zipkin's holds a message, which may be empty, and Jaeger's a boolean
	if failed && message != "false" || s.Tags["otel.status_code"] == "ERROR" {
		if message == "true" || message == "false" {
			message = ""
		}
		span.Status().SetCode(ptrace.StatusCodeError)
		span.Status().SetMessage(cmp.Or(s.Tags["otel.status_description"], message, s.Tags["exception.message"]))
	}
}

// putAll copies the tags that conversion reads. They go in a fixed order, since spellings of one attribute compete.
func putAll(attributes pcommon.Map, tags map[string]string) {
	var keys []string
	for key := range tags {
		if ruleFor(key) != nil || new(resourceNames).field(key) != nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		attributes.PutStr(key, tags[key])
	}
}

func microseconds(us float64) pcommon.Timestamp {
	if !(us > 0 && us < math.MaxInt64/1000) {
		return 0
	}
	return pcommon.Timestamp(us) * 1000
}
