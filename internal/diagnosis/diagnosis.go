// Package diagnosis joins the verdicts of rules with the ranking of baselines and the network into one report.
package diagnosis

import (
	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/incident"
	"github.com/epicenter-dev/epicenter/internal/lifecycle"
	"github.com/epicenter-dev/epicenter/internal/rootcause"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// A Summary is what Conclude needs to know of some spans, logs and metrics. Its zero value is empty.
type Summary struct{ Measured rootcause.Summary }

// Summarize measures the spans, logs and metrics of b, which holds whole traces. The model and platform may be nil.
func Summarize(m *rootcause.Model, b *telemetry.Batch, platform *lifecycle.State) *Summary {
	s := new(Summary)
	s.Measured.Merge(rootcause.Summarize(m, platform.Attach(callgraph.Build(b.Spans, b.Logs)), callgraph.Loose(b.Logs), b.Series))
	return s
}

// Merge adds other to s.
func (s *Summary) Merge(other *Summary) { s.Measured.Merge(&other.Measured) }

// Conclude says what is wrong at now.
func Conclude(m *rootcause.Model, s *Summary, _ *lifecycle.State, _ telemetry.Time) incident.Report {
	r := rootcause.Rank(m, &s.Measured)
	return incident.Report{Incidents: r.Incidents, Causes: r.Causes}
}

// Pending reports whether time alone could change what Conclude says of the platform, as when a pod is within a grace period.
func Pending(*lifecycle.State, telemetry.Time) bool { return false }

// Of diagnoses a batch that holds all the input, as it stood at its last record.
func Of(m *rootcause.Model, b *telemetry.Batch) incident.Report {
	platform := new(lifecycle.State)
	platform.Apply(b)
	return Conclude(m, Summarize(m, b, platform), platform, platform.Latest())
}
