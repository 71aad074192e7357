package lstm

import "github.com/epicenter-dev/epicenter/internal/learn/kernel"

// cachedWindows is how many windows a pass takes at once: few enough for a step to stay in cache beside the weights.
const cachedWindows = 16

// pass is the working memory of one goroutine. Its matrices hold a row for each window at the first step, then at the second, and so on.
type pass struct {
	steps, batch int
	x, logits    kernel.Matrix
	layers       []activations

	// For training only.
	dHidden, dBelow, dMemory kernel.Matrix
}

// activations are what one layer computed.
type activations struct {
	gates                    [gates]kernel.Matrix // backward overwrites them with their gradients
	memory, squashed, hidden kernel.Matrix        // c, tanh c, and h
	transposed               [gates]gate          // the weights, for training only
}

// begin makes room for a batch of windows, each to be given to set.
func (p *pass) begin(s Shape, batch int) {
	p.steps, p.batch = s.Steps, batch
	p.x.Resize(s.Steps*batch, s.Inputs)
	p.layers = kernel.Resize(p.layers, s.Layers)
}

func (p *pass) set(i int, window []float32) {
	for t := range p.steps {
		copy(p.x.Row(t*p.batch+i), window[t*p.x.Cols:])
	}
}

// at returns the rows of step t.
func (p *pass) at(m kernel.Matrix, t int) kernel.Matrix { return m.Slice(t*p.batch, (t+1)*p.batch) }

// forward returns the logits of the batch. They last until the next call.
func (p *pass) forward(n *Network) []float32 {
	x := p.x
	for l := range n.layers {
		a := &p.layers[l]
		for _, m := range [...]*kernel.Matrix{&a.gates[input], &a.gates[output], &a.gates[forget], &a.gates[cell], &a.memory, &a.squashed, &a.hidden} {
			m.Resize(x.Rows, n.shape.Hidden)
		}
		for t := range p.steps {
			p.step(a, &n.layers[l], x, t)
		}
		x = a.hidden
	}
	p.logits.Resize(p.batch, 1)
	kernel.Affine(p.logits, p.at(x, p.steps-1), n.head, n.headBias.Data)
	return p.logits.Data
}

func (p *pass) step(a *activations, w *[gates]gate, x kernel.Matrix, t int) {
	var g [gates][]float32
	for k := range gates {
		z := p.at(a.gates[k], t)
		kernel.Affine(z, p.at(x, t), w[k].input, w[k].bias.Data)
		if t > 0 {
			kernel.MulAdd(z, p.at(a.hidden, t-1), w[k].recurrent)
		}
		if g[k] = z.Data; k == cell {
			kernel.Tanh(z.Data)
		} else {
			kernel.Sigmoid(z.Data)
		}
	}
	memory, squashed, hidden := p.at(a.memory, t).Data, p.at(a.squashed, t).Data, p.at(a.hidden, t).Data
	clear(memory)
	kernel.ProductAdd(memory, g[input], g[cell])
	if t > 0 {
		kernel.ProductAdd(memory, g[forget], p.at(a.memory, t-1).Data)
	}
	copy(squashed, memory)
	kernel.Tanh(squashed)
	clear(hidden)
	kernel.ProductAdd(hidden, g[output], squashed)
}

// prepare readies the pass for calls of backward at the network's present weights.
func (p *pass) prepare(n *Network) {
	p.layers = kernel.Resize(p.layers, len(n.layers))
	for l := range n.layers {
		for k, w := range n.layers[l] {
			p.layers[l].transposed[k].recurrent.Transpose(w.recurrent)
			if l > 0 {
				p.layers[l].transposed[k].input.Transpose(w.input)
			}
		}
	}
}

// backward follows forward, once the logits have been replaced with their gradients. It adds the weights' gradient to grad.
func (p *pass) backward(n *Network, grad weights) {
	last, top := p.steps-1, p.layers[len(p.layers)-1].hidden
	kernel.SumRows(grad.headBias.Data, p.logits)
	kernel.TransposedMulAdd(grad.head, p.at(top, last), p.logits)
	zero(&p.dHidden, top.Rows, top.Cols)
	kernel.MulAdd(p.at(p.dHidden, last), p.logits, kernel.Matrix{Rows: 1, Cols: top.Cols, Data: n.head.Data})

	for l := len(p.layers) - 1; l >= 0; l-- {
		a, x := &p.layers[l], p.x
		zero(&p.dMemory, p.batch, top.Cols)
		for t := last; t >= 0; t-- {
			p.stepBackward(a, t)
		}
		if l > 0 {
			x = p.layers[l-1].hidden
			zero(&p.dBelow, top.Rows, top.Cols)
		}
		for k, g := range grad.layers[l] {
			d := a.gates[k]
			kernel.SumRows(g.bias.Data, d)
			kernel.TransposedMulAdd(g.input, x, d)
			kernel.TransposedMulAdd(g.recurrent, a.hidden.Slice(0, last*p.batch), d.Slice(p.batch, d.Rows))
			if l > 0 {
				kernel.MulAdd(p.dBelow, d, a.transposed[k].input)
			}
		}
		p.dHidden, p.dBelow = p.dBelow, p.dHidden
	}
}

func (p *pass) stepBackward(a *activations, t int) {
	dMemory := p.dMemory.Data
	rows := func(m kernel.Matrix, t int) []float32 { return p.at(m, t).Data[:len(dMemory)] }
	is, os, fs, cs := rows(a.gates[input], t), rows(a.gates[output], t), rows(a.gates[forget], t), rows(a.gates[cell], t)
	squashed, dHidden, before := rows(a.squashed, t), rows(p.dHidden, t), rows(a.memory, max(t-1, 0))
	if t == 0 {
		clear(before) // there was no memory before the first step, and that step's own is no longer needed
	}
	for j := range dMemory {
		i, o, f, c, s := is[j], os[j], fs[j], cs[j], squashed[j]
		dOut := dHidden[j] * o
		d := dMemory[j] + dOut*(1-s*s)
		di, df := d*i, d*f
		is[j], os[j], fs[j], cs[j] = di*c*(1-i), dOut*s*(1-o), df*before[j]*(1-f), di*(1-c*c)
		dMemory[j] = df
	}
	if t > 0 {
		for k := range gates {
			kernel.MulAdd(p.at(p.dHidden, t-1), p.at(a.gates[k], t), a.transposed[k].recurrent)
		}
	}
}

func zero(m *kernel.Matrix, rows, cols int) {
	m.Resize(rows, cols)
	clear(m.Data)
}
