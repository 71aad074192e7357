package linear

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestLogisticOfOneIndicatorIsTheLogOddsRatio(t *testing.T) {
	columns := [][]float32{{0, 0, 0, 0, 1, 1, 1}, {7, 7, 7, 7, 7, 7, 7}}
	m := Fit(columns, []bool{true, false, false, false, true, true, false}, []float64{1, 1, 1, 1, 1, 1, 1}, Settings{Loss: Logistic})
	if !floats.EqualApprox(append(m.Weights, m.Bias), []float64{math.Log(6), 0, -math.Log(3) - 1}, 1e-5) {
		t.Errorf("got %+v", m)
	}
}

func TestSquaredHingeFindsTheMargin(t *testing.T) {
	m := Fit([][]float32{{-5, 1, 3, 9}}, []bool{false, false, true, true}, nil, Settings{Loss: SquaredHinge, L2: 1e-5})
	if !floats.EqualApprox(append(m.Weights, m.Bias), []float64{1, -2}, 1e-2) {
		t.Errorf("got %+v, want the margin from 1 to 3", m)
	}
}

func TestPenalties(t *testing.T) {
	r, columns := rand.New(rand.NewPCG(1, 1)), make([][]float32, 3)
	var labels []bool
	for i := range 5000 {
		for j := range columns {
			columns[j] = append(columns[j], float32(r.IntN(2)))
		}
		labels = append(labels, r.Float64() < 1/(1+math.Exp(float64(columns[1][i]-2*columns[0][i]))))
	}
	if w := Fit(columns, labels, nil, Settings{Loss: Logistic}).Weights; !floats.EqualApprox(w, []float64{2, -1, 0}, 0.15) {
		t.Errorf("with no penalty, got %v", w)
	}
	if w := Fit(columns, labels, nil, Settings{Loss: Logistic, L1: 100}).Weights; !(w[0] > 1 && w[1] < -0.5 && w[2] == 0) {
		t.Errorf("L1 should drop only the noise, got %v", w)
	}
	if w := Fit(columns, labels, nil, Settings{Loss: Logistic, L2: 1000, NonNegative: true}).Weights; !(w[0] > 0.5 && w[0] < 1.2 && w[1] == 0) {
		t.Errorf("L2 should about halve the first weight and the bound stop the second, got %v", w)
	}
}
