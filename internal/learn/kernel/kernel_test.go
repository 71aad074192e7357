package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// random returns a matrix with a NaN on either side, which spoils the result of a kernel that reads too far.
func random(r *rand.Rand, rows, cols int) Matrix {
	data := slices.Repeat([]float32{float32(math.NaN())}, rows*cols+2)[1 : 1+rows*cols]
	for i := range data {
		data[i] = float32(r.NormFloat64())
	}
	return Matrix{rows, cols, data}
}

func (m Matrix) clone() Matrix { return Matrix{m.Rows, m.Cols, slices.Clone(m.Data)} }

func agree(t *testing.T, what string, got, want []float32, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w float32) bool { return math.Abs(float64(g-w)) <= tolerance }) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got, cmpopts.EquateApprox(0, tolerance)))
	}
}

func TestProductWorkedByHand(t *testing.T) {
	a, b := Matrix{2, 3, []float32{1, 2, 3, 4, 5, 6}}, Matrix{3, 2, []float32{7, 8, 9, 10, 11, 12}}
	var c, aT Matrix
	Mul(&c, a, b)
	agree(t, "a·b", c.Data, []float32{58, 64, 139, 154}, 0)
	aT.Transpose(a)
	TransposedMulAdd(c, aT, b)
	agree(t, "twice a·b", c.Data, []float32{116, 128, 278, 308}, 0)
}

func TestProductsEqualThePortablePath(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		m, k, n := 1+r.IntN(19), 1+r.IntN(40), 1+r.IntN(70)
		a, b, start := random(r, m, k), random(r, k, n), random(r, m, n)
		got, transposed, alone, want := start.clone(), start.clone(), start.clone(), start.clone()
		var aT Matrix
		aT.Transpose(a)
		portableMultiply(&product{&want, &a, &b, want.Data, false})
		MulAdd(got, a, b)
		TransposedMulAdd(transposed, aT, b)
		for i := range m {
			MulAdd(alone.Slice(i, i+1), a.Slice(i, i+1), b)
		}
		agree(t, "MulAdd", got.Data, want.Data, 2e-5)
		agree(t, "TransposedMulAdd", transposed.Data, want.Data, 2e-5)
		agree(t, "rows one at a time", alone.Data, got.Data, 0)

		Affine(got, a, b, start.Row(0))
		portableMultiply(&product{&want, &a, &b, start.Row(0), false})
		agree(t, "Affine", got.Data, want.Data, 2e-5)
		Mul(&got, a, b)
		portableMultiply(&product{&want, &a, &b, nil, false})
		agree(t, "Mul", got.Data, want.Data, 2e-5)
	}
}

func TestSumRowsOfAFilledMatrix(t *testing.T) {
	var m Matrix
	m.Resize(601, 3)
	m.Fill([]float32{1, -2, 0.5})
	sum := []float32{1, 1, 1}
	SumRows(sum, m)
	agree(t, "sum", sum, []float32{602, -1201, 301.5}, 0)
}

func TestEdgeLoopsEqualThePortablePath(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for cols := 1; cols < 42; cols++ {
		a, b, weight := random(r, 5, cols), random(r, 7, cols), random(r, 1, r.IntN(20)).Data
		var i, j []int32
		for range weight {
			i, j = append(i, r.Int32N(5)), append(j, r.Int32N(7))
		}
		got, want := a.clone(), a.clone()
		ScatterAdd(got, i, b, j, weight)
		portableScatterAdd(want, i, b, j, weight)
		agree(t, "ScatterAdd", got.Data, want.Data, 1e-5)
		dots := make([]float32, len(weight))
		GatherDot(dots, a, i, b, j)
		portableGatherDot(weight, a, i, b, j)
		agree(t, "GatherDot", dots, weight, 1e-5)
	}
}

func TestAnIndexOutOfRangePanics(t *testing.T) {
	for _, index := range []int32{-1, 2} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("row %d of 2 was accepted", index)
				}
			}()
			m := Matrix{2, 8, make([]float32, 16)}
			ScatterAdd(m, []int32{index}, m.clone(), []int32{0}, []float32{1})
		}()
	}
}

func TestActivations(t *testing.T) {
	x := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 1e30, -1e30}
	for v := float32(-70); v < 70; v += 0.171 {
		x = append(x, v)
	}
	for _, tc := range []struct {
		name               string
		fast, portable     func([]float32)
		want               func(float64) float64
		relative, absolute float64
	}{
		{"exp", Exp, portableExp, func(v float64) float64 { return math.Exp(min(max(v, -60), 60)) }, 5e-6, 0},
		{"sigmoid", Sigmoid, func(x []float32) { portableLogistic(x, 1, 0) }, func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }, 0, 2e-7},
		{"tanh", Tanh, func(x []float32) { portableLogistic(x, 2, -1) }, math.Tanh, 0, 3e-7},
		{"relu", func(x []float32) { Gate(x, x) }, func(x []float32) { portableGate(x, x) }, func(v float64) float64 { return max(v, 0) }, 0, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			fast, portable, alone, want := slices.Clone(x), slices.Clone(x), slices.Clone(x), slices.Clone(x)
			tc.fast(fast)
			tc.portable(portable)
			for i, v := range x {
				tc.fast(alone[i : i+1])
				want[i] = float32(tc.want(float64(v)))
			}
			for _, got := range [][]float32{fast, portable} {
				if diff := cmp.Diff(want, got, cmpopts.EquateApprox(tc.relative, tc.absolute), cmpopts.EquateNaNs()); diff != "" {
					t.Errorf("-want +got:\n%.1000s", diff)
				}
			}
			if !cmp.Equal(fast, alone, cmpopts.EquateNaNs()) {
				t.Error("a result depends on its place in the vector")
			}
		})
	}
}

func TestProductAddEqualsThePortablePath(t *testing.T) {
	m := random(rand.New(rand.NewPCG(3, 3)), 3, 29)
	want := slices.Clone(m.Row(0))
	portableProductAdd(want, m.Row(1), m.Row(2))
	ProductAdd(m.Row(0), m.Row(1), m.Row(2))
	agree(t, "ProductAdd", m.Row(0), want, 0)
}

func TestRecurrenceEqualsItsComposition(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 100 {
		rows, inputs, units := 1+r.IntN(13), 1+r.IntN(20), 1+r.IntN(40)
		step := Recurrence{Weights: new([Gates]GateWeights), X: random(r, rows, inputs)}
		for k := range Gates {
			step.Weights[k] = GateWeights{random(r, inputs, units), random(r, units, units), random(r, 1, units)}
		}
		if r.IntN(3) > 0 {
			step.HiddenBefore, step.MemoryBefore = random(r, rows, units), random(r, rows, units)
		}
		results := func(run func()) []float32 {
			all := random(r, 7*rows, units).Data
			rest := all
			for _, m := range []*Matrix{&step.Gates[0], &step.Gates[1], &step.Gates[2], &step.Gates[3], &step.Memory, &step.Squashed, &step.Hidden} {
				*m = Cut(&rest, rows, units)
			}
			run()
			return all
		}
		agree(t, "Run", results(step.Run), results(func() { step.compose(0) }), 0)
	}
}
