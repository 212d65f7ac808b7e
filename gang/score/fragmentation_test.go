package score_test

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// Most pods here want half a GPU. The tightest place for a smaller one would leave
// a remainder that none of them can use.
func ExampleFragmentation() {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "T4", 16, 500) // thousandths left of the GPU
	addGPUNode(snap, "b", "T4", 16, 800)
	policy, err := score.NewFragmentation(score.FragmentationOptions{Shapes: []score.Shape{
		{Count: 90, CPU: 2000, GPUs: 1, Share: 500},
		{Count: 10, CPU: 2000, GPUs: 1, Share: 300},
	}})
	if err != nil {
		log.Fatal(err)
	}
	pod := sharers("notebook", 1, 2, 300)

	fmt.Println("best fit:", gpuFor(score.BestFit{}, snap, pod))
	fmt.Println("fragmentation:", gpuFor(policy, snap, pod))
	// Output:
	// best fit: a/gpu-0
	// fragmentation: b/gpu-0
}

func expecting(shapes ...score.Shape) *score.Fragmentation {
	policy, err := score.NewFragmentation(score.FragmentationOptions{Shapes: shapes, ModelLabel: "model", Supply: map[string]int{"rare": 1, "common": 3}})
	check(err)
	return policy
}

// With one shape each term can be worked out on paper.
func TestFragmentationTerms(t *testing.T) {
	for name, c := range map[string]struct {
		shape       score.Shape
		cores, left int64   // of a node with one GPU
		gain        float64 // in GPUs, from a pod of 2 cores and a quarter of it
	}{
		"nothing changes":  {score.Shape{GPUs: 1, Share: 250}, 8, 1000, 0},
		"left over":        {score.Shape{GPUs: 1, Share: 500}, 8, 1000, -0.25},
		"a remainder used": {score.Shape{GPUs: 1, Share: 500}, 8, 250, 0.25 + 0.25},
		"made unusable":    {score.Shape{GPUs: 1}, 8, 1000, -0.75 - 0.75},
		"stranded":         {score.Shape{GPUs: 1, Share: 250, CPU: 500}, 2, 1000, -3 * 0.75},
		"without memory":   {score.Shape{GPUs: 1, Share: 250, Memory: 1}, 8, 1000, 3 * 0.25},
		"too few GPUs":     {score.Shape{GPUs: 2}, 8, 1000, 0.25 + 0.25},
		"a scarce model":   {score.Shape{GPUs: 1, Share: 250, Models: []string{"rare", "rare"}}, 8, 1000, -4 * 0.25},
		"unwanted model":   {score.Shape{GPUs: 1, Share: 250, Models: []string{"common"}}, 8, 1000, 0.25 + 0.25},
	} {
		snap := new(snapshot.Snapshot)
		addGPUNode(snap, "a", "rare", c.cores, snapshot.Quantity(c.left))
		want := score.Scale * (1 + c.gain/(1+math.Abs(c.gain))) / 2
		assert.InDelta(t, want, scoreOf(expecting(c.shape), snap, sharers("p", 1, 2, 250)), 1, name)
	}
}

func TestFragmentationIgnoresHowShapesAreListed(t *testing.T) {
	half, whole := score.Shape{GPUs: 1, Share: 500, CPU: 3}, score.Shape{GPUs: 1, Models: []string{"rare", "common"}}
	assert.Equal(t, expecting(half, whole, half, score.Shape{CPU: 9}), expecting(
		score.Shape{Count: 1, GPUs: 1, Share: 1000, Models: []string{"common", "rare"}},
		score.Shape{Count: 2, GPUs: 1, Share: 500, CPU: 3},
	))
}

func TestBadShapesAreNamed(t *testing.T) {
	for want, shape := range map[string]score.Shape{
		"none wants a GPU":      {CPU: 1},
		"must not be negative":  {GPUs: 1, Memory: -1},
		"GPUs is -1":            {GPUs: -1},
		"Share is 1001":         {GPUs: 1, Share: 1001},
		"needs GPUs to be 1":    {GPUs: 2, Share: 500},
		"a model has no name":   {GPUs: 1, Models: []string{""}},
		"ModelLabel and Supply": {GPUs: 1, Models: []string{"T4"}},
	} {
		_, err := score.NewFragmentation(score.FragmentationOptions{Shapes: []score.Shape{shape}})
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

// The solver keeps the scores of the built-in policies, and not those of a function
// that calls one. Whatever happens to the cluster, the two must agree.
func TestKeptScoresChangeNoResult(t *testing.T) {
	policy := score.Sum{
		{Weight: 8, Node: expecting(score.Shape{GPUs: 1, Share: 400, CPU: 2000}, score.Shape{GPUs: 1, Models: []string{"rare"}})},
		{Weight: 1, Node: score.BestFit{}},
	}
	keeping := gang.New(gang.Options{NodeScorer: policy})
	afresh := gang.New(gang.Options{NodeScorer: scorerFunc(func(before, after score.Node) int64 { return policy.ScoreNode(nil, before, after) })})
	random := rand.New(rand.NewPCG(1, 2))
	snap, earlier, verdicts := new(snapshot.Snapshot), new(snapshot.Snapshot), map[gang.Verdict]int{}
	for i := range 600 {
		node, model := "n"+strconv.Itoa(random.IntN(10)), []string{"rare", "common"}[random.IntN(2)]
		switch random.IntN(12) {
		case 0, 1:
			addGPUNode(snap, node, model, 8+random.Int64N(24), 1000, 1000, snapshot.Quantity(random.IntN(1000)))
		case 2:
			snap.RemoveClaim("", node) // Only devices change.
		case 3:
			if old, ok := snap.Node(node); ok { // Only a label does.
				check(snap.SetNode(snapshot.Node{Name: node, Labels: map[string]string{"model": model}, Allocatable: old.Allocatable}))
			}
		case 4:
			snap, earlier = earlier, snap.Fork()
		case 5, 6, 7:
			snap.Release("", fmt.Sprintf("p%d-0", random.IntN(i+1)))
		}
		group := sharers("p"+strconv.Itoa(i), 1+random.IntN(2), 1+random.Int64N(2), []snapshot.Quantity{0, 200, 400, 1000}[random.IntN(4)])
		if random.IntN(4) == 0 {
			group.Replicas[0].Template.Constraints = &snapshot.Constraints{NodeSelector: map[string]string{"model": model}}
		}
		result := decide(keeping, snap, group)
		require.Equal(t, decide(afresh, snap, group), result, "decision %d", i)
		if verdicts[result.Verdict]++; result.Verdict == gang.Scheduled && random.IntN(2) == 0 {
			require.NoError(t, snap.Apply(result.Plan))
		}
	}
	assert.Greater(t, verdicts[gang.Scheduled], 100)
	assert.Positive(t, verdicts[gang.Unschedulable])
}

// One decision on 1,000 nodes that have not changed since the last.
func BenchmarkFragmentation(b *testing.B) {
	snap := new(snapshot.Snapshot)
	for i := range 1000 {
		addGPUNode(snap, "n"+strconv.Itoa(i), "common", 96, 1000, 1000, 1000, snapshot.Quantity(i))
	}
	policy, pod := expecting(score.Shape{GPUs: 1, Share: 400}, score.Shape{GPUs: 2}), sharers("p", 1, 2, 400)
	run := func(name string, scorer gang.NodeScorer) {
		solver := gang.New(gang.Options{NodeScorer: scorer})
		b.Run(name, func(b *testing.B) {
			for range b.N {
				decide(solver, snap, pod)
			}
		})
	}
	run("kept", policy)
	run("afresh", scorerFunc(func(before, after score.Node) int64 { return policy.ScoreNode(nil, before, after) }))
}
