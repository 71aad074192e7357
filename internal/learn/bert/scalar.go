package bert

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/learn/kernel"
)

// Scalar embeds a number x as softmax(w·x + b)·E, equations 1 and 2 of FaaSRCA. The weights are random and never trained,
// since an auto-encoder that could change its own target would make it constant. They follow from the arguments of
// NewScalar alone, so those are all that a model need store.
type Scalar struct{ w, b, e []float32 }

// NewScalar returns an embedding of the given width that mixes so many rows (the paper's d and p). Both must be positive.
func NewScalar(width, rows int, seed uint64) *Scalar {
	// PCG's own bits are fixed by its definition, whereas the methods of rand.Rand may change with Go.
	source := rand.NewPCG(seed, 0)
	draw := func(n int) []float32 {
		v := make([]float32, n)
		for i := range v {
			v[i] = float32(source.Uint64()>>40)/(1<<23) - 1
		}
		return v
	}
	return &Scalar{draw(rows), draw(rows), draw(rows * width)}
}

// Embed returns the embedding of x, which should be scaled by its baseline: the softmax saturates on raw values.
// NaN is taken as 0.
func (s *Scalar) Embed(x float32) []float32 {
	const saturated = 1e9
	if math.IsNaN(float64(x)) {
		x = 0
	}
	shares := slices.Clone(s.b)
	for i, w := range s.w {
		shares[i] += w * min(max(x, -saturated), saturated)
	}
	top, sum := slices.Max(shares), float32(0)
	for i := range shares {
		shares[i] -= top
	}
	kernel.Exp(shares)
	for _, v := range shares {
		sum += v
	}
	for i := range shares {
		shares[i] /= sum
	}
	return weightedSum(shares, s.e)
}
