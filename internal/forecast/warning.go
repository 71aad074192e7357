package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// A Row is the forecast for one target at one time. Each kind of forecast embeds it, and adds its reasons.
type Row struct {
	Time        time.Time `json:"time"`
	Target      string    `json:"target"`
	Probability float64   `json:"probability"`
	Usual       float64   `json:"usual"`             // the target's past rate
	Warning     bool      `json:"warning,omitempty"` // set by Tracker.Step
}

// A Policy says when a probability deserves a warning.
type Policy struct {
	Step    time.Duration `json:"step_ns"`
	Horizon time.Duration `json:"horizon_ns"`
	Budget  float64       `json:"budget"`           // false alarms a day
	Raise   float64       `json:"raise"`            // a warning is raised at this probability
	Clear   float64       `json:"clear"`            // and stands until it falls below this one
	Silent  string        `json:"silent,omitempty"` // why no warning is ever raised
}

// A Record compares warnings with what happened. A warning that stands on counts again in each horizon.
type Record struct {
	Hits        int           `json:"hits"`          // episodes with a warning
	Misses      int           `json:"misses"`        // episodes with none
	FalseAlarms int           `json:"false_alarms"`  // horizons of warning with no episode
	Lead        time.Duration `json:"-" cbor:"lead"` // summed over the hits
}

// A State is where a warning stands.
type State string

// The states.
const (
	Raised  State = "raised"
	Cleared State = "cleared"
)

// A Warning is a change of state. Its target and Since identify it.
type Warning struct {
	Row
	State          State     `json:"state"`
	Since          time.Time `json:"since"`
	HorizonSeconds float64   `json:"horizon_seconds"`
	Threshold      float64   `json:"threshold"`
	CameTrue       bool      `json:"came_true,omitempty"` // it cleared because the episode began
	Record         Record    `json:"record"`              // of all targets, so far
}

// A Tracker turns successive rows into warnings, and keeps their track record.
// The zero value is ready, it can be stored as CBOR, and it outlives a change of model.
type Tracker struct {
	Now     telemetry.Time // of the last step
	Record  Record
	Watches map[string]*watch
}

// Grace is how long the track record waits for news of an episode.
const Grace = 10 * time.Minute

// Step takes the rows of all targets for one time, marks those under warning, and returns the changes in order of target.
// The episodes, from Episodes, reach back at least a horizon, a step and Grace. A target with no row is cleared
// and forgotten. A time that is not after the last one changes nothing.
func (t *Tracker) Step(p Policy, now telemetry.Time, rows []*Row, episodes map[string][]telemetry.Interval) []Warning {
	if now <= t.Now {
		return nil
	}
	var changes []Warning
	change := func(row Row, state State, since telemetry.Time) {
		cameTrue := state == Cleared && len(between(episodes[row.Target], since, now)) > 0
		changes = append(changes, Warning{row, state, since.UTC(), p.Horizon.Seconds(), p.Raise, cameTrue, Record{}})
	}
	watches := make(map[string]*watch, len(rows))
	for _, row := range rows {
		w := t.Watches[row.Target]
		if w == nil {
			w = &watch{Settled: now}
		}
		watches[row.Target] = w
		before := w.Since
		w.step(p, now, row.Probability, episodes[row.Target])
		w.settle(p, now.Add(-Grace), episodes[row.Target], &t.Record)
		row.Warning = w.Since != 0
		if before == 0 && row.Warning {
			change(*row, Raised, now)
		} else if before != 0 && !row.Warning {
			change(*row, Cleared, before)
		}
	}
	for target, w := range t.Watches {
		if watches[target] == nil && w.Since != 0 {
			change(Row{Time: now.UTC(), Target: target}, Cleared, w.Since)
		}
	}
	t.Now, t.Watches = now, watches
	for i := range changes {
		changes[i].Record = t.Record
	}
	slices.SortFunc(changes, func(a, b Warning) int { return cmp.Compare(a.Target, b.Target) })
	return changes
}

// Standing reports whether any warning stands, and so whether steps are needed even with no input.
func (t *Tracker) Standing() bool {
	for _, w := range t.Watches {
		if w.Since != 0 {
			return true
		}
	}
	return false
}

// A watch follows one target.
type watch struct {
	Since   telemetry.Time // when the standing warning was raised, or zero
	Settled telemetry.Time // episodes due up to here are in the record
	Claims  []claim
}

// A claim is one horizon of warning. It is kept until no episode can still need it.
type claim struct {
	From, Until telemetry.Time
	Since       telemetry.Time // of its warning
}

func (w *watch) step(p Policy, now telemetry.Time, probability float64, episodes []telemetry.Interval) {
	threshold := p.Raise
	if w.Since != 0 {
		threshold = p.Clear
	}
	if p.Silent != "" || probability < threshold ||
		p.Horizon > 0 && slices.ContainsFunc(between(episodes, now, now), func(e telemetry.Interval) bool { return covers(e, now) }) {
		w.Since = 0
		return
	}
	w.Since = cmp.Or(w.Since, now)
	if n := len(w.Claims); n == 0 || w.Claims[n-1].Until <= now {
		w.Claims = append(w.Claims, claim{now, now.Add(max(p.Horizon, p.Step)), w.Since})
	}
}

func (c claim) foretells(e telemetry.Interval, horizon time.Duration) bool {
	if horizon == 0 {
		return covers(e, c.From)
	}
	return c.From < e.Start && e.Start <= c.Until
}

// settle adds to the record what is known by now. An episode is due at its start or, when
// the question is whether it is open, at its end.
func (w *watch) settle(p Policy, now telemetry.Time, episodes []telemetry.Interval, record *Record) {
	if now <= w.Settled {
		return
	}
	due := func(e telemetry.Interval) telemetry.Time {
		if p.Horizon == 0 {
			return cmp.Or(e.End, now+1)
		}
		return e.Start
	}
	for _, e := range between(episodes, w.Settled, now) {
		if due(e) <= w.Settled || due(e) > now {
			continue
		}
		if i := slices.IndexFunc(w.Claims, func(c claim) bool { return c.foretells(e, p.Horizon) }); i < 0 {
			record.Misses++
		} else {
			record.Hits++
			record.Lead += e.Start.Sub(w.Claims[i].Since)
		}
	}
	w.Settled = now
	var awaited telemetry.Time // the start of an episode that is not yet due, which needs only its first claim
	w.Claims = slices.DeleteFunc(w.Claims, func(c claim) bool {
		if c.Until > now {
			return false
		}
		near := between(episodes, c.From, c.Until)
		i := slices.IndexFunc(near, func(e telemetry.Interval) bool { return c.foretells(e, p.Horizon) })
		if i < 0 {
			record.FalseAlarms++
		} else if due(near[i]) > now && awaited != near[i].Start {
			awaited = near[i].Start
			return false
		}
		return true
	})
}
