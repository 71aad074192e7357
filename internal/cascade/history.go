package cascade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/epicenter-dev/epicenter/internal/forecast"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// Retention is how long a fault goes on counting towards rates and rules. A model keeps that much of its own.
const Retention = 30 * 24 * time.Hour

const maxSeries = 100_000

// A History gathers what forecasts are made from. It can be stored as CBOR.
// Pieces may come in any order and more than once: the result is the same.
type History struct {
	Step       time.Duration                          // each series keeps one sample a step
	Faults     map[onset]telemetry.Time               // their ends
	Calls      map[telemetry.Call]telemetry.Time      // when each was last seen
	Placements map[telemetry.Placement]telemetry.Time // likewise
	Series     map[uint64]*series                     // by a hash of name, source and labels
}

// An onset identifies a fault.
type onset struct {
	Workload string
	Start    telemetry.Time
}

// A series holds the last sample of each step, in order.
type series struct {
	Workload, Name string
	Cumulative     bool
	Samples        []sample
}

type sample struct {
	_     struct{} `cbor:",toarray"`
	Time  telemetry.Time
	Value float64
}

// NewHistory returns an empty history for a model's step.
func NewHistory(step time.Duration) *History {
	return &History{
		step, map[onset]telemetry.Time{}, map[telemetry.Call]telemetry.Time{},
		map[telemetry.Placement]telemetry.Time{}, map[uint64]*series{},
	}
}

// Add takes a batch's faults, calls, placements and series. A fault that comes again with an end is closed.
// Calls and placements have no time of their own, so Prune ages them from now.
// An error says that there were too many series; all else has still been added.
func (h *History) Add(b *telemetry.Batch, now telemetry.Time) (err error) {
	for _, f := range b.Faults {
		key := onset{f.Target, f.Start}
		h.Faults[key] = max(h.Faults[key], f.End)
	}
	for _, c := range b.Calls {
		h.Calls[c] = max(h.Calls[c], now)
	}
	for _, p := range b.Placements {
		h.Placements[p] = max(h.Placements[p], now)
	}
	for _, piece := range b.Series {
		workload := piece.Source.Workload()
		if piece.Source.Service == "" || len(piece.Samples) == 0 {
			continue
		}
		id := seriesID(piece)
		if h.Series[id] == nil {
			if len(h.Series) >= maxSeries {
				err = fmt.Errorf("more than %d metric series: give cascade forecasts only each workload's main metrics", maxSeries)
				continue
			}
			h.Series[id] = &series{Workload: workload, Name: piece.Name, Cumulative: piece.Kind == telemetry.Cumulative}
		}
		h.Series[id].add(piece.Samples, h.Step)
	}
	return err
}

func seriesID(s telemetry.Series) uint64 {
	var d xxhash.Digest
	d.Reset()
	write := func(fields ...string) {
		for _, field := range fields {
			_, _ = d.WriteString(field) // it cannot fail
			_, _ = d.WriteString("\x00")
		}
	}
	write(s.Name, string(rune(s.Kind)), s.Source.Namespace, s.Source.Service, s.Source.Revision, s.Source.Pod, s.Source.Container, s.Source.Node)
	for _, l := range s.Labels {
		write(l.Key, l.Value)
	}
	return d.Sum64()
}

func (s *series) add(samples []telemetry.Sample, step time.Duration) {
	// Only what lies from the step of the earliest new sample on needs putting in order.
	earliest := slices.MinFunc(samples, func(a, b telemetry.Sample) int { return cmp.Compare(a.Time, b.Time) })
	settled := s.after(forecast.Ceil(earliest.Time, step).Add(-step))
	for _, x := range samples {
		s.Samples = append(s.Samples, sample{Time: x.Time, Value: x.Value})
	}
	slices.SortFunc(s.Samples[settled:], func(a, b sample) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Value, b.Value)) })
	kept := s.Samples[:settled]
	for i := settled; i < len(s.Samples); i++ {
		if i+1 == len(s.Samples) || s.Samples[i+1].Time > forecast.Ceil(s.Samples[i].Time, step) {
			kept = append(kept, s.Samples[i])
		}
	}
	s.Samples = kept
}

// after returns the index of the first sample later than t.
func (s *series) after(t telemetry.Time) int {
	i, _ := slices.BinarySearchFunc(s.Samples, t+1, func(x sample, t telemetry.Time) int { return cmp.Compare(x.Time, t) })
	return i
}

// Prune drops what no forecast from now on can need, and calls and placements that have not been seen for a day.
func (h *History) Prune(now telemetry.Time, horizon time.Duration) {
	const unseen = 24 * time.Hour
	oldest := now.Add(-faultLookback(h.Step, horizon))
	maps.DeleteFunc(h.Faults, func(_ onset, end telemetry.Time) bool { return end != 0 && end < oldest })
	maps.DeleteFunc(h.Calls, func(_ telemetry.Call, seen telemetry.Time) bool { return now.Sub(seen) > unseen })
	maps.DeleteFunc(h.Placements, func(_ telemetry.Placement, seen telemetry.Time) bool { return now.Sub(seen) > unseen })
	maps.DeleteFunc(h.Series, func(_ uint64, s *series) bool {
		s.Samples = slices.Delete(s.Samples, 0, s.after(now.Add(-seriesLookback(h.Step, horizon))))
		return len(s.Samples) == 0
	})
}

func faultLookback(step, horizon time.Duration) time.Duration {
	return Retention + (recountEvery+maxPath*cascadeWindow)*horizon + windowSteps*step
}

func seriesLookback(step, horizon time.Duration) time.Duration {
	return cascadeWindow*horizon + (windowSteps+baselineSteps+2*staleSteps+2)*step
}

// Episodes returns the faults as forecast.Tracker takes them.
func (h *History) Episodes() map[string][]telemetry.Interval {
	intervals := make([]telemetry.Interval, 0, len(h.Faults))
	for key, end := range h.Faults {
		intervals = append(intervals, telemetry.Interval{Target: key.Workload, Start: key.Start, End: end})
	}
	return forecast.Episodes(intervals)
}

// Span returns the first and last time that a fault or a sample tells of. Both are zero if there is none.
func (h *History) Span() (first, last telemetry.Time) {
	include := func(from, to telemetry.Time) { first, last = min(cmp.Or(first, from), from), max(last, from, to) }
	for key, end := range h.Faults {
		include(key.Start, end)
	}
	for _, s := range h.Series {
		include(s.Samples[0].Time, s.Samples[len(s.Samples)-1].Time)
	}
	return first, last
}

// workloads returns the sorted names of all that the history mentions, and of others.
func (h *History) workloads(others []string) []string {
	names := slices.Clone(others)
	for key := range h.Faults {
		names = append(names, key.Workload)
	}
	for c := range h.Calls {
		names = append(names, c.From, c.To)
	}
	for p := range h.Placements {
		names = append(names, p.Workload)
	}
	for _, s := range h.Series {
		names = append(names, s.Workload)
	}
	return sortedSet(names)
}
