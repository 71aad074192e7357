// Package descent fits a vector of parameters to samples by minibatch gradient descent with Adam (Kingma and Ba, 2015).
// It can stop after any batch and resume, and its result depends neither on that nor on the number of cores.
package descent

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"

	"github.com/epicenter-dev/epicenter/internal/learn/kernel"
)

// Settings steer the descent.
type Settings struct {
	Epochs int     // passes over the samples; positive
	Batch  int     // samples in a step; positive
	Rate   float64 // Adam's step size; positive
	Decay  float64 // decoupled weight decay (Loshchilov and Hutter, 2019); zero for none
	Seed   uint64
}

// Gradient adds to grad the gradient of the summed loss of some samples, at the present parameters. It returns that
// loss, and the weight to average it by. It is called from several goroutines at once, and its only randomness is r.
type Gradient func(grad []float32, samples []int, r *rand.Rand) (loss, weight float64)

// Descent is a fit in progress.
type Descent struct {
	state
	gradient Gradient
	order    []int // of the samples in this epoch
	shares   []share
}

// state is what a checkpoint holds.
type state struct {
	Version              int
	Settings             Settings
	Samples, Steps       int
	Params, Mean, Square []float32
	Loss, Weight         float64 // sums over this epoch
}

const (
	version = 1
	// A batch is cut into shares by its size alone, and they are summed in order, whichever core worked on them.
	maxShares       = 8
	minShareSamples = 16
)

type share struct {
	grad         []float32
	loss, weight float64
}

// New begins a descent that changes params in place. Given a checkpoint, it resumes from there.
func New(params []float32, samples int, gradient Gradient, s Settings, checkpoint []byte) (*Descent, error) {
	if samples < 1 {
		return nil, errors.New("there are no samples to train on")
	}
	if s.Epochs < 1 || s.Batch < 1 || !(s.Rate > 0) || !(s.Decay >= 0) {
		return nil, fmt.Errorf("epochs, batch and rate must be positive, and decay not negative: %+v", s)
	}
	d := &Descent{gradient: gradient, shares: make([]share, maxShares), state: state{
		Version: version, Settings: s, Samples: samples,
		Params: params, Mean: make([]float32, len(params)), Square: make([]float32, len(params)),
	}}
	if checkpoint != nil {
		if err := d.resume(checkpoint); err != nil {
			return nil, fmt.Errorf("training checkpoint: %w", err)
		}
	}
	return d, nil
}

// Checkpoint returns all that New needs, beside the same samples and settings, to go on from here.
func (d *Descent) Checkpoint() ([]byte, error) { return cbor.Marshal(d.state) }

func (d *Descent) resume(checkpoint []byte) error {
	n := len(d.Params)
	decoder, err := cbor.DecOptions{MaxArrayElements: max(n, 1<<16)}.DecMode()
	if err != nil {
		return err
	}
	var s state
	err = decoder.Unmarshal(checkpoint, &s)
	switch {
	case s.Version > version:
		return fmt.Errorf("version %d is newer than this build's, %d", s.Version, version)
	case err != nil:
		return err
	case s.Settings != d.Settings || s.Samples != d.Samples || len(s.Params) != n || len(s.Mean) != n || len(s.Square) != n || s.Steps < 0:
		return errors.New("it was made with other samples or settings")
	}
	copy(d.Params, s.Params)
	s.Params = d.Params
	d.state = s
	return nil
}

// MeanLoss returns the mean loss over the latest epoch, as far as that has gone.
func (d *Descent) MeanLoss() float64 {
	if d.Weight == 0 {
		return 0
	}
	return d.Loss / d.Weight
}

// Step learns from one batch, and reports whether the last epoch is over. After that it does nothing.
func (d *Descent) Step() (done bool) {
	size := d.Settings.Batch
	perEpoch := (d.Samples + size - 1) / size
	epoch, from := d.Steps/perEpoch, d.Steps%perEpoch*size
	if epoch >= d.Settings.Epochs {
		return true
	}
	if from == 0 {
		d.order, d.Loss, d.Weight = nil, 0, 0
	}
	if d.order == nil {
		d.order = rand.New(rand.NewPCG(d.Settings.Seed, ^uint64(epoch))).Perm(d.Samples)
	}
	sum := d.sum(d.order[from:min(from+size, d.Samples)])
	d.Steps++
	if sum.weight > 0 && kernel.Finite(sum.grad) { // one overflow would otherwise spoil every parameter for good
		d.Loss += sum.loss
		d.Weight += sum.weight
		d.adam(sum.grad, float32(1/sum.weight))
	}
	return d.Steps == perEpoch*d.Settings.Epochs
}

// sum returns the gradient of a batch, worked out on all cores.
func (d *Descent) sum(batch []int) *share {
	n := min(max(len(batch)/minShareSamples, 1), maxShares)
	var taken atomic.Int32
	work := func() {
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			s := &d.shares[i]
			s.grad = kernel.Resize(s.grad, len(d.Params))
			clear(s.grad)
			r := rand.New(rand.NewPCG(d.Settings.Seed, uint64(d.Steps*maxShares+i)))
			s.loss, s.weight = d.gradient(s.grad, batch[i*len(batch)/n:(i+1)*len(batch)/n], r)
		}
	}
	var helpers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()

	sum := &d.shares[0]
	for _, s := range d.shares[1:n] {
		kernel.SumRows(sum.grad, kernel.Matrix{Rows: 1, Cols: len(s.grad), Data: s.grad})
		sum.loss += s.loss
		sum.weight += s.weight
	}
	return sum
}

// adam moves the parameters against scale·grad.
func (d *Descent) adam(grad []float32, scale float32) {
	const beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	step := float32(d.Settings.Rate / (1 - math.Pow(beta1, float64(d.Steps))))
	unbias := float32(1 / (1 - math.Pow(beta2, float64(d.Steps))))
	keep := float32(1 - d.Settings.Rate*d.Settings.Decay)
	params, mean, square := d.Params[:len(grad)], d.Mean[:len(grad)], d.Square[:len(grad)]
	for i, g := range grad {
		g *= scale
		m, v := beta1*mean[i]+(1-beta1)*g, beta2*square[i]+(1-beta2)*g*g
		mean[i], square[i] = m, v
		params[i] = keep*params[i] - step*m/(float32(math.Sqrt(float64(v*unbias)))+epsilon)
	}
}

// Random returns the source for a network's first weights: one that no epoch or batch uses.
func (s Settings) Random() *rand.Rand { return rand.New(rand.NewPCG(s.Seed, 1<<63)) }

// AppendUniform appends n draws from [-limit, limit).
func AppendUniform(params []float32, n int, limit float64, r *rand.Rand) []float32 {
	for range n {
		params = append(params, float32(limit*(2*r.Float64()-1)))
	}
	return params
}
