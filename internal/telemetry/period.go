package telemetry

// Period returns the first and last time of the batch's requests, metrics and history, or zeros if it has none.
func (b *Batch) Period() (from, to Time) {
	see := func(times ...Time) {
		for _, t := range times {
			if t != 0 && (from == 0 || t < from) {
				from = t
			}
			to = max(to, t)
		}
	}
	for i := range b.Spans {
		see(b.Spans[i].Start, b.Spans[i].End)
	}
	for i := range b.Logs {
		see(b.Logs[i].Time)
	}
	for _, series := range b.Series {
		for _, sample := range series.Samples {
			see(sample.Time)
		}
	}
	for _, alert := range b.Alerts {
		see(alert.Start, alert.End)
	}
	for _, intervals := range [][]Interval{b.Outages, b.Faults} {
		for _, interval := range intervals {
			see(interval.Start, interval.End)
		}
	}
	return from, to
}
