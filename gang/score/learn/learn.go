// Package learn ranks nodes by what the caller has seen them do, such as the time that
// a pod took to start or its throughput.
//
// A [Model] is a Bayesian linear regression of that figure on the labels and the load
// of a node. It explores by Thompson sampling: after each observation it draws weights
// from what it still finds plausible, and ranks by those until the next. The draws are
// seeded, so the same observations in the same order give the same ranking.
//
// A model only ranks, and knows nothing of the pod: keep one for each kind of work. It
// is linear, so it cannot learn that two features matter only together.
//
// The package is apart from package score so that only its users compile gonum.
package learn

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// Options configure a Model.
type Options struct {
	// Labels are the keys of node labels. Each value that is observed gets a weight,
	// named "key=value".
	Labels []string `json:"labels,omitempty"`
	// Resources each get a weight, of the same name, for the share of a node's that is
	// in use before the pod comes.
	Resources []string `json:"resources,omitempty"`
	// Minimize is set if a lower figure is better, as for a time.
	Minimize bool `json:"minimize,omitempty"`

	// Warmup is the number of observations for which the default ranking stays. Zero is 10.
	Warmup int `json:"warmup,omitempty"`
	// HalfLife is the number of later observations after which one counts half, for a
	// cluster that changes. Zero forgets nothing.
	HalfLife int `json:"halfLife,omitempty"`
	// Seed decides the exploration, and NoExplore ranks by the best estimate instead.
	Seed      uint64 `json:"seed,omitempty"`
	NoExplore bool   `json:"noExplore,omitempty"`
}

const (
	defaultWarmup = 10
	// maxFeatures bounds the cost of an observation, which is cubic in their number.
	maxFeatures = 512
	// maxValue keeps sums of squares finite.
	maxValue = 1e100
)

// A Model is a gang.NodeScorer that learns. It is safe for concurrent use, and scoring
// takes no lock. It is pure between observations. One that arrives during a decision
// leaves the plan valid, but not repeatable. Make a Model with [New] or [Load].
type Model struct {
	options Options
	fit     atomic.Pointer[fit] // nil until the first observation

	mu   sync.Mutex
	seen moments // what fit was made from; replaced, never modified
}

// New returns a model that has observed nothing. An error is a [*snapshot.Error].
func New(options Options) (*Model, error) {
	switch {
	case len(options.Labels)+len(options.Resources) == 0:
		return nil, invalid("Labels", "is empty, and so is Resources: there is nothing to learn from")
	case options.Warmup < 0:
		return nil, invalid("Warmup", "is negative")
	case options.HalfLife < 0:
		return nil, invalid("HalfLife", "is negative")
	}
	options.Labels = slices.Compact(slices.Sorted(slices.Values(options.Labels)))
	options.Resources = slices.Compact(slices.Sorted(slices.Values(options.Resources)))
	return &Model{options: options}, nil
}

// Features are what a model reads of a node, by name. Each is from 0 to 1.
type Features map[string]float64

// Features describes a node as it is in snap. Take them before the plan is applied,
// and keep them until the outcome is known.
func (m *Model) Features(snap *snapshot.Snapshot, node string) (Features, error) {
	if snap == nil {
		return nil, invalid("snap", "is nil")
	}
	n, ok := snap.Node(node)
	if !ok {
		return nil, invalid("node", "there is none named %q", node)
	}
	features := Features{}
	for _, key := range m.options.Labels {
		if value, ok := n.Labels[key]; ok {
			features[key+"="+value] = 1
		}
	}
	for _, resource := range m.options.Resources {
		features[resource] = inUse(n.Allocatable[resource], snap.Free(node, resource))
	}
	return features, nil
}

func inUse(allocatable, free int64) float64 {
	return float64(allocatable-max(free, 0)) / float64(max(allocatable, 1))
}

// Observe records the figure that a pod reached on a node of the given features. It
// takes time cubic in the number of features ever seen, of which there may be 512.
// After an error the model is as it was.
func (m *Model) Observe(features Features, value float64) error {
	if !(math.Abs(value) <= maxValue) {
		return invalid("value", "is %v, and must be within ±%v", value, maxValue)
	}
	for _, name := range slices.Sorted(maps.Keys(features)) {
		if x := features[name]; !(x >= 0 && x <= 1) {
			return invalid(fmt.Sprintf("features[%q]", name), "is %v, and must be from 0 to 1", x)
		}
	}
	keep := 1.0
	if m.options.HalfLife > 0 {
		keep = math.Exp2(-1 / float64(m.options.HalfLife))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	seen, err := m.seen.with(features, value, keep)
	if err != nil {
		return err
	}
	return m.adopt(seen)
}

func (m *Model) adopt(seen moments) error {
	f, err := newFit(seen, m.options)
	if err == nil {
		m.seen = seen
		m.fit.Store(f)
	}
	return err
}

// Weights returns the best estimate, without exploration: a node's figure is the
// intercept plus each feature times its weight. Of the weights of one label's values,
// only the differences mean anything.
func (m *Model) Weights() (intercept float64, weights map[string]float64) {
	if f := m.fit.Load(); f != nil {
		return f.intercept, maps.Clone(f.weights)
	}
	return 0, nil
}

// ScoreNode implements gang.NodeScorer with a score from zero to [score.Scale]. During
// the warmup it ranks as [score.Pack] does, and has no say in a [score.Sum].
func (m *Model) ScoreNode(pod *snapshot.Pod, before, after score.Node) int64 {
	f := m.fit.Load()
	if f == nil || f.count < cmp.Or(m.options.Warmup, defaultWarmup) {
		// All of these are below the score at which a Sum cuts off.
		const cutOff = 1024 * score.Scale
		return max(score.Pack{}.ScoreNode(pod, before, after), math.MinInt64+cutOff) - cutOff
	}
	node, gain := before.Node(), -f.typical
	for _, key := range m.options.Labels {
		if value, ok := node.Labels[key]; ok {
			gain += f.draw(key + "=" + value)
		}
	}
	for _, resource := range m.options.Resources {
		gain += f.draw(resource) * inUse(node.Allocatable[resource], before.Free(resource))
	}
	if m.options.Minimize {
		gain = -gain
	}
	// This keeps the order of all gains, and is steepest among those that were seen.
	return int64((1 + gain/(f.spread+math.Abs(gain))) * score.Scale / 2)
}

func invalid(field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "model", Field: field, Detail: fmt.Sprintf(format, args...)}
}
