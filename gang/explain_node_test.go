package gang_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

func prepare(t *testing.T, group *snapshot.PodGroup) *gang.Prepared {
	t.Helper()
	prepared, err := gang.Prepare(group)
	require.NoError(t, err)
	return prepared
}

func explainNode(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup, node string) gang.NodeExplanation {
	t.Helper()
	e, err := new(gang.Solver).ExplainNode(context.Background(), snap, prepare(t, group), node)
	require.NoError(t, err)
	return e
}

func TestExplainNodeAsData(t *testing.T) {
	e := explainNode(t, cluster(t, "b/r1:7,3 b/r2:8,8"), whole("g", inRack, replicas("w", 4, 3)), "b/r1/0")
	assert.Equal(t, []gang.Fit{{
		Message: `takes 2 of pod "w-0" and 3 more like it, and then: too little gpu (1 free of the 3 needed)`,
		Node:    "b/r1/0", Pod: "w-0", Alike: 4, Takes: 2,
		Obstacles: []gang.Obstacle{{Rule: gang.RuleResource, Subject: "gpu", Nodes: 1}},
		Shortages: []gang.Shortage{{Resource: "gpu", Need: 3, Free: 1}},
	}}, e.Fits)
	require.NotNil(t, e.Refusal)
	assert.Contains(t, e.Refusal.Message, "needs 4 pods in one rack, and rack=r1 takes 3 (1 short)")

	assert.Nil(t, explainNode(t, cluster(t, "b/r1:7,3 b/r2:8,8"), whole("g", inRack, replicas("w", 4, 3)), "b/r2/0").Refusal)
}

func TestExplainNodeSentences(t *testing.T) {
	member := snapshot.Pod{Name: "old", Group: "g", Node: "b/r2/0"}
	elsewhere := snapshot.Constraints{NodeSelector: map[string]string{"rack": "r2"}}
	apart := snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{TopologyKey: "rack"}}}
	segments := snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 2}}}
	for _, test := range []struct {
		running []snapshot.Pod
		group   *snapshot.PodGroup
		want    []string
	}{
		{nil, whole("g", anywhere, replicas("a", 1, 8), constrained(replicas("b", 1, 9), elsewhere)), []string{
			`takes pod "a-0"`, `does not take pod "b-0": node selector or affinity; too little gpu (8 free of the 9 needed)`,
		}},
		{nil, whole("g", anywhere, constrained(replicas("w", 2, 1), apart)), []string{`takes 1 of pod "w-0" and 1 more like it, and then: pod anti-affinity rack`}},
		{nil, whole("g", segments, replicas("w", 6, 1)), []string{`takes pod "w-0" and 5 more like it`}},
		{nil, whole("g", snapshot.Topology{Required: "zone"}, replicas("w", 1, 1)), []string{`does not take pod "w-0": not in a zone that the group may use`}},
		{[]snapshot.Pod{member}, whole("g", inRack, replicas("w", 1, 1)), []string{`does not take pod "w-0": not in a rack that the group may use`}},
		{nil, &snapshot.PodGroup{Name: "g", MinCount: 1}, nil},
	} {
		e := explainNode(t, cluster(t, "b/r1:8 b/r2:8", test.running...), test.group, "b/r1/0")
		var got []string
		for _, f := range e.Fits {
			got = append(got, f.Message)
		}
		assert.ElementsMatch(t, test.want, got)
		assert.Nil(t, e.Refusal)
	}
}

func TestExplainNodeErrors(t *testing.T) {
	snap, group := cluster(t, "b/r1:8"), prepare(t, whole("g", anywhere, replicas("w", 1, 1)))
	_, err := new(gang.Solver).ExplainNode(context.Background(), snap, group, "absent")
	require.EqualError(t, err, `node "absent": does not exist`)
	_, err = new(gang.Solver).ExplainNode(context.Background(), nil, group, "b/r1/0")
	require.ErrorIs(t, err, snapshot.ErrInvalid)

	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err = new(gang.Solver).ExplainNode(ctx, snap, group, "b/r1/0")
	require.ErrorIs(t, err, context.Canceled)
}

func TestNearestNode(t *testing.T) {
	inR2 := snapshot.Constraints{NodeSelector: map[string]string{"rack": "r2"}}
	for _, test := range []struct {
		layout string
		pods   snapshot.Replicas
		want   string
	}{
		{"b/r1:2,6,6 b/r2:5", replicas("w", 1, 8), "b/r1/1"},
		{"b/r1:8 b/r2:1,2", constrained(replicas("w", 1, 8), inR2), "b/r2/1"},
		{"b/r1:7,8", constrained(replicas("w", 1, 8), inR2), "b/r1/1"},
		{"b/r1:7,8", replicas("w", 2, 8), ""},
		{"b/r1:7", replicas("other", 1, 8), ""},
		{"", replicas("w", 1, 8), ""},
	} {
		nearest, err := new(gang.Solver).NearestNode(context.Background(), cluster(t, test.layout), prepare(t, whole("g", anywhere, test.pods)), "w-0")
		require.NoError(t, err)
		if test.want == "" {
			assert.Nil(t, nearest, test.layout)
		} else if assert.NotNil(t, nearest, test.layout) {
			assert.Equal(t, test.want, nearest.Node)
			assert.Zero(t, nearest.Takes)
		}
	}
}
