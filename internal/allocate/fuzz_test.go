package allocate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

func FuzzAllocate(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(func(t *testing.T, seed uint64) { compare(t, seed) })
}

func TestAgainstBruteForce(t *testing.T) {
	const worlds = 600
	outcomes := map[string]int{}
	for seed := range uint64(worlds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { outcomes[compare(t, seed)]++ })
	}
	t.Log(outcomes)
	require.Greater(t, min(outcomes["served"], outcomes["refused"]), worlds/4, "the worlds must test both answers")
}

func compare(t *testing.T, seed uint64) (outcome string) {
	t.Helper()
	w := newWorld(seed)
	snap, b := w.build(t), newBrute(w)
	tr := newTrial(t, snap, w.demands...)
	allocations, answer := tr.Allocate(tr.wants)
	if tr.Err() != nil {
		require.ErrorContains(t, tr.Err(), "asks for all devices")
		asked := newTrial(t, snap, w.demands...)
		asked.Serves(asked.wants)
		require.Error(t, asked.Err(), "choosing among alternatives adds no error")
		return "error"
	}
	fits := b.serves(w.demands)
	if b.gaveUp() {
		return "too large"
	}
	require.Equal(t, answerOf(fits), answer)
	compareHistory(t, w, seed, allocations, tr.meter.Used())
	compareCapacity(t, w, snap)

	searcher := newTrial(t, snap, w.demands...)
	searched, answer := searcher.SearchOnly(searcher.wants)
	require.Equal(t, answerOf(fits), answer, "the integer program alone")
	tr = newTrial(t, snap, w.demands...)
	answer, conflict := tr.Serves(tr.wants)
	require.Equal(t, answerOf(fits), answer)
	if !fits {
		compareConflict(t, w, tr, conflict)
		return "refused"
	}
	requireValid(t, snap, w.demands, searched)
	requireRestored(t, snap, w.demands, allocations)
	requireGeography(t, tr, searched)
	if best := b.bestOptions(w.demands); !b.gaveUp() {
		require.Equal(t, best, optionsOf(allocations))
	}

	// Any part of what was served is served again without a budget.
	tr.meter.Spend(1e9)
	first := int(seed % uint64(len(tr.wants)))
	allocations, answer = tr.Allocate(tr.wants[first:])
	require.Equal(t, budget.Yes, answer)
	requireValid(t, snap, w.demands[first:], allocations)
	return "served"
}

func answerOf(fits bool) budget.Answer {
	if fits {
		return budget.Yes
	}
	return budget.No
}

func optionsOf(allocations []snapshot.Allocation) (options [][]string) {
	for _, a := range allocations {
		var names []string
		for _, d := range a.Devices {
			names = append(names, d.Request)
		}
		options = append(options, slices.Compact(names))
	}
	return options
}

// compareHistory builds the world in another order, on top of things that are then
// replaced or removed, and expects the same work to give the same devices.
func compareHistory(t *testing.T, w *world, seed uint64, want []snapshot.Allocation, steps int64) {
	t.Helper()
	other, events := newWorld(seed+1), w.events()
	snap := new(snapshot.Snapshot)
	rand.New(rand.NewPCG(seed, 2)).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for _, event := range other.events()[len(other.nodes)-1:] {
		require.NoError(t, event(snap))
	}
	for i := len(w.held); i < len(other.held); i++ {
		require.True(t, snap.RemoveClaim("", fmt.Sprint("held", i)))
	}
	for _, event := range events {
		require.NoError(t, event(snap))
	}
	for _, old := range other.slices {
		if !slices.ContainsFunc(w.slices, func(s snapshot.Slice) bool { return s.Name == old.Name }) {
			require.True(t, snap.RemoveSlice(old.Name))
		}
	}
	require.Equal(t, describe(w.build(t)), describe(snap))
	for _, warmth := range []string{"cold", "warm"} {
		tr := newTrial(t, snap, w.demands...)
		got, _ := tr.Allocate(tr.wants)
		require.Equal(t, want, got, warmth)
		require.Equal(t, steps, tr.meter.Used(), warmth)
	}
}

// describe lists what is left of each pool and each node.
func describe(snap *snapshot.Snapshot) (lines []string) {
	pools, anyDriver := inventory.Of(snap), func(string) bool { return true }
	for s := range pools.Pools(anyDriver) {
		lines = append(lines, fmt.Sprintln(s.ID, s.Flaw, s.Free, s.Used, s.Left))
	}
	for s := range pools.MultiNode(anyDriver) {
		lines = append(lines, fmt.Sprintln("wide", s.ID, s.Free))
	}
	for node := range snap.Nodes() {
		slot, _ := ledger.Read(snap).Slot(node.Name)
		lines = append(lines, fmt.Sprintln(len(pools.PoolsOf(int(slot))), ledger.Read(snap).Room(slot), pools.HasMultiNode()))
	}
	return lines
}

func requireRestored(t *testing.T, snap *snapshot.Snapshot, demands []dra.Demand, allocations []snapshot.Allocation) {
	t.Helper()
	before := describe(snap)
	fork, plan := planFor(t, snap, demands, allocations)
	require.NoError(t, fork.Apply(plan))
	require.Equal(t, before, describe(snap), "the original")
	for _, b := range plan.Bindings {
		require.True(t, fork.Release("", b.Pod))
	}
	require.Equal(t, before, describe(fork))
}

// compareCapacity asks how often the last claim fits beside the others, on two nodes.
func compareCapacity(t *testing.T, w *world, snap *snapshot.Snapshot) {
	t.Helper()
	const most = 3
	tr, last := newTrial(t, snap, w.demands...), len(w.demands)-1
	var base []allocate.Load
	for _, want := range tr.wants[:last] {
		base = append(base, allocate.Load{Claim: want.Claim, Count: 1})
	}
	each := []*allocate.Claim{tr.wants[last].Claim}
	on := func(node string, pods int) (demands []dra.Demand, wants []allocate.Want) {
		for i := range last + pods {
			demands = append(demands, dra.Demand{Spec: w.demands[min(i, last)].Spec, Nodes: []string{node}})
			wants = append(wants, allocate.Want{Claim: tr.wants[min(i, last)].Claim, Nodes: []ledger.Slot{tr.slot(node)}})
		}
		return demands, wants
	}
	pods := tr.Capacity(tr.slot("n0"), base, each, most)
	b := newBrute(w)
	enough, _ := on("n0", pods)
	tooMany, _ := on("n0", pods+1)
	right := (pods == 0 || b.serves(enough)) && (pods == most || !b.serves(tooMany))
	if tr.Err() != nil || b.gaveUp() {
		return
	}
	require.True(t, right, "capacity %d", pods)
	require.False(t, tr.Unproved())
	require.Equal(t, pods == 0, len(tr.Explain(tr.slot("n0"), base, each).Requests) > 0)

	node := "n0"
	if tr.Class(tr.slot("n0")) == tr.Class(tr.slot("n1")) {
		node = "n1"
		fresh := newTrial(t, snap, w.demands...)
		var freshBase []allocate.Load
		for _, want := range fresh.wants[:last] {
			freshBase = append(freshBase, allocate.Load{Claim: want.Claim, Count: 1})
		}
		require.Equal(t, pods, fresh.Capacity(tr.slot(node), freshBase, []*allocate.Claim{fresh.wants[last].Claim}, most), "a node of the same kind")
	}
	if tr.meter.Spend(1e9); pods > 0 {
		demands, wants := on(node, pods)
		allocations, answer := tr.Allocate(wants)
		require.Equal(t, budget.Yes, answer, "without a budget")
		requireValid(t, snap, demands, allocations)
	}
}

// compareConflict checks that the requests blamed do conflict, and that each is needed.
func compareConflict(t *testing.T, w *world, tr *trial, blamed []int) {
	t.Helper()
	var wants []allocate.Want
	for _, i := range blamed {
		wants = append(wants, tr.wants[i])
	}
	conflict := tr.ExplainWants(wants)
	if tr.Err() != nil {
		return
	}
	require.True(t, conflict.Minimal)
	require.NotEmpty(t, conflict.Cause)
	for spared := -1; spared < len(conflict.Requests); spared++ {
		var demands []dra.Demand
		for i, d := range blamed {
			var names []string
			for k, r := range conflict.Requests {
				if k != spared && slices.Contains(r.Wants, i) {
					names = append(names, r.Name)
				}
			}
			spec := *w.demands[d].Spec
			spec.Requests = slices.DeleteFunc(slices.Clone(spec.Requests), func(r snapshot.DeviceRequest) bool { return !slices.Contains(names, r.Name) })
			demands = append(demands, dra.Demand{Spec: &spec, Nodes: w.demands[d].Nodes})
		}
		b := newBrute(w)
		require.True(t, b.serves(demands) == (spared >= 0) || b.gaveUp(), "%v without request %d", conflict, spared)
	}
}

// requireGeography holds what is promised of any allocation against some.
func requireGeography(t *testing.T, tr *trial, allocations []snapshot.Allocation) {
	t.Helper()
	for i, want := range tr.wants {
		require.True(t, slices.ContainsFunc(tr.Regions(want.Claim), func(region []ledger.Slot) bool {
			return !slices.ContainsFunc(want.Nodes, func(slot ledger.Slot) bool { return !slices.Contains(region, slot) })
		}))
		for _, d := range allocations[i].Devices {
			device, _ := tr.snap.Device(d.DeviceID)
			switch tr.Locality(want.Claim) {
			case allocate.Local:
				require.NotEmpty(t, device.Reach.Node)
			case allocate.Far:
				require.True(t, device.Reach.Node == "" && !device.BindsToNode)
			case allocate.Mixed:
			}
		}
	}
}
