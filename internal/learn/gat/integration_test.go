//go:build integration

package gat

import (
	"math/rand/v2"
	"testing"

	"github.com/epicenter-dev/epicenter/internal/learn/learntest"
)

func TestIntegrationRuntimeEqualsTheGoPass(t *testing.T) {
	learntest.NeedRuntime(t)
	r := rand.New(rand.NewPCG(1, 1))
	for _, size := range [][2]int{{1, 3}, {11, 32}, {800, 32}} {
		n := busyNetwork(r, size[0], size[1])
		for _, graphs := range [][]Graph{nil, {{}}, randomGraphs(r, 1, 1, size[0]), randomGraphs(r, 60, 100, size[0])} {
			got, err := n.reconstructOnRuntime(nil, graphs)
			if err != nil {
				t.Fatal(err)
			}
			learntest.Agree(t, got, n.reconstructInGo(nil, graphs), 2e-4)
		}
	}
}

// The pipeline cuts its work differently from one run to the next, and must give the same answer.
func TestIntegrationRuntimeGivesTheSameBitsInAnyBatch(t *testing.T) {
	learntest.NeedRuntime(t)
	r := rand.New(rand.NewPCG(2, 2))
	n, graphs := busyNetwork(r, 11, 32), randomGraphs(r, 300, 12, 11)
	together, err := n.reconstructOnRuntime(nil, graphs)
	var alone []float32
	for i := 0; i < len(graphs) && err == nil; i++ {
		alone, err = n.reconstructOnRuntime(alone, graphs[i:i+1])
	}
	if err != nil {
		t.Fatal(err)
	}
	learntest.Agree(t, together, alone, 0)
}
