// Quickstart schedules three training jobs on a small cluster: one that fits a
// rack, one that is refused, and one that evicts the first.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

const (
	rack = "topology.kubernetes.io/rack"
	gpu  = "nvidia.com/gpu"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	snap, err := snapshot.New(nodes(), nil)
	if err != nil {
		return err
	}
	scheduler := muster.New(muster.Options{})
	for _, group := range []*snapshot.PodGroup{job("train", 3, 0), job("tune", 3, 0), job("urgent", 3, 100)} {
		result, err := scheduler.Schedule(ctx, snap, group)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s: %s\n", group.Name, result.Verdict, result.Explanation)
		for _, victim := range result.Plan.Victims {
			fmt.Printf("  evict %s from %s\n", victim.Pod, victim.Node)
		}
		for _, binding := range result.Plan.Bindings {
			fmt.Printf("  bind %s to %s\n", binding.Pod, binding.Node)
		}
		// The next decision sees this one. A real scheduler would also tell the cluster.
		if err := snap.Apply(result.Plan); err != nil {
			return err
		}
	}
	return nil
}

// nodes returns a rack of three nodes and a rack of two.
func nodes() (all []snapshot.Node) {
	for i, name := range []string{"r1", "r1", "r1", "r2", "r2"} {
		all = append(all, snapshot.Node{
			Name:        fmt.Sprint("node-", i),
			Labels:      map[string]string{rack: name},
			Allocatable: snapshot.Resources{snapshot.CPU: 64_000, gpu: 8, snapshot.Pods: 110},
		})
	}
	return all
}

// job returns a launcher and some workers that must all run in one rack.
func job(name string, workers int, priority int32) *snapshot.PodGroup {
	worker := snapshot.Pod{Name: name + "-worker", Requests: snapshot.Resources{snapshot.CPU: 48_000, gpu: 8}}
	return &snapshot.PodGroup{
		Name:     name,
		MinCount: 1 + workers,
		Priority: priority,
		Topology: snapshot.Topology{Required: rack},
		Pods:     []snapshot.Pod{{Name: name + "-launcher", Requests: snapshot.Resources{snapshot.CPU: 4000}}},
		Replicas: []snapshot.Replicas{{Template: worker, Count: workers}},
	}
}
