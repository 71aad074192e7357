package sample

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// An Export is one OTLP request in protobuf.
type Export struct {
	Signal string // traces, logs or metrics
	Body   []byte
}

// Exports returns a batch as a Collector would send it, with at most size records in a request.
func Exports(b *telemetry.Batch, size int) (exports []Export) {
	add := func(signal string) func([]byte, error) {
		return func(body []byte, _ error) { exports = append(exports, Export{signal, body}) } // pdata's protobuf never fails
	}
	for spans := range slices.Chunk(b.Spans, size) {
		add("traces")(new(ptrace.ProtoMarshaler).MarshalTraces(Traces(&telemetry.Batch{Spans: spans})))
	}
	for logs := range slices.Chunk(b.Logs, size) {
		add("logs")(new(plog.ProtoMarshaler).MarshalLogs(Logs(&telemetry.Batch{Logs: logs})))
	}
	for series := range slices.Chunk(b.Series, size) {
		add("metrics")(new(pmetric.ProtoMarshaler).MarshalMetrics(Metrics(&telemetry.Batch{Series: series})))
	}
	return exports
}
