package gang_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

func TestOneOfTwoSubgroupsStartsTheOneThatFits(t *testing.T) {
	for _, names := range [][2]string{{"a", "b"}, {"b", "a"}} {
		large, small := names[0], names[1]
		group := &snapshot.PodGroup{Name: "job", MinCount: 1, Subgroups: []*snapshot.PodGroup{
			whole(large, anywhere, replicas(large, 8, 1)),
			whole(small, anywhere, replicas(small, 2, 1)),
		}}
		where := placed(t, cluster(t, "b/r:4"), group, gang.Options{})
		assert.ElementsMatch(t, []string{small + "-0", small + "-1"}, slices.Collect(maps.Keys(where)))
	}
}

func TestSubgroupsAreSolvedJointly(t *testing.T) {
	// The larger subgroup goes first and fits either rack. Only the roomier one
	// leaves a node that the other can use.
	group := &snapshot.PodGroup{Name: "job", MinCount: 2, Subgroups: []*snapshot.PodGroup{
		whole("many", inRack, replicas("many", 4, 2)), whole("big", inRack, replicas("big", 1, 8)),
	}}
	where := placed(t, cluster(t, "b/r1:8 b/r2:4,4,4"), group, gang.Options{})
	assert.Equal(t, map[string]int{"b/r1": 1, "b/r2": 4}, perRack(where))
}

func TestFourLevelsOfSubgroups(t *testing.T) {
	var tree func(name string, keys ...string) *snapshot.PodGroup
	tree = func(name string, keys ...string) *snapshot.PodGroup {
		topology := snapshot.Topology{Levels: levels, Required: keys[0]}
		if len(keys) == 1 {
			return whole(name, topology, replicas(name, 2, 4))
		}
		subgroups := []*snapshot.PodGroup{tree(name+"a", keys[1:]...), tree(name+"b", keys[1:]...)}
		return &snapshot.PodGroup{Name: name, MinCount: 2, Topology: topology, Subgroups: subgroups}
	}
	group := tree("g", "", "block", "rack", "host")
	assert.Len(t, placed(t, cluster(t, "b1/r1:8,8 b1/r2:8,8 b2/r1:8,8 b2/r2:8,8"), group, gang.Options{}), 16)

	// As many nodes, but the second block has no second rack of two.
	e := decide(t, gang.Unschedulable, cluster(t, "b1/r1:8,8 b1/r2:8,8 b2/r1:8,8,8 b2/r2:8"), group, gang.Options{}).Explanation
	assert.Equal(t, "gbb", e.Within.Within.Group)
	assert.Contains(t, e.Message, `subgroup "gb" needs 2 subgroups in one block`)
}

func TestLevels(t *testing.T) {
	preferred := snapshot.Topology{Levels: levels, Preferred: "rack"}
	balanced := preferred
	balanced.Balanced = true
	for _, test := range []struct {
		name, layout string
		topology     snapshot.Topology
		pods         int
		want         map[string]int
	}{
		{"the tightest rack", "b/r1:8,8 b/r2:8,2 b/r3:8", inRack, 9, map[string]int{"b/r2": 9}},
		{"a rack in the roomier block", "b1/r1:4 b1/r2:4 b2/r1:8 b2/r2:8", preferred, 6, map[string]int{"b2/r1": 6}},
		{"a block before fewer racks", "b1/r1:3 b1/r2:3 b1/r3:3 b2/r1:8 b3/r1:8", preferred, 9, map[string]int{"b1/r1": 3, "b1/r2": 3, "b1/r3": 3}},
		{"the block with the fewest racks", "b1/r1:3 b1/r2:3 b1/r3:3 b2/r1:8 b2/r2:8", preferred, 9, map[string]int{"b2/r1": 8, "b2/r2": 1}},
		{"smaller blocks with larger racks", "b1/r1:2 b1/r2:2 b1/r3:2 b2/r1:5 b3/r1:5", preferred, 10, map[string]int{"b2/r1": 5, "b3/r1": 5}},
		{"even shares", "b/r1:8 b/r2:8 b/r3:2", balanced, 10, map[string]int{"b/r1": 5, "b/r2": 5}},
		{"as even as fits", "b/r1:8 b/r2:8 b/r3:2", balanced, 17, map[string]int{"b/r1": 8, "b/r2": 7, "b/r3": 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			where := placed(t, cluster(t, test.layout), whole("g", test.topology, replicas("w", test.pods, 1)), gang.Options{})
			assert.Equal(t, test.want, perRack(where))
		})
	}
}

func TestRackNameInTwoBlocks(t *testing.T) {
	snap := cluster(t, "b1/r1:8 b2/r1:8")
	decide(t, gang.Scheduled, snap, whole("g", inRack, replicas("w", 2, 8)), gang.Options{})
	decide(t, gang.Unschedulable, snap, whole("g", snapshot.Topology{Levels: levels, Required: "rack"}, replicas("w", 2, 8)), gang.Options{})
}

func TestRanksVisitEachRackOnce(t *testing.T) {
	// Room alone would order these nodes back and forth between the racks.
	snap := cluster(t, "b1/r1:1,3,5 b1/r2:2,4 b2/r1:1,6 b2/r2:2,3")
	for _, options := range []gang.Options{{}, {NodeScorer: score.Spread{}}} {
		where := placed(t, snap, whole("g", snapshot.Topology{Levels: levels}, replicas("w", 27, 1)), options)
		assert.Equal(t, []string{"b1/r1", "b1/r2", "b2/r1", "b2/r2"}, ring(where, "w"))

		inOrder := make([]string, 27)
		for rank := range inOrder {
			inOrder[rank] = where[fmt.Sprint("w-", rank)]
		}
		assert.Len(t, slices.Compact(inOrder), 9, "each node has consecutive ranks")
	}
}

func TestRanksStartBesideTheLeader(t *testing.T) {
	workers, firstRank := replicas("w", 4, 2), 1
	workers.Template.Rank = &firstRank
	group := whole("g", snapshot.Topology{Levels: levels}, replicas("leader", 1, 5), workers)
	where := placed(t, cluster(t, "b/r1:4 b/r2:9"), group, gang.Options{})
	assert.Equal(t, "b/r2/0", where["leader-0"])
	assert.Equal(t, []string{"b/r2", "b/r1"}, ring(where, "w"))
}

func TestNestedSegments(t *testing.T) {
	topology := snapshot.Topology{Levels: levels, Segments: []snapshot.Segment{{Key: "block", Size: 4}, {Key: "rack", Size: 2}}}
	group := whole("g", topology, replicas("w", 8, 8))
	where := placed(t, cluster(t, "b1/r1:8,8,8 b1/r2:8 b2/r1:8,8 b2/r2:8,8,8 b3/r1:8,8,8,8"), group, gang.Options{})
	assert.Equal(t, []string{"b2/r1", "b2/r2", "b3/r1"}, ring(where, "w"))
}

func racks(count, nodes int) string {
	var layout []string
	for i := range count {
		layout = append(layout, fmt.Sprintf("b/r%d:8%s", i, strings.Repeat(",8", nodes-1)))
	}
	return strings.Join(layout, " ")
}

func TestRepairKeepsEachPodInItsSegmentsRack(t *testing.T) {
	snap := cluster(t, racks(2, 18))
	group := whole("g", snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 16}}}, replicas("w", 32, 8))
	require.NoError(t, snap.Apply(decide(t, gang.Scheduled, snap, group, gang.Options{}).Plan))

	lost := map[string]string{}
	for _, name := range []string{"w-3", "w-20"} {
		pod, _ := snap.Pod("", name)
		lost[name] = rackOf(pod.Node)
		snap.RemoveNode(pod.Node)
		snap.RemovePod("", name)
	}
	require.NotEqual(t, lost["w-3"], lost["w-20"])
	where := placed(t, snap, group, gang.Options{})
	for name, rack := range lost {
		assert.Equal(t, rack, rackOf(where[name]))
	}
	assert.Len(t, where, 2)
}

func TestGrowthStaysBesideTheMembers(t *testing.T) {
	snap := cluster(t, "b/r1:8,8,8 b/r2:8", snapshot.Pod{Name: "old", Group: "g", Node: "b/r1/0", Requests: snapshot.Resources{"gpu": 8}})
	group := whole("g", snapshot.Topology{Preferred: "rack"}, replicas("w", 1, 8))
	assert.Equal(t, map[string]int{"b/r1": 1}, perRack(placed(t, snap, group, gang.Options{})))
}

func TestLimit(t *testing.T) {
	snap := cluster(t, racks(2, 4))
	require.NoError(t, snap.SetLimit("power", snapshot.Limit{Keys: []string{"rack"}, Resource: "watts", Max: 20_000}))
	workers := replicas("w", 6, 8)
	workers.Template.Draws = snapshot.Resources{"watts": 6000}
	where := placed(t, snap, whole("g", anywhere, workers), gang.Options{})
	assert.Equal(t, map[string]int{"b/r0": 3, "b/r1": 3}, perRack(where))

	workers.Count++
	e := decide(t, gang.Unschedulable, snap, whole("g", anywhere, workers), gang.Options{}).Explanation
	assert.Contains(t, e.Obstacles, gang.Obstacle{Rule: gang.RuleLimit, Subject: "watts", Nodes: 2})
}

// Each kind of subgroup fits when counted alone, and fractions of both fit
// together, so neither counting nor a plain relaxation refuses this.
func TestOneSubgroupTooManyOfTwoKinds(t *testing.T) {
	group := &snapshot.PodGroup{Name: "job", MinCount: 65}
	for i := range group.MinCount {
		name := fmt.Sprint("s", i)
		group.Subgroups = append(group.Subgroups, whole(name, inRack, replicas(name, 15+i%2, 8)))
	}
	decide(t, gang.Unschedulable, cluster(t, racks(64, 18)), group, gang.Options{Budget: 1e6})
}
