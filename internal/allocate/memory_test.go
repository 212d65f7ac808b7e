package allocate_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// Each visit brings a node, a slice, a class and a claim whose every name is new, and asks
// about them and about a device that stays, with a selector that is new too.
func TestMemoryFollowsWhatIsInTheCluster(t *testing.T) {
	snap := racks(t)
	visit := func(name string) {
		labels, amounts := map[string]string{name: name}, snapshot.Quantities{name: 2}
		require.NoError(t, snap.SetNode(snapshot.Node{Name: name, Labels: labels}))
		device := snapshot.Device{
			Name: name, Shareable: true, Attributes: map[string]snapshot.Attribute{name: snapshot.StringAttribute(name)},
			Capacity: map[string]snapshot.Capacity{name: {Value: 8}}, Counters: map[string]snapshot.Quantities{name: amounts},
		}
		require.NoError(t, snap.SetSlice(snapshot.Slice{
			Name: name, Driver: name, Pool: name, Devices: []snapshot.Device{device}, CounterSets: device.Counters,
			Reach: snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: snapshot.MatchLabels(labels)}},
		}))
		require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: name, Resource: name + "/gpu", Selectors: []snapshot.DeviceSelector{dra.Driver(name)}}))

		own := &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: name, Class: name, Capacity: amounts}}}
		lasting := ofKind("gpu," + name)
		tr := newTrial(t, snap, dra.Demand{Spec: own, Nodes: []string{name}}, dra.Demand{Spec: lasting, Nodes: []string{"n0"}})
		allocations, answer := tr.Allocate(tr.wants)
		require.Equal(t, budget.Yes, answer)
		require.NoError(t, snap.SetClaim(snapshot.Claim{Namespace: name, Name: name, Allocation: &allocations[0], Pods: []string{name}}))

		require.True(t, snap.RemoveSlice(name) && snap.RemoveNode(name) && snap.RemoveClaim(name, name) && snap.RemoveDeviceClass(name))
	}
	const visits = 2048 // a whole number of these leaves the history of changes equally long
	liveAfter := func(round int) int64 {
		for i := range visits {
			visit(fmt.Sprintf("x%d-%04d", round, i))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := liveAfter(0)
	require.Less(t, liveAfter(1)-before, int64(visits*16), "less than any one name would keep")
	runtime.KeepAlive(snap)
}
