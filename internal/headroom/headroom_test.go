package headroom_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

// mostCopies binds copies of a pod wherever the checker lets it, and returns the most that
// one rack took.
func mostCopies(t *testing.T, snap *snapshot.Snapshot, pod snapshot.Pod) (most int64) {
	t.Helper()
	byRack, then := map[string]int64{}, snap.Fork()
	for node := range snap.Nodes() {
		for rack, ok := node.Labels[tiny.Rack]; ok; {
			pod.Name += "+"
			plan := snapshot.Plan{Group: &snapshot.PodGroup{Pods: []snapshot.Pod{pod}}, Bindings: []snapshot.Binding{{Pod: pod.Name, Node: node.Name}}}
			if then.Apply(plan) != nil {
				break
			}
			byRack[rack]++
			most = max(most, byRack[rack])
		}
	}
	return most
}

func TestACountIsWhatTheCheckerAllowsAsPodsEnd(t *testing.T) {
	var fitted int64
	for seed := range uint64(200) {
		snap, err := tiny.Decode(tiny.Seeded(tiny.Victims|tiny.Nominated, seed)).Snapshot()
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(seed, 0))
		pod := snapshot.Pod{Requests: snapshot.Resources{snapshot.CPU: 1 + random.Int64N(3)}, Constraints: &snapshot.Constraints{}}

		var cluster headroom.Cluster
		cluster.Update(snap, nil, false)
		var counters []*headroom.Counter
		for _, d := range headroom.NewDemand(pod.Requests, pod.Constraints, []string{tiny.Rack}).Relaxations() {
			counters = append(counters, cluster.Count(d, headroom.View{}))
		}
		for _, ended := range slices.Collect(snap.Pods()) {
			snap.Release(ended.Namespace, ended.Name)
			var slots []ledger.Slot
			if slot, ok := ledger.Read(snap).Slot(ended.Node + ended.NominatedNode); ok {
				slots = append(slots, slot)
			}
			changes, want := cluster.Update(snap, slots, ended.Node == ""), mostCopies(t, snap, pod)
			for _, c := range counters {
				c.Update(changes)
				require.GreaterOrEqual(t, c.Most(), want, "seed %d", seed)
			}
			require.Equal(t, want, counters[len(counters)-1].Most(), "seed %d", seed)
			fitted += want
		}
	}
	require.Positive(t, fitted)
}
