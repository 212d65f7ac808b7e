package gang_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

func TestRefusalAsData(t *testing.T) {
	// The rack with the most GPUs is not the one that takes the most pods.
	result := decide(t, gang.Unschedulable, cluster(t, "b/r1:7,7,7,7 b/r2:8,8,1"), whole("g", inRack, replicas("w", 4, 8)), gang.Options{})
	result.Explanation.Message = ""
	assert.Equal(t, gang.Explanation{
		Group: "g", Domain: topology.Path{{Key: "rack", Value: "r2"}}, Need: 4, Have: 2, Counts: gang.Pods, Pod: "w-2", Alike: 2,
		Obstacles: []gang.Obstacle{{Rule: gang.RuleResource, Subject: "gpu", Nodes: 3}},
		Shortages: []gang.Shortage{{Resource: "gpu", Need: 32, Free: 17}},
	}, result.Explanation)
}

func TestSentences(t *testing.T) {
	member := snapshot.Pod{Name: "old", Group: "g", Node: "b/r1/0", Requests: snapshot.Resources{"gpu": 8}}
	gated := constrained(replicas("late", 1, 1), snapshot.Constraints{Gates: []string{`the gate "quota"`}})
	apart := snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{TopologyKey: "rack"}}}
	segments := snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 2}}}
	large := replicas("w", 1, 0)
	large.Template.Requests = snapshot.Resources{snapshot.CPU: 1500, snapshot.Memory: 3 << 30}
	for _, test := range []struct {
		snap    *snapshot.Snapshot
		group   *snapshot.PodGroup
		verdict gang.Verdict
		want    string
	}{
		{cluster(t, "b/r1:8"), whole("g", inRack, replicas("w", 1, 8)), gang.Scheduled, "1 pod in rack=r1"},
		{cluster(t, "b/r1:8 b/r2:8"), whole("g", snapshot.Topology{Levels: levels, Preferred: "rack"}, replicas("w", 2, 8)), gang.Scheduled, "2 pods in block=b"},
		{cluster(t, ""), whole("g", inRack, replicas("w", 1, 8)), gang.Unschedulable, "needs 1 pod in one rack, and the cluster has no nodes"},
		{cluster(t, "b/r1:8", member), &snapshot.PodGroup{Name: "g", MinCount: 1}, gang.Scheduled, "the quorum is bound, and no more pods are ready to place"},
		{cluster(t, "b/r1:8", member), &snapshot.PodGroup{Name: "g", MinCount: 3}, gang.Waiting, "needs 3 pods and has 1 that can run"},
		{
			cluster(t, "b/r1:8"), whole("g", anywhere, replicas("w", 1, 1), gated), gang.Waiting,
			`pod "late-0" waits for the gate "quota"; the group needs 2 pods and has 1 that can run`,
		},
		{
			cluster(t, "b/r1:8"), whole("g", snapshot.Topology{Required: "zone"}, replicas("w", 1, 1)), gang.Unschedulable,
			"needs 1 pod in one zone, and there is none that it may use",
		},
		{
			cluster(t, "b/r1:8 b/r2:8", member), whole("g", inRack, replicas("w", 1, 1)), gang.Unschedulable,
			`needs 1 pod in one rack, and rack=r1, where its members run, takes 0 (1 short): it has 0 gpu free of the 1 needed; pod "w-0" fits no node (too little gpu on 1 node)`,
		},
		{
			cluster(t, "b/r1:8"), whole("g", anywhere, large), gang.Unschedulable,
			`needs 1 pod, and the cluster takes 0 (1 short): it has 0 cpu free of the 1500m needed; it has 0 memory free of the 3Gi needed; pod "w-0" fits no node (too little cpu on 1 node)`,
		},
		{
			cluster(t, "b/r1:8,8 b/r2:8"), whole("g", anywhere, constrained(replicas("w", 4, 1), apart)), gang.Unschedulable,
			`needs 4 pods, and the cluster takes 2 (2 short): pod "w-2" and 1 more like it fit no node (pod anti-affinity rack on 3 nodes)`,
		},
		{
			cluster(t, "b/r1:7,7"), whole("g", anywhere, replicas("a", 2, 5), replicas("b", 1, 4)), gang.Unschedulable,
			`needs 3 pods, and the cluster took 2 in the best attempt (1 short): pod "b-0" fits no node (too little gpu on 2 nodes)`,
		},
		{
			cluster(t, "b/r1:8,8,8 b/r2:8"), whole("g", segments, replicas("w", 4, 8)), gang.Unschedulable,
			`needs 2 segments, and the cluster takes 1 (1 short): the segment from rank 2 needs 2 pods in one rack, and the nearest, rack=r1, takes 1 (1 short): pod "w-3" fits no node (too little gpu on 3 nodes)`,
		},
	} {
		result := decide(t, test.verdict, test.snap, test.group, gang.Options{})
		assert.Equal(t, test.want, result.Explanation.String())

		condition, ok := result.Condition()
		assert.Equal(t, test.verdict != gang.Waiting, ok)
		assert.Equal(t, test.verdict == gang.Scheduled, condition.Status)
	}
}

func TestPodThatNamesItsNodeIsExplainedAsAnyOther(t *testing.T) {
	snap := cluster(t, "b/r1:8,2,8")
	byName := snapshot.NodeTerm{Name: snapshot.Selector{{Key: "metadata.name", Operator: snapshot.In, Values: []string{"b/r1/1", "gone"}}}}
	named := decide(t, gang.Unschedulable, snap, lonePod("p", 4, snapshot.Constraints{NodeAffinity: snapshot.NodeTerms{byName}}, nil), gang.Options{})
	labelled := decide(t, gang.Unschedulable, snap, lonePod("p", 4, snapshot.Constraints{NodeSelector: map[string]string{"host": "b/r1/1"}}, nil), gang.Options{})
	assert.Equal(t, labelled.Explanation, named.Explanation)
}
