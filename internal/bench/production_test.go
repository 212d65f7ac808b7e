package bench_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

func TestProductionIsAsDescribed(t *testing.T) {
	for full, idleShare := range map[bool]float64{false: 0.3, true: 0} {
		cluster := bench.Production{Nodes: 1000, Full: full, Seed: 7}
		nodes, pods, budgets := cluster.Objects()
		assert.InDelta(t, 23, float64(len(pods))/float64(len(nodes)), 1.5)
		assert.NotEmpty(t, budgets)
		_, again, _ := cluster.Objects()
		assert.True(t, assert.ObjectsAreEqual(pods, again), "a seed must give one cluster")

		snap, err := cluster.Build()
		require.NoError(t, err)
		var idle, free int64
		for _, node := range nodes {
			assert.GreaterOrEqual(t, node.Allocatable[snapshot.Pods]-snap.Free(node.Name, snapshot.Pods), int64(6), "the DaemonSets")
			gpus := snap.Free(node.Name, bench.GPU)
			idle, free = idle+gpus/8, free+gpus
		}
		assert.InDelta(t, idleShare, float64(idle)/600, 0.05)
		assert.Equal(t, full, free == 0)
	}
}
