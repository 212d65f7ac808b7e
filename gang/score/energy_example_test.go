package score_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// machines returns a cluster with one node of 8 GPUs for each value of a label.
func machines(key string, values ...string) *snapshot.Snapshot {
	var nodes []snapshot.Node
	for i, value := range values {
		nodes = append(nodes, snapshot.Node{
			Name: fmt.Sprint(value, "-", i), Labels: map[string]string{key: value}, Allocatable: snapshot.Resources{gpu: 8, snapshot.Pods: 110},
		})
	}
	snap, err := snapshot.New(nodes, nil)
	if err != nil {
		log.Fatal(err)
	}
	return snap
}

func gangOf(pods int, gpus int64) *snapshot.PodGroup {
	template := snapshot.Pod{Name: "worker", Requests: snapshot.Resources{gpu: gpus}}
	return &snapshot.PodGroup{Name: "train", MinCount: pods, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

// nodesFor returns the node of each pod of a group.
func nodesFor(snap *snapshot.Snapshot, group *snapshot.PodGroup, options gang.Options) (nodes []string) {
	result, err := muster.New(muster.Options{Gang: options}).Schedule(context.Background(), snap, group)
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range result.Plan.Bindings {
		nodes = append(nodes, b.Node)
	}
	return nodes
}

// A gang takes the cleanest region that holds it.
func ExampleCleanest() {
	snap := machines("region", "coal", "coal", "gas", "gas", "hydro")
	cleanest, err := score.Cleanest("region", map[string]float64{"coal": 800, "gas": 400, "hydro": 20})
	if err != nil {
		log.Fatal(err)
	}
	for _, pods := range []int{1, 2} {
		group := gangOf(pods, 8)
		group.Topology.Required = "region"
		fmt.Println(nodesFor(snap, group, gang.Options{DomainScorer: cleanest}))
	}
	// Output:
	// [hydro-4]
	// [gas-2 gas-3]
}

func ExampleEfficient() {
	snap := machines("model", "aged", "recent")
	efficient, err := score.Efficient("model", map[string]float64{"aged": 1, "recent": 2.5})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nodesFor(snap, gangOf(3, 4), gang.Options{NodeScorer: efficient}))
	// Output: [recent-1 recent-1 aged-0]
}

// The default wakes a small node, as it is the tighter fit.
func ExampleConsolidate() {
	snap, err := snapshot.New([]snapshot.Node{
		{Name: "idle", Allocatable: snapshot.Resources{gpu: 2, snapshot.Pods: 110}},
		{Name: "working", Allocatable: snapshot.Resources{gpu: 8, snapshot.Pods: 110}},
	}, []snapshot.Pod{{Name: "notebook", Node: "working", Requests: snapshot.Resources{gpu: 1}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nodesFor(snap, gangOf(1, 2), gang.Options{}))
	fmt.Println(nodesFor(snap, gangOf(1, 2), gang.Options{NodeScorer: score.Consolidate{Resource: gpu}}))
	// Output:
	// [idle]
	// [working]
}

// A power cap is a rule and not a score, so no policy can override it. Here each rack
// has the GPUs for two pods, and the watts for one.
func Example_powerCap() {
	snap := machines("rack", "a", "a", "b", "b")
	if err := snap.SetLimit("power", snapshot.Limit{Keys: []string{"rack"}, Resource: "watts", Max: 10_000}); err != nil {
		log.Fatal(err)
	}
	for _, pods := range []int{2, 3} {
		group := gangOf(pods, 8)
		group.Replicas[0].Template.Draws = snapshot.Resources{"watts": 6_000}
		fmt.Println(pods, "pods:", nodesFor(snap, group, gang.Options{NodeScorer: score.Consolidate{Resource: gpu}}))
	}
	// Output:
	// 2 pods: [a-0 b-2]
	// 3 pods: []
}

// A job of two hours, submitted at eight, waits for the sun if its deadline allows.
func ExampleForecast_CleanestStart() {
	now := time.Date(2021, time.July, 1, 8, 0, 0, 0, time.UTC)
	forecast := score.Forecast{Start: now, Step: time.Hour, Intensity: []float64{300, 260, 200, 120, 100, 140, 250}}
	for _, within := range []time.Duration{2 * time.Hour, 210 * time.Minute, 24 * time.Hour} {
		start, err := forecast.CleanestStart(now, now.Add(within), 2*time.Hour)
		if err != nil {
			log.Fatal(err)
		}
		mean, err := forecast.Mean(start, 2*time.Hour)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("start at %s for %.0f g/kWh\n", start.Format("15:04"), mean)
	}
	// Output:
	// start at 08:00 for 280 g/kWh
	// start at 09:30 for 195 g/kWh
	// start at 11:00 for 110 g/kWh
}
