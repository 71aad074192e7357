package tape

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/epicenter-dev/epicenter/lab/internal/mark"
)

// A sample is one value of one of cAdvisor's metrics.
type sample struct {
	metric, service, pod, container string
	time                            time.Time
	value                           float64
}

var sampleLine = regexp.MustCompile(`^(container_(?:cpu_usage_seconds_total|cpu_cfs_(?:throttled_)?periods_total|memory_working_set_bytes))` +
	`\{container="([^"]+)".*,namespace="([^"]+)",pod="([^"]+)"\} (\S+) (\d+)$`)

// Scrape reads the kubelet's container metrics every few seconds, until ctx ends.
func (d *Deck) Scrape(ctx context.Context, get func(context.Context, string) (io.ReadCloser, error)) error {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Second) {
		body, err := get(ctx, "/api/v1/nodes/lab/proxy/metrics/cadvisor")
		if err != nil {
			return err
		}
		d.addSamples(body)
		_ = body.Close()
	}
	return nil
}

func (d *Deck) addSamples(exposition io.Reader) {
	for lines := bufio.NewScanner(exposition); lines.Scan(); {
		m := sampleLine.FindStringSubmatch(lines.Text())
		if m == nil {
			continue
		}
		value, _ := strconv.ParseFloat(m[5], 64) // the kubelet wrote it
		millis, _ := strconv.ParseInt(m[6], 10, 64)
		d.with(mark.Of(m[3]), func(t *Tape) {
			for _, o := range t.objects {
				if o.Kind == "Pod" && o.Metadata.Name == m[4] {
					t.samples = append(t.samples, sample{m[1], o.service(), m[4], m[2], time.UnixMilli(millis), value})
				}
			}
		})
	}
}

// metricsOf gives each container the resource that the Collector's Kubernetes processor would.
func (t *Tape) metricsOf(p Period) (lines []byte) {
	samples := slices.DeleteFunc(slices.Clone(t.samples), func(s sample) bool { return !p.has(s.time) })
	for container := range runs(samples, func(s sample) string { return s.pod + "/" + s.container }) {
		metrics := pmetric.NewMetrics()
		resource := metrics.ResourceMetrics().AppendEmpty()
		attributes := resource.Resource().Attributes()
		attributes.PutStr("service.name", container[0].service)
		attributes.PutStr("k8s.namespace.name", t.namespace)
		attributes.PutStr("k8s.pod.name", container[0].pod)
		attributes.PutStr("k8s.container.name", container[0].container)
		scope := resource.ScopeMetrics().AppendEmpty()
		for series := range runs(container, func(s sample) string { return s.metric }) {
			points := newMetric(scope.Metrics().AppendEmpty(), series[0].metric)
			for _, s := range slices.Compact(series) { // a scrape may come before cAdvisor's next reading
				point := points.AppendEmpty()
				point.SetTimestamp(pcommon.NewTimestampFromTime(s.time))
				point.SetDoubleValue(s.value)
			}
		}
		text, _ := new(pmetric.JSONMarshaler).MarshalMetrics(metrics) // it cannot fail
		lines = append(append(lines, text...), '\n')
	}
	return lines
}

func newMetric(metric pmetric.Metric, name string) pmetric.NumberDataPointSlice {
	metric.SetName(name)
	if !strings.HasSuffix(name, "_total") {
		return metric.SetEmptyGauge().DataPoints()
	}
	sum := metric.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	return sum.DataPoints()
}
