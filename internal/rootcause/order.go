package rootcause

import (
	"cmp"
	"slices"

	"github.com/epicenter-dev/epicenter/internal/callgraph"
)

// maxLeaders is how many of a request's earliest deviations are tried as the origin of the others.
const maxLeaders = 16

// order sorts the deviations as they happened, and finds the one that each follows from. The order comes from the
// call tree, not from clocks: a callee's last act precedes its caller's next.
func (o *observer) order() {
	slices.SortStableFunc(o.deviations, func(a, b deviation) int { return cmp.Or(a.place-b.place, b.node-a.node) })
	var room [2][maxLeaders]int
	wrong, late := room[0][:0], room[1][:0]
	for i := range o.deviations {
		if d := &o.deviations[i]; d.kind.timed() && !queues(&o.graph.Nodes[d.node]) && len(late) < maxLeaders {
			late = append(late, i)
		}
	}
	for i := range o.deviations {
		d := &o.deviations[i]
		if d.kind.timed() {
			d.leader = o.heldUpBy(d, late)
		} else {
			d.leader = o.misledBy(d, wrong, late)
			if d.surprise >= 0.5 && harms[d.kind] >= harms[linesCut] && len(wrong) < maxLeaders {
				wrong = append(wrong, i)
			}
		}
		o.rows[d.node].note(d)
	}
}

// queues reports whether the node is a wait for room in a running pod.
func queues(n *callgraph.Node) bool {
	return n.Waits() && !n.Cold || n.Op.Role == callgraph.QueueProxy && n.Op.Name == "kn.queueproxy.wait"
}

// heldUpBy finds what made a queue long: the slowest work of the call that waited. Other own times follow from nothing.
func (o *observer) heldUpBy(d *deviation, late []int) int {
	n := &o.graph.Nodes[d.node]
	if !queues(n) || n.Parent < 0 {
		return -1
	}
	return o.slowestBeneath(n.Parent, late)
}

func (o *observer) slowestBeneath(top int, late []int) int {
	found, nodes := -1, o.graph.Nodes
	for _, i := range late {
		if at := o.deviations[i].node; top < at && at < nodes[top].End && (found < 0 || nodes[at].Own > nodes[o.deviations[found].node].Own) {
			found = i
		}
	}
	return found
}

// misledBy finds what made a span misbehave: the first thing to go wrong beneath it, or a callee that used up its time,
// or else the first thing to go wrong in the request, since bad data travels down as well as up.
func (o *observer) misledBy(d *deviation, wrong, late []int) int {
	n := &o.graph.Nodes[d.node]
	leader := -1
	if at := slices.IndexFunc(wrong, func(i int) bool { return d.node < o.deviations[i].node && o.deviations[i].node < n.End }); at >= 0 {
		leader = wrong[at]
	} else if i := o.slowestBeneath(d.node, late); i >= 0 && o.graph.Nodes[o.deviations[i].node].Own >= n.Span.Duration()/2 {
		leader = i
	} else if len(wrong) > 0 {
		leader = wrong[0]
	}
	if leader >= 0 && o.deviations[leader].leader >= 0 {
		leader = o.deviations[leader].leader
	}
	if leader < 0 || o.deviations[leader].blamed == d.blamed {
		return -1
	}
	return leader
}
