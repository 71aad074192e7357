//go:build integration

package lstm

import (
	"math/rand/v2"
	"testing"

	"github.com/epicenter-dev/epicenter/internal/learn/learntest"
)

func TestIntegrationRuntimeEqualsTheGoPass(t *testing.T) {
	learntest.NeedRuntime(t)
	r := rand.New(rand.NewPCG(1, 1))
	for _, s := range append(shapes, Shape{Steps: 10, Inputs: 16, Hidden: 32, Layers: 2}) {
		n := busyNetwork(r, s)
		for _, count := range []int{0, 1, runtimeWindows + 5} {
			windows := learntest.Normal(r, count*s.window())
			got, err := n.logitsOnRuntime(nil, windows)
			if err != nil {
				t.Fatal(err)
			}
			learntest.Agree(t, got, n.logitsInGo(nil, windows), 5e-5)
		}
	}
}
