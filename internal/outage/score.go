package outage

import (
	"slices"

	"github.com/epicenter-dev/epicenter/internal/learn/boost"
	"github.com/epicenter-dev/epicenter/internal/learn/linear"
)

// A pooled model is learned from the outages of all targets together, so it serves those that have had few.
// It sees alerts only as they relate to the target: of any service or of its own, rare or common.
type pooled struct {
	Rarity  rarity    `json:"rarity"`
	Lift    lift      `json:"lift"` // of a service's own alerts
	Weights []float64 `json:"weights"`
	Biases  []float64 `json:"biases"` // by target
}

const pooledViews = 5

// A scene is a timeline as a pooled model weighs it.
type scene struct {
	*timeline
	*pooled
	rare, lifted weighting
}

func (p *pooled) scene(t *timeline) scene {
	return scene{t, p, p.Rarity.weighting(t), p.Lift.weighting(t)}
}

// A frame is some rows of a scene.
type frame struct {
	scene
	count  counter
	shared [][]float32 // the columns that are the same for all targets
}

func (s scene) frame(count counter) frame {
	return frame{s, count, count(view{s.all, nil}, view{s.all, s.rare})}
}

func (f frame) pooledColumns(target string) [][]float32 {
	own := f.own(target)
	return slices.Concat(f.shared, f.count(view{own, nil}, view{own, f.rare}, view{own, f.lifted}))
}

// pooledScores returns the pooled model's log-odds for the i-th target.
func (f frame) pooledScores(i int, target string) []float64 {
	scores := make([]float64, len(f.shared[0]))
	linear.Model{Weights: f.Weights, Bias: f.Biases[i]}.AddScores(scores, f.pooledColumns(target))
	return scores
}

// A design is the choice that is made for each target on held-out time.
type design struct {
	Related bool `json:"related"` // it sees the outage's neighbours in the network, not all signals
	SMOTE   bool `json:"smote"`
}

// designs has the default first.
var designs = [...]design{{}, {Related: true}, {SMOTE: true}, {Related: true, SMOTE: true}}

func (d design) String() string {
	name := "Full"
	if d.Related {
		name = "Related"
	}
	if d.SMOTE {
		name += " with SMOTE"
	}
	return name
}

// A specialist refines the pooled model for a target that has had enough outages.
type specialist struct {
	design
	Lifts   [2]lift      `json:"lifts"` // of alerts before an outage, and of those at its very start
	Signals []string     `json:"signals"`
	Linear  linear.Model `json:"linear"`
	Trees   int          `json:"trees"`
	Forest  boost.Forest `json:"-" cbor:"forest"`
}

func (s *specialist) width() int { return (1 + len(s.Lifts) + len(s.Signals)) * spans }

func (s *specialist) weightings(t *timeline) [2]weighting {
	return [2]weighting{s.Lifts[0].weighting(t), s.Lifts[1].weighting(t)}
}

// columns returns the features of a specialist with these lifts and signals.
func (f frame) columns(lifted [2]weighting, signals []string) [][]float32 {
	views := []view{{f.all, lifted[0]}, {f.all, lifted[1]}}
	for _, signal := range signals {
		views = append(views, view{f.signals[signal], nil})
	}
	return slices.Concat(f.shared[:spans], f.count(views...))
}

// refine adds the specialist's log-odds to the pooled ones.
func (s *specialist) refine(scores []float64, columns [][]float32) {
	s.Linear.AddScores(scores, columns)
	s.Forest.AddScores(scores, columns)
}
