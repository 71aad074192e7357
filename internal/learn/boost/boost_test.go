package boost

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/floats"
)

var (
	nan   = float32(math.NaN())
	usual = Settings{Trees: 40, Depth: 3, Bins: 255, Rate: 0.3, L2: 1, MinWeight: 1, Patience: 5}
)

func scoresOf(f Forest, d Data) []float64 {
	scores := d.scores()
	f.AddScores(scores, d.Columns)
	return scores
}

func TestStump(t *testing.T) {
	// From log-odds of zero, each row has a gradient of ∓1/2 and a curvature of 1/4. A leaf is −G/(H+1).
	for _, tc := range []struct {
		name   string
		values []float32
		want   Tree
	}{
		{"splits halfway", []float32{-1, 0, 0, 4, 5}, Tree{{Value: 2, Left: 1}, {Value: -1.5 / 1.75}, {Value: 1 / 1.5}}},
		{"learns that missing goes left", []float32{1, nan, 2, 4, 5}, Tree{{Value: 3, Left: 1, MissingLeft: true}, {Value: -1.5 / 1.75}, {Value: 1 / 1.5}}},
		{"splits on missing alone", []float32{1, 1, 1, nan, nan}, Tree{{Value: math.MaxFloat32, Left: 1}, {Value: -1.5 / 1.75}, {Value: 1 / 1.5}}},
		{"leaves a constant alone", []float32{3, 3, 3, 3, 3}, Tree{{Value: -0.5 / 2.25}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := Data{Columns: [][]float32{tc.values}, Labels: []bool{false, false, false, true, true}}
			got := Train(d, Data{}, Settings{Trees: 1, Depth: 1, Bins: 16, Rate: 1, L2: 1})[0]
			if diff := cmp.Diff(tc.want, got, cmp.Comparer(func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 })); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// table has sparse, dense and missing values.
// A row is positive when just one of its last two columns is high.
func table(seed uint64, rows int) Data {
	r, d := rand.New(rand.NewPCG(seed, 0)), Data{Columns: make([][]float32, 64)}
	for i := range rows {
		for j := range d.Columns {
			x := r.Float32()
			if j%4 == 0 && r.IntN(10) > 0 {
				x = 0
			} else if j == 63 && r.IntN(10) == 0 {
				x = nan
			}
			d.Columns[j] = append(d.Columns[j], x)
		}
		d.Labels = append(d.Labels, d.Columns[62][i] > 0.7 != (d.Columns[63][i] > 0.7))
	}
	return d
}

func TestLearnsAnInteraction(t *testing.T) {
	unseen := table(2, 1000)
	if loss := Loss(scoresOf(Train(table(1, 2000), Data{}, usual), unseen), unseen.Labels) / 1000; !(loss < 0.05) {
		t.Errorf("the loss on unseen rows is %v", loss)
	}
}

func TestColumnsBeyondTheFirstStripeCount(t *testing.T) {
	d, s := table(1, 300), usual
	s.Trees = 3
	want := scoresOf(Train(d, Data{}, s), d)
	d.Columns = append(slices.Repeat(d.Columns[1:2], stripeBins/200), d.Columns...)
	if got := scoresOf(Train(d, Data{}, s), d); !floats.EqualApprox(got, want, 1e-6) {
		t.Error("repeating a column changed the scores")
	}
}

func TestEarlyStoppingKeepsNothingOfNoise(t *testing.T) {
	d := table(1, 1000)
	d.Columns, d.Offsets = d.Columns[:20], slices.Repeat([]float64{math.Log(0.4 / 0.6)}, 1000)
	if f := Train(d.Slice(0, 500), d.Slice(500, 1000), usual); len(f) > 1 {
		t.Errorf("kept %d trees", len(f))
	}
}

func TestRisingNeverFalls(t *testing.T) {
	s, d := usual, table(1, 1000)
	s.Rising = true
	f := Train(d, Data{}, s)
	before := scoresOf(f, d)
	for i := range d.Labels {
		d.Columns[62][i] += 0.3
	}
	if rise := floats.SubTo(before, scoresOf(f, d), before); floats.Min(rise) < 0 || floats.Max(rise) <= 0 {
		t.Errorf("scores changed by %v to %v", floats.Min(rise), floats.Max(rise))
	}
}

func TestSMOTEStaysAmongNeighbours(t *testing.T) {
	d := Data{Columns: make([][]float32, 2)}
	for i := range 112 {
		x := float32(i%2*100 + i/2) // the positives are two clusters of six
		d.Columns[0], d.Columns[1], d.Labels = append(d.Columns[0], x), append(d.Columns[1], 2*x), append(d.Labels, i < 12)
	}
	out := SMOTE(d, 1)
	if len(out.Labels) != 200 || len(d.Columns[0]) != 112 || !(math.Abs(out.Offsets[0]-math.Log(100.0/12)) < 1e-12) {
		t.Fatalf("got %d rows and an offset of %v", len(out.Labels), out.Offsets[0])
	}
	for i := 112; i < 200; i++ {
		if x := out.Columns[0][i]; !out.Labels[i] || out.Columns[1][i] != 2*x || !(x >= 0 && x <= 5 || x >= 100 && x <= 105) {
			t.Errorf("row %d is (%v, %v)", i, x, out.Columns[1][i])
		}
	}
}

func TestONNXRoundTrip(t *testing.T) {
	d := table(1, 500)
	f := append(Train(d, Data{}, usual), Tree{{Value: 1}})
	loaded, err := Load(f.ONNX(64), 64)
	if err != nil || !slices.Equal(scoresOf(loaded, d), scoresOf(f, d)) {
		t.Errorf("the loaded forest differs; error %v", err)
	}
	if _, err := Load(f.ONNX(64), 60); err == nil {
		t.Error("it was loaded for rows that are too short")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(Forest{{{Column: 1, Left: 1}, {Left: 3}, {Value: 1}, {Value: 2}, {Value: 3}}}.ONNX(2))
	f.Fuzz(func(t *testing.T, model []byte) {
		if forest, err := Load(model, 2); err == nil {
			if score := scoresOf(forest, Data{Columns: [][]float32{{0}, {nan}}, Labels: []bool{true}})[0]; math.IsNaN(score) {
				t.Error("the score is no number")
			}
		}
	})
}
