package descent

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

var twoSteps = Settings{Epochs: 2, Batch: 1, Rate: 0.1}

// parabola descends x² from x = 1.
func parabola(s Settings, checkpoint []byte) (*Descent, error) {
	x := []float32{1}
	return New(x, 1, func(grad []float32, _ []int, _ *rand.Rand) (float64, float64) {
		grad[0] += 2 * x[0]
		return float64(x[0] * x[0]), 1
	}, s, checkpoint)
}

func TestAdamWorkedByHand(t *testing.T) {
	// The first step is the rate. The second has m = 0.36/0.19 and v = 0.007236/0.001999, and is 0.1·m/√v.
	d, _ := parabola(twoSteps, nil)
	for i, want := range []float64{0.9, 0.800412, 0.800412} {
		if done := d.Step(); done != (i > 0) || !(math.Abs(float64(d.Params[0])-want) < 1e-5) {
			t.Errorf("step %d gives %g, done %t; want %g", i+1, d.Params[0], done, want)
		}
	}
	if !(math.Abs(d.MeanLoss()-0.81) < 1e-5) {
		t.Errorf("the last epoch's loss is %g, want 0.81", d.MeanLoss())
	}
}

func TestEachEpochUsesEverySampleOnce(t *testing.T) {
	uses := make([]int, 333)
	d, _ := New([]float32{0}, len(uses), func(_ []float32, samples []int, _ *rand.Rand) (float64, float64) {
		for _, i := range samples {
			uses[i]++
		}
		return 0, 1
	}, Settings{Epochs: 3, Batch: 100, Rate: 1}, nil)
	for range 20 {
		d.Step()
	}
	if slices.Min(uses) != 3 || slices.Max(uses) != 3 {
		t.Errorf("samples were used from %d to %d times, want 3", slices.Min(uses), slices.Max(uses))
	}
}

func TestAnOverflowLeavesTheParametersAlone(t *testing.T) {
	d, _ := New([]float32{1}, 1, func(grad []float32, _ []int, _ *rand.Rand) (float64, float64) {
		grad[0] = float32(math.Inf(1))
		return 1, 1
	}, twoSteps, nil)
	if d.Step(); d.Params[0] != 1 {
		t.Errorf("the parameter became %g", d.Params[0])
	}
}

func TestAForeignCheckpointIsRefused(t *testing.T) {
	other, _ := parabola(Settings{Epochs: 2, Batch: 1, Rate: 0.1, Seed: 9}, nil)
	otherSeed, _ := other.Checkpoint()
	newer, _ := cbor.Marshal(map[string]any{"Version": 2, "Params": "of another type"})
	for want, checkpoint := range map[string][]byte{"other samples or settings": otherSeed, "version 2": newer, "EOF": otherSeed[:20]} {
		if _, err := parabola(twoSteps, checkpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzResume(f *testing.F) {
	d, _ := parabola(twoSteps, nil)
	checkpoint, _ := d.Checkpoint()
	f.Add(checkpoint)
	f.Fuzz(func(t *testing.T, checkpoint []byte) {
		if d, err := parabola(twoSteps, checkpoint); err == nil && !d.Step() && !d.Step() {
			t.Error("two steps did not end two epochs of one sample")
		}
	})
}
