package training

import (
	"time"

	"github.com/spf13/pflag"
)

// Settings are what a user may choose about training.
type Settings struct {
	Seed          uint64
	Step, Horizon time.Duration
}

// Flags binds the settings to flags, and gives them their defaults.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.Uint64Var(&s.Seed, "seed", 1, "seed of training's random choices")
	flags.DurationVar(&s.Step, "step", 5*time.Minute, "time between forecasts")
	flags.DurationVar(&s.Horizon, "horizon", 30*time.Minute, "how far ahead a forecast looks; 0 asks whether an outage is open now")
}

// Learners returns a learner for each kind of model.
func (s Settings) Learners() []Learner {
	return []Learner{
		// one kind a line
	}
}
