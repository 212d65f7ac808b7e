package quota_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// The invariants of the manual are tested here in its order, but for the seventh, which is in
// brute_test.go, and the sixth and the tenth, which are in queue_test.go.

func usageOf(w *world, snap *snapshot.Snapshot) map[string][]snapshot.Usage {
	all := map[string][]snapshot.Usage{}
	for _, q := range w.queues {
		all[q.Name] = snap.QueueUsage(q.Name)
	}
	return all
}

func requireRecount(t *testing.T, w *world, snap *snapshot.Snapshot) {
	t.Helper()
	b := books{w, podsOf(snap)}
	for _, q := range w.queues {
		var want []snapshot.Usage
		for _, p := range b.pairs() {
			want = append(want, snapshot.Usage{Flavor: p.flavor, Resource: p.resource, Used: b.used(q.Name, p), Total: b.total(q.Name, p), Available: b.available(q.Name, p)})
		}
		require.Equal(t, want, snap.QueueUsage(q.Name), q.Name)
		require.InDelta(t, b.share(q.Name), snap.QueueShare(q.Name), 1e-12, q.Name)
	}
}

func TestUsageEqualsARecount(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		snap := w.snapshot(t)
		for range 12 {
			before, kept := snap.Fork(), usageOf(w, snap)
			switch pods, leaf := podsOf(snap), w.queue(pick(w, w.leaves...)); w.IntN(4) {
			case 0:
				if len(pods) > 0 {
					snap.Release("", pick(w, pods...).Name)
				}
			case 1: // a queue moves, and its use with it
				leaf.Parent = w.queue(pick(w, w.leaves...)).Parent
				require.True(t, snap.RemoveQueue(leaf.Name))
				require.NoError(t, snap.SetQueue(*leaf))
			case 2:
				leaf.Flavors = w.queue(pick(w, w.leaves...)).Flavors
				require.NoError(t, snap.SetQueue(*leaf))
			default: // which leaves any victims terminating, and the pods nominated
				require.NoError(t, snap.Apply(schedule(t, snap, w.group()).Plan))
			}
			requireRecount(t, w, snap)
			require.Equal(t, kept, usageOf(w, before), "a fork keeps its own")
		}
	})
}

func TestTakingAPlanBackRestoresUsage(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		snap := w.snapshot(t)
		before, plan := usageOf(w, snap), schedule(t, snap, w.group()).Plan
		carryOut(t, snap, plan)
		for _, b := range plan.Bindings {
			snap.Release("", b.Pod)
		}
		for _, pod := range w.pods {
			require.NoError(t, snap.SetPod(pod))
		}
		require.Equal(t, before, usageOf(w, snap))
	})
}

// overdraws reports whether some pods of a plan take more than their queue has, beside the others.
func overdraws(w *world, others []snapshot.Pod, plan snapshot.Plan) bool {
	b, pod := books{w, others}, plan.Group.Replicas[0].Template
	return slices.ContainsFunc(b.pairs(), func(p pair) bool {
		amount := uses(&pod, p) * int64(len(plan.Bindings))
		return amount > 0 && amount > b.available(plan.Group.Queue, p)
	})
}

func isVictim(plan snapshot.Plan) func(snapshot.Pod) bool {
	return func(pod snapshot.Pod) bool {
		return slices.ContainsFunc(plan.Victims, func(e snapshot.Eviction) bool { return e.Pod == pod.Name })
	}
}

func TestNoPlanOverdrawsAndOfTwoThatWouldOneConflicts(t *testing.T) {
	conflicts := 0
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		for i := range w.nodes { // so that quota is all that two plans compete for
			w.nodes[i].Allocatable = snapshot.Resources{gpu: 99, cpu: 99, snapshot.Pods: 99}
		}
		shared := snapshot.NewShared(w.snapshot(t))
		var plans []snapshot.Plan
		for range 4 {
			plan := schedule(t, shared.Fork(), w.group()).Plan
			require.False(t, len(plan.Bindings) > 0 && overdraws(w, slices.DeleteFunc(slices.Clone(w.pods), isVictim(plan)), plan))
			plans = append(plans, plan)
		}
		for _, plan := range slices.DeleteFunc(plans, func(plan snapshot.Plan) bool { return len(plan.Bindings) == 0 }) {
			would := overdraws(w, slices.DeleteFunc(podsOf(shared.Fork()), isVictim(plan)), plan)
			switch err := shared.Commit(plan); {
			case would:
				require.ErrorIs(t, err, snapshot.ErrConflict)
				conflicts++
			case len(plan.Victims) == 0:
				require.NoError(t, err)
			}
		}
	})
	require.Positive(t, conflicts)
}

func TestWhatAQueueKeepsIsNeverRefused(t *testing.T) {
	cases := 0
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		w.pods = nil
		group := w.group()
		for _, f := range w.queue(group.Queue).Flavors {
			for resource, q := range f.Resources {
				f.Resources[resource] = snapshot.Quota{Nominal: q.Nominal + 4, Lend: ptr(int64(w.IntN(2)))}
			}
		}
		snap := w.snapshot(t)
		for range 8 { // the tree fills up, and is not overdrawn
			if other := w.group(); other.Queue != group.Queue {
				carryOut(t, snap, schedule(t, snap, other).Plan)
			}
		}
		w.pods = podsOf(snap)
		b := brute{w, group, &w.flavors[0]}
		if !slices.ContainsFunc(b.requested(), func(p pair) bool { return b.demand(p) > b.without(0).kept(group.Queue, p) }) {
			require.NotEqual(t, muster.Waiting, schedule(t, snap, group).Verdict)
			cases++
		}
	})
	require.Positive(t, cases)
}

// eachEviction runs a property on the plans that have victims.
func eachEviction(t *testing.T, property func(t *testing.T, b brute, gone set, plan snapshot.Plan)) {
	t.Helper()
	cases := 0
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		for range 6 {
			group := w.group()
			if result := schedule(t, w.snapshot(t), group); len(result.Plan.Victims) > 0 {
				b, _, gone := bruteOf(w, group, result.Plan)
				property(t, b, gone, result.Plan)
				cases++
			}
		}
	})
	require.Positive(t, cases)
}

func TestOnlyBorrowersAreReclaimedFrom(t *testing.T) {
	eachEviction(t, func(t *testing.T, b brute, gone set, _ snapshot.Plan) {
		t.Helper()
		workloads, _ := b.workloads(gone)
		workloads = slices.DeleteFunc(workloads, func(w set) bool { return b.first(w).Queue() == b.group.Queue })
		require.True(t, b.hasOrder(0, workloads))
		for _, w := range workloads {
			pod := b.first(w)
			for _, p := range b.without(0).pairs() {
				if uses(pod, p) > 0 {
					require.GreaterOrEqual(t, b.without(gone).used(pod.Queue(), p), b.without(0).quota(pod.Queue(), p).Floor)
				}
			}
		}
	})
}

func TestVictimsGoWholeForAPlacementAndNoneCanBeSpared(t *testing.T) {
	eachEviction(t, func(t *testing.T, b brute, gone set, plan snapshot.Plan) {
		t.Helper()
		require.GreaterOrEqual(t, len(plan.Bindings), b.group.MinCount)
		workloads, whole := b.workloads(gone)
		require.True(t, whole)
		_, shares := b.cheapest()
		for _, w := range workloads {
			require.False(t, b.works(gone&^w, shares), "%s can be spared", b.first(w).Name)
		}
	})
}

func TestPodsRunOnTheFlavorThatTheyAreChargedTo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		snap := w.snapshot(t)
		for range 5 {
			group := w.group()
			if w.oneIn(2) { // a second role, which may take another flavor
				group.Replicas = append(group.Replicas, snapshot.Replicas{Template: snapshot.Pod{Name: group.Name + "-lead", Requests: w.requests()}, Count: 1})
				group.MinCount += w.IntN(2)
			}
			before, result := usageOf(w, snap), schedule(t, snap, group)
			carryOut(t, snap, result.Plan)
			if result.Verdict != muster.Scheduled {
				require.Equal(t, before, usageOf(w, snap))
			}
			for _, b := range result.Plan.Bindings {
				pod, _ := snap.Pod("", b.Pod)
				node, _ := snap.Node(pod.Node)
				require.Equal(t, group.Queue, pod.Queue())
				require.Equal(t, node.Labels["pool"], pod.Charge.Flavors[gpu])
			}
		}
	})
}

func TestOneUnlimitedQueueChangesNoPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		unlimited := snapshot.FlavorQuota{Resources: map[string]snapshot.Quota{gpu: {Nominal: snapshot.Unlimited}}}
		w.queues = []snapshot.Queue{{Name: "all", Flavors: []snapshot.FlavorQuota{unlimited}, Evicts: snapshot.EvictionPolicy{Own: snapshot.EvictLower}}}
		for i := range w.pods {
			w.pods[i].Charge = &snapshot.Charge{Queue: "all"}
		}
		snap := w.snapshot(t)
		for i := range 4 {
			plain := &snapshot.PodGroup{Priority: int32(w.IntN(5)), Pods: []snapshot.Pod{{Name: fmt.Sprint("lone", i), Requests: w.requests()}}}
			queued := *plain
			queued.Queue = "all"
			want, got := schedule(t, snap, plain), schedule(t, snap, &queued)
			require.Equal(t, want.Verdict, got.Verdict)
			require.Equal(t, want.Plan.Bindings, got.Plan.Bindings)
			require.Equal(t, want.Preemption, got.Preemption)
			carryOut(t, snap, got.Plan)
		}
	})
}

func shuffle[T any](w *world, items []T) {
	w.Shuffle(len(items), func(i, k int) { items[i], items[k] = items[k], items[i] })
}

func TestTheOrderOfInputChangesNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		group := w.group()
		want := schedule(t, w.snapshot(t), group)
		shuffle(w, w.nodes)
		shuffle(w, w.pods)
		shuffle(w, w.queues)
		shuffle(w, w.flavors)
		got, err := muster.New(muster.Options{}).Schedule(context.Background(), w.snapshot(t), group)
		require.NoError(t, err)
		want.Work = got.Work
		require.Equal(t, want, got)
	})
}
