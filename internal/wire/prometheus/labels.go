// Package prometheus reads remote write requests and query results.
package prometheus

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// Labels scrubs and sorts a label set. An empty value is the same as no label.
func Labels(set map[string]string) telemetry.Labels {
	labels := make(telemetry.Labels, 0, len(set))
	for key, value := range set {
		labels = appendLabel(labels, key, value)
	}
	return sorted(labels)
}

func appendLabel(labels telemetry.Labels, key, value string) telemetry.Labels {
	if value == "" {
		return labels
	}
	return append(labels, telemetry.Label{Key: scrub.Name(key), Value: scrub.Label(key, value)})
}

func sorted(labels telemetry.Labels) telemetry.Labels {
	slices.SortFunc(labels, func(a, b telemetry.Label) int { return cmp.Compare(a.Key, b.Key) })
	return labels
}

// The labels that can fill each field of a Source, the best first. Where a scrape overwrote a label, the exported
// one names what the metric is about, and the plain one only the exporter.
var (
	serviceKeys = []string{
		"kn_service_name", "service_name", "workload", "deployment", "statefulset", "daemonset",
		"exported_service", "service", "app_kubernetes_io_name", "app",
	}
	namespaceKeys = []string{"k8s_namespace_name", "namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"}
	revisionKeys  = []string{"kn_revision_name", "revision_name"}
	podKeys       = []string{"k8s_pod_name", "pod_name", "exported_pod", "pod", "kubernetes_pod_name"}
	containerKeys = []string{"k8s_container_name", "container_name", "exported_container", "container"}
	nodeKeys      = []string{"k8s_node_name", "node"}
)

// split takes what labels say about their subject out of a copy of them.
func split(labels telemetry.Labels) (name string, source telemetry.Source, rest telemetry.Labels) {
	rest = slices.Clone(labels)
	take := func(keys ...string) string {
		for _, key := range keys {
			if i := slices.IndexFunc(rest, func(l telemetry.Label) bool { return l.Key == key }); i >= 0 {
				value := rest[i].Value
				rest = slices.Delete(rest, i, i+1)
				return value
			}
		}
		return ""
	}
	name = take("__name__")
	source = telemetry.Source{
		Service: take(serviceKeys...), Namespace: take(namespaceKeys...), Revision: take(revisionKeys...),
		Pod: take(podKeys...), Container: take(containerKeys...), Node: take(nodeKeys...),
	}
	if source.Service == "" && source.Pod == "" { // with a pod, the job is often only the kubelet that measured it
		source.Service = take("job")
	}
	if source.Service == "" && labels.Get("alertname") != "" { // an alert needs a service, and a pod's name does not last
		source.Service = cmp.Or(source.Container, labels.Get("job"))
	}
	return name, source, rest
}

// alertsMetric is 1 for as long as an alert is pending or firing.
const alertsMetric = "ALERTS"

// Alert names an alert by its labels, so that a webhook and the ALERTS series agree. It has no times yet.
func Alert(labels telemetry.Labels) telemetry.Alert {
	_, source, _ := split(labels)
	return telemetry.Alert{
		Name:     labels.Get("alertname"),
		Service:  source.Workload(),
		Instance: cmp.Or(source.Pod, labels.Get("instance"), source.Node),
	}
}

// A builder gathers series into a batch.
type builder struct {
	batch   *telemetry.Batch
	sources map[telemetry.Source]*telemetry.Source
}

func newBuilder() builder {
	return builder{&telemetry.Batch{Points: map[string]int{}}, map[telemetry.Source]*telemetry.Source{}}
}

// add keeps the finite samples of a series.
func (b builder) add(labels telemetry.Labels, suffix string, samples []telemetry.Sample) {
	name, source, rest := split(labels)
	name = cmp.Or(name, "query") // PromQL's functions drop the name
	if suffix != "_sum" {
		b.batch.Points[name] += len(samples)
	}
	samples = slices.DeleteFunc(samples, func(s telemetry.Sample) bool { return math.IsNaN(s.Value) || math.IsInf(s.Value, 0) })
	if len(samples) == 0 {
		return
	}
	shared := b.sources[source]
	if shared == nil {
		shared = new(source)
		b.sources[source] = shared
	}
	name += suffix
	b.batch.Series = append(b.batch.Series, telemetry.Series{Name: name, Source: shared, Labels: rest, Kind: kindOf(name), Samples: samples})
}

// kindOf goes by Prometheus's naming convention, since version 1 of remote write and query results carry no type.
func kindOf(name string) telemetry.SeriesKind {
	if strings.Contains(name, ":") { // a recording rule, which as a rule has taken the rate
		return telemetry.Gauge
	}
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "total", "sum", "count", "bucket":
		return telemetry.Cumulative
	}
	return telemetry.Gauge
}

// milliseconds converts a time. It is zero outside the years 1970 to 2262.
func milliseconds(ms int64) telemetry.Time {
	if ms < 0 || ms > math.MaxInt64/1_000_000 {
		return 0
	}
	return telemetry.Time(ms * 1_000_000)
}
