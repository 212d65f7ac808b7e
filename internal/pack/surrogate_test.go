package pack

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
)

// heaviestByTrying returns the most weight that the shapes from s on add to a bin.
func heaviestByTrying(b *bin, weights []int64, s int) (most int64) {
	if s == len(weights) {
		return 0
	}
	for n := b.fits(s); n >= 0; n-- {
		b.add(s, n)
		most = max(most, int64(n)*weights[s]+heaviestByTrying(b, weights, s+1))
		b.add(s, -n)
	}
	return most
}

// Weights that are nearly in proportion to the sizes are the hard case, and make the search branch.
func TestHeaviestAgreesWithBruteForce(t *testing.T) {
	var cutShort int
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		shapes, weights := make([]Shape, 24), make([]int64, 24)
		node := Node{Free: []int64{1000, 1000, 1000}}
		for s := range shapes {
			shapes[s].Requests = []int64{90 + rng.Int64N(300), 50 + rng.Int64N(300), 250 * rng.Int64N(2)}
			weights[s] = 700*shapes[s].Requests[0] + 300*shapes[s].Requests[1] + rng.Int64N(2000)
			node.Most = append(node.Most, 1+rng.IntN(2))
			if other := rng.IntN(4 * (s + 1)); other < s {
				shapes[s].Apart, shapes[other].Apart = append(shapes[s].Apart, other), append(shapes[other].Apart, s)
			}
		}
		want := heaviestByTrying(&NewBin(shapes, node).bin, weights, 0)
		for _, steps := range []int64{0, 5_000, 20_000, 1e8} {
			k := New(shapes, nil, budget.New(context.Background(), steps)).newKnapsack()
			bound, best := k.heaviest(node, weights, want*rng.Int64N(100)/100)
			b := NewBin(shapes, node)
			for _, each := range best {
				require.LessOrEqual(t, each.Pods, b.Fits(each.Shape), "seed %d", seed)
				b.Add(each.Shape, each.Pods)
			}
			require.GreaterOrEqual(t, bound, want, "seed %d", seed)
			if steps == 1e8 {
				require.Equal(t, [2]int64{want, want}, [2]int64{bound, weightOf(b.bin.pattern, weights)}, "seed %d", seed)
			} else if steps > shortSearch && bound > want {
				cutShort++
			}
		}
	}
	require.Greater(t, cutShort, 20)
}
