package muster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster"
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

	scheduler := muster.New(muster.Options{})
	for _, job := range []struct {
		name     string
		pods     int
		priority int32
	}{{"small", 2, 0}, {"medium", 3, 0}, {"late", 2, 0}, {"urgent", 2, 10}} {
		worker := snapshot.Pod{Name: job.name, Requests: snapshot.Resources{"gpu": 8}}
		result, err := scheduler.Schedule(context.Background(), snap, &snapshot.PodGroup{
			Name: job.name, MinCount: job.pods, Priority: job.priority,
			Topology: snapshot.Topology{Required: "rack"},
			Replicas: []snapshot.Replicas{{Template: worker, Count: job.pods}},
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s, with %d bindings and %d victims\n", job.name, result.Verdict, len(result.Plan.Bindings), len(result.Plan.Victims))
		if err := snap.Apply(result.Plan); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// small: Scheduled, with 2 bindings and 0 victims
	// medium: Scheduled, with 3 bindings and 0 victims
	// late: Unschedulable, with 0 bindings and 0 victims
	// urgent: Scheduled, with 2 bindings and 2 victims
}
