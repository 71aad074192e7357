// Package cascade is the function that forecasts who fails next.
package cascade

import (
	"github.com/epicenter-dev/epicenter/internal/host"
	"github.com/epicenter-dev/epicenter/internal/pipeline"
)

// New returns the function.
func New() *host.Function { return host.NewFunction(pipeline.Cascade) }
