package doctest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

const (
	block = "topology.kubernetes.io/block"
	rack  = "topology.kubernetes.io/rack"
	host  = "kubernetes.io/hostname"
)

var levels = []string{block, rack, host}

func workers(name string, count int) []snapshot.Replicas {
	pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{"nvidia.com/gpu": 8}}
	return []snapshot.Replicas{{Template: pod, Count: count}}
}

// nodes returns two blocks of two racks of three nodes.
func nodes() (all []snapshot.Node) {
	for i := range 12 {
		name := fmt.Sprintf("n%02d", i)
		all = append(all, snapshot.Node{
			Name: name, Labels: map[string]string{block: fmt.Sprint("b", i/6), rack: fmt.Sprint("r", i/3), host: name},
			Allocatable: snapshot.Resources{"nvidia.com/gpu": 8, snapshot.Pods: 110},
		})
	}
	return all
}

func cluster(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nodes(), nil)
	require.NoError(t, err)
	return snap
}

// start applies a group's plan, and returns its number of pods in each rack.
func start(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup) (pods [4]int) {
	t.Helper()
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), snap, group)
	require.NoError(t, err)
	require.NoError(t, snap.Apply(result.Plan))
	for _, b := range result.Plan.Bindings {
		node, _ := snap.Node(b.Node)
		pods[node.Labels[rack][1]-'0']++
	}
	return pods
}

func sized(pods int) *snapshot.PodGroup {
	return &snapshot.PodGroup{Name: "job", MinCount: pods, Replicas: workers("job", pods)}
}

func TestSubgroups(t *testing.T) {
	inRack := snapshot.Topology{Required: rack}
	group := &snapshot.PodGroup{
		Name: "serve", MinCount: 2, Topology: snapshot.Topology{Required: block},
		Subgroups: []*snapshot.PodGroup{
			{Name: "prefill", MinCount: 2, Topology: inRack, Replicas: workers("prefill", 2)},
			{Name: "decode", MinCount: 3, Topology: inRack, Replicas: workers("decode", 3)},
		},
	}
	assert.Equal(t, [4]int{3, 2}, start(t, cluster(t), group))
}

func TestLevels(t *testing.T) {
	group := sized(6)
	group.Topology = snapshot.Topology{Levels: levels, Required: block}
	assert.Equal(t, [4]int{3, 3}, start(t, cluster(t), group))

	group = sized(4)
	group.Topology = snapshot.Topology{Levels: levels, Preferred: rack}
	assert.Equal(t, [4]int{3, 1}, start(t, cluster(t), group))

	group.Topology = snapshot.Topology{Levels: levels, Preferred: rack, Balanced: true}
	assert.Equal(t, [4]int{2, 2}, start(t, cluster(t), group))
}

func TestSegmentsAndRepair(t *testing.T) {
	snap, group := cluster(t), sized(8)
	group.Topology.Segments = []snapshot.Segment{{Key: block, Size: 4}, {Key: rack, Size: 2}}
	assert.Equal(t, [4]int{2, 2, 2, 2}, start(t, snap, group))

	ctx, scheduler := context.Background(), muster.New(muster.Options{})
	snap.RemoveNode("n03")
	snap.Release("", "job-2")
	result, err := scheduler.Schedule(ctx, snap, group) // binds only job-2, in the rack of job-3
	require.NoError(t, err)
	assert.Equal(t, []snapshot.Binding{{Pod: "job-2", Node: "n05"}}, result.Plan.Bindings)
}

func TestRanks(t *testing.T) {
	group := sized(3)
	group.Topology = snapshot.Topology{Levels: levels}
	rank := 3
	group.Pods = append(group.Pods, snapshot.Pod{Name: "last", Rank: &rank, Requests: snapshot.Resources{"nvidia.com/gpu": 8}})
	snap := cluster(t)
	start(t, snap, group)
	last, _ := snap.Pod("", "last")
	assert.Equal(t, "n03", last.Node)
}

func TestLimits(t *testing.T) {
	snap, group := cluster(t), sized(6)
	group.Replicas[0].Template.Draws = snapshot.Resources{"watts": 5000}
	err := snap.SetLimit("power", snapshot.Limit{Keys: []string{rack}, Resource: "watts", Max: 12_000})
	require.NoError(t, err)
	assert.Equal(t, [4]int{2, 2, 2}, start(t, snap, group))
}
