package kernel

import "math"

// expLimit bounds the argument of every exponential, which keeps results clear of infinity and of slow subnormal numbers.
const expLimit = 60

// Exp replaces each x with eˣ, x being first clamped to ±60.
func Exp(x []float32) { exp(x) }

// Sigmoid replaces each x with 1/(1+e⁻ˣ).
func Sigmoid(x []float32) { logistic(x, 1, 0) }

// Tanh replaces each x with tanh x, to an absolute error of about 2e-7.
func Tanh(x []float32) { logistic(x, 2, -1) }

// Gate zeroes dst wherever by is zero or negative. Gate(x, x) is ReLU, and Gate(gradient, x) its derivative.
func Gate(dst, by []float32) {
	mustFit(len(dst) == len(by))
	gate(dst, by)
}

// ProductAdd adds a[i]·b[i] to each dst[i].
func ProductAdd(dst, a, b []float32) {
	mustFit(len(dst) == len(a) && len(dst) == len(b))
	productAdd(dst, a, b)
}

// Finite reports whether x is free of NaN and infinities.
func Finite(x []float32) bool {
	for _, v := range x {
		if v-v != 0 {
			return false
		}
	}
	return true
}

func clampedExp(x float32) float32 {
	return float32(math.Exp(float64(min(max(x, -expLimit), expLimit))))
}

func portableExp(x []float32) {
	for i, v := range x {
		x[i] = clampedExp(v)
	}
}

// portableLogistic replaces each x with scale·σ(scale·x) + shift.
func portableLogistic(x []float32, scale, shift float32) {
	for i, v := range x {
		x[i] = scale/(1+clampedExp(-scale*v)) + shift
	}
}

func portableGate(dst, by []float32) {
	for i, v := range by {
		if v <= 0 {
			dst[i] = 0
		}
	}
}

func portableProductAdd(dst, a, b []float32) {
	for i := range dst {
		dst[i] += float32(a[i] * b[i]) // the conversion forbids fusing, as the vector code does not fuse
	}
}
