package allocate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// FuzzStates changes one property of one device at a time. A state that left it out
// would go on giving the answers from before.
func FuzzStates(f *testing.F) {
	for seed := range uint64(150) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		w := newWorld(seed)
		warm := w.build(t)
		for step := range uint64(8) {
			require.Equal(t, answers(t, w.build(t), w.demands), answers(t, warm, w.demands), "after %d changes", step)
			w.alter(t, warm, dice{rand.New(rand.NewPCG(seed, step)), map[string]float64{}})
		}
	})
}

// answers returns all that is kept by state, for each node, and the steps that it took.
func answers(tb testing.TB, snap *snapshot.Snapshot, demands []dra.Demand) (all []any) {
	tb.Helper()
	for node := range snap.Nodes() {
		tr := newTrial(tb, snap, demands...)
		slot, each := tr.slot(node.Name), []*allocate.Claim{tr.wants[0].Claim}
		all = append(all, tr.Capacity(slot, nil, each, 4), tr.Reason(slot, []allocate.Load{{Claim: each[0], Count: 1}}, each))
		for i := range tr.wants {
			tr.wants[i].Nodes = []ledger.Slot{slot}
			allocations, answer := tr.Allocate(tr.wants[:i+1])
			all = append(all, allocations, answer)
		}
		all = append(all, tr.Err(), tr.meter.Used())
	}
	return all
}

// alter makes one small change to w and to its snapshot.
func (w *world) alter(t *testing.T, snap *snapshot.Snapshot, d dice) {
	t.Helper()
	slice := &w.slices[d.IntN(len(w.slices))]
	if len(slice.Devices) == 0 {
		return
	}
	slice.Devices = slices.Clone(slice.Devices)
	device, other := &slice.Devices[d.IntN(len(slice.Devices))], d.device("")
	switch d.IntN(9) {
	case 0:
		device.Delayed = !device.Delayed
	case 1:
		device.Shareable = !device.Shareable
	case 2:
		device.Taints = []snapshot.Taint{{Key: "sick", Effect: snapshot.NoSchedule}}
	case 3:
		device.Capacity = other.Capacity
	case 4:
		device.Counters = other.Counters
	case 5:
		device.Reach = other.Reach
	case 6, 7:
		name := []string{"size", "a", driver + "/b", dra.PCIeRoot}[d.IntN(4)]
		device.Attributes = maps.Clone(device.Attributes)
		device.Attributes[name] = snapshot.IntAttribute(d.Int64N(3))
	default:
		held := snapshot.AllocatedDevice{DeviceID: snapshot.DeviceID{Driver: driver, Pool: slice.Pool, Device: device.Name}, Shared: device.Shareable}
		held.Consumed = snapshot.Quantities{"bw": d.quantity(0, 4)}
		allocation := &snapshot.Allocation{Devices: []snapshot.AllocatedDevice{held}}
		require.NoError(t, snap.SetClaim(snapshot.Claim{Name: fmt.Sprint("held", len(w.held)), Allocation: allocation}))
		w.held = append(w.held, held)
		return
	}
	require.NoError(t, snap.SetSlice(*slice))
}

// There are more sets of claims here than caches, so they also push each other out.
func TestForksShareTheirCaches(t *testing.T) {
	w := newWorld(3)
	shared := w.build(t)
	var group sync.WaitGroup
	for seed := range uint64(12) {
		demands, fork := newWorld(seed).demands, shared.Fork()
		want := answers(t, w.build(t), demands)
		for range 2 {
			group.Add(1)
			go func() {
				defer group.Done()
				assert.Equal(t, want, answers(t, fork, demands))
			}()
		}
	}
	group.Wait()
}

// Pod by pod the shares fill each link exactly. Asked for all at once, the attempt takes
// the small ones first and fails.
func TestWhatWasCountedNeedsNoBudget(t *testing.T) {
	w := &world{nodes: newWorld(0).nodes, slices: []snapshot.Slice{{Name: "p", Driver: driver, Pool: "p", Reach: snapshot.Reach{Node: "n0"}}}}
	for _, name := range []string{"a", "b"} {
		link := snapshot.Device{Name: name, Shareable: true, Capacity: map[string]snapshot.Capacity{"bw": {Value: 10}}}
		w.slices[0].Devices = append(w.slices[0].Devices, link)
	}
	pod := dra.Demand{Spec: new(snapshot.ClaimSpec), Nodes: []string{"n0"}}
	for i, amount := range []snapshot.Quantity{4, 3, 3} {
		pod.Spec.Requests = append(pod.Spec.Requests, snapshot.DeviceRequest{Name: fmt.Sprint("r", i), Capacity: snapshot.Quantities{"bw": amount}})
	}
	snap := w.build(t)
	for _, warmth := range []string{"cold", "warm"} {
		tr := newTrial(t, snap, pod, pod)
		tr.meter.Spend(1e9)
		require.Equal(t, 2, tr.Capacity(tr.slot("n0"), nil, []*allocate.Claim{tr.wants[0].Claim}, 2), warmth)
		allocations, answer := tr.Allocate(tr.wants)
		require.Equal(t, budget.Yes, answer, warmth)
		requireValid(t, snap, []dra.Demand{pod, pod}, allocations)
	}
}
