package segment

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/record"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// AppendBlock adds to b the records of a Writer's block that lie in the share. They do not refer to the block's memory.
func AppendBlock(b *telemetry.Batch, block []byte, share Share) error {
	const trailer, smallestRecord = 8, 12
	if len(block) < trailer {
		return fmt.Errorf("%w: truncated block", record.ErrDamaged)
	}
	r := reader{data: block[:len(block)-trailer], strings: []string{""}, sources: []*telemetry.Source{{}}, labels: []telemetry.Labels{nil}}
	room := func(at int) int { return min(int(binary.LittleEndian.Uint32(block[at:])), len(block)/smallestRecord) }
	b.Spans, b.Logs = slices.Grow(b.Spans, room(len(r.data))), slices.Grow(b.Logs, room(len(r.data)+4))

	var trace telemetry.TraceID
	var at telemetry.Time
	held := share.Holds(TraceKey(&trace))
	for len(r.data) > 0 {
		flags := r.fixed(1)[0]
		if flags&newTrace != 0 {
			trace = telemetry.TraceID(r.fixed(len(trace)))
			held = share.Holds(TraceKey(&trace))
		}
		id := r.spanID()
		at += r.time()
		source := r.source()
		if flags&isLog != 0 {
			l := telemetry.Log{Trace: trace, Span: id, Time: at, Source: source, Severity: telemetry.Severity(r.fixed(1)[0]), Body: r.text()}
			if share == Whole || share.Holds(LogKey(&l)) {
				b.Logs = append(b.Logs, l)
			}
			continue
		}
		s := telemetry.Span{
			Trace: trace, ID: id, Start: at, Source: source, Failed: flags&failed != 0,
			Parent: r.spanID(), End: at + r.time(), Kind: telemetry.SpanKind(r.fixed(1)[0]), Status: uint16(r.number()),
			Name: r.string(), Message: r.string(), Attributes: r.attributes(),
		}
		if held {
			b.Spans = append(b.Spans, s)
		}
	}
	if r.failed {
		return fmt.Errorf("%w: malformed block", record.ErrDamaged)
	}
	return nil
}

// A reader gives zeros once it has failed, so that only its end needs a check.
type reader struct {
	data    []byte
	failed  bool
	strings []string
	sources []*telemetry.Source
	labels  []telemetry.Labels
}

var zeros [16]byte

func (r *reader) fail() { r.data, r.failed = nil, true }

func (r *reader) fixed(n int) []byte {
	if len(r.data) < n {
		r.fail()
		return zeros[:n]
	}
	field := r.data[:n]
	r.data = r.data[n:]
	return field
}

func (r *reader) spanID() telemetry.SpanID {
	return telemetry.SpanID(binary.LittleEndian.Uint64(r.fixed(8)))
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *reader) time() telemetry.Time {
	n := r.number()
	return telemetry.Time(n>>1) ^ -telemetry.Time(n&1)
}

// upTo reads a number that may not exceed limit.
func (r *reader) upTo(limit int) int {
	n := r.number()
	if n > uint64(limit) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) text() string {
	n := r.upTo(len(r.data))
	if n > len(r.data) {
		r.fail()
		return ""
	}
	return string(r.fixed(n))
}

func (r *reader) string() string {
	n := r.upTo(len(r.strings))
	if n == len(r.strings) {
		r.strings = append(r.strings, r.text())
	}
	return r.strings[n]
}

func (r *reader) source() *telemetry.Source {
	n := r.upTo(len(r.sources))
	if n == len(r.sources) {
		source := new(telemetry.Source)
		for _, field := range sourceFields(source) {
			*field = r.string()
		}
		r.sources = append(r.sources, source)
	}
	return r.sources[n]
}

func (r *reader) attributes() telemetry.Labels {
	n := r.upTo(len(r.labels))
	if n == len(r.labels) {
		labels := make(telemetry.Labels, r.upTo(len(r.data)/2))
		for i := range labels {
			labels[i] = telemetry.Label{Key: r.string(), Value: r.string()}
		}
		r.labels = append(r.labels, labels)
	}
	return r.labels[n]
}
