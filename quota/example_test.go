package quota_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster"
	"github.com/muster/muster/quota"
	"github.com/muster/muster/snapshot"
)

// Two teams have 8 GPUs each. Vision has borrowed all of speech's, and speech now needs a whole node.
func Example() {
	var nodes []snapshot.Node
	var running []snapshot.Pod
	for i, priority := range []int32{0, 9, 1, 1} {
		node := fmt.Sprint("n", i/2)
		if i%2 == 0 {
			nodes = append(nodes, snapshot.Node{Name: node, Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 110}})
		}
		running = append(running, snapshot.Pod{
			Name: fmt.Sprint("sweep-", i), Node: node, Priority: priority, Requests: snapshot.Resources{"gpu": 4}, Charge: &snapshot.Charge{Queue: "vision"},
		})
	}
	snap, err := snapshot.New(nodes, running)
	if err != nil {
		log.Fatal(err)
	}
	for _, team := range []string{"speech", "vision"} {
		err := snap.SetQueue(snapshot.Queue{
			Name: team, Parent: "lab",
			Flavors: []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{"gpu": {Nominal: 8}}}},
			Evicts:  snapshot.EvictionPolicy{Borrowers: snapshot.EvictAny},
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	groups := []*snapshot.PodGroup{
		{Name: "detect", Queue: "vision", Pods: []snapshot.Pod{{Name: "detect-0", Requests: snapshot.Resources{"gpu": 2}}}},
		{Name: "transcribe", Queue: "speech", Pods: []snapshot.Pod{{Name: "transcribe-0", Requests: snapshot.Resources{"gpu": 8}}}},
	}
	scheduler := muster.New(muster.Options{})
	for turn := range quota.Turns(snap, groups) {
		group := groups[turn.Index]
		result, err := scheduler.Schedule(context.Background(), snap, group)
		if err == nil {
			err = snap.Apply(result.Plan)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s: %s\n", group.Name, result.Verdict, result.Explanation)
		for _, victim := range result.Plan.Victims {
			fmt.Println("  evict", victim.Pod, "on", victim.Node)
		}
	}
	// Output:
	// transcribe: Scheduled: 1 pod in the cluster, after evicting 2 pods
	//   evict sweep-2 on n1
	//   evict sweep-3 on n1
	// detect: Waiting: the queue "vision" has 0 gpu available of the 2 needed (2 short, in "lab")
}
