package otlp

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// kept lists the span attributes that analysis reads, in sorted order, each followed by its older spellings.
// All others are dropped. It holds 64 at most.
var kept = [...][]string{
	{"cloudevents.source", "cloudevents.event_source"},
	{"cloudevents.type", "cloudevents.event_type"},
	{"db.namespace", "db.name"},
	{"db.operation.name", "db.operation"},
	{"db.system.name", "db.system"},
	{"epicenter.stage"},
	{"error.type"},
	{"faas.coldstart"},
	{"http.request.method", "http.method"},
	{"http.route"},
	{"k8s.namespace.name"},
	{"kn.broker.name"},
	{"kn.broker.namespace"},
	{"kn.channel.name"},
	{"kn.channel.namespace"},
	{"kn.configuration.name"},
	{"kn.revision.name"},
	{"kn.route.name"},
	{"kn.route.tag"},
	{"kn.service.name"},
	{"kn.trigger.name"},
	{"kn.trigger.namespace"},
	{"knativebrokerttl", "cloudevents.knativebrokerttl"},
	{"messaging.destination.name", "messaging.destination"},
	{"messaging.system"},
	{"peer.service", "service.peer.name"},
	{"rpc.grpc.status_code"},
	{"rpc.method"},
	{"rpc.service"},
	{"rpc.system", "rpc.system.name"},
	{"server.address", "net.peer.name", "net.host.name", "http.host", "peer.hostname"},
	{"server.port", "net.host.port"},
	{"url.path", "http.target", "http.path"},
}

// A rule says what becomes of an attribute.
type rule struct {
	key    string
	slot   uint8 // its place in kept
	older  bool  // it gives way to the current spelling
	status bool  // it is the HTTP status
	url    bool  // it gives a host and a path
}

var rulesByLength = func() (byLength [32][]*rule) {
	rules := []*rule{
		{key: "http.response.status_code", status: true}, {key: "http.status_code", status: true},
		{key: "url.full", url: true}, {key: "http.url", url: true},
	}
	for slot, keys := range kept {
		for i, key := range keys {
			rules = append(rules, &rule{key: key, slot: uint8(slot), older: i > 0})
		}
	}
	for _, r := range rules {
		byLength[len(r.key)] = append(byLength[len(r.key)], r)
	}
	return byLength
}()

// ruleFor returns nil for an attribute that is dropped. Few keys have the same length, so this is quicker than hashing.
func ruleFor(key string) *rule {
	if len(key) < len(rulesByLength) {
		for _, r := range rulesByLength[len(key)] {
			if r.key == key {
				return r
			}
		}
	}
	return nil
}

var (
	hostSlot, pathSlot = ruleFor("server.address").slot, ruleFor("url.path").slot
	seed               = maphash.MakeSeed()
)

// An attributeReader cuts spans' attributes down to those that are kept. Spans of one operation mostly have the
// same, so it remembers recent results: they are then scrubbed once, and shared. Results are copies,
// which keep no larger string alive.
type attributeReader struct {
	values  [len(kept)]string
	present uint64 // a bit for each slot of values that the current span filled
	status  uint16
	labels  [64]telemetry.Labels
	names   [64]string
}

func (r *attributeReader) read(attributes pcommon.Map) (_ telemetry.Labels, status uint16) {
	for key, value := range attributes.All() {
		if rule := ruleFor(key); rule != nil {
			r.add(rule, value.AsString())
		}
	}
	return r.take()
}

func (r *attributeReader) add(rule *rule, value string) {
	switch {
	case rule.status:
		if code, err := strconv.Atoi(value); err == nil && code >= 100 && code <= 599 {
			r.status = uint16(code)
		}
	case rule.url:
		host, path := splitURL(value)
		r.set(hostSlot, host, true)
		r.set(pathSlot, path, true)
	case rule.slot == pathSlot:
		_, path := splitURL(value)
		r.set(pathSlot, path, rule.older)
	default:
		r.set(rule.slot, value, rule.older)
	}
}

// take returns what was added for a span, and gets ready for the next.
func (r *attributeReader) take() (labels telemetry.Labels, status uint16) {
	if r.present != 0 {
		labels = r.share()
	}
	status, r.status, r.present = r.status, 0, 0
	return labels, status
}

func (r *attributeReader) set(slot uint8, value string, older bool) {
	if value != "" && (!older || r.present&(1<<slot) == 0) {
		r.values[slot] = value
		r.present |= 1 << slot
	}
}

func (r *attributeReader) share() telemetry.Labels {
	var room [len(kept)]telemetry.Label
	labels, hash := room[:0], r.present
	for rest := r.present; rest != 0; rest &= rest - 1 {
		slot := bits.TrailingZeros64(rest)
		labels = append(labels, telemetry.Label{Key: kept[slot][0], Value: r.values[slot]})
		hash = 31*hash + maphash.String(seed, r.values[slot])
	}
	recent := &r.labels[hash%uint64(len(r.labels))]
	if !slices.Equal(*recent, labels) {
		*recent = make(telemetry.Labels, len(labels))
		for i, l := range labels {
			(*recent)[i] = telemetry.Label{Key: l.Key, Value: strings.Clone(scrub.Name(l.Value))}
		}
	}
	return *recent
}

// name returns a span's name, without the query of a URL in it.
func (r *attributeReader) name(name string) string {
	recent := &r.names[maphash.String(seed, name)%uint64(len(r.names))]
	if *recent != name {
		if before, query, ok := strings.Cut(name, "?"); ok && strings.Contains(before, "/") && strings.Contains(query, "=") {
			name = before
		}
		*recent = strings.Clone(scrub.Name(name))
	}
	return *recent
}

// splitURL returns the host and path of a URL, or of a path alone. Unlike net/url, it allocates nothing.
func splitURL(url string) (host, path string) {
	url, _, _ = strings.Cut(url, "?")
	url, _, _ = strings.Cut(url, "#")
	_, host, absolute := strings.Cut(url, "://")
	if !absolute || url[0] == '/' {
		return "", url
	}
	if i := strings.IndexByte(host, '/'); i >= 0 {
		host, path = host[:i], host[i:]
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host = host[:i]
	}
	return strings.Trim(host, "[]"), path
}
