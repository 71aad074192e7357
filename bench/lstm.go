package main

import (
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/epicenter-dev/epicenter/internal/learn/lstm"
)

const lstmWindows = 2048

var lstmShape = lstm.Shape{Steps: 10, Inputs: 16, Hidden: 32}

func init() {
	register(
		comparison{name: "lstm_infer", peer: "PyTorch", unit: "window", target: 2, measure: func() (seconds, seconds, error) {
			b, err := sharedLSTM()
			return b.ours.Infer, b.theirs.Infer, err
		}},
		comparison{name: "lstm_train", peer: "PyTorch", unit: "window", target: 2, measure: func() (seconds, seconds, error) {
			b, err := sharedLSTM()
			return b.ours.Train, b.theirs.Train, err
		}},
	)
}

// lstmCosts are for a window.
type lstmCosts struct {
	Infer, Train seconds
	Logits       []float32
}

var sharedLSTM = sync.OnceValues(func() (b struct{ ours, theirs lstmCosts }, err error) {
	r := rand.New(rand.NewPCG(1, 1))
	samples := lstm.Samples{X: normal(r, lstmWindows*lstmShape.Steps*lstmShape.Inputs)}
	for range lstmWindows {
		samples.Y = append(samples.Y, float32(r.IntN(2)))
	}
	training, err := lstm.NewTraining(samples, lstm.Settings{Settings: endless, Shape: lstmShape}, nil)
	if err != nil {
		return b, err
	}
	training.Step()
	network := training.Network()
	if b.theirs, err = python[lstmCosts]("lstm.py", map[string]any{"model": network.ONNX(), "samples": samples, "settings": endless}); err != nil {
		return b, err
	}
	var errTrain error
	b.ours.Train, errTrain = cpuPer(lstmWindows, epoch(training.Descent, lstmWindows))
	b.ours.Infer, err = cpuPer(lstmWindows, func() (err error) {
		b.ours.Logits, err = network.Logits(b.ours.Logits[:0], samples.X)
		return err
	})
	return b, errors.Join(errTrain, err, sameNetwork(b.ours.Logits, b.theirs.Logits))
})
