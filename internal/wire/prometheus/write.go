package prometheus

import (
	"errors"
	"fmt"
	"math"
	"mime"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

const (
	// MaxWriteBytes bounds a remote write request, after decompression.
	MaxWriteBytes = 64 << 20
	// maxFields bounds its memory, since a field of two bytes can become a series. A sample with ten labels has 34.
	maxFields = 1 << 21
)

// Errors that a server answers with a status of their own: 415 and 413.
var (
	ErrVersion  = errors.New("remote write takes application/x-protobuf, as prometheus.WriteRequest or io.prometheus.write.v2.Request")
	ErrTooLarge = fmt.Errorf("the remote write request has over %d MiB when decompressed, or over %d fields: lower max_samples_per_send", MaxWriteBytes>>20, maxFields)
)

var errMalformed = errors.New("the remote write request is not well-formed protobuf")

// Written counts what a request delivered, for the X-Prometheus-Remote-Write-*-Written headers that version 2 requires.
// No exemplars are kept.
type Written struct{ Samples, Histograms int }

// DecodeWrite reads a remote write request as it was sent, compressed with Snappy. The content type selects version 1
// or 2; an empty one means 1. Stale markers and other NaNs count as written, and give no sample.
// The exception is ALERTS, where the marker is the only sign that an alert ended: it becomes a sample of zero.
func DecodeWrite(contentType string, body []byte) (*telemetry.Batch, Written, error) {
	d := writeDecoder{builder: newBuilder()}
	if contentType != "" {
		media, parameters, err := mime.ParseMediaType(contentType)
		proto := parameters["proto"]
		d.v2 = proto == "io.prometheus.write.v2.Request"
		if err != nil || media != "application/x-protobuf" || !d.v2 && proto != "" && proto != "prometheus.WriteRequest" {
			return nil, Written{}, ErrVersion
		}
	}
	if size, err := snappy.DecodedLen(body); err == nil && size > MaxWriteBytes {
		return nil, Written{}, ErrTooLarge
	}
	request, err := snappy.Decode(nil, body)
	if err != nil {
		return nil, Written{}, errors.New("the remote write request is not in Snappy's block format")
	}
	if d.request(request); d.err != nil {
		return nil, Written{}, d.err
	}
	return d.batch, d.written, nil
}

// A writeDecoder reads the few fields that matter, so that a function need not link Prometheus. The numbers are those
// of prompb/types.proto and prompb/io/prometheus/write/v2/types.proto.
type writeDecoder struct {
	builder
	v2         bool
	symbols    []string
	written    Written
	fieldsRead int
	err        error
}

func (d *writeDecoder) request(request []byte) {
	series := protowire.Number(1)
	if d.v2 {
		const symbols = 4
		series = 5
		d.fields(request, func(f field) {
			if f.number == symbols {
				d.symbols = append(d.symbols, string(f.bytes))
			}
		})
	}
	d.fields(request, func(f field) {
		if f.number == series {
			d.series(f.bytes)
		}
	})
}

func (d *writeDecoder) series(message []byte) {
	histograms := protowire.Number(4)
	if d.v2 {
		histograms = 3
	}
	var labels telemetry.Labels
	var samples, counts, sums []telemetry.Sample
	d.fields(message, func(f field) {
		switch {
		case f.number == 1 && d.v2:
			labels = d.references(labels, f.bytes)
		case f.number == 1 && len(labels) <= scrub.MaxLabels:
			labels = d.label(labels, f.bytes)
		case f.number == 2:
			samples = d.appendTimed(samples, d.sample(f.bytes))
		case f.number == histograms:
			count, sum := d.histogram(f.bytes)
			if counts = d.appendTimed(counts, count); count.Time != 0 {
				sums = append(sums, sum)
			}
		}
	})
	if len(labels) > scrub.MaxLabels {
		d.batch.Skip("remote write", scrub.TooManyLabels, len(samples)+len(counts))
		return
	}
	d.written.Samples += len(samples)
	d.written.Histograms += len(counts)
	if sorted(labels).Get("__name__") == alertsMetric {
		for i, s := range samples {
			if math.Float64bits(s.Value) == staleMarker {
				samples[i].Value = 0
			}
		}
	}
	d.add(labels, "", samples)
	if len(counts) > 0 {
		d.add(labels, "_count", counts)
		d.add(labels, "_sum", sums)
	}
}

func (d *writeDecoder) appendTimed(samples []telemetry.Sample, s telemetry.Sample) []telemetry.Sample {
	if s.Time == 0 {
		d.batch.Skip("remote write", "a sample has no time", 1)
		return samples
	}
	return append(samples, s)
}

func (d *writeDecoder) label(labels telemetry.Labels, message []byte) telemetry.Labels {
	var key, value string
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			key = string(f.bytes)
		case 2:
			value = string(f.bytes)
		}
	})
	return appendLabel(labels, key, value)
}

// references reads packed pairs of places in the symbol table.
func (d *writeDecoder) references(labels telemetry.Labels, packed []byte) telemetry.Labels {
	for len(packed) > 0 && len(labels) <= scrub.MaxLabels {
		var pair [2]string
		for i := range pair {
			place, n := protowire.ConsumeVarint(packed)
			if n < 0 || place >= uint64(len(d.symbols)) {
				d.err = errors.New("a label of the remote write request is not in its symbol table")
				return nil
			}
			pair[i], packed = d.symbols[place], packed[n:]
		}
		labels = appendLabel(labels, pair[0], pair[1])
		d.fieldsRead++
	}
	return labels
}

func (d *writeDecoder) sample(message []byte) (s telemetry.Sample) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			s.Value = math.Float64frombits(f.bits)
		case 2:
			s.Time = milliseconds(int64(f.bits))
		}
	})
	return s
}

func (d *writeDecoder) histogram(message []byte) (count, sum telemetry.Sample) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			count.Value = float64(f.bits)
		case 2:
			count.Value = math.Float64frombits(f.bits)
		case 3:
			sum.Value = math.Float64frombits(f.bits)
		case 15:
			count.Time = milliseconds(int64(f.bits))
		}
	})
	if sum.Time = count.Time; math.Float64bits(sum.Value) == staleMarker {
		count.Value = sum.Value // a histogram is marked in its sum alone
	}
	return count, sum
}

// staleMarker is the NaN that ends a series.
const staleMarker = 0x7ff0000000000002

// A field is one of a protobuf message. Its value is in bytes or in bits, as its type has it.
type field struct {
	number protowire.Number
	bytes  []byte
	bits   uint64
}

func (d *writeDecoder) fields(message []byte, visit func(field)) {
	for len(message) > 0 && d.err == nil {
		number, kind, tag := protowire.ConsumeTag(message)
		if tag < 0 {
			d.err = errMalformed
			return
		}
		f, n, value := field{number: number}, 0, message[tag:]
		switch kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(value)
		case protowire.VarintType:
			f.bits, n = protowire.ConsumeVarint(value)
		case protowire.Fixed64Type:
			f.bits, n = protowire.ConsumeFixed64(value)
		default:
			n = protowire.ConsumeFieldValue(number, kind, value)
		}
		if n < 0 {
			d.err = errMalformed
			return
		}
		if d.fieldsRead++; d.fieldsRead > maxFields {
			d.err = ErrTooLarge
			return
		}
		visit(f)
		message = value[n:]
	}
}
