package score_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// cheapest prefers the models with the lowest price, and counts how often it is asked.
type cheapest struct {
	prices map[string]int64
	calls  *int
}

func (c cheapest) ScoreNode(_ *snapshot.Pod, before, _ score.Node) int64 {
	*c.calls++
	return -c.prices[before.Node().Labels["model"]]
}

// A thousand nodes of two models take two calls, however many pods follow.
func ExampleDeclared() {
	snap := new(snapshot.Snapshot)
	for i := range 1000 {
		addGPUNode(snap, "n"+strconv.Itoa(i), []string{"H100", "T4"}[i%2], 8)
	}
	var calls int
	solver := gang.New(gang.Options{NodeScorer: score.Declared{
		Node:       cheapest{map[string]int64{"H100": 12, "T4": 1}, &calls},
		NodeLabels: []string{"model"},
	}})
	for _, name := range []string{"a", "b", "c"} {
		plan := decide(solver, snap, sharers(name, 1, 8, 0)).Plan
		check(snap.Apply(plan))
		fmt.Println(name, "on", plan.Bindings[0].Node, "after", calls, "calls")
	}
	// Output:
	// a on n1 after 2 calls
	// b on n101 after 2 calls
	// c on n103 after 2 calls
}

// byModel sends a pod to the model that its label names. It embeds a built-in policy, whose
// scores may be kept, and reads more than that does.
type byModel struct{ score.Pack }

func (byModel) ScoreNode(pod *snapshot.Pod, before, _ score.Node) int64 {
	if pod.Labels["model"] == before.Node().Labels["model"] {
		return score.Scale
	}
	return 0
}

func wanting(models ...string) *snapshot.PodGroup {
	group := &snapshot.PodGroup{Name: "g", MinCount: len(models)}
	for _, model := range models {
		group.Pods = append(group.Pods, snapshot.Pod{Name: model, Labels: map[string]string{"model": model}})
	}
	return group
}

func TestScorersThatReadThePodGetNoScoresOfAnother(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "a", 8)
	addGPUNode(snap, "b", "b", 8)
	declared := score.Declared{Node: byModel{}, NodeLabels: []string{"model"}, PodLabels: []string{"model"}}
	for _, scorer := range []gang.NodeScorer{byModel{}, declared, score.Sum{{Node: declared}, {Node: score.Pack{}}}, score.Sum{{Node: byModel{}}}} {
		solver := gang.New(gang.Options{NodeScorer: scorer})
		for _, model := range []string{"a", "b", "a"} {
			assert.Equal(t, model, decide(solver, snap, wanting(model)).Plan.Bindings[0].Node, "%#v", scorer)
		}
	}

	bindings := decide(gang.New(gang.Options{NodeScorer: declared}), snap, wanting("a", "b")).Plan.Bindings
	assert.ElementsMatch(t, []snapshot.Binding{{Pod: "a", Node: "a"}, {Pod: "b", Node: "b"}}, bindings, "a declared label tells members apart")
}

func TestDeclaredScoresAsWhatItWraps(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "a", 16)
	addGPUNode(snap, "b", "b", 32)
	addGPUNode(snap, "c", "c", 8)
	group := sharers("g", 1, 1, 0)
	group.Topology.Required = "model"
	for want, scorer := range map[string]score.Declared{"a": {}, "b": {Domain: score.Spread{}}, "c": {Domain: score.Pack{}}} {
		result := decide(gang.New(gang.Options{NodeScorer: scorer, DomainScorer: scorer}), snap, group)
		assert.Equal(t, want, result.Plan.Bindings[0].Node)
	}
}
