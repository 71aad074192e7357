// Package ingest is the function that takes telemetry, stores it, and cuts it into batches.
package ingest

import (
	"github.com/epicenter-dev/epicenter/internal/host"
	"github.com/epicenter-dev/epicenter/internal/pipeline"
)

// New returns the function.
func New() *host.Function { return host.NewFunction(pipeline.Ingest) }
