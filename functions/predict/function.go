// Package predict is the function that forecasts outages.
package predict

import (
	"github.com/epicenter-dev/epicenter/internal/host"
	"github.com/epicenter-dev/epicenter/internal/pipeline"
)

// New returns the function.
func New() *host.Function { return host.NewFunction(pipeline.Predict) }
