package outage

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/epicenter-dev/epicenter/internal/forecast"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// bands hold the usual range of each metric of each service. A metric outside its band counts as an alert.
type bands map[string][2]float64

// metricName leaves out which instance was measured, since instances come and go.
func metricName(s telemetry.Series) string {
	var labels []string
	for _, l := range s.Labels {
		if l.Key != "instance" {
			labels = append(labels, l.Key+"="+l.Value)
		}
	}
	if len(labels) == 0 {
		return s.Name
	}
	return s.Name + "{" + strings.Join(labels, ",") + "}"
}

func bandKey(s telemetry.Series) string { return signalName(metricName(s), s.Source.Workload()) }

// learnBands spans four robust standard deviations around each median, and at least nine readings in ten.
func learnBands(h *History) bands {
	const minReadings, sigmas, madToSigma, floor = 24, 4, 1.4826, 0.05
	groups := map[string][]*telemetry.Series{}
	for _, s := range h.Metrics {
		if s.Name != alertsSeries {
			groups[bandKey(*s)] = append(groups[bandKey(*s)], s)
		}
	}
	b := bands{}
	var values []float64
	for key, group := range groups {
		values = values[:0]
		for _, s := range group {
			for _, x := range forecast.Readings(*s, h.Step) {
				values = append(values, x)
			}
		}
		n := len(values)
		if n < minReadings {
			continue
		}
		slices.Sort(values)
		median := values[n/2]
		width := max(sigmas*madToSigma*(values[n*3/4]-values[n/4])/2, floor*math.Abs(median))
		b[key] = [2]float64{min(median-width, values[n/20]), max(median+width, values[n-1-n/20])}
	}
	return b
}

// alerts returns an alert for each run of readings outside a band.
func (b bands) alerts(h *History) (alerts []telemetry.Alert) {
	for _, s := range h.Metrics {
		if band, ok := b[bandKey(*s)]; ok {
			low, high := metricName(*s)+" low", metricName(*s)+" high"
			alerts = appendRuns(alerts, *s, h.Step, func(x float64) string {
				switch {
				case x < band[0]:
					return low
				case x > band[1]:
					return high
				}
				return ""
			})
		}
	}
	return alerts
}

// appendRuns appends an alert for each unbroken run of readings that are given the same name, other than "".
func appendRuns(alerts []telemetry.Alert, s telemetry.Series, step time.Duration, name func(float64) string) []telemetry.Alert {
	first := len(alerts)
	a := telemetry.Alert{
		Service:  telemetry.Workload(s.Source.Namespace, cmp.Or(s.Source.Service, s.Source.Container, s.Labels.Get("job"))),
		Instance: cmp.Or(s.Source.Pod, s.Labels.Get("instance"), s.Source.Node),
	}
	for t, x := range forecast.Readings(s, step) {
		a.Name, a.Start, a.End = name(x), t, t.Add(step)
		if last := len(alerts) - 1; last >= first && alerts[last].End == t && alerts[last].Name == a.Name {
			alerts[last].End = a.End
		} else if a.Name != "" {
			alerts = append(alerts, a)
		}
	}
	return alerts
}
