package training

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/epicenter-dev/epicenter/internal/cascade"
	"github.com/epicenter-dev/epicenter/internal/forecast"
	"github.com/epicenter-dev/epicenter/internal/outage"
	"github.com/epicenter-dev/epicenter/internal/rootcause"
	"github.com/epicenter-dev/epicenter/modelstore"
)

// Settings are what a user may choose about training.
type Settings struct {
	Seed          uint64
	Step, Horizon time.Duration
	Budget        float64 // false alarms a day
	OutageAlerts  []string
	RootCause     rootcause.Settings
}

// Flags binds the settings to flags, and gives them their defaults.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.Uint64Var(&s.Seed, "seed", 1, "seed of training's random choices")
	flags.DurationVar(&s.Step, "step", 5*time.Minute, "time between forecasts")
	flags.DurationVar(&s.Horizon, "horizon", 30*time.Minute, "how far ahead a forecast looks; 0 asks whether an outage is open now")
	flags.Float64Var(&s.Budget, "false-alarms", forecast.DefaultBudget, "false alarms a day that a forecast's warnings may raise, over all targets")
	flags.StringSliceVar(&s.OutageAlerts, "outage-alert", nil, "the `names` of alerts that are outages, not signs of one")
	flags.StringSliceVar(&s.RootCause.Without, "without", nil, "parts to leave out of the root-cause model: "+strings.Join(rootcause.Parts, ", "))
	flags.BoolVar(&s.RootCause.Paper, "paper-recipe", false, "rank root causes with FaaSRCA's own features and training")
}

// Learners returns a learner for each kind of model.
func (s Settings) Learners() []Learner {
	s.RootCause.Seed = s.Seed
	return []Learner{
		// one kind a line
		Of(modelstore.Outage, outage.Settings{Step: s.Step, Horizon: s.Horizon, Budget: s.Budget, Defining: s.OutageAlerts, Seed: s.Seed}, outage.NewTraining, outage.Load, outage.Compare),
		Of(modelstore.RootCause, s.RootCause, rootcause.NewTraining, rootcause.Load, rootcause.Compare),
		Of(modelstore.Cascade, cascade.Settings{Step: s.Step, Horizon: s.Horizon, Budget: s.Budget, Seed: s.Seed}, cascade.NewTraining, cascade.Load, cascade.Compare),
	}
}
