package outage

import (
	"os"
	"strconv"
)

var tuned = map[string]float64{}

func tune(n string, d float64) float64 {
	if v, ok := tuned[n]; ok {
		return v
	}
	if v, err := strconv.ParseFloat(os.Getenv(n), 64); err == nil {
		d = v
	}
	tuned[n] = d
	return d
}
