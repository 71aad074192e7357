//go:build !purego

package kernel

import (
	"golang.org/x/sys/cpu"
	"gonum.org/v1/gonum/blas"
)

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

const (
	lanes    = 8 // float32s in an AVX2 register
	tileRows = 4
)

// panel is the argument of the product's inner loop: a strip of columns of dst += a·b, two registers wide, to be
// worked through tileRows rows at a time. Strides are in bytes.
type panel struct {
	dst, a, b          *float32
	dstRow, aRow, aCol int
	bRow               int
	tiles, depth, cols int
}

func mulAdd(dst, a, b Matrix, t blas.Transpose) {
	if !useAVX2 {
		portableMulAdd(dst, a, b, t)
		return
	}
	aRow, aCol := a.Cols, 1
	if t == blas.Trans {
		aRow, aCol = 1, a.Cols
	}
	for j := 0; j < dst.Cols; {
		p := panel{
			dst: &dst.Data[j], a: &a.Data[0], b: &b.Data[j],
			dstRow: 4 * dst.Cols, aRow: 4 * aRow, aCol: 4 * aCol, bRow: 4 * b.Cols,
			tiles: dst.Rows / tileRows, depth: b.Rows, cols: min(2*lanes, dst.Cols-j),
		}
		if p.tiles > 0 {
			panelAVX2(&p)
		}
		// With strides of zero, a tile is one row four times over.
		p.tiles, p.dstRow, p.aRow = 1, 0, 0
		for i := dst.Rows &^ (tileRows - 1); i < dst.Rows; i++ {
			p.dst, p.a = &dst.Data[i*dst.Cols+j], &a.Data[i*aRow]
			panelAVX2(&p)
		}
		j += p.cols
	}
}

func scatterAdd(dst Matrix, to []int32, src Matrix, from []int32, weight []float32) {
	if !useAVX2 {
		portableScatterAdd(dst, to, src, from, weight)
		return
	}
	mustFit(scatterAddAVX2(&dst, to, &src, from, weight))
}

func gatherDot(dst []float32, a Matrix, i []int32, b Matrix, j []int32) {
	if !useAVX2 {
		portableGatherDot(dst, a, i, b, j)
		return
	}
	mustFit(gatherDotAVX2(&a, i, &b, j, dst))
}

func exp(x []float32) {
	if !useAVX2 {
		portableExp(x)
		return
	}
	expAVX2(x)
}

func logistic(x []float32, scale, shift float32) {
	if !useAVX2 {
		portableLogistic(x, scale, shift)
		return
	}
	logisticAVX2(x, scale, shift)
}

func gate(dst, by []float32) {
	n := vectorPart(dst)
	if n > 0 {
		gateAVX2(dst[:n], by)
	}
	portableGate(dst[n:], by[n:])
}

func productAdd(dst, a, b []float32) {
	n := vectorPart(dst)
	if n > 0 {
		productAddAVX2(dst[:n], a, b)
	}
	portableProductAdd(dst[n:], a[n:], b[n:])
}

// vectorPart returns how much of x fills whole registers.
func vectorPart(x []float32) int {
	if !useAVX2 {
		return 0
	}
	return len(x) &^ (lanes - 1)
}

//go:noescape
func panelAVX2(p *panel)

// The two edge loops stop, and report false, at an index that is out of range.

//go:noescape
func scatterAddAVX2(a *Matrix, i []int32, b *Matrix, j []int32, edge []float32) bool

//go:noescape
func gatherDotAVX2(a *Matrix, i []int32, b *Matrix, j []int32, edge []float32) bool

//go:noescape
func expAVX2(x []float32)

//go:noescape
func logisticAVX2(x []float32, scale, shift float32)

//go:noescape
func gateAVX2(dst, by []float32)

//go:noescape
func productAddAVX2(dst, a, b []float32)
