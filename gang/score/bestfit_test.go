package score_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// Each node has two GPUs that can still be shared, which is all that Pack sees.
func ExampleBestFit() {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "T4", 16, 900, 900) // thousandths left of each GPU
	addGPUNode(snap, "b", "T4", 16, 600, 300)
	pod := sharers("notebook", 1, 2, 300)

	fmt.Println("pack:", gpuFor(score.Pack{}, snap, pod))
	fmt.Println("best fit:", gpuFor(score.BestFit{}, snap, pod))
	// Output:
	// pack: a/gpu-0
	// best fit: b/gpu-1
}

// scoreOf returns what a scorer says of the only node, for a group of one pod.
func scoreOf(scorer gang.NodeScorer, snap *snapshot.Snapshot, group *snapshot.PodGroup) (points int64) {
	decide(gang.New(gang.Options{NodeScorer: scorerFunc(func(before, after score.Node) int64 {
		points = scorer.ScoreNode(nil, before, after)
		return points
	})}), snap, group)
	return points
}

func TestBestFitWeighsCPUAndGPUEqually(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "", 65, 1000, 1000, 500)
	require.NoError(t, snap.SetSlice(snapshot.Slice{
		Name: "broken", Driver: gpuDriver, Pool: "broken", Reach: snapshot.Reach{Node: "a"},
		Devices: []snapshot.Device{{Name: "gpu", Taints: []snapshot.Taint{{Key: "ecc", Effect: snapshot.NoSchedule}}}},
	}))
	pod := sharers("p", 1, 1, 500) // It leaves 64 cores and 2 GPUs.

	assert.EqualValues(t, score.Scale*5/8, scoreOf(score.BestFit{}, snap, pod))
	assert.EqualValues(t, score.Scale*3/4, scoreOf(score.BestFit{GPUs: score.GPUs{Driver: "another"}}, snap, pod))
	assert.Zero(t, scoreOf(score.BestFit{FullCPU: 1, FullGPUs: 1}, snap, pod))

	counted := view(t, snapshot.Resources{gpu: 4}, 0)
	assert.EqualValues(t, score.Scale*3/4, score.BestFit{GPUs: score.GPUs{Resource: gpu}}.ScoreNode(nil, counted, counted))
}
