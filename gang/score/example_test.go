package score_test

import (
	"cmp"
	"fmt"
	"log"
	"slices"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// The two policies disagree on a busy rack and an idle one.
func Example() {
	const gpu = "nvidia.com/gpu"
	machine := snapshot.Resources{gpu: 8, snapshot.Pods: 110}
	snap, err := snapshot.New([]snapshot.Node{
		{Name: "a", Labels: map[string]string{"rack": "busy"}, Allocatable: machine},
		{Name: "b", Labels: map[string]string{"rack": "idle"}, Allocatable: machine},
	}, []snapshot.Pod{{Name: "notebook", Node: "a", Requests: snapshot.Resources{gpu: 2}}})
	if err != nil {
		log.Fatal(err)
	}

	best := func(scoreDomain func(before, after *topology.Domain) int64) topology.Path {
		return slices.MaxFunc(topology.Cluster(snap).Split("rack"), func(a, b *topology.Domain) int {
			return cmp.Compare(scoreDomain(a, a), scoreDomain(b, b))
		}).Path()
	}
	fmt.Println("pack:", best(score.Pack{}.ScoreDomain))
	fmt.Println("spread:", best(score.Spread{}.ScoreDomain))
	// Output:
	// pack: rack=busy
	// spread: rack=idle
}
