package score_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

func TestWarmNodesDrawAGangToTheirRack(t *testing.T) {
	var nodes []snapshot.Node
	for i := range 12 {
		labels := map[string]string{"block": "b", "rack": fmt.Sprint("r", i/4), "host": fmt.Sprint(i)}
		nodes = append(nodes, snapshot.Node{Name: fmt.Sprintf("n%02d", i), Labels: labels, Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 9}})
	}
	// Rack r0 is the tightest, and has two warm nodes, of which one is full.
	snap, err := snapshot.New(nodes, []snapshot.Pod{{Name: "running", Node: "n00", Requests: snapshot.Resources{"gpu": 8}}})
	require.NoError(t, err)
	warm := score.WarmNodes("n11", "n00", "n01", "n09")
	for name, scorer := range map[string]gang.NodeScorer{"alone": warm, "in a sum": score.Sum{{Weight: 3, Node: warm}, {Node: score.Pack{}}}} {
		for _, topology := range []snapshot.Topology{
			{Required: "rack"}, {Preferred: "rack"}, {Levels: []string{"block", "rack"}, Required: "rack"},
			{Levels: []string{"block", "rack", "host"}, Required: "rack"},
		} {
			template := snapshot.Pod{Name: "job", Requests: snapshot.Resources{"gpu": 8}}
			group := &snapshot.PodGroup{Name: "job", MinCount: 2, Topology: topology, Replicas: []snapshot.Replicas{{Template: template, Count: 2}}}
			result, err := muster.New(muster.Options{Gang: gang.Options{NodeScorer: scorer}}).Schedule(context.Background(), snap, group)
			require.NoError(t, err)
			var used []string
			for _, b := range result.Plan.Bindings {
				used = append(used, b.Node)
			}
			assert.ElementsMatch(t, []string{"n09", "n11"}, used, "%s, %+v", name, topology)
		}
	}
}
