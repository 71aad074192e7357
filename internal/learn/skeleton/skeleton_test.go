package skeleton

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

type pairs map[[2]int]bool

// planted returns series of which each follows up to two earlier ones.
func planted(seed uint64, width, rows int) (columns [][]float32, edges pairs) {
	r, edges := rand.New(rand.NewPCG(seed, 0)), pairs{}
	for b := range width {
		column := make([]float32, rows)
		for i := range column {
			column[i] = float32(r.NormFloat64())
		}
		for _, a := range r.Perm(b)[:min(b, 1+r.IntN(2))] {
			edges[[2]int{a, b}] = true
			weight := 0.25 + 0.2*r.Float32()
			for i := range column {
				column[i] += weight * columns[a][i]
			}
		}
		columns = append(columns, column)
	}
	return columns, edges
}

func pairsOf(edges []Edge) pairs {
	p := pairs{}
	for _, e := range edges {
		p[[2]int{e.A, e.B}] = true
	}
	return p
}

// An edge can be lost where paths through common effects happen to cancel it, so the test allows a few.
func TestPlantedGraphsAreRecovered(t *testing.T) {
	var total, found, invented int
	for seed := range uint64(5) {
		columns, want := planted(seed, 20, 8760)
		total += len(want)
		for _, e := range Find(columns, Settings{Alpha: 0.001, Depth: 3, Resamples: 10}) {
			if e.Stability >= 0.5 && want[[2]int{e.A, e.B}] {
				found++
			} else if e.Stability >= 0.5 {
				invented++
			}
		}
	}
	t.Logf("found %d of %d edges, and %d others", found, total, invented)
	if found < total*97/100 || invented > 1 {
		t.Fail()
	}
}

// textbook is the same search, with each partial correlation from an inverted matrix.
func textbook(columns [][]float32, s Settings) pairs {
	n, width := len(columns[0]), len(columns)
	data, joined := mat.NewDense(n, width, nil), pairs{}
	data.Apply(func(i, j int, _ float64) float64 { return float64(columns[j][i]) }, data)
	var r mat.SymDense
	stat.CorrelationMatrix(&r, data, nil)
	for _, pair := range combin.Combinations(width, 2) {
		joined[[2]int(pair)] = true
	}
	for depth := range s.Depth + 1 {
		before := maps.Clone(joined)
		for pair := range before {
			for _, x := range pair {
				var others []int
				for z := range width {
					if before[[2]int{min(x, z), max(x, z)}] && z != pair[0] && z != pair[1] {
						others = append(others, z)
					}
				}
				if len(others) < depth {
					continue
				}
				for _, chosen := range combin.Combinations(len(others), depth) {
					set := []int{pair[0], pair[1]}
					for _, i := range chosen {
						set = append(set, others[i])
					}
					var sub mat.SymDense
					var inverse mat.Dense
					sub.SubsetSym(&r, set)
					_ = inverse.Inverse(&sub)
					z := math.Atanh(inverse.At(0, 1) / math.Sqrt(inverse.At(0, 0)*inverse.At(1, 1)))
					if 2*distuv.UnitNormal.Survival(math.Abs(z)*math.Sqrt(float64(n-depth-3))) > s.Alpha {
						delete(joined, pair)
					}
				}
			}
		}
	}
	return joined
}

func TestEqualsTheTextbookSearchInEitherOrder(t *testing.T) {
	const width = 10
	for seed := range uint64(20) {
		columns, _ := planted(seed, width, 150) // so few rows that many tests are close
		s := Settings{Alpha: 0.2, Depth: 3}
		want, reversed := textbook(columns, s), pairs{}
		got := pairsOf(Find(columns, s))
		slices.Reverse(columns)
		for _, e := range Find(columns, s) {
			reversed[[2]int{width - 1 - e.B, width - 1 - e.A}] = true
		}
		if !maps.Equal(got, want) || !maps.Equal(reversed, want) {
			t.Errorf("seed %d: got %v, and %v reversed; want %v", seed, got, reversed, want)
		}
	}
}

func TestConstantAndDuplicateColumns(t *testing.T) {
	columns, want := planted(2, 4, 2000)
	columns = append(columns, slices.Repeat([]float32{0.1}, 2000), columns[1])
	want[[2]int{1, 5}] = true
	if got := pairsOf(Find(columns, Settings{Alpha: 0.001, Depth: 3})); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := Find([][]float32{{}, {}}, Settings{Alpha: 0.01}); got != nil {
		t.Errorf("no rows gave %v", got)
	}
}

func TestOneCoincidenceIsNotStable(t *testing.T) {
	a, b := make([]float32, 2400), make([]float32, 2400)
	for i := range 24 {
		a[100*i], b[100*i+50] = 1, 1
	}
	for i := 1; i < 40; i++ {
		a[i], b[i] = 1, 1
	}
	// A resample has the one block in which they go together with a probability of 1 − 1/e.
	if e := Find([][]float32{a, b}, Settings{Alpha: 0.01, Resamples: 400}); len(e) != 1 || !(math.Abs(e[0].Stability-0.64) < 0.07) {
		t.Errorf("got %v", e)
	}
}
