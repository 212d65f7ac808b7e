package muster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// shrink returns the names of the pods to stop, or the error.
func shrink(t *testing.T, running []snapshot.Pod, group *snapshot.PodGroup, pods int) string {
	t.Helper()
	snap, err := snapshot.New([]snapshot.Node{{Name: "n0"}, {Name: "n1"}, {Name: "n2"}, {Name: "n3"}}, running)
	require.NoError(t, err)
	stopped, err := muster.ShrinkGroup(snap, group, pods)
	if err != nil {
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		return err.Error()
	}
	var names []string
	for _, e := range stopped {
		names = append(names, e.Pod)
	}
	return strings.Join(names, " ")
}

func ranked(group string, count int) (pods []snapshot.Pod) {
	for i := range count {
		pods = append(pods, snapshot.Pod{Name: fmt.Sprint(group, i), Group: group, Rank: &i, Node: fmt.Sprint("n", i%4)})
	}
	return pods
}

func TestShrinkingTakesTheHighestRanks(t *testing.T) {
	group := &snapshot.PodGroup{Name: "g", MinCount: 2}
	assert.Empty(t, shrink(t, ranked("g", 6), group, 6))
	assert.Equal(t, "g5 g4 g3", shrink(t, ranked("g", 6), group, 3))
	assert.Equal(t, `group "g": cannot shrink to 1 pods: its quorum needs 2`, shrink(t, ranked("g", 6), group, 1))

	group.Topology.Segments = []snapshot.Segment{{Key: "rack", Size: 2}}
	assert.Equal(t, "g4 g5 g2 g3", shrink(t, ranked("g", 6), group, 3))
}

func TestShrinkingKeepsTheQuorumOfEachSubgroup(t *testing.T) {
	group := &snapshot.PodGroup{Name: "g", MinCount: 1, Subgroups: []*snapshot.PodGroup{{Name: "a", MinCount: 3}, {Name: "b", MinCount: 2}}}
	running := append(ranked("a", 4), ranked("b", 3)...)
	assert.Equal(t, "a3", shrink(t, running, group, 6))
	assert.Equal(t, "a3 a0 a1 a2", shrink(t, running, group, 5))
	assert.Equal(t, "a3 a0 a1 a2 b2", shrink(t, running, group, 2))

	group.MinCount = 2
	assert.Equal(t, "b2 a3", shrink(t, running, group, 5))
}

func TestShrinkingPodsWithoutRanksEmptiesNodes(t *testing.T) {
	running := []snapshot.Pod{
		{Name: "other", Node: "n0"}, {Name: "shares", Group: "g", Node: "n0"},
		{Name: "pair-a", Group: "g", Node: "n1"}, {Name: "pair-b", Group: "g", Node: "n1", Started: midnight}, {Name: "agent", Node: "n1", Permanent: true},
		{Name: "young", Group: "g", Node: "n2", Started: midnight.Add(time.Hour)}, {Name: "old", Group: "g", Node: "n3", Started: midnight},
		{Name: "leaving", Group: "g", Node: "n3", Terminating: true},
	}
	assert.Equal(t, "young old pair-b pair-a", shrink(t, running, &snapshot.PodGroup{Name: "g", MinCount: 1}, 1))
}
