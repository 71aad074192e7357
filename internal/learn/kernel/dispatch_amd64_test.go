//go:build !purego

package kernel

import (
	"math/rand/v2"
	"testing"
)

// without turns a feature of the processor off for the rest of a test.
func without(t *testing.T, feature *bool) {
	was := *feature
	*feature = false
	t.Cleanup(func() { *feature = was })
}

func TestOlderProcessors(t *testing.T) {
	for _, feature := range []*bool{&useAVX512, &useAVX2} {
		without(t, feature)
		t.Run("worked product", TestProductWorkedByHand)
		t.Run("products", TestProductsEqualThePortablePath)
		t.Run("edges", TestEdgeLoopsEqualThePortablePath)
		t.Run("activations", TestActivations)
	}
}

func TestAVX512RoundsAsAVX2Does(t *testing.T) {
	work := func() []float32 {
		r := rand.New(rand.NewPCG(4, 4))
		var c Matrix
		Mul(&c, random(r, 23, 19), random(r, 19, 45))
		return c.Data
	}
	wide := work()
	without(t, &useAVX512)
	agree(t, "AVX-512", wide, work(), 0)
}
