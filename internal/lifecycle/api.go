package lifecycle

import (
	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

type view struct{}

// Prune forgets what can no longer bear on a verdict.
func (s *State) Prune(telemetry.Time) {}

// Latest is the last time that the state mentions.
func (s *State) Latest() telemetry.Time { return 0 }

// Placements says on which nodes each workload has pods.
func (s *State) Placements() []telemetry.Placement { return nil }

// Attach joins cold starts to the requests that waited for them.
func (s *State) Attach(graphs []callgraph.Graph) []callgraph.Graph { return graphs }

// PodGraphs returns a graph for each start and termination of a pod that ended in (from, to].
func (s *State) PodGraphs(_, _ telemetry.Time) []callgraph.Graph { return nil }
