package otlp

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// ScanTraces is the fast path for traces in JSON as the Collector and the SDKs write it. It builds no pdata, and
// needs no check of the syntax first. It reports false for anything else, damage included, which is then left to
// pdata. FuzzScanTraces holds the two equal.
func ScanTraces(body []byte) (*telemetry.Batch, bool) {
	if !strings.Contains(string(body[:min(len(body), 32)]), `"resourceSpans"`) {
		return nil, false
	}
	s := traceScanner{scanner: scanner{text: string(body)}, sources: sources{}}
	s.spans = make([]telemetry.Span, 0, min(strings.Count(s.text, "UnixNano")/2, len(body)/128))
	for s.open('{'); s.more('}'); {
		s.require(s.key() == "resourceSpans")
		for s.open('['); s.more(']'); {
			s.resourceSpans()
		}
	}
	if s.peek(); s.failed || s.at < len(s.text) {
		return nil, false
	}
	return &telemetry.Batch{Spans: s.spans}, true
}

type traceScanner struct {
	scanner
	sources    sources
	attributes attributeReader
	spans      []telemetry.Span
}

func (s *traceScanner) resourceSpans() {
	var names resourceNames
	first := len(s.spans)
	for s.open('{'); s.more('}'); {
		switch key := s.key(); key {
		case "resource":
			s.each("attributes", func() {
				if key := s.attributeKey(); names.field(key) != nil {
					*names.field(key) = strings.Clone(scrub.Name(s.attributeValue(true)))
				} else {
					s.skipAttributeValue()
				}
			})
		case "scopeSpans":
			for s.open('['); s.more(']'); {
				s.each("spans", s.span)
			}
		default:
			s.skipMember(key)
		}
	}
	source := s.sources.named(names)
	for i := range s.spans[first:] {
		s.spans[first+i].Source = source
	}
}

// each calls element for those of the next object's list of that name, and passes over its other members.
func (s *traceScanner) each(list string, element func()) {
	for s.open('{'); s.more('}'); {
		if key := s.key(); key != list {
			s.skipMember(key)
			continue
		}
		for s.open('['); s.more(']'); {
			element()
		}
	}
}

// skipMember passes over a value that is not needed. pdata also takes names in snake_case, and one from before scopes.
func (s *traceScanner) skipMember(key string) {
	s.require(!strings.Contains(key, "_") && !strings.HasSuffix(key, "Spans"))
	s.skip(0)
}

func (s *traceScanner) span() {
	var span telemetry.Span
	var thrown string
	for s.open('{'); s.more('}'); {
		switch key := s.key(); key {
		case "traceId":
			s.id(span.Trace[:])
		case "spanId":
			span.ID = s.spanID()
		case "parentSpanId":
			span.Parent = s.spanID()
		case "name":
			span.Name = s.attributes.name(s.string())
		case "kind":
			span.Kind = telemetry.SpanKind(s.natural(uint64(telemetry.Consumer)))
		case "startTimeUnixNano":
			span.Start = telemetry.Time(s.natural(1<<63 - 1))
		case "endTimeUnixNano":
			span.End = telemetry.Time(s.natural(1<<63 - 1))
		case "attributes":
			span.Attributes, span.Status = s.spanAttributes()
		case "status":
			span.Failed, span.Message = s.status()
		case "events":
			for s.open('['); s.more(']'); {
				s.event(&thrown)
			}
		default:
			s.skipMember(key)
		}
	}
	s.require(span.Trace != telemetry.TraceID{} && span.ID != 0 && span.Start != 0)
	if span.Message = cmp.Or(span.Message, thrown); span.Message != "" {
		span.Message = strings.Clone(span.Message)
	}
	finish(&span)
	s.spans = append(s.spans, span)
}

func (s *traceScanner) id(id []byte) {
	if text := s.string(); text != "" {
		if s.require(len(text) == 2*len(id)); !s.failed {
			_, err := hex.Decode(id, []byte(text))
			s.require(err == nil)
		}
	}
}

func (s *traceScanner) spanID() telemetry.SpanID {
	var id [8]byte
	s.id(id[:])
	return telemetry.SpanID(binary.BigEndian.Uint64(id[:]))
}

func (s *traceScanner) status() (failed bool, message string) {
	const statusError = 2
	for s.open('{'); s.more('}'); {
		switch key := s.key(); key {
		case "code":
			failed = s.natural(statusError) == statusError
		case "message":
			message = s.string()
		default:
			s.skipMember(key)
		}
	}
	return failed, message
}

// event describes the event in thrown, if it is an exception.
func (s *traceScanner) event(thrown *string) {
	var name, kind, message string
	for s.open('{'); s.more('}'); {
		switch key := s.key(); key {
		case "name":
			name = s.string()
		case "attributes":
			for s.open('['); s.more(']'); {
				switch s.attributeKey() {
				case "exception.type":
					kind = s.attributeValue(true)
				case "exception.message":
					message = s.attributeValue(true)
				default:
					s.skipAttributeValue()
				}
			}
		default:
			s.skipMember(key)
		}
	}
	if name == "exception" {
		*thrown = describe(kind, message)
	}
}

func (s *traceScanner) spanAttributes() (telemetry.Labels, uint16) {
	for s.open('['); s.more(']'); {
		if rule := ruleFor(s.attributeKey()); rule != nil {
			s.attributes.add(rule, s.attributeValue(false))
		} else {
			s.skipAttributeValue()
		}
	}
	return s.attributes.take()
}

// attributeKey reads an attribute up to its value.
func (s *traceScanner) attributeKey() string {
	s.open('{')
	s.require(s.more('}') && s.key() == "key")
	key := s.string()
	s.require(s.more('}') && s.key() == "value")
	return key
}

// attributeValue reads the rest of an attribute, which must be a string or, unless only that will do, a natural number.
func (s *traceScanner) attributeValue(stringOnly bool) (text string) {
	s.open('{')
	s.require(s.more('}'))
	switch key := s.key(); {
	case key == "stringValue":
		text = s.string()
	case key == "boolValue" && !stringOnly:
		text = s.literal()
		s.require(text == "true" || text == "false")
	default:
		s.require(key == "intValue" && !stringOnly)
		text = strconv.FormatUint(s.natural(1<<63-1), 10)
	}
	s.require(!s.more('}')) // the value's end
	s.require(!s.more('}')) // the attribute's
	return text
}

func (s *traceScanner) skipAttributeValue() {
	s.skip(0)
	s.require(!s.more('}'))
}
