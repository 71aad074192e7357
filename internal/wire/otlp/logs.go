package otlp

import (
	"cmp"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// FromLogs converts log records. A structured body becomes its JSON. Attributes are dropped, but for an exception's.
func FromLogs(logs plog.Logs) *telemetry.Batch {
	b := &telemetry.Batch{Logs: make([]telemetry.Log, 0, logs.LogRecordCount())}
	known := sources{}
	for _, resource := range logs.ResourceLogs().All() {
		src := known.of(resource.Resource())
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				body := cmp.Or(record.Body().AsString(), record.EventName())
				if thrown := describeException(record.Attributes()); !strings.Contains(body, thrown) {
					body = strings.TrimSpace(body + " " + thrown)
				}
				b.Logs = append(b.Logs, telemetry.Log{
					Trace:    telemetry.TraceID(record.TraceID()),
					Span:     spanID(record.SpanID()),
					Time:     cmp.Or(instant(record.Timestamp()), instant(record.ObservedTimestamp())),
					Source:   src,
					Body:     scrub.Text(body),
					Severity: severity(record),
				})
			}
		}
	}
	return b
}

func severity(record plog.LogRecord) telemetry.Severity {
	if n := record.SeverityNumber(); n > 0 && n <= plog.SeverityNumberFatal4 {
		return telemetry.Severity(n)
	}
	switch strings.ToUpper(record.SeverityText()) {
	case "TRACE", "DEBUG":
		return telemetry.Debug
	case "INFO", "INFORMATION", "NOTICE":
		return telemetry.Info
	case "WARN", "WARNING":
		return telemetry.Warn
	case "ERROR", "ERR", "SEVERE", "CRITICAL", "FATAL", "PANIC":
		return telemetry.Error
	}
	return 0
}
