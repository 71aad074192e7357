// Package boost trains gradient-boosted trees for a yes or no, with the regularised
// second-order objective of XGBoost (Chen and Guestrin, 2016) on histograms.
package boost

import (
	"math"
	"math/rand/v2"
)

// Data is a table, by column. NaN is a missing value.
type Data struct {
	Columns [][]float32
	Labels  []bool
	Offsets []float64 // log-odds that the trees add to; nil for zeros
}

// Slice returns the rows in [from, to).
func (d Data) Slice(from, to int) Data {
	part := Data{Labels: d.Labels[from:to]}
	for _, column := range d.Columns {
		part.Columns = append(part.Columns, column[from:to])
	}
	if d.Offsets != nil {
		part.Offsets = d.Offsets[from:to]
	}
	return part
}

func (d Data) scores() []float64 {
	scores := make([]float64, len(d.Labels))
	copy(scores, d.Offsets)
	return scores
}

// Settings have the meaning of XGBoost's parameters, named in the comments.
type Settings struct {
	Trees     int
	Depth     int     // max_depth
	Bins      int     // max_bin, from 2 to 255
	Rate      float64 // eta
	L2        float64 // lambda, above zero
	MinWeight float64 // min_child_weight
	Drop      float64 // 1 − colsample_bytree
	Rising    bool    // monotone_constraints of 1: a larger value never lowers the score
	Patience  int     // early_stopping_rounds
	Seed      uint64
}

// A Node is a split or a leaf. Rows whose value is at most Value go to the node Left, and the others to the one after it.
type Node struct {
	Column      int
	Value       float32 // the threshold, or what a leaf adds
	Left        int     // zero in a leaf
	MissingLeft bool
}

// A Tree has its root first.
type Tree []Node

// A Forest adds up its trees.
type Forest []Tree

// AddScores adds each row's log-odds to scores.
func (f Forest) AddScores(scores []float64, columns [][]float32) {
	for _, tree := range f {
		for i := range scores {
			n := &tree[0]
			for n.Left != 0 {
				if x := columns[n.Column][i]; x <= n.Value || n.MissingLeft && math.IsNaN(float64(x)) {
					n = &tree[n.Left]
				} else {
					n = &tree[n.Left+1]
				}
			}
			scores[i] += float64(n.Value)
		}
	}
}

// Train grows a forest. If held has rows, it stops once Patience trees have not lowered their loss, and keeps the best.
func Train(d, held Data, s Settings) Forest {
	if len(d.Labels) == 0 {
		return nil
	}
	g := newGrower(d, s)
	random := rand.New(rand.NewPCG(s.Seed, 0))
	var forest Forest
	heldScores := held.scores()
	best, lowest := 0, Loss(heldScores, held.Labels)
	for len(forest) < s.Trees {
		forest = append(forest, g.grow(random))
		forest[len(forest)-1:].AddScores(heldScores, held.Columns)
		if loss := Loss(heldScores, held.Labels); len(heldScores) == 0 || loss < lowest {
			best, lowest = len(forest), loss
		} else if len(forest)-best >= s.Patience {
			break
		}
	}
	return forest[:best]
}

// Loss is the cross-entropy of log-odds, summed over the rows.
func Loss(scores []float64, labels []bool) float64 {
	sum := 0.0
	for i, x := range scores {
		if labels[i] {
			x = -x
		}
		sum += max(x, 0) + math.Log1p(math.Exp(-math.Abs(x)))
	}
	return sum
}
