package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/muster/muster/snapshot"
)

// The make-up of a start-up world. Times are in seconds.
const (
	startupNodes  = 24
	labelValues   = 3  // Of each label.
	leastStartup  = 20 // On an idle node whose labels add nothing.
	mostPerLabel  = 20
	mostForLoad   = 20
	startupNoise  = 5 // The standard deviation of an observation.
	machineLabel  = "model"
	diskLabel     = "disk"
	unrelatedZone = "zone" // A label that has no effect.
)

// The rules by which a node's model and disk add to the time.
const (
	additive = "additive" // Each adds its own, which is what the scorer assumes.
	paired   = "paired"   // Each pair of them adds its own, which the scorer cannot express.
	changing = "changing" // As additive, but all is drawn afresh half-way through.
)

// A startupWorld is an invented cluster in which the time that a pod takes to start
// depends on its node's labels and load. Each pod is gone before the next comes, and
// the load is that of other pods, so every policy meets the same states.
type startupWorld struct {
	rule    string
	random  *rand.Rand
	snap    *snapshot.Snapshot
	nodes   map[string][2]int // Each one's model and disk.
	seconds [labelValues][labelValues]float64
}

func startupNode(i int) string { return fmt.Sprintf("node-%02d", i) }

func newStartupWorld(rule string, seed int64) (*startupWorld, error) {
	w := &startupWorld{rule: rule, random: rand.New(rand.NewPCG(uint64(seed), 0)), snap: new(snapshot.Snapshot), nodes: map[string][2]int{}}
	w.drawEffects()
	for i := range startupNodes {
		model, disk, zone := w.random.IntN(labelValues), w.random.IntN(labelValues), w.random.IntN(labelValues)
		w.nodes[startupNode(i)] = [2]int{model, disk}
		err := w.snap.SetNode(snapshot.Node{
			Name:        startupNode(i),
			Labels:      map[string]string{machineLabel: fmt.Sprint(model), diskLabel: fmt.Sprint(disk), unrelatedZone: fmt.Sprint(zone)},
			Allocatable: snapshot.Resources{jobGPU: hostGPUs, snapshot.Pods: 110},
		})
		if err != nil {
			return nil, err
		}
		if err := w.drawLoad(i); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *startupWorld) drawEffects() {
	var models, disks [labelValues]float64
	for i := range labelValues {
		models[i], disks[i] = mostPerLabel*w.random.Float64(), mostPerLabel*w.random.Float64()
	}
	for model := range labelValues {
		for disk := range labelValues {
			w.seconds[model][disk] = models[model] + disks[disk]
			if w.rule == paired {
				w.seconds[model][disk] = 2 * mostPerLabel * w.random.Float64()
			}
		}
	}
}

// drawLoad changes the load of a node, and always leaves it a GPU.
func (w *startupWorld) drawLoad(i int) error {
	name := startupNode(i)
	return w.snap.SetPod(snapshot.Pod{Name: name, Node: name, Requests: snapshot.Resources{jobGPU: w.random.Int64N(hostGPUs)}})
}

// step moves the world on to the given one of so many pods.
func (w *startupWorld) step(pod, pods int) error {
	if w.rule == changing && pod == pods/2 {
		w.drawEffects()
	}
	return w.drawLoad(w.random.IntN(startupNodes))
}

// expected returns the mean time in which a pod starts on a node.
func (w *startupWorld) expected(node string) float64 {
	kind, load := w.nodes[node], 1-float64(w.snap.Free(node, jobGPU))/hostGPUs
	return leastStartup + w.seconds[kind[0]][kind[1]] + mostForLoad*load
}

// best returns the least that any policy could expect.
func (w *startupWorld) best() float64 {
	least := math.Inf(1)
	for node := range w.nodes {
		least = min(least, w.expected(node))
	}
	return least
}

func (w *startupWorld) observe(node string) float64 {
	return w.expected(node) + startupNoise*w.random.NormFloat64()
}
