package rootcause

import (
	"math"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/learn/gat"
)

// The features of a node. Each is zero when the node is as its baseline says, and about one when it is clearly not.
const (
	ownTime = iota
	totalTime
	failed
	oddLines
	oddSteps
	afterOther // something that could explain it went wrong first
	cpuUse
	memoryUse
	features
)

type row [features]float32

// worst bounds the square of the network's error at the node.
func (r *row) worst() float32 {
	return r[ownTime]*r[ownTime] + r[failed]*r[failed] + r[oddLines]*r[oddLines] + r[oddSteps]*r[oddSteps]
}

func (r *row) note(d *deviation) {
	weight := 4 * d.surprise * float32(harms[d.kind]*harms[d.kind])
	switch d.kind {
	case errorLine, warningLine:
		r[oddLines] = max(r[oddLines], weight)
	case callsCut, linesCut, detour:
		r[oddSteps] = max(r[oddSteps], weight)
	}
	if d.leader >= 0 {
		r[afterOther] = 1
	}
}

const (
	hidden = 32
	// oddZ is the z-score from which a node counts as unexplained.
	oddZ = 4
	// leastSpread is the floor under the spread of a node's error. Most healthy nodes are rebuilt almost exactly.
	leastSpread = 0.15
)

// A norm is the mean and standard deviation of the network's error at one node of healthy graphs.
type norm [2]float32

func (m *Model) width() int {
	if m.recipe != nil {
		return recipeWidth
	}
	return features
}

// A scorer runs the network on the graph that an observer has in hand.
type scorer struct {
	input   [1]gat.Graph
	rebuilt []float32
	errors  []float32 // of each node
	z       []float32
}

// prepare fills in the network's input. Metrics travel apart from traces, so use is nil where only traces are at hand.
func (s *scorer) prepare(o *observer, use *usage) error {
	in := &s.input[0]
	in.X, in.Edges = in.X[:0], in.Edges[:0]
	for i := range o.graph.Nodes {
		n := &o.graph.Nodes[i]
		if use != nil && n.Op.Role == callgraph.Function && (n.Remote || n.Parent < 0) {
			o.rows[i][cpuUse], o.rows[i][memoryUse] = use.excess(n.For, n.Span.Start)
		}
		if n.Parent >= 0 {
			in.Edges = append(in.Edges, gat.Edge{From: int32(n.Parent), To: int32(i)})
		}
		if o.recipe == nil {
			in.X = append(in.X, o.rows[i][:]...)
			continue
		}
		var err error
		if in.X, err = o.recipe.append(in.X, o, i); err != nil {
			return err
		}
	}
	return nil
}

// measure sets the reconstruction error of each node.
func (s *scorer) measure(o *observer, use *usage) (err error) {
	if err = s.prepare(o, use); err != nil {
		return err
	}
	x, width := s.input[0].X, o.width()
	if s.rebuilt, err = o.network.Reconstruct(s.rebuilt[:0], s.input[:]); err != nil {
		return err
	}
	s.errors = s.errors[:0]
	for at := 0; at < len(x); at += width {
		var squares float32
		for j, want := range x[at : at+width] {
			miss := want - s.rebuilt[at+j]
			switch {
			case o.recipe != nil:
			case j == totalTime || j == afterOther: // these tell of other nodes
				continue
			default: // what is rebuilt too high has only been smeared there from a neighbour
				miss = max(0, min(want, miss))
			}
			squares += miss * miss
		}
		s.errors = append(s.errors, float32(math.Sqrt(float64(squares))))
	}
	return nil
}

// score sets each node's z-score.
func (s *scorer) score(o *observer, use *usage) error {
	if err := s.measure(o, use); err != nil {
		return err
	}
	s.z = slices.Grow(s.z[:0], len(s.errors))[:len(s.errors)]
	relative := o.Settings.uses(ZScores)
	for i, e := range s.errors {
		n := &o.graph.Nodes[i]
		if s.z[i] = e / leastSpread; !o.sees(n) {
			s.z[i] = 0
		} else if relative && (e > 0 || o.recipe != nil) {
			usual := o.normOf(o.graph, n)
			s.z[i] = (e - usual[0]) / max(usual[1], o.leastSpread())
		}
	}
	return nil
}

// review marks the deviations at nodes that the network cannot rebuild, and adds one for such a node that has none.
func (s *scorer) review(o *observer) error {
	// Most healthy graphs need no pass.
	if o.recipe == nil && !slices.ContainsFunc(o.rows, func(r row) bool { return r.worst() > oddZ*leastSpread*oddZ*leastSpread }) {
		return nil
	}
	if err := s.score(o, nil); err != nil {
		return err
	}
	for i := range o.deviations {
		o.deviations[i].confirmed = confirmation(s.z[o.deviations[i].node])
	}
	for i := 0; i < len(o.deviations) && o.baselines; i++ {
		s.z[o.deviations[i].node] = 0
	}
	for i, z := range s.z {
		if z > oddZ {
			n, blamed := &o.graph.Nodes[i], o.answerer(i)
			o.consider(deviation{kind: unexplained, node: i, place: n.End, trial: o.ops[i].visit, blamed: blamed}, blamed.key())
		}
	}
	return nil
}

// confirmation rises from 0 at oddZ to 1 at three times that.
func confirmation(z float32) float64 { return float64(max(0, min(1, (z-oddZ)/(2*oddZ)))) }

func (m *Model) leastSpread() float32 {
	if m.recipe != nil {
		return leastSpread / 10 // its features are smaller
	}
	return leastSpread
}

// normKeys names the norms of a node: within its request type, as in the paper, and in any.
func normKeys(g *callgraph.Graph, n *callgraph.Node) [2]uint64 {
	anywhere := mix(n.Op.Key, climate(n))
	return [...]uint64{mix(anywhere, g.Type.Key), anywhere}
}

func (m *Model) normOf(g *callgraph.Graph, n *callgraph.Node) norm {
	for _, key := range normKeys(g, n) {
		if usual, ok := m.Errors[key]; ok {
			return usual
		}
	}
	return norm{}
}

// learnErrors fits the norms. Healthy data has its faults too, so the largest twentieth of the errors is left out.
func (m *Model) learnErrors(graphs []callgraph.Graph, use *usage) error {
	const enough = 8
	all := map[uint64][]float32{}
	o := newObserver(m)
	var s scorer
	for gi := range graphs {
		g := &graphs[gi]
		o.observe(g)
		if err := s.measure(o, use); err != nil {
			return err
		}
		for i, e := range s.errors {
			for _, key := range normKeys(g, &g.Nodes[i]) {
				all[key] = append(all[key], e)
			}
		}
	}
	m.Errors = map[uint64]norm{}
	for key, errors := range all {
		if len(errors) < enough {
			continue
		}
		slices.Sort(errors)
		errors = errors[:len(errors)*19/20]
		var sum, squares float64
		for _, e := range errors {
			sum, squares = sum+float64(e), squares+float64(e)*float64(e)
		}
		n := float64(len(errors))
		m.Errors[key] = norm{float32(sum / n), float32(math.Sqrt(max(0, squares/n-sum*sum/n/n)))}
	}
	return nil
}
