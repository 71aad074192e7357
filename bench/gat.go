package main

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/epicenter-dev/epicenter/internal/learn/gat"
)

const gatGraphs, gatNodes, gatWidth = 512, 72, 32

func init() {
	register(
		comparison{name: "gat_score_batched", peer: "PyTorch Geometric in batches", unit: "graph", target: 3,
			measure: onGAT(func(b *gatBench) (seconds, seconds, error) {
				ours, err := cpuPer(gatGraphs, b.score(gatGraphs))
				peer, errPeer := b.peer()
				return ours, peer.Batched, errors.Join(err, errPeer)
			})},
		comparison{name: "gat_score_one_graph", peer: "PyTorch Geometric a graph at a time", unit: "graph", target: 20,
			measure: onGAT(func(b *gatBench) (seconds, seconds, error) {
				ours, err := cpuPer(gatGraphs, b.score(1))
				peer, errPeer := b.peer()
				return ours, peer.OneGraph, errors.Join(err, errPeer)
			})},
		comparison{name: "gat_train", peer: "PyTorch Geometric", unit: "graph", target: 2,
			measure: onGAT(func(b *gatBench) (seconds, seconds, error) {
				ours, err := cpuPer(gatGraphs, epoch(b.training.Descent, gatGraphs))
				peer, errPeer := b.peer()
				return ours, peer.Train, errors.Join(err, errPeer)
			})},
		comparison{name: "two_cores_gat_train", peer: "one core", unit: "graph", target: 1.7,
			measure: onGAT(func(b *gatBench) (seconds, seconds, error) {
				return twoCores(gatGraphs, epoch(b.training.Descent, gatGraphs))
			})},
		comparison{name: "two_cores_gat_score", peer: "one core", unit: "graph", target: 1.7,
			measure: onGAT(func(b *gatBench) (seconds, seconds, error) {
				parts := []func() error{b.score(64), b.score(64), b.score(64), b.score(64)}
				return twoCores(len(parts)*gatGraphs, func() error {
					var workers errgroup.Group
					workers.SetLimit(runtime.GOMAXPROCS(0))
					for _, part := range parts {
						workers.Go(part)
					}
					return workers.Wait()
				})
			})},
	)
}

// gatBench is a set of random call trees, and a network that has begun to learn them.
type gatBench struct {
	graphs   []gat.Graph
	training *gat.Training
	network  *gat.Network
	peer     func() (gatCosts, error)
}

// gatCosts are PyTorch Geometric's, for a graph.
type gatCosts struct {
	Batched, OneGraph, Train seconds
	Rebuilt                  []float32 // of the first graph
}

var sharedGAT = sync.OnceValues(func() (*gatBench, error) { return newGATBench(gatGraphs, gatNodes, gatWidth) })

func onGAT(measure func(*gatBench) (seconds, seconds, error)) func() (seconds, seconds, error) {
	return func() (seconds, seconds, error) {
		b, err := sharedGAT()
		if err != nil {
			return 0, 0, err
		}
		return measure(b)
	}
}

func newGATBench(count, nodes, width int) (*gatBench, error) {
	r := rand.New(rand.NewPCG(1, 1))
	graphs := make([]gat.Graph, count)
	for i := range graphs {
		graphs[i].X = normal(r, nodes*width)
		for child := int32(1); int(child) < nodes; child++ {
			graphs[i].Edges = append(graphs[i].Edges, gat.Edge{From: r.Int32N(child), To: child})
		}
	}
	training, err := gat.NewTraining(graphs, gat.Settings{Settings: endless, Width: width, Hidden: 32}, nil)
	if err != nil {
		return nil, err
	}
	training.Step()
	network := training.Network()
	return &gatBench{graphs, training, network, sync.OnceValues(func() (gatCosts, error) {
		costs, err := python[gatCosts]("gat.py", map[string]any{"model": network.ONNX(), "graphs": graphs, "settings": endless})
		if err != nil {
			return costs, err
		}
		rebuilt, err := network.Reconstruct(nil, graphs[:1])
		return costs, errors.Join(err, sameNetwork(rebuilt, costs.Rebuilt))
	})}, nil
}

// score returns the work of rebuilding every graph, so many in a call.
func (b *gatBench) score(batch int) func() error {
	var rebuilt []float32
	return func() (err error) {
		for graphs := range slices.Chunk(b.graphs, batch) {
			if rebuilt, err = b.network.Reconstruct(rebuilt[:0], graphs); err != nil {
				return err
			}
		}
		return nil
	}
}
