package telemetry

// SeriesKind says how the samples of a series relate to each other.
type SeriesKind uint8

// The kinds of series.
const (
	Gauge      SeriesKind = iota // each sample stands alone
	Cumulative                   // a running total, which may restart from zero
	Delta                        // the increase since the sample before
)

// A Series is some samples of one metric. A batch may hold several pieces of the same series.
// A histogram or summary is two series, NAME_sum and NAME_count.
type Series struct {
	Name    string
	Source  *Source // never nil: what the metric is about
	Labels  Labels  // those that Source does not hold
	Kind    SeriesKind
	Samples []Sample
}

// A Sample is a finite value at a time.
type Sample struct {
	Time  Time
	Value float64
}
