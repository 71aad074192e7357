package otlp

import (
	"encoding/binary"
	"strconv"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// scanProtoTraces is ScanTraces for protobuf. Most of a real span is attributes that are not kept, and it passes over
// them where pdata would allocate each. It reports false for anything but what SDKs and the Collector write, which is
// then left to pdata. FuzzScanProtoTraces holds the two equal.
func scanProtoTraces(body []byte) (*telemetry.Batch, bool) {
	// The body is not copied, so whatever is kept of it is cloned.
	s := protoScanner{text: unsafe.String(unsafe.SliceData(body), len(body)), sources: sources{}}
	const smallestSpan = 40
	s.spans = make([]telemetry.Span, 0, min(countMessages(body), len(body)/smallestSpan))
	for request := (message{0, len(body)}); s.next(&request); {
		if s.tag == 1<<3|lengthDelimited {
			s.resourceSpans(s.value)
		} else {
			s.failed = true
		}
	}
	return &telemetry.Batch{Spans: s.spans}, !s.failed
}

// A tag is a field's number, shifted by three, with one of these.
const (
	varint          = uint64(protowire.VarintType)
	fixed64         = uint64(protowire.Fixed64Type)
	lengthDelimited = uint64(protowire.BytesType)
	fixed32         = uint64(protowire.Fixed32Type)
)

// A message is the unread part of one, as offsets.
type message struct{ at, end int }

type protoScanner struct {
	text   string
	failed bool

	// The field that next has read: a number, or where its bytes lie.
	tag, number uint64
	value       message

	sources    sources
	attributes attributeReader
	spans      []telemetry.Span
}

func (s *protoScanner) varint(m *message) (n uint64) {
	for shift := 0; m.at < m.end && shift < 64; shift += 7 {
		b := s.text[m.at]
		if m.at, n = m.at+1, n|uint64(b&0x7f)<<shift; b < 0x80 {
			return n
		}
	}
	s.failed = true
	return 0
}

// next reads a message's next field, and reports false at its end or on damage.
func (s *protoScanner) next(m *message) bool {
	if m.at >= m.end || s.failed {
		return false
	}
	// Nearly every field is a short string or message, with a byte each for its tag and its length.
	if rest := s.text[m.at:m.end]; len(rest) > 1 && rest[0]&0x87 == byte(lengthDelimited) && rest[1] < 0x80 && int(rest[1])+2 <= len(rest) {
		s.tag, s.value = uint64(rest[0]), message{m.at + 2, m.at + 2 + int(rest[1])}
		m.at = s.value.end
		return true
	}
	var size uint64
	switch s.tag = s.varint(m); s.tag & 7 {
	case varint:
		s.number = s.varint(m)
	case lengthDelimited:
		size = s.varint(m)
	case fixed64:
		size = 8
	case fixed32:
		size = 4
	default:
		s.failed = true
	}
	if s.failed = s.failed || size > uint64(m.end-m.at); s.failed {
		return false
	}
	s.value = message{m.at, m.at + int(size)}
	m.at = s.value.end
	return true
}

func (s *protoScanner) bytes() string { return s.text[s.value.at:s.value.end] }

// id returns the field, which must be of a size or, as an absent parent is, empty.
func (s *protoScanner) id(size int) (id [16]byte) {
	s.failed = s.failed || copy(id[:], s.bytes()) != 0 && len(s.bytes()) != size
	return id
}

func (s *protoScanner) spanID() telemetry.SpanID {
	id := s.id(8)
	return telemetry.SpanID(binary.BigEndian.Uint64(id[:]))
}

func (s *protoScanner) time() telemetry.Time {
	bytes := s.id(8)
	return max(0, telemetry.Time(binary.LittleEndian.Uint64(bytes[:])))
}

// attribute splits a KeyValue. The Collector writes the value first.
func (s *protoScanner) attribute(m message) (key string, value message) {
	for s.next(&m) {
		switch s.tag {
		case 1<<3 | lengthDelimited:
			key = s.bytes()
		case 2<<3 | lengthDelimited:
			value = s.value
		}
	}
	return key, value
}

// attributeValue reads an AnyValue that is a string or, if others will do, an integer or a boolean.
func (s *protoScanner) attributeValue(value message, others bool) string {
	if s.next(&value) && value.at == value.end {
		switch {
		case s.tag == 1<<3|lengthDelimited:
			return s.bytes()
		case s.tag == 2<<3|varint && others:
			return strconv.FormatBool(s.number != 0)
		case s.tag == 3<<3|varint && others:
			return strconv.FormatInt(int64(s.number), 10)
		}
	}
	s.failed = true
	return ""
}

func (s *protoScanner) resourceSpans(m message) {
	var names resourceNames
	first := len(s.spans)
	for s.next(&m) {
		switch s.tag {
		case 1<<3 | lengthDelimited: // resource
			for resource := s.value; s.next(&resource); {
				if s.tag != 1<<3|lengthDelimited {
					continue
				}
				if key, value := s.attribute(s.value); names.field(key) != nil {
					*names.field(key) = strings.Clone(scrub.Name(s.attributeValue(value, false)))
				}
			}
		case 2<<3 | lengthDelimited: // scope_spans
			for scope := s.value; s.next(&scope); {
				if s.tag == 2<<3|lengthDelimited {
					s.span(s.value)
				}
			}
		case 3<<3 | lengthDelimited: // schema_url
		default:
			s.failed = true
		}
	}
	source := s.sources.named(names)
	for i := first; i < len(s.spans); i++ {
		s.spans[i].Source = source
	}
}

func (s *protoScanner) span(m message) {
	s.spans = append(s.spans, telemetry.Span{})
	span, exception := &s.spans[len(s.spans)-1], ""
	for s.next(&m) {
		switch s.tag {
		case 1<<3 | lengthDelimited:
			span.Trace = s.id(16)
		case 2<<3 | lengthDelimited:
			span.ID = s.spanID()
		case 4<<3 | lengthDelimited:
			span.Parent = s.spanID()
		case 5<<3 | lengthDelimited:
			span.Name = s.attributes.name(s.bytes())
		case 6<<3 | varint:
			span.Kind, s.failed = telemetry.SpanKind(s.number), s.number > uint64(telemetry.Consumer)
		case 7<<3 | fixed64:
			span.Start = s.time()
		case 8<<3 | fixed64:
			span.End = s.time()
		case 9<<3 | lengthDelimited:
			key, value := s.attribute(s.value)
			if rule := ruleFor(key); rule != nil {
				s.attributes.add(rule, s.attributeValue(value, true))
			}
		case 11<<3 | lengthDelimited:
			exception = s.event(s.value, exception)
		case 15<<3 | lengthDelimited:
			s.status(s.value, span)
		}
	}
	if span.Message == "" {
		span.Message = exception
	}
	span.Message = strings.Clone(span.Message)
	span.Attributes, span.Status = s.attributes.take()
	finish(span)
	s.failed = s.failed || span.Trace == telemetry.TraceID{} || span.ID == 0 || span.Start == 0
}

func (s *protoScanner) status(m message, span *telemetry.Span) {
	const statusError = 2
	for s.next(&m) {
		switch s.tag {
		case 2<<3 | lengthDelimited:
			span.Message = s.bytes()
		case 3<<3 | varint:
			span.Failed = int32(s.number) == statusError
		}
	}
}

// event describes an exception, and returns the earlier one for any other event.
func (s *protoScanner) event(m message, earlier string) string {
	var name string
	found := map[string]string{}
	for s.next(&m) {
		switch s.tag {
		case 2<<3 | lengthDelimited:
			name = s.bytes()
		case 3<<3 | lengthDelimited:
			key, value := s.attribute(s.value)
			if _, repeat := found[key]; !repeat && (key == "exception.type" || key == "exception.message") {
				found[key] = s.attributeValue(value, false)
			}
		}
	}
	if name != "exception" {
		return earlier
	}
	return describe(found["exception.type"], found["exception.message"])
}
