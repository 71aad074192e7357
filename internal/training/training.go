// Package training gives the three kinds of model one shape, for the train command and the retrain stage.
package training

import (
	"encoding/json"
	"maps"
	"math"
	"time"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/modelstore"
)

// A Model is a trained model of any kind.
type Model interface {
	Files() (map[string][]byte, error)
	Figures() map[string]float64
	// String tells a person what was learned, and how well.
	String() string
}

// Steps is a training under way.
type Steps interface {
	// Step works for a second or two.
	Step() (done bool, err error)
	// Checkpoint returns all that is needed to go on, from the same data and settings, to the same model.
	Checkpoint() ([]byte, error)
}

// A Run is a training, and the model that it gives once done.
type Run struct {
	Steps
	Model func() Model
}

// A Learner makes one kind of model, with fixed settings.
type Learner struct {
	Kind     modelstore.Kind
	Settings any
	// Begin starts a training, or resumes it from a checkpoint. The error may wrap telemetry.ErrTooLittle.
	Begin func(data *telemetry.Batch, checkpoint []byte) (Run, error)
	Load  func(files map[string][]byte) (Model, error)
	// Compare reports whether the candidate does at least as well as the current model, which may be nil.
	Compare func(candidate, current Model, recent *telemetry.Batch) (better bool, figures map[string]float64)
}

// of makes a Learner of the functions that a kind's package offers.
func of[M Model, S any, T interface {
	Steps
	Model() M
}](
	kind modelstore.Kind, settings S,
	begin func(*telemetry.Batch, S, []byte) (T, error),
	load func(map[string][]byte) (M, error),
	compare func(candidate, current M, recent *telemetry.Batch) (bool, map[string]float64),
) Learner {
	return Learner{
		Kind: kind, Settings: settings,
		Begin: func(data *telemetry.Batch, checkpoint []byte) (Run, error) {
			t, err := begin(data, settings, checkpoint)
			return Run{t, func() Model { return t.Model() }}, err
		},
		Load: func(files map[string][]byte) (Model, error) { return load(files) },
		Compare: func(candidate, current Model, recent *telemetry.Batch) (bool, map[string]float64) {
			inUse, _ := current.(M)
			return compare(candidate.(M), inUse, recent)
		},
	}
}

// Record describes a model for the store.
func (l Learner) Record(m Model, data *telemetry.Batch, created time.Time) (modelstore.Model, error) {
	files, err := m.Files()
	if err != nil {
		return modelstore.Model{}, err
	}
	settings, err := json.Marshal(l.Settings)
	from, to := data.Period()
	return modelstore.Model{
		Kind: l.Kind, Created: created.UTC(), From: from.UTC(), To: to.UTC(),
		Settings: settings, Figures: Finite(m.Figures()), Files: files,
	}, err
}

// Finite leaves out the figures that could not be measured, which JSON cannot hold.
func Finite(figures map[string]float64) map[string]float64 {
	figures = maps.Clone(figures)
	maps.DeleteFunc(figures, func(_ string, x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	return figures
}
