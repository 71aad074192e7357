//go:build !amd64 || purego

package kernel

var (
	mulAdd     = portableMulAdd
	scatterAdd = portableScatterAdd
	gatherDot  = portableGatherDot
	exp        = portableExp
	logistic   = portableLogistic
	gate       = portableGate
	productAdd = portableProductAdd
)
