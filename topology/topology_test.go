package topology_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

const (
	cpu = snapshot.CPU
	gpu = "example.com/gpu"
)

type resources = snapshot.Resources

// node takes its labels as "key=value key=value".
func node(name, labels string, allocatable resources) snapshot.Node {
	n := snapshot.Node{Name: name, Labels: map[string]string{}, Allocatable: allocatable}
	for _, label := range strings.Fields(labels) {
		key, value, _ := strings.Cut(label, "=")
		n.Labels[key] = value
	}
	return n
}

func cluster(t *testing.T, nodes []snapshot.Node, pods ...snapshot.Pod) *topology.Domain {
	t.Helper()
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	return topology.Cluster(snap)
}

func describe(domains []*topology.Domain) (lines []string) {
	for _, d := range domains {
		lines = append(lines, fmt.Sprint(d.Path(), " ", slices.Collect(d.Nodes()), " ", d.Free(cpu)))
	}
	return lines
}

func TestSplit(t *testing.T) {
	all := cluster(t, []snapshot.Node{
		node("a", "block=1 rack=2", resources{cpu: 1}),
		node("b", "block=1 rack=1", resources{cpu: 2}),
		node("c", "block=1 rack=2", resources{cpu: 4}),
		node("d", "block=2 rack=1", resources{cpu: 8}),
		node("e", "block=2", resources{cpu: 16}),
		node("f", "rack=", resources{cpu: 32}),
	})
	byRack := []string{"rack= [f] 32", "rack=1 [b d] 10", "rack=2 [a c] 5"}
	for keys, want := range map[string][]string{
		"":           {"the cluster [a b c d e f] 63"},
		"zone":       nil,
		"rack":       byRack,
		"rack rack":  byRack,
		"block rack": {"block=1,rack=1 [b] 2", "block=1,rack=2 [a c] 5", "block=2,rack=1 [d] 8"},
	} {
		assert.Equal(t, want, describe(all.Split(strings.Fields(keys)...)), keys)
	}

	second := all.Split("block")[1]
	assert.Equal(t, 2, second.Len())
	assert.Equal(t, []string{"block=2,rack=1 [d] 8"}, describe(second.Split("block", "rack")))
	for first := range second.Nodes() {
		assert.Equal(t, "d", first)
		break
	}
}

func TestAnEmptyCluster(t *testing.T) {
	all := topology.Cluster(new(snapshot.Snapshot))
	assert.Zero(t, all.Len())
	assert.Zero(t, all.AtMost(nil))
	assert.Empty(t, all.Split("rack"))
}

func TestAtMost(t *testing.T) {
	const huge = math.MaxInt64
	machine := resources{cpu: 10, gpu: 4, snapshot.Memory: huge, snapshot.Pods: 3}
	all := cluster(t,
		[]snapshot.Node{node("a", "", machine), node("b", "", machine), node("c", "", machine)},
		snapshot.Pod{Name: "overcommits", Node: "c", Requests: resources{cpu: 99}},
	)
	for name, c := range map[string]struct {
		requests resources
		want     int
	}{
		"slots":                               {nil, 8},
		"a zero request":                      {resources{"unknown": 0}, 8},
		"an unknown resource":                 {resources{"unknown": 1}, 0},
		"an overcommitted node counts as 0":   {resources{cpu: 4}, 5},
		"the scarcest resource":               {resources{cpu: 4, gpu: 4}, 3},
		"a total beyond int64 proves nothing": {resources{snapshot.Memory: huge}, 8},
	} {
		assert.Equal(t, c.want, all.AtMost(c.requests), name)
	}
	assert.Equal(t, int64(huge), all.Free(snapshot.Memory))
}

func TestTightest(t *testing.T) {
	racks := cluster(t, []snapshot.Node{
		node("a", "rack=gpu", resources{gpu: 1}),
		node("b", "rack=idle", resources{cpu: 8}),
		node("c", "rack=busy", resources{cpu: 64, gpu: 8}),
		node("d", "rack=memory", resources{cpu: 4, snapshot.Memory: 1 << 40}),
	}, snapshot.Pod{Name: "p", Node: "c", Requests: resources{cpu: 60, gpu: 8}}).Split("rack")

	slices.SortFunc(racks, topology.Tightest)
	assert.Equal(t, []string{"rack=busy [c] 4", "rack=memory [d] 4", "rack=idle [b] 8", "rack=gpu [a] 0"}, describe(racks))
}
