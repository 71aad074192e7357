//go:build !amd64 || purego

package kernel

func multiply(p *product) { portableMultiply(p) }

func recur(*Recurrence) int { return 0 }

var (
	scatterAdd = portableScatterAdd
	gatherDot  = portableGatherDot
	exp        = portableExp
	logistic   = portableLogistic
	gate       = portableGate
	productAdd = portableProductAdd
)
