package score_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

const gpuDriver = "gpu.example.com"

// addGPUNode adds a node with a shareable GPU for each entry of left, which is how
// many thousandths of it are not in use.
func addGPUNode(snap *snapshot.Snapshot, name, model string, cores int64, left ...snapshot.Quantity) {
	slice := snapshot.Slice{Name: name, Driver: gpuDriver, Pool: name, Reach: snapshot.Reach{Node: name}}
	inUse := new(snapshot.Allocation)
	for i, share := range left {
		id := snapshot.DeviceID{Driver: gpuDriver, Pool: name, Device: "gpu-" + strconv.Itoa(i)}
		slice.Devices = append(slice.Devices, snapshot.Device{
			Name: id.Device, Shareable: true, Capacity: map[string]snapshot.Capacity{"compute": {Value: snapshot.Unit}},
		})
		if share < snapshot.Unit {
			inUse.Devices = append(inUse.Devices, snapshot.AllocatedDevice{
				Request: "gpu", DeviceID: id, Shared: true, Consumed: snapshot.Quantities{"compute": snapshot.Unit - share},
			})
		}
	}
	check(snap.SetNode(snapshot.Node{
		Name: name, Labels: map[string]string{"model": model}, Allocatable: snapshot.Resources{cpu: cores * 1000, snapshot.Pods: 110},
	}))
	check(snap.SetSlice(slice))
	check(snap.SetClaim(snapshot.Claim{Name: name, Allocation: inUse}))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// sharers returns a gang whose pods each want so many thousandths of a GPU, or none.
func sharers(name string, pods int, cores int64, share snapshot.Quantity) *snapshot.PodGroup {
	pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{cpu: cores * 1000}}
	if share > 0 {
		request := snapshot.DeviceRequest{Name: "gpu", Capacity: snapshot.Quantities{"compute": share}}
		pod.Claims = []snapshot.ClaimRef{{Name: "gpu", Spec: &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{request}}}}
	}
	return &snapshot.PodGroup{Name: name, MinCount: pods, Replicas: []snapshot.Replicas{{Template: pod, Count: pods}}}
}

func decide(solver *gang.Solver, snap *snapshot.Snapshot, group *snapshot.PodGroup) gang.Result {
	prepared, err := gang.Prepare(group)
	check(err)
	result, err := solver.Solve(context.Background(), snap, prepared)
	check(err)
	return result
}

// gpuFor returns the node and device that a scorer leads a group's first pod to.
func gpuFor(scorer gang.NodeScorer, snap *snapshot.Snapshot, group *snapshot.PodGroup) string {
	device := decide(gang.New(gang.Options{NodeScorer: scorer}), snap, group).Plan.Claims[0].Allocation.Devices[0]
	return device.Pool + "/" + device.Device
}

type scorerFunc func(before, after score.Node) int64

func (f scorerFunc) ScoreNode(_ *snapshot.Pod, before, after score.Node) int64 {
	return f(before, after)
}

// sights returns the shares that a scorer is shown, before and after, at each call.
func sights(allocator gang.Allocator, snap *snapshot.Snapshot, group *snapshot.PodGroup) (seen []string) {
	shares := func(n score.Node) (all []int) {
		for d := range n.Devices() {
			all = append(all, d.Share())
		}
		return all
	}
	decide(gang.New(gang.Options{Allocator: allocator, NodeScorer: scorerFunc(func(before, after score.Node) int64 {
		seen = append(seen, fmt.Sprint(shares(before), shares(after)))
		return 0
	})}), snap, group)
	return seen
}

// foreign hides an allocator's type, so that the solver must put each question to it.
type foreign struct{ gang.Allocator }

func TestDevicesFollowTheAllocatorAndEarlierPods(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "", 8, 1000, 500)
	emptiest := dra.New(dra.Options{Preference: func(c dra.Candidate) int64 { return int64(c.Spare) }})
	pair := sharers("p", 2, 1, 300)

	assert.Equal(t, []string{"[1000 500] [1000 200]", "[1000 200] [700 200]"}, sights(nil, snap, pair))
	spreading := []string{"[1000 500] [700 500]", "[700 500] [400 500]"}
	assert.Equal(t, spreading, sights(emptiest, snap, pair))
	assert.Equal(t, spreading, sights(foreign{emptiest}, snap, pair))
}

func TestAPodWithoutClaimsSeesDevicesLessThoseOfNominees(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "", 8, 1000, 500)
	require.NoError(t, snap.SetPod(snapshot.Pod{Name: "nominee", NominatedNode: "a", NominatedDevices: []snapshot.AllocatedDevice{
		{Request: "gpu", DeviceID: snapshot.DeviceID{Driver: gpuDriver, Pool: "a", Device: "gpu-0"}},
	}}))
	assert.Equal(t, []string{"[0 500] [0 500]"}, sights(nil, snap, sharers("p", 1, 1, 0)))
}

func TestAPartitionUsesUpThoseThatOverlapIt(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "", 8)
	part := func(name string, slots snapshot.Quantity) snapshot.Device {
		return snapshot.Device{
			Name: name, Counters: map[string]snapshot.Quantities{"card": {"slots": slots}},
			Capacity: map[string]snapshot.Capacity{"compute": {Value: slots}},
		}
	}
	require.NoError(t, snap.SetSlice(snapshot.Slice{
		Name: "a", Driver: gpuDriver, Pool: "a", Reach: snapshot.Reach{Node: "a"},
		CounterSets: map[string]snapshot.Quantities{"card": {"slots": 1000}},
		Devices:     []snapshot.Device{part("half-0", 500), part("half-1", 500), part("whole", 1000)},
	}))
	left := map[string]snapshot.Quantity{}
	decide(gang.New(gang.Options{NodeScorer: scorerFunc(func(_, after score.Node) int64 {
		for d := range after.Devices() {
			left[d.Device().Name] = d.Left("compute")
		}
		return 0
	})}), snap, sharers("p", 1, 1, 400))
	assert.Equal(t, map[string]snapshot.Quantity{"half-0": 0, "half-1": 500, "whole": 0}, left)
}

func TestOnlyAScorerThatLooksAsksTheAllocator(t *testing.T) {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "", 8, 1000, 1000)
	asked := 0
	counting := dra.New(dra.Options{Preference: func(dra.Candidate) int64 { asked++; return 0 }})
	questions := func(scorer gang.NodeScorer) int {
		asked = 0
		decide(gang.New(gang.Options{Allocator: counting, NodeScorer: scorer}), snap, sharers("p", 1, 1, 300))
		return asked
	}
	assert.Equal(t, questions(nil), questions(scorerFunc(func(_, after score.Node) int64 { return after.Free(cpu) })))
	assert.Less(t, questions(nil), questions(score.BestFit{}))
}

// A scorer that prints what it is shown.
func ExampleNode_Devices() {
	snap := new(snapshot.Snapshot)
	addGPUNode(snap, "a", "T4", 16, 1000, 500)
	gpuFor(scorerFunc(func(_, after score.Node) int64 {
		for d := range after.Devices() {
			fmt.Println(d.ID().Device, "would have", d.Left("compute"))
		}
		return 0
	}), snap, sharers("notebook", 1, 2, 300))
	// Output:
	// gpu-0 would have 1
	// gpu-1 would have 200m
}
