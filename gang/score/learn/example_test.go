package learn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster"
	"github.com/muster/muster/gang/score/learn"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Pods start sooner on one kind of disk. The default would never find that out.
func Example() {
	machine := snapshot.Resources{snapshot.Pods: 110}
	snap, err := snapshot.New([]snapshot.Node{
		{Name: "a", Labels: map[string]string{"disk": "hdd"}, Allocatable: machine},
		{Name: "b", Labels: map[string]string{"disk": "ssd"}, Allocatable: machine},
	}, nil)
	check(err)
	seconds := map[string]float64{"a": 50, "b": 20}

	model, err := learn.New(learn.Options{Labels: []string{"disk"}, Minimize: true})
	check(err)
	profiles := profile.New(muster.Options{}, map[string]profile.Factory{
		"learned": learn.Factory(map[string]*learn.Model{"start-up": model}),
	})
	check(profiles.Load([]byte(`{"version": 1, "profiles": [
		{"name": "default", "scorers": [{"name": "learned", "settings": {"model": "start-up"}}]}
	]}`)))

	for i := range 100 {
		result, err := profiles.Schedule(context.Background(), snap, &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "p"}}})
		check(err)
		node := result.Plan.Bindings[0].Node
		features, err := model.Features(snap, node)
		check(err)
		check(model.Observe(features, seconds[node]))
		if i == 0 || i == 99 {
			fmt.Println("pod", i, "goes to", node)
		}
	}
	_, weights := model.Weights()
	fmt.Printf("an ssd saves %.0f s\n", weights["disk=hdd"]-weights["disk=ssd"])
	// Output:
	// pod 0 goes to a
	// pod 99 goes to b
	// an ssd saves 30 s
}
