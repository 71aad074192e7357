//go:build !amd64 || purego

package kernel

func multiply(p *product) { portableMultiply(p) }

var (
	scatterAdd = portableScatterAdd
	gatherDot  = portableGatherDot
	exp        = portableExp
	logistic   = portableLogistic
	gate       = portableGate
	productAdd = portableProductAdd
)
