// Package skeleton finds which variables depend on each other directly: the adjacency search that PC and FCI share.
package skeleton

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Settings control the search.
type Settings struct {
	Alpha     float64 // the level of each test, in (0, 1)
	Depth     int     // the most variables that a test conditions on
	Resamples int     // of the block bootstrap; zero for none
	Seed      uint64
}

// An Edge joins two columns, A < B. It says that they are related, not that one causes the other.
type Edge struct {
	A, B        int
	Correlation float64
	Stability   float64 // the share of resamples that have it too
}

// Find returns the skeleton of the columns, which are equally long series in time order, by the order-independent search
// of Colombo and Maathuis (2014) with Fisher's z test. A constant column has no edges. A column that
// repeats an earlier one is joined to it alone, since each would otherwise explain the other's edges away.
func Find(columns [][]float32, s Settings) []Edge {
	if len(columns) < 2 || len(columns[0]) == 0 {
		return nil
	}
	parts := blockMoments(columns)
	all := correlate(parts)
	joined := all.search(s)
	var edges []Edge
	for a := range columns {
		for b := a + 1; b < len(columns); b++ {
			if joined[a][b] {
				edges = append(edges, Edge{A: a, B: b, Correlation: all.r[a][b]})
			}
		}
	}
	random, drawn := rand.New(rand.NewPCG(s.Seed, 0)), make([]moments, len(parts))
	for range s.Resamples {
		for i := range drawn {
			drawn[i] = parts[random.IntN(len(parts))]
		}
		joined := correlate(drawn).search(s)
		for i, e := range edges {
			if joined[e.A][e.B] {
				edges[i].Stability++
			}
		}
	}
	for i := range edges {
		edges[i].Stability /= float64(max(1, s.Resamples))
	}
	return edges
}

// singular is the share of its variance below which a variable counts as wholly explained.
const singular = 1e-10

// search returns the adjacency matrix.
func (c correlations) search(s Settings) [][]bool {
	joined := square[bool](len(c.r))
	var distinct []int
	for a := range c.r {
		if i := slices.IndexFunc(distinct, func(b int) bool { return 1-c.r[a][b]*c.r[a][b] < singular }); i >= 0 {
			joined[a][distinct[i]], joined[distinct[i]][a] = true, true
		} else if c.r[a][a] > 0 {
			distinct = append(distinct, a)
		}
	}
	for _, a := range distinct {
		for _, b := range distinct {
			joined[a][b] = a != b
		}
	}
	quantile := distuv.UnitNormal.Quantile(1 - s.Alpha/2)
	for depth := 0; depth <= min(s.Depth, len(distinct)-2); depth++ {
		// Fisher's test, √(n−depth−3)·|atanh r| < quantile, solved for r.
		limit := math.Tanh(quantile / math.Sqrt(max(0, c.n-float64(depth)-3)))
		neighbours := make([][]int, len(c.r)) // fixed for the whole depth, which makes the order irrelevant
		for _, a := range distinct {
			neighbours[a] = slices.DeleteFunc(slices.Clone(distinct), func(b int) bool { return !joined[a][b] })
		}
		for _, a := range distinct {
			if len(neighbours[a]) > depth {
				c.separate(a, neighbours[a], depth, limit, func(b int) { joined[a][b], joined[b][a] = false, false })
			}
		}
	}
	return joined
}

// separate reports the neighbours whose partial correlation with x is within the limit, given some set of depth others.
// The sets are walked as a tree, each level adding one row to a Cholesky factor, so that a test costs a few multiplications.
func (c correlations) separate(x int, neighbours []int, depth int, limit float64, report func(int)) {
	type level struct{ factor, covariance, variance []float64 } // by neighbour, given the set so far
	n := len(neighbours)
	levels := make([]level, depth+1)
	for d := range levels {
		levels[d] = level{make([]float64, n), make([]float64, n), make([]float64, n)}
	}
	for i, y := range neighbours {
		levels[0].covariance[i], levels[0].variance[i] = c.r[x][y], 1
	}
	var walk func(d, first int, variance float64)
	walk = func(d, first int, variance float64) {
		now := levels[d]
		if d == depth {
			for i, cov := range now.covariance {
				if cov*cov < limit*limit*variance*now.variance[i] && now.variance[i] > singular {
					report(neighbours[i])
				}
			}
			return
		}
		next := levels[d+1]
		for given := first; given <= n-(depth-d); given++ {
			if now.variance[given] < singular {
				continue
			}
			scale := 1 / math.Sqrt(now.variance[given])
			share, row := now.covariance[given]*scale, c.r[neighbours[given]]
			for i, y := range neighbours {
				f := row[y]
				for e := 1; e <= d; e++ {
					f -= levels[e].factor[given] * levels[e].factor[i]
				}
				f *= scale
				next.factor[i], next.covariance[i], next.variance[i] = f, now.covariance[i]-share*f, now.variance[i]-f*f
			}
			if left := variance - share*share; left > singular {
				walk(d+1, given+1, left)
			}
		}
	}
	walk(0, 0, 1)
}
