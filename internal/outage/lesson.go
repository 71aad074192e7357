package outage

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/epicenter-dev/epicenter/internal/forecast"
	"github.com/epicenter-dev/epicenter/internal/learn/boost"
	"github.com/epicenter-dev/epicenter/internal/learn/linear"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// minEpisodes is the fewest outages that a model is learned from.
const minEpisodes = 5

// A lesson is the time that one model may learn from.
type lesson struct {
	Settings
	*timeline
	grid     forecast.Grid
	targets  []string
	labels   [][]forecast.Label     // by target
	episodes [][]telemetry.Interval // by target
}

// until returns the lesson of the first n steps.
func (l lesson) until(n int) lesson {
	l.grid, l.labels, l.episodes = l.grid.Slice(0, n), slices.Clone(l.labels), slices.Clone(l.episodes)
	for i, list := range l.episodes {
		l.labels[i] = l.labels[i][:n]
		l.episodes[i] = list[:sort.Search(len(list), func(j int) bool { return list[j].Start > l.end().Add(l.Horizon) })]
	}
	return l
}

func (l lesson) begin() telemetry.Time { return l.grid.Time(-1) }
func (l lesson) end() telemetry.Time   { return l.grid.Time(l.grid.Len - 1) }

// A sample is some steps of one target, evenly spread within each class. Neighbouring steps are much alike, so little is lost.
type sample struct {
	steps  []int
	labels []bool
	counts [2]int  // of all negative and positive steps
	shift  float64 // what sampling adds to the log-odds
}

func newSample(labels []forecast.Label, most int) (s sample) {
	const negativesEach, fewNegatives = 20, 5000
	for _, label := range labels {
		if label != forecast.Ignored {
			s.counts[label]++
		}
	}
	positives := min(s.counts[1], most/4)
	wanted := [2]int{min(s.counts[0], most-positives, max(negativesEach*positives, fewNegatives)), positives}
	var credit [2]int
	for k, label := range labels {
		if label == forecast.Ignored {
			continue
		}
		if credit[label] += wanted[label]; credit[label] >= s.counts[label] {
			credit[label] -= s.counts[label]
			s.steps, s.labels = append(s.steps, k), append(s.labels, label == forecast.Positive)
		}
	}
	kept := func(class int) float64 { return float64(max(1, wanted[class])) / float64(max(1, s.counts[class])) }
	s.shift = math.Log(kept(1) / kept(0))
	return s
}

func (s sample) positives() (n float64) {
	for _, positive := range s.labels {
		if positive {
			n++
		}
	}
	return n
}

// observe says of each event whether an outage began from after behind it up to ahead of it.
// An event during an outage foretells nothing, unless the question is whether one is open.
func (l lesson) observe(events []int32, episodes []telemetry.Interval, behind, ahead time.Duration) (seen []observation) {
	for _, event := range l.within(events, l.begin(), l.end()) {
		t := l.events[event].start
		for len(episodes) > 0 && episodes[0].End != 0 && max(episodes[0].End, episodes[0].Start.Add(behind)) <= t {
			episodes = episodes[1:]
		}
		near := len(episodes) > 0 && episodes[0].Start <= t.Add(ahead)
		if late := near && episodes[0].Start.Add(behind) <= t; !late || l.Horizon == 0 {
			seen = append(seen, observation{event, near})
		}
	}
	return seen
}

func (l lesson) ahead() time.Duration { return max(l.Horizon, l.Step) }

// ridge fits weights that are never negative: with few outages, an alert that seems to prevent them is nearly always chance.
// The steps of one outage are one piece of evidence, so the penalty grows with their number.
func ridge(d boost.Data, positives float64, episodes int) linear.Model {
	const penalty = 100
	return linear.Fit(d.Columns, d.Labels, d.Offsets, linear.Settings{
		Loss: linear.Logistic, L2: penalty * max(1, positives/float64(max(1, episodes))), Floor: 0.1, NonNegative: true,
	})
}

// pool learns the pooled model. Each target's features are taken relative to their own mean,
// on top of its past rate, which is shrunk towards that of all targets by half an outage.
func (l lesson) pool() *pooled {
	const maxRows = 200_000
	p := &pooled{Rarity: l.learnRarity(l.begin(), l.end(), l.Step)}
	var seen []observation
	for i, target := range l.targets {
		seen = append(seen, l.observe(l.own(target), l.episodes[i], 0, l.ahead())...)
	}
	s := p.scene(l.timeline)
	p.Lift, s.lifted = l.learnLift(seen, []int{byName}, l.begin(), l.end(), l.Step)

	samples := make([]sample, len(l.targets))
	positives, steps, sampled, episodes := 0.5, 1.0, 0.0, 0
	for i := range samples {
		samples[i] = newSample(l.labels[i], min(maxRows/len(samples), maxSample))
		c := samples[i].counts
		positives, steps = positives+float64(c[1]), steps+float64(c[0]+c[1])
		sampled, episodes = sampled+samples[i].positives(), episodes+len(l.episodes[i])
	}
	prior := positives / float64(max(1, episodes)) / 2
	whole := s.frame(l.over(l.grid, every(l.grid)))
	d := boost.Data{Columns: make([][]float32, pooledViews*spans)}
	means := make([][]float64, len(samples))
	for i, rows := range samples {
		past := forecast.Logit((float64(rows.counts[1]) + prior) / (float64(rows.counts[0]+rows.counts[1]) + prior*steps/positives))
		p.Biases = append(p.Biases, past)
		d.Labels = append(d.Labels, rows.labels...)
		d.Offsets = append(d.Offsets, slices.Repeat([]float64{past + rows.shift}, len(rows.steps))...)
		for j, column := range whole.pooledColumns(l.targets[i]) {
			mean := 0.0
			for _, x := range column {
				mean += float64(x) / float64(len(column))
			}
			means[i] = append(means[i], mean)
			for _, k := range rows.steps {
				d.Columns[j] = append(d.Columns[j], column[k]-float32(mean))
			}
		}
	}
	fit := ridge(d, sampled, episodes)
	p.Weights = fit.Weights
	for i := range p.Biases {
		p.Biases[i] += fit.Bias - floats.Dot(fit.Weights, means[i])
	}
	return p
}

const (
	maxSample  = 20_000 // steps of one target
	maxSignals = 64     // that a specialist sees one by one; the others count through its lifts
)

// table begins the i-th target's specialist in the Full mode, and returns its rows, on top of the pooled model.
func (l lesson) table(p *pooled, i int) (full specialist, d boost.Data, rows sample) {
	var lifted [2]weighting
	for j, reach := range [2][2]time.Duration{{0, l.ahead()}, {l.Step / 4, l.Step / 4}} {
		seen := l.observe(l.all, l.episodes[i], reach[0], reach[1])
		full.Lifts[j], lifted[j] = l.learnLift(seen, []int{bySignal, byInstance, byStream}, l.begin(), l.end(), l.Step)
	}
	full.Signals, rows = l.screen(l.labels[i], maxSignals), newSample(l.labels[i], maxSample)
	f := p.scene(l.timeline).frame(l.over(l.grid, rows.steps))
	d = boost.Data{Columns: f.columns(lifted, full.Signals), Labels: rows.labels, Offsets: f.pooledScores(i, l.targets[i])}
	floats.AddConst(rows.shift, d.Offsets)
	return full, d, rows
}

// specialists learns one for each of the designs, for the i-th target.
func (l lesson) specialists(p *pooled, i int, wanted ...design) []*specialist {
	full, table, rows := l.table(p, i)
	made := make([]*specialist, len(wanted))
	for _, related := range []bool{false, true} {
		if !slices.ContainsFunc(wanted, func(d design) bool { return d.Related == related }) {
			continue
		}
		base := full
		if related {
			base.Signals = l.related(i, full.Signals)
		}
		d := boost.Data{Columns: narrow(table.Columns, full.Signals, base.Signals), Labels: table.Labels, Offsets: slices.Clone(table.Offsets)}
		base.Linear = ridge(d, rows.positives(), len(l.episodes[i]))
		base.Linear.AddScores(d.Offsets, d.Columns)
		for j, design := range wanted {
			if s := base; design.Related == related {
				s.design, s.Forest = design, l.trees(d, design.SMOTE)
				s.Trees, made[j] = len(s.Forest), &s
			}
		}
	}
	return made
}

// narrow picks, from a specialist's columns for all signals, those for some.
func narrow(columns [][]float32, all, some []string) [][]float32 {
	first := len(columns) - len(all)*spans
	picked := slices.Clone(columns[:first])
	for _, signal := range some {
		picked = append(picked, columns[first+slices.Index(all, signal)*spans:][:spans]...)
	}
	return picked
}

// trees learns what the linear model has left: thresholds, and alerts that matter only together.
// The last quarter of the time says how many trees help, and then that many are grown on all of it.
func (l lesson) trees(d boost.Data, smote bool) boost.Forest {
	s := boost.Settings{Trees: 100, Depth: 3, Bins: 32, Rate: 0.1, L2: 10, MinWeight: 2, Drop: 0.5, Rising: true, Patience: 15, Seed: l.Seed}
	balance := func(d boost.Data) boost.Data {
		if smote {
			return boost.SMOTE(d, l.Seed)
		}
		return d
	}
	n, gap := len(d.Labels), int(l.Horizon/l.Step)
	s.Trees = len(boost.Train(balance(d.Slice(0, max(0, n*3/4-gap))), d.Slice(n*3/4, n), s))
	if s.Trees == 0 {
		return nil
	}
	return boost.Train(balance(d), boost.Data{}, s)
}

// screen returns, in order, the signals that go most with the positive steps: by the z-score of
// how many of those their alerts cover, each from its start to its end or for the horizon.
func (l lesson) screen(labels []forecast.Label, most int) []string {
	before := make([][forecast.Ignored + 1]int32, len(labels)+1)
	for k, label := range labels {
		before[k+1] = before[k]
		before[k+1][label]++
	}
	total := before[len(labels)]
	rate := float64(total[forecast.Positive]) / float64(max(1, total[forecast.Positive]+total[forecast.Negative]))
	scores := map[string]float64{}
	var signals []string
	for signal, events := range l.signals {
		var excess, variance float64
		for _, event := range l.within(events, l.begin(), l.end()) {
			e := &l.events[event]
			from, to := before[l.grid.Index(e.start)], before[l.grid.Index(max(e.end, e.start.Add(l.ahead())))]
			positives := float64(to[forecast.Positive] - from[forecast.Positive])
			steps := positives + float64(to[forecast.Negative]-from[forecast.Negative])
			if steps > 0 {
				excess, variance = excess+positives/steps-rate, variance+rate
			}
		}
		if variance > 0 {
			signals, scores[signal] = append(signals, signal), excess/math.Sqrt(variance+1)
		}
	}
	slices.SortFunc(signals, func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	return signals[:min(most, len(signals))]
}
