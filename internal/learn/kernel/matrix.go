// Package kernel is the float32 arithmetic under the networks: matrix products, sums along the edges of a graph, and
// activations. It uses vector instructions where the processor has them, and gonum elsewhere; the two agree to rounding.
//
// A row of a result never depends on the rows beside it, so a sample gives the same bits in any batch.
// Shapes come from code and not from input, so a mismatch panics.
package kernel

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// Matrix is a dense matrix, stored row after row.
type Matrix struct {
	Rows, Cols int
	Data       []float32
}

// Resize gives m a new shape, in the same memory if that is large enough. The contents are then undefined.
func (m *Matrix) Resize(rows, cols int) {
	*m = Matrix{rows, cols, Resize(m.Data, rows*cols)}
}

// Resize returns n elements of undefined content, in the memory of s if that is large enough.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Row returns row i, sharing its memory.
func (m Matrix) Row(i int) []float32 { return m.Data[i*m.Cols:][:m.Cols] }

// Slice returns the rows in [from, to), sharing their memory.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{to - from, m.Cols, m.Data[from*m.Cols : to*m.Cols]}
}

// Fill sets every row of m to row.
func (m Matrix) Fill(row []float32) {
	for n := copy(m.Data, row[:m.Cols]); n < len(m.Data); {
		n += copy(m.Data[n:], m.Data[:n])
	}
}

// Transpose makes m the transpose of a.
func (m *Matrix) Transpose(a Matrix) {
	m.Resize(a.Cols, a.Rows)
	for i := range a.Rows {
		for j, v := range a.Row(i) {
			m.Data[j*a.Rows+i] = v
		}
	}
}

// Cut takes a matrix off the front of *data, which lets the matrices of a network share one vector.
func Cut(data *[]float32, rows, cols int) Matrix {
	m := Matrix{rows, cols, (*data)[: rows*cols : rows*cols]}
	*data = (*data)[rows*cols:]
	return m
}

// Mul makes dst the product a·b. Here and below, dst must not overlap a or b.
func Mul(dst *Matrix, a, b Matrix) {
	dst.Resize(a.Rows, b.Cols)
	product{dst, &a, &b, nil, false}.run()
}

// Affine sets dst to a·b, with bias added to every row.
func Affine(dst, a, b Matrix, bias []float32) {
	mustFit(len(bias) == dst.Cols)
	product{&dst, &a, &b, bias, false}.run()
}

// MulAdd adds a·b to dst.
func MulAdd(dst, a, b Matrix) { product{&dst, &a, &b, dst.Data, false}.run() }

// TransposedMulAdd adds aᵀ·b to dst.
func TransposedMulAdd(dst, a, b Matrix) { product{&dst, &a, &b, dst.Data, true}.run() }

// product is dst = base + a·b, where base is nothing, one row, or dst itself.
type product struct {
	dst, a, b  *Matrix
	base       []float32
	transposed bool // a is
}

func (p product) run() {
	rows, depth := p.a.Rows, p.a.Cols
	if p.transposed {
		rows, depth = depth, rows
	}
	mustFit(p.dst.Rows == rows && p.b.Rows == depth && p.dst.Cols == p.b.Cols && p.dst.whole() && p.a.whole() && p.b.whole())
	if len(p.dst.Data) == 0 || depth == 0 {
		p.start()
	} else {
		multiply(&p)
	}
}

// start sets dst to base.
func (p *product) start() {
	if p.base == nil {
		clear(p.dst.Data)
	} else if len(p.base) < len(p.dst.Data) || p.dst.Rows == 1 {
		p.dst.Fill(p.base)
	}
}

// SumRows adds every row of a to dst.
func SumRows(dst []float32, a Matrix) {
	for from := 0; from < a.Rows; from += len(ones) {
		rows := a.Slice(from, min(from+len(ones), a.Rows))
		MulAdd(Matrix{1, len(dst), dst}, Matrix{1, rows.Rows, ones[:rows.Rows]}, rows)
	}
}

var ones = slices.Repeat([]float32{1}, 256)

// ScatterAdd adds weight[e] times row from[e] of src to row to[e] of dst, for each edge e in order.
func ScatterAdd(dst Matrix, to []int32, src Matrix, from []int32, weight []float32) {
	mustFit(dst.Cols == src.Cols && len(to) == len(weight) && len(from) == len(weight) && dst.whole() && src.whole())
	scatterAdd(dst, to, src, from, weight)
}

// GatherDot sets dst[e] to the dot product of row i[e] of a and row j[e] of b.
func GatherDot(dst []float32, a Matrix, i []int32, b Matrix, j []int32) {
	mustFit(a.Cols == b.Cols && len(i) == len(dst) && len(j) == len(dst) && a.whole() && b.whole())
	gatherDot(dst, a, i, b, j)
}

func (m *Matrix) whole() bool { return m.Rows >= 0 && m.Cols >= 0 && len(m.Data) == m.Rows*m.Cols }

func mustFit(ok bool) {
	if !ok {
		panic("kernel: the shapes do not fit")
	}
}

func portableMultiply(p *product) {
	p.start()
	t := blas.NoTrans
	if p.transposed {
		t = blas.Trans
	}
	dst, a, b := p.dst, p.a, p.b
	gonum.Implementation{}.Sgemm(t, blas.NoTrans, dst.Rows, dst.Cols, b.Rows, 1, a.Data, a.Cols, b.Data, b.Cols, 1, dst.Data, dst.Cols)
}

func portableScatterAdd(dst Matrix, to []int32, src Matrix, from []int32, weight []float32) {
	for e, w := range weight {
		gonum.Implementation{}.Saxpy(dst.Cols, w, src.Row(int(from[e])), 1, dst.Row(int(to[e])), 1)
	}
}

func portableGatherDot(dst []float32, a Matrix, i []int32, b Matrix, j []int32) {
	for e := range dst {
		dst[e] = gonum.Implementation{}.Sdot(a.Cols, a.Row(int(i[e])), 1, b.Row(int(j[e])), 1)
	}
}
