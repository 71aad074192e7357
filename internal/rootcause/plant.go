package rootcause

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// plant returns a copy of a healthy graph in which one span, the origin, is slow, fails or returns early,
// with what that does to its callers. The network learns from such graphs, and Compare tests on them.
func (m *Model) plant(g *callgraph.Graph, random *rand.Rand) (faulty callgraph.Graph, origin int) {
	p := planting{graph: g, dropped: make([]bool, len(g.Nodes))}
	p.spans, p.logs = g.Records()
	at := random.IntN(len(g.Nodes))
	n := &g.Nodes[at]
	switch does := random.IntN(4); {
	case does == 0 && g.Callee(at) < 0 && n.Op.Role == callgraph.Function && (n.End > at+1 || len(n.Logs) > 0):
		p.abort(at, random.IntN(2) == 0, random)
	case does == 1 && n.End == at+1:
		p.abort(at, true, random)
	default:
		t, _ := m.timingOf(n, calleeOf(g, at))
		p.delay(at, time.Duration(float64(max(t.Own.Limit, warmFloor))*math.Exp(4*random.Float64())))
	}
	var kept []telemetry.Span
	for i, s := range p.spans {
		if !p.dropped[i] {
			kept = append(kept, s)
		}
	}
	faulty = callgraph.Build(kept, p.logs)[0]
	return faulty, slices.IndexFunc(faulty.Nodes, func(f callgraph.Node) bool { return f.Span.ID == n.Span.ID })
}

type planting struct {
	graph   *callgraph.Graph
	spans   []telemetry.Span // beside the graph's nodes
	logs    []telemetry.Log
	dropped []bool
}

// delay makes a span end later, and all that waits for it.
func (p *planting) delay(at int, by time.Duration) {
	end := p.spans[at].End
	for i := p.graph.Nodes[at].End; i < len(p.spans); i++ {
		p.spans[i].Start, p.spans[i].End = p.spans[i].Start.Add(by), p.spans[i].End.Add(by)
	}
	for i := at; i >= 0; i = p.graph.Nodes[i].Parent {
		p.spans[i].End = p.spans[i].End.Add(by)
	}
	for i := range p.logs {
		if p.logs[i].Time > end {
			p.logs[i].Time = p.logs[i].Time.Add(by)
		}
	}
}

// abort ends a span before its calls. Its callers give up in turn, until one of them copes.
func (p *planting) abort(at int, fails bool, random *rand.Rand) {
	nodes := p.graph.Nodes
	from, since, finished := at+1, nodes[at].Span.Start, nodes[at].Span.Start.Add(nodes[at].Own)
	for i := at; i >= 0; from, since, i = nodes[i].End, nodes[i].Span.End, nodes[i].Parent {
		for c := from; c < nodes[i].End; c++ {
			p.dropped[c] = true
		}
		s := &p.spans[i]
		p.logs = slices.DeleteFunc(p.logs, func(l telemetry.Log) bool { return l.Span == s.ID && l.Time >= since })
		s.Failed, s.End = fails, max(s.Start, min(s.End, finished))
		if nodes[i].Op.Role == callgraph.Function && p.graph.Callee(i) < 0 && random.IntN(2) == 0 {
			p.logs = append(p.logs, telemetry.Log{Trace: s.Trace, Span: s.ID, Time: s.End, Source: s.Source, Severity: telemetry.Error})
		}
		if nodes[i].Remote && random.IntN(4) == 0 {
			break
		}
	}
	p.logs = slices.DeleteFunc(p.logs, func(l telemetry.Log) bool {
		i := slices.IndexFunc(p.spans, func(s telemetry.Span) bool { return s.ID == l.Span })
		return i >= 0 && p.dropped[i]
	})
}
