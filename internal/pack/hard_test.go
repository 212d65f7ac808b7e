package pack_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
)

// A family draws the requests of one shape.
type family func(*rand.Rand) []int64

// lengths is classic bin packing: one resource, and sizes with no common unit.
func lengths(rng *rand.Rand) []int64 { return []int64{20 + rng.Int64N(80)} }

// roles are pods as people write them: CPU, memory and GPUs in round numbers.
func roles(rng *rand.Rand) []int64 {
	gpus := []int64{0, 0, 1, 1, 2, 4}[rng.IntN(6)]
	return []int64{1000 * (1 + rng.Int64N(16)), (4 << 30) * (1 + rng.Int64N(16)), gpus}
}

// vectors have three unrelated requests.
func vectors(rng *rand.Rand) []int64 {
	return []int64{100 + rng.Int64N(900), 100 + rng.Int64N(900), 100 + rng.Int64N(900)}
}

// planted returns an instance that is feasible by construction. Each node has the
// room for 2 to 8 random pods, and up to spare percent of one more.
func planted(rng *rand.Rand, draw family, shapes, nodes int, spare int64) *instance {
	in := &instance{demand: make([]int, shapes)}
	for range shapes {
		in.shapes = append(in.shapes, pack.Shape{Requests: draw(rng)})
	}
	for range nodes {
		free := draw(rng)
		for r := range free {
			free[r] = free[r] * rng.Int64N(spare+1) / 100
		}
		for range 2 + rng.IntN(7) {
			s := rng.IntN(shapes)
			in.demand[s]++
			for r, request := range in.shapes[s].Requests {
				free[r] += request
			}
		}
		in.addNode(free, 110)
	}
	return in
}

var families = map[string]family{"lengths": lengths, "roles": roles, "vectors": vectors}

func (in *instance) pack(steps int64) pack.Result {
	return pack.New(in.shapes, in.nodes, newMeter(steps)).Pack(in.demand)
}

func (in *instance) requirePacked(t *testing.T, steps int64) [][]int {
	t.Helper()
	result := in.pack(steps)
	require.Equal(t, budget.Yes, result.Answer)
	in.requirePacking(t, result.Patterns)
	return result.Patterns
}

func TestPerfectPackingsAreFound(t *testing.T) {
	for name, draw := range families {
		for _, size := range []struct{ shapes, nodes int }{{3, 5000}, {6, 200}, {12, 8}, {12, 30}} {
			t.Run(fmt.Sprintf("%s/%+v", name, size), func(t *testing.T) {
				planted(rand.New(rand.NewPCG(1, 0)), draw, size.shapes, size.nodes, 0).requirePacked(t, 1e8)
			})
		}
	}
}

func TestTheLastPodThatFitsAndTheFirstThatDoesNot(t *testing.T) {
	for name, draw := range families {
		t.Run(name, func(t *testing.T) {
			in := planted(rand.New(rand.NewPCG(1, 0)), draw, 6, 100, 60)
			packer := pack.New(in.shapes, in.nodes, newMeter(1e8))
			var fitted []int
			result := packer.Pack(in.demand)
			for s := 0; result.Answer == budget.Yes; s++ {
				in.requirePacking(t, result.Patterns)
				fitted = slices.Clone(in.demand)
				in.demand[s%len(in.demand)]++
				result = packer.Pack(in.demand)
			}
			require.Equal(t, budget.No, result.Answer)
			require.NotNil(t, fitted)
			assert.LessOrEqual(t, weight(result.Weights, fitted), result.Limit)
		})
	}
}

// These steps are too few to weigh every class even once.
func TestManyVariedNodesArePackedWithoutTheRelaxation(t *testing.T) {
	in := planted(rand.New(rand.NewPCG(1, 0)), vectors, 12, 1000, 60)
	first := in.requirePacked(t, 15e6)
	assert.Equal(t, first, in.requirePacked(t, 15e6), "the local search must be repeatable")
}

// No node takes two pods, though each shape alone fits and so does their total.
func TestOnePigeonTooMany(t *testing.T) {
	const shapes, nodes = 12, 5000
	in := &instance{demand: make([]int, shapes)}
	for s := range int64(shapes) {
		in.shapes = append(in.shapes, pack.Shape{Requests: []int64{600 + 10*s, 710 - 10*s}})
	}
	for i := range int64(nodes) {
		in.addNode([]int64{800 + i%400, 800 + i/20}, 110)
		in.demand[i%shapes]++
	}
	in.requirePacked(t, 1e7)

	in.demand[0]++
	result := in.pack(1e7)
	require.Equal(t, budget.No, result.Answer)
	assert.Greater(t, weight(result.Weights, in.demand), result.Limit)
}

// Shapes 0 to 4 are apart in a ring, so a node takes two of the five at most.
func TestAnOddRingNeedsAThirdNode(t *testing.T) {
	in := &instance{demand: []int{1, 1, 1, 1, 1}}
	for s := range 5 {
		in.shapes = append(in.shapes, pack.Shape{Apart: []int{(s + 1) % 5, (s + 4) % 5}})
	}
	in.addNode(nil, 1)
	in.addNode(nil, 1)
	assert.Equal(t, budget.No, in.pack(1e6).Answer)
	in.addNode(nil, 1)
	in.requirePacked(t, 1e6)
}

// BenchmarkPerfect reports what one step of the meter costs, and how many are taken.
func BenchmarkPerfect(b *testing.B) {
	for _, name := range []string{"lengths", "roles", "vectors"} {
		for _, size := range []struct{ shapes, nodes int }{{3, 5000}, {6, 1000}, {12, 200}} {
			b.Run(fmt.Sprintf("%s/%dx%d", name, size.shapes, size.nodes), func(b *testing.B) {
				in := planted(rand.New(rand.NewPCG(1, 0)), families[name], size.shapes, size.nodes, 0)
				b.ResetTimer()
				var steps int64
				for range b.N {
					meter := newMeter(1e8)
					pack.New(in.shapes, in.nodes, meter).Pack(in.demand)
					steps += meter.Used()
				}
				b.ReportMetric(float64(steps)/float64(b.N), "steps/op")
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(steps), "ns/step")
			})
		}
	}
}
