package skeleton

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// blocks is how many stretches the series are cut into. Resampling whole stretches keeps their serial correlation.
const blocks = 24

// moments sums up one block, so that a resample never reads the series again.
type moments struct {
	n        float64
	sums     []float64
	products [][]float64 // the lower triangle
}

func blockMoments(columns [][]float32) []moments {
	n := len(columns[0])
	parts := make([]moments, min(blocks, n))
	values := make([][]float64, len(columns))
	for k := range parts {
		from, to := n*k/len(parts), n*(k+1)/len(parts)
		m := moments{float64(to - from), make([]float64, len(columns)), square[float64](len(columns))}
		for a, column := range columns {
			values[a] = values[a][:0]
			for _, x := range column[from:to] {
				values[a] = append(values[a], float64(x)-float64(column[0])) // the shift avoids cancellation
			}
			m.sums[a] = floats.Sum(values[a])
			for b := range a + 1 {
				m.products[a][b] = floats.Dot(values[a], values[b])
			}
		}
		parts[k] = m
	}
	return parts
}

// correlations holds Pearson's r over n rows. A constant column has zeros, even with itself.
type correlations struct {
	n float64
	r [][]float64
}

func correlate(parts []moments) correlations {
	width := len(parts[0].sums)
	c, sums := correlations{r: square[float64](width)}, make([]float64, width)
	for _, m := range parts {
		c.n += m.n
		floats.Add(sums, m.sums)
		for a, row := range m.products {
			floats.Add(c.r[a], row)
		}
	}
	scales := make([]float64, width)
	for a, row := range c.r {
		if variance := row[a] - sums[a]*sums[a]/c.n; variance > singular*row[a] {
			scales[a] = 1 / math.Sqrt(variance)
		}
		for b := range a + 1 {
			row[b] = (row[b] - sums[a]*sums[b]/c.n) * scales[a] * scales[b]
			c.r[b][a] = row[b]
		}
	}
	return c
}

func square[T any](n int) [][]T {
	cells, rows := make([]T, n*n), make([][]T, n)
	for i := range rows {
		rows[i] = cells[i*n : (i+1)*n]
	}
	return rows
}
