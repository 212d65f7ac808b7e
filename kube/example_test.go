package kube_test

import (
	"context"
	"fmt"
	"log"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// Two gangs each need six nodes of one block, and only one block has six free.
func Example() {
	var in kube.Input
	for _, path := range []string{"examples/cluster.yaml", "examples/shapes/levels.yaml", "examples/shapes/ranks.yaml"} {
		if err := in.ReadPath(path); err != nil {
			log.Fatal(err)
		}
	}
	cluster, err := in.Load()
	if err != nil {
		log.Fatal(err)
	}
	scheduler := muster.New(muster.Options{})
	for _, group := range cluster.Pending {
		var result muster.Result
		err := group.Err
		if err == nil {
			result, err = scheduler.Schedule(context.Background(), cluster.Snapshot, group.PodGroup)
		}
		if result.Verdict == muster.Scheduled {
			err = cluster.Snapshot.Apply(result.Plan) // for the next group to see
		}
		for _, o := range group.Outcomes(result, err) {
			fmt.Printf("%s: %s, %d bindings, %s=%s\n", o.Name, o.Verdict, len(o.Bindings), o.Condition.Type, o.Condition.Status)
		}
	}
	// Output:
	// levels: Scheduled, 6 bindings, PodGroupScheduled=True
	// ring: Unschedulable, 0 bindings, PodGroupScheduled=False
}

func ExampleExpandJob() {
	objects, err := kube.ExpandJob(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec: batchv1.JobSpec{
			Parallelism:    new(int32(2)),
			Completions:    new(int32(2)),
			CompletionMode: new(batchv1.IndexedCompletion),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("minCount:", objects.PodGroup.Spec.SchedulingPolicy.Gang.MinCount)
	for _, pod := range objects.Pods {
		fmt.Println(pod.Name, "in", *pod.Spec.SchedulingGroup.PodGroupName)
	}
	// Output:
	// minCount: 2
	// train-0 in train
	// train-1 in train
}

func ExampleCELSelector() {
	large, err := kube.CELSelector(`device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("64Gi"))`)
	if err != nil {
		log.Fatal(err)
	}
	gpu := &snapshot.Device{Name: "gpu-0", Capacity: map[string]snapshot.Capacity{"memory": {Value: 80 << 30 * snapshot.Unit}}}
	fmt.Println(large.Selects("gpu.example.com", gpu))
	fmt.Println(large.Selects("nic.example.com", &snapshot.Device{Name: "nic-0"}))
	// Output:
	// true <nil>
	// false no such key: memory
}
