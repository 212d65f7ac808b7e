package fleet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/fleet"
	"github.com/muster/muster/snapshot"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// cluster returns one of so many nodes, each with one GPU.
func cluster(name string, size int) fleet.Cluster {
	var nodes []snapshot.Node
	for i := range size {
		nodes = append(nodes, snapshot.Node{Name: fmt.Sprint(name, i), Allocatable: snapshot.Resources{"gpu": 1, snapshot.Pods: 110}})
	}
	return fleet.Cluster{Name: name, Snapshot: must(snapshot.New(nodes, nil))}
}

// gangOf returns a gang of so many pods, each of one GPU.
func gangOf(name string, pods int) *snapshot.PodGroup {
	template := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": 1}}
	return &snapshot.PodGroup{Name: name, MinCount: pods, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

// A scorer ranks only the clusters that hold the whole gang.
func ExampleFleet_Choose() {
	clusters := []fleet.Cluster{cluster("cheap", 2), cluster("large", 8), cluster("near", 4)}
	for _, scorer := range []fleet.Scorer{
		fleet.Capacity{},
		fleet.Cost{"cheap": {"gpu": 1}, "large": {"gpu": 2}, "near": {"gpu": 3}},
		fleet.Locality(func(*snapshot.PodGroup) []fleet.Dataset {
			return []fleet.Dataset{{Bytes: 1 << 40, Clusters: []string{"near"}}, {Bytes: 1 << 30, Clusters: []string{"cheap"}}}
		}),
	} {
		f := must(fleet.New(clusters, scorer))
		small, big := must(f.Choose(context.Background(), gangOf("small", 2))), must(f.Choose(context.Background(), gangOf("big", 5)))
		fmt.Printf("%T: %s, %s\n", scorer, small.Cluster, big.Cluster)
	}
	// Output:
	// fleet.Capacity: large, large
	// fleet.Cost: cheap, large
	// fleet.Locality: near, large
}

func ExampleFleet_Divide() {
	f := must(fleet.New([]fleet.Cluster{cluster("east", 8), cluster("edge", 8), cluster("west", 8)}))
	for _, p := range must(f.Divide(context.Background(), fleet.Division{
		Workload: &snapshot.Workload{Name: "chat", Templates: []*snapshot.PodGroup{gangOf("model", 2)}},
		Template: "model",
		Replicas: 4,
		Shares:   map[string]fleet.Share{"edge": {Count: 1}, "east": {Weight: 2}, "west": {Weight: 1}},
	})) {
		fmt.Println(p.Group.Name, p.Cluster)
	}
	// Output:
	// chat-model-0 edge
	// chat-model-1 east
	// chat-model-2 west
	// chat-model-3 east
}

// East has failed, and west has room for one of its gangs.
func ExampleFleet_Recover() {
	batch, serving := gangOf("batch", 2), gangOf("serving", 2)
	serving.Priority = 10
	ran := []fleet.Placement{{Group: batch, Cluster: "east"}, {Group: serving, Cluster: "east"}}

	left := must(fleet.New([]fleet.Cluster{cluster("west", 3)}))
	for _, p := range must(left.Recover(context.Background(), ran)) {
		fmt.Printf("%s: %s %q\n", p.Group.Name, p.Result.Verdict, p.Cluster)
	}
	// Output:
	// serving: Scheduled "west"
	// batch: Unschedulable ""
}
