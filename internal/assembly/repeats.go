package assembly

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/epicenter-dev/epicenter/internal/segment"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// Keys returns the sorted keys of b's traces, loose log lines and samples.
// An earlier step can hold a repeat of one of b's records only if it shares a key with b.
func Keys(b *telemetry.Batch) []uint64 {
	set := map[uint64]struct{}{}
	for i := range b.Spans {
		if i == 0 || b.Spans[i].Trace != b.Spans[i-1].Trace {
			set[segment.TraceKey(&b.Spans[i].Trace)] = struct{}{}
		}
	}
	for i := range b.Logs {
		set[segment.LogKey(&b.Logs[i])] = struct{}{}
	}
	keys := appendSampleKeys(make([]uint64, 0, len(set)), b.Series)
	for key := range set {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// Overlap reports whether two sorted lists share a key.
func Overlap(a, b []uint64) bool {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

func seriesKey(s *telemetry.Series) uint64 {
	h := xxhash.New()
	write := func(fields ...string) {
		for _, field := range fields {
			_, _ = h.WriteString(field) // a hash never fails
			_, _ = h.WriteString("\x00")
		}
	}
	write(s.Name, s.Source.Namespace, s.Source.Service, s.Source.Pod, s.Source.Container, s.Source.Node)
	for _, label := range s.Labels {
		write(label.Key, label.Value)
	}
	return h.Sum64()
}

func sampleKey(series uint64, s telemetry.Sample) uint64 {
	return series ^ uint64(s.Time)*0x9e3779b97f4a7c15
}

func appendSampleKeys(keys []uint64, series []telemetry.Series) []uint64 {
	for i := range series {
		key := seriesKey(&series[i])
		for _, sample := range series[i].Samples {
			keys = append(keys, sampleKey(key, sample))
		}
	}
	return keys
}

// An identity is what makes two records the same one.
type identity struct {
	key    uint64
	span   telemetry.SpanID
	time   telemetry.Time
	body   string
	source telemetry.Source
}

// A set holds the records that were met.
type set map[identity]struct{}

func (s set) repeat(id identity) bool {
	n := len(s)
	s[id] = struct{}{}
	return len(s) == n
}

func (s set) dropSpans(spans []telemetry.Span) []telemetry.Span {
	return slices.DeleteFunc(spans, func(span telemetry.Span) bool {
		return s.repeat(identity{key: segment.TraceKey(&span.Trace), span: span.ID, time: span.Start})
	})
}

func (s set) dropLogs(logs []telemetry.Log, looseOnly bool) []telemetry.Log {
	return slices.DeleteFunc(logs, func(l telemetry.Log) bool {
		return (!looseOnly || l.Trace == telemetry.TraceID{}) && s.repeat(identity{segment.LogKey(&l), l.Span, l.Time, l.Body, *l.Source})
	})
}

func (s set) dropSamples(series []telemetry.Series) []telemetry.Series {
	for i := range series {
		key := seriesKey(&series[i])
		series[i].Samples = slices.DeleteFunc(series[i].Samples, func(sample telemetry.Sample) bool {
			return s.repeat(identity{key: sampleKey(key, sample)})
		})
	}
	return slices.DeleteFunc(series, func(s telemetry.Series) bool { return len(s.Samples) == 0 })
}

// DropRepeats removes from b its own repeats of loose log lines and samples. Those within a trace go when its graph is built.
func DropRepeats(b *telemetry.Batch) {
	met := set{}
	b.Logs, b.Series = met.dropLogs(b.Logs, true), met.dropSamples(b.Series)
}

// Subtract removes from b the spans, logs and samples that past holds too. It uses past up.
func Subtract(b, past *telemetry.Batch) {
	met := set{}
	for _, b := range []*telemetry.Batch{past, b} {
		b.Spans, b.Logs, b.Series = met.dropSpans(b.Spans), met.dropLogs(b.Logs, false), met.dropSamples(b.Series)
	}
}
