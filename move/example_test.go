package move_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

// twoRacks has two nodes of 8 GPUs in each rack. Each node runs one small pod, so 23 GPUs are free, and no whole node.
func twoRacks() *snapshot.Snapshot {
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	for i, gpus := range []int64{1, 2, 4, 2} {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, snapshot.Node{
			Name: name, Labels: map[string]string{"rack": fmt.Sprint("r", i/2)}, Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 110},
		})
		pods = append(pods, snapshot.Pod{
			Name: fmt.Sprint("notebook-", i), Node: name, Labels: map[string]string{"app": "notebook"}, Requests: snapshot.Resources{"gpu": gpus},
		})
	}
	snap, err := snapshot.New(nodes, pods)
	if err != nil {
		log.Fatal(err)
	}
	return snap
}

func ExampleMakeRoom() {
	snap := twoRacks()
	group := &snapshot.PodGroup{
		Name: "train", MinCount: 2, Topology: snapshot.Topology{Required: "rack"},
		Replicas: []snapshot.Replicas{{Count: 2, Template: snapshot.Pod{Name: "worker", Requests: snapshot.Resources{"gpu": 8}}}},
	}
	result, err := move.MakeRoom(context.Background(), snap, group, move.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Group.Explanation, "- least:", result.Least)
	for _, m := range result.Plan.Waves[0].Moves {
		fmt.Println(m.Pod, "from", m.Node, "to", m.To)
	}
	if err := result.Plan.Apply(snap); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Scheduled 2 pods in rack=r0, after moving 2 pods - least: true
	// notebook-0 from n0 to n2
	// notebook-1 from n1 to n2
}

func ExampleDrain() {
	snap := twoRacks()
	budget := snapshot.DisruptionBudget{Name: "notebooks", Selector: snapshot.MatchLabels(map[string]string{"app": "notebook"}), Allowed: 1}
	if err := snap.SetDisruptionBudget(budget); err != nil {
		log.Fatal(err)
	}
	rack := []string{"n0", "n1"}
	result, err := move.Drain(context.Background(), snap, rack, move.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Refusal.Message)

	result, err = move.DrainInWaves(context.Background(), snap, rack, move.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, "in", len(result.Plan.Waves), "waves")
	// Output:
	// Unschedulable the disruption budget "notebooks" allows 1 eviction, and 2 of its pods would have to move
	// Scheduled in 2 waves
}

func ExampleShrink() {
	prices := map[string]float64{"n0": 40, "n1": 55, "n2": 55, "n3": 40}
	result, err := move.Shrink(context.Background(), twoRacks(), prices, 10, move.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Plan.Removed, result.Cost, result.Least)
	// Output: [n1 n2] {80 2} true
}
