package preempt_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

var noon = time.Date(2026, time.May, 1, 12, 0, 0, 0, time.UTC)

// makeRoom prints the victims for one pod of 8 GPUs on three full nodes.
func makeRoom(options preempt.Options) {
	room := snapshot.Resources{"gpu": 8, snapshot.Pods: 110}
	pod := func(name, node string, gpus int64, priority int32, age time.Duration) snapshot.Pod {
		return snapshot.Pod{Name: name, Node: node, Requests: snapshot.Resources{"gpu": gpus}, Priority: priority, Started: noon.Add(-age)}
	}
	snap, err := snapshot.New(
		[]snapshot.Node{{Name: "n1", Allocatable: room}, {Name: "n2", Allocatable: room}, {Name: "n3", Allocatable: room}},
		[]snapshot.Pod{
			pod("fresh", "n1", 8, 0, 30*time.Minute),
			pod("old-a", "n2", 4, 0, 9*time.Hour), pod("old-b", "n2", 4, 0, 9*time.Hour),
			pod("valued", "n3", 8, 5, time.Minute),
		})
	if err != nil {
		log.Fatal(err)
	}
	group, err := gang.Prepare(&snapshot.PodGroup{Priority: 10, Pods: []snapshot.Pod{{Name: "urgent", Requests: snapshot.Resources{"gpu": 8}}}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := preempt.New(nil, options).Preempt(context.Background(), snap, group)
	if err != nil {
		log.Fatal(err)
	}
	for _, victim := range result.Preemption.Victims {
		fmt.Println("evict", victim.Pod, "from", victim.Node, "for", victim.For)
	}
	fmt.Println("proved least:", result.Preemption.Least)
}

func Example() {
	makeRoom(preempt.Options{})
	// Output:
	// evict fresh from n1 for [urgent]
	// proved least: true
}

// minimumRuntime protects the pods that started after a given time.
type minimumRuntime struct{ startedBy time.Time }

func (m minimumRuntime) Allows(unit []*snapshot.Pod) bool {
	return !slices.ContainsFunc(unit, func(pod *snapshot.Pod) bool { return pod.Started.After(m.startedBy) })
}

func ExampleVictimFilter() {
	makeRoom(preempt.Options{Filter: minimumRuntime{noon.Add(-time.Hour)}})
	// Output:
	// evict old-a from n2 for [urgent]
	// evict old-b from n2 for [urgent]
	// proved least: true
}

// lostWork is the GPU-minutes that a unit has run for.
type lostWork struct{ now time.Time }

func (l lostWork) Cost(unit []*snapshot.Pod) (gpuMinutes uint32) {
	for _, pod := range unit {
		gpuMinutes += uint32(pod.Requests["gpu"]) * uint32(l.now.Sub(pod.Started)/time.Minute)
	}
	return gpuMinutes
}

func ExampleVictimCost() {
	makeRoom(preempt.Options{Cost: lostWork{noon}})
	// Output:
	// evict valued from n3 for [urgent]
	// proved least: true
}
