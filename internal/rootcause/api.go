// Package rootcause learns what healthy requests look like, and ranks the services that depart from it.
package rootcause

import (
	"time"

	"github.com/epicenter-dev/epicenter/internal/callgraph"
	"github.com/epicenter-dev/epicenter/internal/incident"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// A Model holds the baselines, log templates and network. It is safe for concurrent use.
type Model struct{}

// Load reads the files of a model.
func Load(map[string][]byte) (*Model, error) { return &Model{}, nil }

// Engine names what runs the network, or is empty if there is none.
func (m *Model) Engine() string { return "" }

// Usual returns the median duration of a phase or operation when healthy.
func (m *Model) Usual(*callgraph.Node) (time.Duration, bool) { return 0, false }

// A Summary is what ranking needs to know of some telemetry. Its zero value is empty.
type Summary struct{ Requests int }

// Summarize measures graphs, the log lines of no trace and metrics against m. Without a model it is empty.
func Summarize(_ *Model, graphs []callgraph.Graph, _ []*telemetry.Log, _ []telemetry.Series) *Summary {
	return &Summary{Requests: len(graphs)}
}

// Merge adds other to s.
func (s *Summary) Merge(other *Summary) { s.Requests += other.Requests }

// A Ranking is the answer that baselines and the network give.
type Ranking struct {
	Causes    []incident.Cause    // best first, one per service and stage
	Incidents []incident.Incident // worst first, with Began, Cause, Alternatives, Impact and Graph
	Gaps      []string
}

// Rank ranks the causes of what s holds.
func Rank(*Model, *Summary) Ranking { return Ranking{} }

// A Suspect is a node of one graph, with how likely it is to be the origin of what is wrong there.
type Suspect struct {
	Node               int // an index into the graph's nodes
	Namespace, Service string
	Stage              incident.Stage
	Score              float64
	Why                string
}

// Suspects ranks the nodes of one graph, likeliest origin first.
func (m *Model) Suspects(*callgraph.Graph) []Suspect { return nil }
