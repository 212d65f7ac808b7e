package capacity_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/snapshot"
)

// Two gangs each need one rack. The smaller fits the rack that exists once that has one more node,
// and the larger takes a rack of its own.
func ExampleGrow() {
	machine := snapshot.Resources{"gpu": 8, snapshot.Pods: 110}
	inR1 := map[string]string{"rack": "r1"}
	snap, err := snapshot.New([]snapshot.Node{{Name: "n1", Labels: inR1, Allocatable: machine}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	gang := func(name string, pods int) *snapshot.PodGroup {
		worker := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": 8}}
		return &snapshot.PodGroup{
			Name: name, MinCount: pods, Topology: snapshot.Topology{Required: "rack"},
			Replicas: []snapshot.Replicas{{Template: worker, Count: pods}},
		}
	}
	groups := []*snapshot.PodGroup{gang("tune", 2), gang("train", 4)}

	offers := []capacity.Offer{
		{Name: "single", Price: 55, Max: 2, Template: snapshot.Node{Labels: inR1, Allocatable: machine}},
		{Name: "rack", Price: 198.5, Nodes: 4, OwnDomains: []string{"rack"}, Template: snapshot.Node{Allocatable: machine}},
	}
	result, err := capacity.Grow(context.Background(), snap, groups, offers, capacity.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, "for", result.Price, "least:", result.Least)
	for _, p := range result.Added {
		fmt.Println("add", p.Units, "of", p.Offer.Name)
	}

	for _, outcome := range result.Groups {
		fmt.Println(outcome.Plan.Group.Name+":", outcome.Explanation)
	}
	// Output:
	// Scheduled for 253.5 least: true
	// add 1 of rack
	// add 1 of single
	// tune: 2 pods, 1 of them on new nodes
	// train: 4 pods on new nodes
}

func ExampleGrow_refusal() {
	pod := snapshot.Pod{Name: "big", Requests: snapshot.Resources{"gpu": 8}}
	offers := []capacity.Offer{
		{Name: "one", Price: 1, Template: snapshot.Node{Allocatable: snapshot.Resources{"gpu": 1, snapshot.Pods: 110}}},
		{Name: "four", Price: 4, Template: snapshot.Node{Allocatable: snapshot.Resources{"gpu": 4, snapshot.Pods: 110}}},
	}
	result, err := capacity.Grow(context.Background(), nil, []*snapshot.PodGroup{{Pods: []snapshot.Pod{pod}}}, offers, capacity.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outcome := result.Groups[0]
	fmt.Println(outcome.Verdict, outcome.Explanation.Pod)
	fmt.Println(outcome.NearestOffer.Node, outcome.NearestOffer.Message)
	// Output:
	// Unschedulable big
	// four does not take pod "big": too little gpu (4 free of the 8 needed)
}
