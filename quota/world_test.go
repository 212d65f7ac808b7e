package quota_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 150, "number of seeded cases of each property")

const (
	gpu = "gpu"
	cpu = snapshot.CPU
)

// A world is a small random cluster with a tree of queues, and makes groups for it.
type world struct {
	*rand.Rand
	nodes   []snapshot.Node
	flavors []snapshot.Flavor
	queues  []snapshot.Queue // the root first
	leaves  []string
	pods    []snapshot.Pod
	budgets []snapshot.DisruptionBudget
	made    int // groups so far
}

// eachWorld runs a property on seeded worlds, and names the seed if it fails.
func eachWorld(t *testing.T, property func(t *testing.T, w *world)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { property(t, newWorld(seed)) })
	}
}

func ptr[T any](value T) *T { return &value }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 17))}
	for _, name := range []string{"fast", "slow"}[:1+w.IntN(2)] {
		w.flavors = append(w.flavors, snapshot.Flavor{Name: name, NodeLabels: map[string]string{"pool": name}})
	}
	for i := range 2 + w.IntN(3) {
		w.nodes = append(w.nodes, snapshot.Node{
			Name: fmt.Sprint("n", i), Labels: map[string]string{"pool": w.flavors[i%len(w.flavors)].Name, "rack": pick(w, "r1", "r2")},
			Allocatable: snapshot.Resources{gpu: pick[int64](w, 2, 4, 4, 6), cpu: 8, snapshot.Pods: 10},
		})
	}
	w.addQueues()
	for i := range 3 + w.IntN(5) {
		w.addWorkload(fmt.Sprint("run", i))
	}
	if w.oneIn(5) {
		guarded := snapshot.Selector{{Key: "guarded", Operator: snapshot.Exists}}
		w.budgets = append(w.budgets, snapshot.DisruptionBudget{Name: "budget", Selector: guarded, Allowed: w.IntN(2)})
	}
	return w
}

func (w *world) addQueues() {
	resources := []string{gpu, cpu}[:1+w.IntN(2)]
	quotas := func(most int) (flavors []snapshot.FlavorQuota) {
		for _, f := range w.flavors {
			listed := snapshot.FlavorQuota{Flavor: f.Name, Resources: map[string]snapshot.Quota{}}
			for _, resource := range resources {
				q := snapshot.Quota{Nominal: int64(w.IntN(most + 1))}
				if w.oneIn(6) {
					q.Borrow = ptr(int64(w.IntN(4)))
				}
				if w.oneIn(6) {
					q.Lend = ptr(int64(w.IntN(int(q.Nominal) + 1)))
				}
				if w.oneIn(12) {
					q.Floor = int64(w.IntN(3))
				}
				listed.Resources[resource] = q
			}
			flavors = append(flavors, listed)
		}
		return flavors
	}
	share := pick(w, "", "", "", snapshot.FairShareAfter, snapshot.FairShareBefore, snapshot.FairShareEither)
	w.queues = []snapshot.Queue{{Name: "root", FairShare: share, Flavors: quotas(pick(w, 0, 0, 4))}}
	parents := []string{"root", "root", "root", "root"}
	for i, name := range []string{"east", "west"}[:pick(w, 0, 0, 1, 2)] {
		w.queues = append(w.queues, snapshot.Queue{Name: name, Parent: "root", Flavors: quotas(1)})
		parents[i], parents[i+2] = name, name
	}
	for i, name := range []string{"amber", "birch", "cedar", "dahlia"}[:2+w.IntN(3)] {
		q := snapshot.Queue{Name: name, Parent: parents[i], Flavors: quotas(4), Weight: ptr(pick(w, 1.0, 1, 2, 0.5)), Protected: w.oneIn(15)}
		q.Evicts.Own = pick(w, snapshot.EvictNone, snapshot.EvictLower, snapshot.EvictLower, snapshot.EvictLowerOrNewer)
		q.Evicts.Borrowers = pick(w, snapshot.EvictNone, snapshot.EvictLower, snapshot.EvictAny, snapshot.EvictAny, snapshot.EvictAny)
		if q.Evicts.Borrowers != snapshot.EvictNone && w.oneIn(3) {
			q.Evicts.WhileBorrowing, q.Evicts.MaxVictimPriority = true, pick(w, nil, ptr(int32(1)))
		}
		q.Prefers = snapshot.FlavorPolicy{LookPastBorrowing: w.oneIn(3), StopAtVictims: w.oneIn(4), VictimsOverBorrowing: w.oneIn(4)}
		w.queues, w.leaves = append(w.queues, q), append(w.leaves, name)
	}
}

// addWorkload starts up to three equal pods wherever the nodes of one flavor have room, whatever the quota.
func (w *world) addWorkload(name string) {
	flavor := pick(w, w.flavors...)
	pod := snapshot.Pod{
		Group: name, EvictedWith: name, EvictedBelow: pick(w, 0, 0, 0, 1), Priority: int32(w.IntN(4)), Requests: w.requests(),
		Labels: pick(w, nil, map[string]string{"guarded": ""}),
		Charge: &snapshot.Charge{Queue: pick(w, w.leaves...), Priority: ptr(int32(w.IntN(4))), Submitted: time.Unix(int64(w.IntN(20)), 0)},
	}
	pod.Charge.Flavors = map[string]string{gpu: flavor.Name, cpu: flavor.Name}
	if w.oneIn(12) {
		pod.Charge = nil
	}
	for i := range pick(w, 1, 1, 1, 2, 3) {
		node := pick(w, w.nodes...)
		if flavor.Has(&node) && len(w.pods) < 8 && fitCount(&node, w.pods, pod.Requests) > 0 {
			pod.Name, pod.Node = fmt.Sprint(name, "-", i), node.Name
			w.pods = append(w.pods, pod)
		}
	}
}

func (w *world) requests() snapshot.Resources {
	return snapshot.Resources{gpu: pick[int64](w, 1, 1, 2, 2, 3), cpu: pick[int64](w, 0, 1, 1, 2)}
}

// group returns a gang of equal pods, which is sometimes elastic.
func (w *world) group() *snapshot.PodGroup {
	w.made++
	name, size := fmt.Sprint("job", w.made), pick(w, 1, 1, 2, 2, 3)
	return &snapshot.PodGroup{
		Name: name, Queue: pick(w, w.leaves...), QueuePriority: ptr(int32(w.IntN(5))), Priority: int32(w.IntN(4)), Submitted: time.Unix(int64(1+w.IntN(20)), 0),
		MinCount: max(size-pick(w, 0, 0, 0, 1), 1), EvictedWhole: true, Topology: snapshot.Topology{Required: pick(w, "", "", "rack")},
		Replicas: []snapshot.Replicas{{Template: snapshot.Pod{Name: name, Requests: w.requests()}, Count: size}},
	}
}

func (w *world) snapshot(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(w.nodes, w.pods)
	require.NoError(t, err)
	for _, q := range w.queues {
		require.NoError(t, snap.SetQueue(q))
	}
	for _, f := range w.flavors {
		require.NoError(t, snap.SetFlavor(f))
	}
	for _, b := range w.budgets {
		require.NoError(t, snap.SetDisruptionBudget(b))
	}
	return snap
}

func (w *world) queue(name string) *snapshot.Queue {
	return &w.queues[slices.IndexFunc(w.queues, func(q snapshot.Queue) bool { return q.Name == name })]
}

func schedule(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup) muster.Result {
	t.Helper()
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), snap, group)
	require.NoError(t, err)
	return result
}

// carryOut ends the pods that a plan waits for, and binds its own.
func carryOut(t *testing.T, snap *snapshot.Snapshot, plan snapshot.Plan) {
	t.Helper()
	require.NoError(t, snap.Apply(plan))
	for _, e := range plan.WaitFor {
		snap.Release(e.Namespace, e.Pod)
	}
	if len(plan.WaitFor) > 0 {
		require.NoError(t, snap.Apply(plan))
	}
}

func podsOf(snap *snapshot.Snapshot) (pods []snapshot.Pod) {
	for pod := range snap.Pods() {
		pods = append(pods, *pod)
	}
	return pods
}
