package snapshot_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/muster/muster/snapshot"
)

// A plan is checked afresh when it is applied, so one that has gone stale fails
// whole.
func Example() {
	const gpu = "nvidia.com/gpu"
	machine := snapshot.Resources{gpu: 8, snapshot.Pods: 110}
	snap, err := snapshot.New([]snapshot.Node{{Name: "a", Allocatable: machine}, {Name: "b", Allocatable: machine}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	worker := snapshot.Pod{Name: "worker", Requests: snapshot.Resources{gpu: 8}}
	plan := snapshot.Plan{
		Group:    &snapshot.PodGroup{Name: "train", MinCount: 2, Replicas: []snapshot.Replicas{{Template: worker, Count: 2}}},
		Bindings: []snapshot.Binding{{Pod: "worker-0", Node: "a"}, {Pod: "worker-1", Node: "b"}},
	}

	if err := snap.SetPod(snapshot.Pod{Name: "notebook", Node: "b", Requests: snapshot.Resources{gpu: 1}}); err != nil {
		log.Fatal(err)
	}
	if err := snap.Apply(plan); errors.Is(err, snapshot.ErrConflict) {
		fmt.Println(err)
		fmt.Println("free on a:", snap.Free("a", gpu))
	}

	snap.RemovePod("", "notebook")
	if err := snap.Apply(plan); err != nil {
		log.Fatal(err)
	}
	for pod := range snap.Members("", "train") {
		fmt.Println(pod.Name, "runs on", pod.Node)
	}
	// Output:
	// pod "worker-1": cannot be bound to node "b": it asks for 8 of "nvidia.com/gpu" and 7 is free
	// free on a: 8
	// worker-0 runs on a
	// worker-1 runs on b
}

func ExampleSnapshot_Fork() {
	snap, err := snapshot.New(
		[]snapshot.Node{{Name: "a", Allocatable: snapshot.Resources{snapshot.CPU: 4000, snapshot.Pods: 110}}},
		[]snapshot.Pod{{Name: "web", Node: "a", Requests: snapshot.Resources{snapshot.CPU: 1500}}},
	)
	if err != nil {
		log.Fatal(err)
	}
	whatIf := snap.Fork()
	whatIf.RemovePod("", "web")
	fmt.Println(snap.Free("a", snapshot.CPU), whatIf.Free("a", snapshot.CPU))
	// Output: 2500 4000
}

func ExampleWorkload_Stamp() {
	workload := snapshot.Workload{Namespace: "ml", Name: "sweep", Templates: []*snapshot.PodGroup{{
		Name:     "trial",
		MinCount: 2,
		Replicas: []snapshot.Replicas{{Template: snapshot.Pod{Name: "worker"}, Count: 2}},
	}}}
	group, err := workload.Stamp("trial", "trial7")
	if err != nil {
		log.Fatal(err)
	}
	for pod := range group.Members() {
		fmt.Println(pod.Namespace, pod.Name, *pod.Rank)
	}
	// Output:
	// ml trial7-worker-0 0
	// ml trial7-worker-1 1
}
