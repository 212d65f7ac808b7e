package gang_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

func Example() {
	var nodes []snapshot.Node
	for i, rack := range []string{"r1", "r1", "r1", "r2", "r2"} {
		nodes = append(nodes, snapshot.Node{
			Name:        fmt.Sprint("n", i),
			Labels:      map[string]string{"rack": rack},
			Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 110},
		})
	}
	snap, err := snapshot.New(nodes, nil)
	if err != nil {
		log.Fatal(err)
	}

	solver := gang.New(gang.Options{})
	for _, pods := range []int{2, 4} {
		worker := snapshot.Pod{Name: "worker", Requests: snapshot.Resources{"gpu": 8}}
		group, err := gang.Prepare(&snapshot.PodGroup{
			Name: "train", MinCount: pods, Topology: snapshot.Topology{Required: "rack"},
			Replicas: []snapshot.Replicas{{Template: worker, Count: pods}},
		})
		if err != nil {
			log.Fatal(err)
		}
		result, err := solver.Solve(context.Background(), snap, group)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", result.Verdict, result.Explanation)
	}
	// Output:
	// Scheduled: 2 pods in rack=r2
	// Unschedulable: needs 4 pods in one rack, and the nearest, rack=r1, takes 3 (1 short): it has 24 gpu free of the 32 needed; pod "worker-3" fits no node (too little gpu on 3 nodes)
}
