package pack_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
)

type instance struct {
	shapes []pack.Shape
	nodes  []pack.Node
	demand []int
}

func newMeter(steps int64) *budget.Meter { return budget.New(context.Background(), steps) }

// addNode adds a node that takes what its room holds, and at most limit pods of
// each shape.
func (in *instance) addNode(free []int64, limit int) {
	most := make([]int, len(in.shapes))
	for s, shape := range in.shapes {
		most[s] = limit
		for r, request := range shape.Requests {
			if request > 0 {
				most[s] = int(min(int64(most[s]), free[r]/request))
			}
		}
	}
	in.nodes = append(in.nodes, pack.Node{Free: free, Most: most})
}

func (in *instance) holds(node pack.Node, pattern []int) bool {
	free := slices.Clone(node.Free)
	for s, n := range pattern {
		beside := func(other int) bool { return pattern[other] > 0 }
		if n < 0 || n > node.Most[s] || n > 0 && slices.ContainsFunc(in.shapes[s].Apart, beside) {
			return false
		}
		for r, request := range in.shapes[s].Requests {
			if request > 0 && int64(n) > free[r]/request {
				return false
			}
			free[r] -= int64(n) * request
		}
	}
	return true
}

// A tally is a number of pods for each shape of a tiny instance.
type tally [4]int

// everyDemandThatFits adds up one pattern for each node in every possible way.
func (in *instance) everyDemandThatFits() map[tally]bool {
	fits := map[tally]bool{{}: true}
	for _, node := range in.nodes {
		next := map[tally]bool{}
		for _, pattern := range in.everyPattern(node, tally{}, 0) {
			for sum := range fits {
				for s := range sum {
					sum[s] += pattern[s]
				}
				next[sum] = true
			}
		}
		fits = next
	}
	return fits
}

func (in *instance) everyPattern(node pack.Node, pattern tally, s int) (patterns []tally) {
	if s == len(in.shapes) {
		return []tally{pattern}
	}
	for ; in.holds(node, pattern[:len(in.shapes)]); pattern[s]++ {
		patterns = append(patterns, in.everyPattern(node, pattern, s+1)...)
	}
	return patterns
}

func (in *instance) requirePacking(t *testing.T, patterns [][]int) {
	t.Helper()
	require.Len(t, patterns, len(in.nodes))
	placed := make([]int, len(in.shapes))
	for i, pattern := range patterns {
		if !in.holds(in.nodes[i], pattern) {
			t.Fatalf("node %+v does not hold %v of %+v", in.nodes[i], pattern, in.shapes)
		}
		for s, n := range pattern {
			placed[s] += n
		}
	}
	require.Equal(t, in.demand, placed)
}

func weight(weights []int64, pods []int) (sum int64) {
	for s, w := range weights {
		sum += w * int64(pods[s])
	}
	return sum
}

// requireSound checks a result, with its patterns or weights, against the truth.
func (in *instance) requireSound(t *testing.T, result pack.Result, fits map[tally]bool) {
	t.Helper()
	var demand tally
	copy(demand[:], in.demand)
	switch result.Answer {
	case budget.Yes:
		in.requirePacking(t, result.Patterns)
	case budget.No:
		require.False(t, fits[demand], "refused %+v", in)
	case budget.Unknown:
	}
	if result.Weights == nil {
		return
	}
	var heaviest int64
	for other := range fits {
		heaviest = max(heaviest, weight(result.Weights, other[:]))
	}
	require.LessOrEqual(t, heaviest, result.Limit, "%+v", in)
	require.Greater(t, weight(result.Weights, in.demand), result.Limit, "%+v", in)
}

// tinyInstance has, if huge is set, quantities that almost fill an int64
// and differ in their last bits.
func tinyInstance(rng *rand.Rand, huge bool) *instance {
	vector := func(n int, least, most int64) []int64 {
		amounts := make([]int64, n)
		for r := range amounts {
			if amounts[r] = least + rng.Int64N(most-least+1); huge && amounts[r] > 0 {
				amounts[r] = amounts[r]*(math.MaxInt64/15) - rng.Int64N(3)
			}
		}
		return amounts
	}
	resources := 1 + rng.IntN(3)
	in := &instance{shapes: make([]pack.Shape, 1+rng.IntN(len(tally{})))}
	for s := range in.shapes {
		in.shapes[s].Requests = vector(resources, 0, 7)
		for other := range s {
			if rng.IntN(8) == 0 {
				in.shapes[s].Apart = append(in.shapes[s].Apart, other)
				in.shapes[other].Apart = append(in.shapes[other].Apart, s)
			}
		}
	}
	for range rng.IntN(6) {
		if len(in.nodes) > 0 && rng.IntN(3) == 0 {
			in.nodes = append(in.nodes, in.nodes[rng.IntN(len(in.nodes))])
			continue
		}
		in.addNode(vector(resources, 5, 15), 3)
		most := in.nodes[len(in.nodes)-1].Most
		s := rng.IntN(len(most))
		most[s] = rng.IntN(most[s] + 1)
	}
	return in
}

// walkTheBorder calls ask with demands that grow until they do not fit and shrink
// until they do. It passes over those that are well inside.
func (in *instance) walkTheBorder(rng *rand.Rand, fits map[tally]bool, ask func()) {
	var demand tally
	for asked := 0; asked < 16; {
		s := rng.IntN(len(in.shapes))
		before := fits[demand]
		if before {
			demand[s]++
		} else {
			demand[s] = max(demand[s]-1, 0)
		}
		if !before || !fits[demand] {
			in.demand = slices.Clone(demand[:len(in.shapes)])
			ask()
			asked++
		}
	}
}

// agreesWithBruteForce puts all its questions to one packer, which remembers.
func agreesWithBruteForce(t *testing.T, seed uint64, seen func(pack.Result)) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	in := tinyInstance(rng, seed%2 == 1)
	fits, before := in.everyDemandThatFits(), fmt.Sprint(in.shapes, in.nodes)
	packer := pack.New(in.shapes, in.nodes, newMeter(1e8))
	in.walkTheBorder(rng, fits, func() {
		result := packer.Pack(in.demand)
		require.NotEqual(t, budget.Unknown, result.Answer, "seed %d", seed)
		in.requireSound(t, result, fits)
		seen(result)
	})
	require.Equal(t, before, fmt.Sprint(in.shapes, in.nodes), "the input was modified")
}

func TestPackAgreesWithBruteForce(t *testing.T) {
	var packed, weighed, searched int
	for seed := range uint64(600) {
		agreesWithBruteForce(t, seed, func(result pack.Result) {
			switch {
			case result.Answer == budget.Yes:
				packed++
			case result.Weights != nil:
				weighed++
			default:
				searched++
			}
		})
	}
	assert.Greater(t, min(packed, weighed, searched), 20, "each kind of answer must be tried")
}

func FuzzPack(f *testing.F) {
	f.Add(uint64(1 << 32))
	f.Fuzz(func(t *testing.T, seed uint64) { agreesWithBruteForce(t, seed, func(pack.Result) {}) })
}

func TestASpentMeterNeverGivesAFalseProof(t *testing.T) {
	var unknown int
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 1))
		in := tinyInstance(rng, seed%2 == 1)
		fits := in.everyDemandThatFits()
		in.walkTheBorder(rng, fits, func() {
			for steps := int64(0); ; steps += 20 + steps/4 {
				result := pack.New(in.shapes, in.nodes, newMeter(steps)).Pack(in.demand)
				if in.requireSound(t, result, fits); result.Answer != budget.Unknown {
					break
				}
				unknown++
			}
		})
	}
	assert.Positive(t, unknown)
}
