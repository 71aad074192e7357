package forecast

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// DefaultBudget is the false alarms a day, over all targets, that a threshold allows unless told otherwise.
const DefaultBudget = 1.0

// A Trial is held-out time, and what happened in it. Its methods take scores by target and step.
type Trial struct {
	Grid     Grid
	Horizon  time.Duration
	Labels   [][]Label
	episodes [][]telemetry.Interval
}

// NewTrial labels the grid for each target, from the result of Episodes.
func NewTrial(grid Grid, horizon time.Duration, targets []string, episodes map[string][]telemetry.Interval) *Trial {
	t := &Trial{Grid: grid, Horizon: horizon}
	for _, target := range targets {
		t.episodes = append(t.episodes, episodes[target])
		t.Labels = append(t.Labels, grid.Labels(episodes[target], horizon))
	}
	return t
}

// each visits the steps that are not ignored.
func (t *Trial) each(scores [][]float64, visit func(k int, score float64, positive bool)) {
	for i, labels := range t.Labels {
		for k, label := range labels {
			if label != Ignored {
				visit(k, scores[i][k], label == Positive)
			}
		}
	}
}

// Ranking returns the average precision and ROC AUC of the scores, over all targets together.
func (t *Trial) Ranking(scores [][]float64) (ap, auc float64) {
	ap, auc, _ = t.rank(scores).quality(evenly())
	return ap, auc
}

// Measures says how good a forecast was. The first three count steps; the rest count warnings and episodes.
type Measures struct {
	AP       float64 `json:"average_precision"`
	AUC      float64 `json:"auc"`
	BaseRate float64 `json:"base_rate"`

	Precision   float64 `json:"precision"`
	Recall      float64 `json:"recall"`
	F1          float64 `json:"f1"`
	LeadSeconds float64 `json:"lead_seconds"` // the mean over hits
	FalsePerDay float64 `json:"false_alarms_per_day"`
	Record      Record  `json:"record"`
}

// Figures returns the measures under their JSON names.
func (m Measures) Figures() map[string]float64 {
	return map[string]float64{
		"average_precision": m.AP, "auc": m.AUC, "base_rate": m.BaseRate, "precision": m.Precision, "recall": m.Recall,
		"f1": m.F1, "lead_seconds": m.LeadSeconds, "false_alarms_per_day": m.FalsePerDay,
	}
}

// Measure judges scores, which are not negative, and the warnings that they give within a budget of false alarms a day.
func (t *Trial) Measure(scores [][]float64, budget float64) Measures {
	return t.MeasureWith(scores, t.threshold(scores, budget))
}

// MeasureWith judges scores, and the warnings that they give under a policy that was chosen elsewhere.
func (t *Trial) MeasureWith(scores [][]float64, p Policy) Measures {
	r := t.replay(scores, p)
	hits := float64(r.Hits)
	m := Measures{
		Precision:   ratio(hits, hits+float64(r.FalseAlarms)),
		Recall:      ratio(hits, hits+float64(r.Misses)),
		F1:          ratio(2*hits, 2*hits+float64(r.FalseAlarms+r.Misses)),
		LeadSeconds: ratio(r.Lead.Seconds(), hits),
		FalsePerDay: ratio(float64(r.FalseAlarms), t.days()),
		Record:      r,
	}
	m.AP, m.AUC, m.BaseRate = t.rank(scores).quality(evenly())
	return m
}

// Policy chooses the threshold for a budget of false alarms a day, and silences
// a model whose calibrated probabilities show no skill over the past rate.
func (t *Trial) Policy(probabilities, pastRate [][]float64, budget float64) Policy {
	p := t.threshold(probabilities, budget)
	p.Silent = t.lackOfSkill(probabilities, pastRate)
	return p
}

func (t *Trial) days() float64 { return float64(t.Grid.Len) * t.Grid.Step.Hours() / 24 }

// threshold finds the lowest score that keeps within the budget, and the highest that foresees as much nearly as early,
// and goes halfway between them. It never goes down to the median: a warning that stands half of the time says nothing.
func (t *Trial) threshold(scores [][]float64, budget float64) Policy {
	const hysteresis = 0.8 // a warning clears below this share of the odds that raised it
	var cuts []float64
	t.each(scores, func(_ int, x float64, _ bool) { cuts = append(cuts, x) })
	if len(cuts) == 0 {
		cuts = []float64{1}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts[len(cuts)/2:])
	cuts = append(cuts, math.Nextafter(cuts[len(cuts)-1], math.Inf(1)))
	policy := func(raise float64) Policy {
		lower := hysteresis * raise / (1 - (1-hysteresis)*min(raise, 1))
		return Policy{Step: t.Grid.Step, Horizon: t.Horizon, Budget: budget, Raise: raise, Clear: max(lower, math.Nextafter(cuts[0], raise))}
	}
	within := func(p Policy) bool { return float64(t.replay(scores, p).FalseAlarms) <= budget*t.days() }
	low := 1 + sort.Search(len(cuts)-2, func(i int) bool { return within(policy(cuts[i+1])) })
	best := t.replay(scores, policy(cuts[low]))
	high := low + sort.Search(len(cuts)-1-low, func(i int) bool {
		r := t.replay(scores, policy(cuts[low+i+1]))
		return r.Hits < best.Hits || r.Lead < best.Lead-best.Lead.Abs()/10
	})
	if p := policy(max((cuts[low-1]+cuts[high])/2, math.Nextafter(cuts[low-1], cuts[low]))); within(p) {
		return p
	}
	return policy(cuts[low]) // false alarms do not always fall as the threshold rises
}

// replay runs the warnings of a live Tracker over the trial.
func (t *Trial) replay(scores [][]float64, p Policy) Record {
	var record Record
	for i, episodes := range t.episodes {
		w := watch{Settled: t.Grid.Start}
		for k, score := range scores[i] {
			w.step(p, t.Grid.Time(k), score, episodes)
			if len(w.Claims) > 0 {
				w.settle(p, t.Grid.Time(k), episodes, &record)
			}
		}
		w.settle(p, t.Grid.Time(t.Grid.Len), episodes, &record)
	}
	return record
}

// lackOfSkill returns why the scores cannot be trusted, or "". They must beat both the past rate and chance
// on average precision in nearly all resamples of the trial's blocks of time.
func (t *Trial) lackOfSkill(scores, pastRate [][]float64) string {
	const minEpisodes, resamples, confidence = 5, 400, 0.95
	const margin = 1.05 // average precision favours any scores that vary, even at random
	episodes := 0
	for _, list := range t.episodes {
		episodes += len(between(list, t.Grid.Start, t.Grid.Time(t.Grid.Len)))
	}
	if episodes < minEpisodes {
		return fmt.Sprintf("skill cannot be shown: held-out time has %d of the %d episodes needed", episodes, minEpisodes)
	}
	model, past := t.rank(scores), t.rank(pastRate)
	compare := func(weights *[blocks]float64) (ap, toBeat float64) {
		ap, _, _ = model.quality(weights)
		pastAP, _, chance := past.quality(weights)
		return ap, max(pastAP, chance)
	}
	random, wins := rand.New(rand.NewPCG(1, 1)), 0.0
	for range resamples {
		var weights [blocks]float64
		for range blocks {
			weights[random.IntN(blocks)]++
		}
		ap, toBeat := compare(&weights)
		wins += indicator(ap > margin*toBeat)
	}
	if wins >= confidence*resamples {
		return ""
	}
	ap, toBeat := compare(evenly())
	return fmt.Sprintf("no skill over the past rate: average precision on held-out time is %.3f against %.3f, and clearly better in %.0f%% of resamples where %.0f%% are needed",
		ap, toBeat, 100*wins/resamples, 100*confidence)
}
