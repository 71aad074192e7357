package lstm

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/epicenter-dev/epicenter/internal/learn/descent"
	"github.com/epicenter-dev/epicenter/internal/learn/learntest"
)

var shapes = []Shape{{Steps: 1, Inputs: 1, Hidden: 1, Layers: 1}, {Steps: 4, Inputs: 3, Hidden: 9, Layers: 1}, {Steps: 3, Inputs: 2, Hidden: 4, Layers: 3}}

func busyNetwork(r *rand.Rand, s Shape) *Network {
	n := randomNetwork(s, 0, r)
	learntest.Perturb(r, n.params, 0.3)
	return n
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// reference is the textbook's equations, in double precision.
func reference(params []float64, s Shape, window []float32) float64 {
	// affine takes a matrix and a bias off the front of p.
	affine := func(p *[]float64, x []float64, outputs int) []float64 {
		z := slices.Clone((*p)[len(x)*outputs:][:outputs])
		for i, v := range x {
			for j := range z {
				z[j] += v * (*p)[i*outputs+j]
			}
		}
		*p = (*p)[(len(x)+1)*outputs:]
		return z
	}
	steps := slices.Collect(slices.Chunk(learntest.Wide(window), s.Inputs))
	for range s.Layers {
		h, c, layer := make([]float64, s.Hidden), make([]float64, s.Hidden), params
		for t, x := range steps {
			params, x = layer, slices.Concat(x, h)
			i, o, f, g := affine(&params, x, s.Hidden), affine(&params, x, s.Hidden), affine(&params, x, s.Hidden), affine(&params, x, s.Hidden)
			for j := range h {
				c[j] = sigmoid(f[j])*c[j] + sigmoid(i[j])*math.Tanh(g[j])
				h[j] = sigmoid(o[j]) * math.Tanh(c[j])
			}
			steps[t] = slices.Clone(h)
		}
	}
	return affine(&params, steps[s.Steps-1], 1)[0]
}

func TestLogitsFollowTheTextbook(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, s := range append(shapes, Shape{Steps: 10, Inputs: 16, Hidden: 40, Layers: 2}) {
		n, windows := busyNetwork(r, s), learntest.Normal(r, 37*s.window())
		var want []float64
		var alone []float32
		for window := range slices.Chunk(windows, s.window()) {
			want, alone = append(want, reference(learntest.Wide(n.params), s, window)), n.logitsInGo(alone, window)
		}
		got, err := n.Logits(nil, windows)
		if err != nil {
			t.Fatal(err)
		}
		learntest.Agree(t, got, want, 2e-5)
		learntest.Agree(t, n.logitsInGo(nil, windows), alone, 0)
	}
}

func TestGradient(t *testing.T) {
	const count = cachedWindows + 3
	r := rand.New(rand.NewPCG(2, 2))
	for _, s := range shapes {
		n, samples := busyNetwork(r, s), Samples{X: learntest.Normal(r, count*s.window())}
		for range count {
			samples.Y, samples.Weight = append(samples.Y, float32(r.IntN(2))), append(samples.Weight, 2*r.Float32())
		}
		loss := func(params []float64) (sum float64) {
			for i, y := range learntest.Wide(samples.Y) {
				p := sigmoid(reference(params, s, samples.X[i*s.window():][:s.window()]))
				sum -= float64(samples.Weight[i]) * (y*math.Log(p) + (1-y)*math.Log(1-p))
			}
			return sum
		}
		grad := make([]float32, len(n.params))
		got, _ := (&Training{network: n, samples: samples}).gradient(grad, r.Perm(count), nil)
		learntest.Agree(t, []float32{float32(got)}, []float64{loss(learntest.Wide(n.params))}, 1e-5)
		learntest.CheckGradient(t, grad, n.params, loss)
	}
}

// recall asks for the sign of a window's first step, after five more of noise.
func recall(r *rand.Rand) (Samples, Settings) {
	samples := Samples{X: learntest.Normal(r, 400*6), Y: make([]float32, 400)}
	for i := range samples.Y {
		if samples.X[6*i] > 0 {
			samples.Y[i] = 1
		}
	}
	return samples, Settings{descent.Settings{Epochs: 40, Batch: 64, Rate: 0.02, Seed: 1}, Shape{Steps: 6, Inputs: 1, Hidden: 8}}
}

func begin(t *testing.T, samples Samples, s Settings, checkpoint []byte) *Training {
	t.Helper()
	training, err := NewTraining(samples, s, checkpoint)
	if err != nil {
		t.Fatal(err)
	}
	return training
}

func TestTrainingLearnsToRemember(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	samples, s := recall(r)
	training := begin(t, samples, s, nil)
	learntest.Finish(training.Descent)
	unseen, _ := recall(r)
	wrong := 0
	for i, logit := range training.Network().logitsInGo(nil, unseen.X) {
		if (logit > 0) != (unseen.Y[i] == 1) {
			wrong++
		}
	}
	if wrong > len(unseen.Y)/20 {
		t.Errorf("%d of %d unseen windows are misjudged", wrong, len(unseen.Y))
	}
}

func TestTheModelIsTheSameAfterResumingOnOtherCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	samples, s := recall(rand.New(rand.NewPCG(4, 4)))
	s.Epochs = 2
	straight := begin(t, samples, s, nil)
	straight.Step()
	checkpoint, err := straight.Checkpoint()
	if err != nil {
		t.Fatal(err)
	}
	learntest.Finish(straight.Descent)
	runtime.GOMAXPROCS(3)
	resumed := begin(t, samples, s, checkpoint)
	learntest.Finish(resumed.Descent)
	if !bytes.Equal(straight.Network().ONNX(), resumed.Network().ONNX()) {
		t.Error("the models differ")
	}
}

func TestBadSamplesAreRefused(t *testing.T) {
	s := Settings{descent.Settings{Epochs: 1, Batch: 1, Rate: 1}, shapes[0]}
	one := []float32{1}
	for want, samples := range map[string]Samples{
		"no samples": {},
		"do not fit": {X: []float32{1, 2}, Y: one},
		"not finite": {X: []float32{float32(math.NaN())}, Y: one},
		"outcome 2":  {X: one, Y: []float32{2}},
		"weight -1":  {X: one, Y: one, Weight: []float32{-1}},
	} {
		if _, err := NewTraining(samples, s, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLoad(t *testing.T) {
	for _, s := range shapes {
		n := busyNetwork(rand.New(rand.NewPCG(5, 5)), s)
		if loaded, err := Load(n.ONNX()); err != nil || loaded.Shape() != s || !slices.Equal(loaded.params, n.params) {
			t.Errorf("the network %+v changed in storage: %v", s, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(busyNetwork(rand.New(rand.NewPCG(6, 6)), Shape{Steps: 2, Inputs: 1, Hidden: 1, Layers: 2}).ONNX())
	f.Fuzz(func(t *testing.T, model []byte) {
		if n, err := Load(model); err == nil {
			if got := n.logitsInGo(nil, make([]float32, n.shape.window())); len(got) != 1 {
				t.Errorf("%d logits for one window", len(got))
			}
		}
	})
}

func BenchmarkLogits(b *testing.B) {
	r, s := rand.New(rand.NewPCG(7, 7)), Shape{Steps: 10, Inputs: 16, Hidden: 32, Layers: 1}
	n, windows := randomNetwork(s, 0, r), learntest.Normal(r, 1024*s.window())
	var logits []float32
	for b.Loop() {
		logits, _ = n.Logits(logits[:0], windows)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(logits)), "ns/window")
}
