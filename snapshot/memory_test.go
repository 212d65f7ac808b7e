package snapshot_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each visit brings a node, a bound pod, a nominated one, a limit and a budget whose every name
// is new: resource, label, taint, namespace, group, unit, volume, port, topology key and term.
func TestMemoryFollowsWhatIsInTheCluster(t *testing.T) {
	snap := build(t, blocks(), nil)
	come := func(i int) {
		name := fmt.Sprint("n", i)
		n := node(name, name+"="+name)
		n.Allocatable["example.com/"+name], n.Taints = 1, []snapshot.Taint{{Key: name, Effect: snapshot.NoSchedule}}
		require.NoError(t, snap.SetNode(n))
		snap.SetNamespace(name, n.Labels)
		own := rules{AntiAffinity: []snapshot.PodTerm{term(name+"=x", name)}, ExclusiveVolumes: []string{name}, HostPorts: []snapshot.HostPort{{Port: uint16(1 + i)}}}
		own.Affinity, own.PreferredPods = own.AntiAffinity, []snapshot.PodPreference{{Weight: 1, Term: term("", name)}}
		own.Spread = []snapshot.Spread{{Selector: selector(name + "=x"), TopologyKey: name, MaxSkew: 1}}
		require.NoError(t, snap.SetLimit(name, snapshot.Limit{Keys: []string{name}, Resource: name, Max: 1}))
		require.NoError(t, snap.SetDisruptionBudget(snapshot.DisruptionBudget{Namespace: name, Name: name}))
		require.NoError(t, snap.SetPod(snapshot.Pod{Namespace: name, Name: "nominee", NominatedNode: name}))
		require.NoError(t, snap.SetPod(pod(in(name), named(name), on(name), memberOf(name), labelled(name+"=x"), with(own),
			asking(resources{"example.com/" + name: 1, "example.org/" + name: 1}), func(p *snapshot.Pod) { p.Priority, p.EvictedWith, p.Draws = int32(i), name, resources{name: 1} })))
	}
	leave := func(i int) {
		name := fmt.Sprint("n", i)
		require.True(t, snap.RemoveNode(name))
		require.True(t, snap.RemovePod(name, name))
		require.True(t, snap.RemovePod(name, "nominee"))
		require.True(t, snap.RemoveLimit(name))
		require.True(t, snap.RemoveDisruptionBudget(name, name))
		snap.SetNamespace(name, nil)
	}
	// A whole number of these leaves the history of changes equally long.
	const visits, together = 2048, 16
	visit := func(first int) int64 {
		for i := first; i < first+visits; i += together {
			for k := range together {
				come(i + k)
			}
			for k := range together {
				leave(i + k)
			}
		}
		return liveBytes()
	}
	before := visit(0)
	visit(visits)
	assert.Less(t, visit(2*visits)-before, int64(2*visits*32), "less than any one name would keep")
	runtime.KeepAlive(snap)
}
