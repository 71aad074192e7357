package main

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/learn/descent"
)

// endless is a training that no measurement outlasts.
var endless = descent.Settings{Epochs: 1 << 20, Batch: 128, Rate: 0.004, Seed: 1}

func normal(r *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64())
	}
	return x
}

// epoch returns the work of one pass of a training over its samples.
func epoch(d *descent.Descent, samples int) func() error {
	return func() error {
		for range samples / endless.Batch {
			d.Step()
		}
		return nil
	}
}

// sameNetwork checks that a peer, given our weights, computed what we do.
func sameNetwork(ours, theirs []float32) error {
	if !slices.EqualFunc(ours, theirs, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
		return errors.New("the peer's network gives other results than ours")
	}
	return nil
}
