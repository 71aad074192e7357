package gat

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/learn/descent"
	"github.com/epicenter-dev/epicenter/internal/learn/kernel"
)

// Settings describe a network and its training. The paper's are Hidden 32, Rate 0.004, Batch 128 and 100 Epochs.
type Settings struct {
	descent.Settings
	Width  int // features of a node
	Hidden int // width of the inner layers
	// Corrupt, if set, changes a copy of a graph's X each time that it is used, so that the network learns to undo
	// noise or masks. It is called from several goroutines at once, and must draw only on r.
	Corrupt func(x []float32, r *rand.Rand)
}

// Training fits a network to graphs. The loss is the squared distance to the target, averaged over nodes.
type Training struct {
	*descent.Descent
	network *Network
	graphs  []Graph
	corrupt func([]float32, *rand.Rand)
}

// NewTraining begins a training, or resumes the one that wrote the checkpoint. It keeps graphs, and does not change them.
func NewTraining(graphs []Graph, s Settings, checkpoint []byte) (*Training, error) {
	if s.Width < 1 || s.Hidden < 1 {
		return nil, fmt.Errorf("the widths must be positive, not %d and %d", s.Width, s.Hidden)
	}
	for i, g := range graphs {
		if err := g.check(s.Width); err != nil {
			return nil, fmt.Errorf("graph %d: %w", i, err)
		}
		if len(g.target()) != len(g.X) {
			return nil, fmt.Errorf("graph %d has %d features and %d targets", i, len(g.X), len(g.Target))
		}
		if !kernel.Finite(g.X) || !kernel.Finite(g.Target) {
			return nil, fmt.Errorf("graph %d has a feature that is not finite", i)
		}
	}
	t := &Training{network: randomNetwork(s.Width, s.Hidden, s.Random()), graphs: graphs, corrupt: s.Corrupt}
	var err error
	if t.Descent, err = descent.New(t.network.params, len(graphs), t.gradient, s.Settings, checkpoint); err != nil {
		return nil, err
	}
	return t, nil
}

// Network returns a copy of the network as it now stands.
func (t *Training) Network() *Network {
	return newNetwork(t.network.width, t.network.hidden, slices.Clone(t.network.params))
}

func (t *Training) gradient(grad []float32, samples []int, r *rand.Rand) (loss, nodes float64) {
	p := passes.Get().(*pass)
	defer passes.Put(p)
	p.prepare(t.network)
	p.graphs = p.graphs[:0]
	for _, i := range samples {
		p.graphs = append(p.graphs, t.graphs[i])
	}
	layers := t.network.view(grad)
	for rest := p.graphs; len(rest) > 0; {
		taken := p.join(rest, t.network.width, cachedNodes)
		p.target = p.target[:0]
		for _, g := range rest[:taken] {
			if t.corrupt != nil {
				t.corrupt(p.x.Data[len(p.target):][:len(g.X)], r)
			}
			p.target = append(p.target, g.target()...)
		}
		p.forward(t.network)
		loss += p.backward(&layers)
		nodes += float64(p.x.Rows)
		rest = rest[taken:]
	}
	return loss, nodes
}

func (g Graph) target() []float32 {
	if g.Target == nil {
		return g.X
	}
	return g.Target
}
