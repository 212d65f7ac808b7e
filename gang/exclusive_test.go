package gang_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// exclusiveJob returns pods that want a rack to themselves, by the rules of a JobSet.
func exclusiveJob(name string, count int, gpus int64) snapshot.Replicas {
	others := snapshot.Selector{{Key: "role", Operator: snapshot.Exists}, {Key: "role", Operator: snapshot.NotIn, Values: []string{name}}}
	return constrained(replicas(name, count, gpus), snapshot.Constraints{
		Affinity:     []snapshot.PodTerm{{Selector: snapshot.MatchLabels(map[string]string{"role": name}), TopologyKey: "rack"}},
		AntiAffinity: []snapshot.PodTerm{{Selector: others, TopologyKey: "rack"}},
	})
}

// noSearch leaves only bounds and greedy steps.
func noSearch() gang.Options { return gang.Options{Budget: -1} }

func TestExclusiveSetsAreMatchedToDomains(t *testing.T) {
	// The larger job would take the tighter rack, which alone has a node for the other.
	group := whole("g", snapshot.Topology{}, exclusiveJob("many", 4, 2), exclusiveJob("large", 1, 8))
	where := placed(t, cluster(t, "b/r1:8 b/r2:4,4,4"), group, noSearch())
	assert.Equal(t, map[string]int{"b/r1": 1, "b/r2": 4}, perRack(where))
}

func TestOneDomainTooFewIsProvedAndExplained(t *testing.T) {
	snap := cluster(t, "b/r1:8,8 b/r2:8,8")
	group := whole("g", snapshot.Topology{}, exclusiveJob("a", 2, 1), exclusiveJob("b", 2, 2), exclusiveJob("c", 1, 1))
	e := decide(t, gang.Unschedulable, snap, group, noSearch()).Explanation
	assert.Equal(t, `needs 5 pods, and the cluster takes 4 (1 short): the set of pods with role=c needs 1 pod in one rack to itself, `+
		`and the nearest, rack=r1, takes 0 (1 short): pod "c-0" fits no node (pod anti-affinity rack on 2 nodes)`, e.Message)
	require.NotNil(t, e.Within)
	assert.Equal(t, []gang.Obstacle{{Rule: gang.RuleAntiAffinity, Subject: "rack", Nodes: 2}}, e.Within.Obstacles)

	group.Replicas[2] = replicas("c", 1, 1)
	e = decide(t, gang.Unschedulable, snap, group, noSearch()).Explanation
	assert.Contains(t, e.Message, "the rest of the group needs 1 pod", "a job that is not exclusive is still repelled")
}

func TestExclusiveSetJoinsItsRunningPods(t *testing.T) {
	running := exclusiveJob("a", 1, 1).Template
	running.Node = "b/r3/0"
	group := whole("g", snapshot.Topology{}, exclusiveJob("a", 1, 1), exclusiveJob("b", 1, 1), exclusiveJob("c", 1, 1))
	where := placed(t, cluster(t, "b/r1:1 b/r2:1 b/r3:8", running), group, noSearch())
	assert.Equal(t, "b/r3/0", where["a-0"])
}
