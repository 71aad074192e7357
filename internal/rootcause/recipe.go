package rootcause

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/epicenter-dev/epicenter/internal/logmine"
)

const (
	scalarWidth = 8
	textWidth   = 40
	recipeWidth = 3*scalarWidth + textWidth
	maxEmbedded = 1 << 14
)

// A recipe makes FaaSRCA's own features: softmax(Wx+b)·E of a node's latency, CPU and memory, with W, b and E random
// and frozen, and the sum of the embeddings of its distinct log lines. Scalars are first scaled by their baselines,
// since the softmax saturates on raw ones, and embeddings are projected at random to textWidth.
type recipe struct {
	scalars [3]struct {
		w, b [scalarWidth]float64
		e    [scalarWidth][scalarWidth]float64
	}
	encode func(text string) ([]float32, error) // nil hashes words instead

	mutex    sync.Mutex
	embedded map[string]*[textWidth]float32
}

func newRecipe(s *Settings) (*recipe, error) {
	r := &recipe{embedded: map[string]*[textWidth]float32{}}
	random := rand.New(rand.NewPCG(s.Seed, 1))
	for i := range r.scalars {
		one := &r.scalars[i]
		for j := range scalarWidth {
			one.w[j], one.b[j] = random.NormFloat64(), random.NormFloat64()
			for k := range scalarWidth {
				one.e[j][k] = random.NormFloat64()
			}
		}
	}
	return r, r.loadEncoder(s)
}

func (r *recipe) loadEncoder(*Settings) error { return nil }

// append adds the features of node i to x.
func (r *recipe) append(x []float32, o *observer, i int) ([]float32, error) {
	for s, feature := range [...]int{totalTime, cpuUse, memoryUse} {
		one := &r.scalars[s]
		var mixed [scalarWidth]float64
		total := 0.0
		for j := range scalarWidth {
			weight := math.Exp(one.w[j]*float64(o.rows[i][feature]) + one.b[j])
			total += weight
			for k := range mixed {
				mixed[k] += weight * one.e[j][k]
			}
		}
		for _, v := range mixed {
			x = append(x, float32(v/total))
		}
	}
	var text [textWidth]float32
	var distinct []string
	n := &o.graph.Nodes[i]
	for _, l := range n.Logs {
		line := strings.ToLower(strings.ReplaceAll(o.matcher.Match(l).Text, logmine.Wildcard, ""))
		if line == "" {
			line = logmine.Words(l)
		}
		if !o.logs || !o.sees(n) || slices.Contains(distinct, line) {
			continue
		}
		distinct = append(distinct, line)
		vector, err := r.embed(line)
		if err != nil {
			return nil, err
		}
		for k, v := range vector {
			text[k] += v
		}
	}
	return append(x, text[:]...), nil
}

// embed returns a vector of length one for a line.
func (r *recipe) embed(line string) (*[textWidth]float32, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if vector := r.embedded[line]; vector != nil {
		return vector, nil
	}
	vector := new([textWidth]float32)
	add := func(key uint64, v float32) { // the hashing trick of Weinberger et al. (2009)
		vector[key>>1%textWidth] += v * float32(int(key&1)*2-1)
	}
	if r.encode == nil {
		for word := range strings.FieldsSeq(line) {
			add(hash(word), 1)
		}
	} else {
		wide, err := r.encode(line)
		if err != nil {
			return nil, err
		}
		for k, v := range wide {
			add(mix(uint64(k), 1), v)
		}
	}
	squares := 1e-12
	for _, v := range vector {
		squares += float64(v * v)
	}
	for k := range vector {
		vector[k] /= float32(math.Sqrt(squares))
	}
	if len(r.embedded) < maxEmbedded {
		r.embedded[line] = vector
	}
	return vector, nil
}
