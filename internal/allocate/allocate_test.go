package allocate_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

func ofKind(kinds ...string) *snapshot.ClaimSpec {
	spec := &snapshot.ClaimSpec{}
	for i, kind := range kinds {
		is := dra.AttributeIs("kind", snapshot.Attribute{Values: strings.Split(kind, ",")})
		spec.Requests = append(spec.Requests, snapshot.DeviceRequest{Name: fmt.Sprint("r", i), Selectors: []snapshot.DeviceSelector{is}})
	}
	return spec
}

// racks has the nodes n0 to n3, which arrive in reverse, in two racks and two rows.
// Each node has a GPU, each rack a fabric and each row a feed.
func racks(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	snap := new(snapshot.Snapshot)
	publish := func(kind string, number int, reach snapshot.Reach) {
		name := fmt.Sprint(kind, number)
		device := snapshot.Device{Name: "d", Attributes: map[string]snapshot.Attribute{"kind": snapshot.StringAttribute(kind)}, BindsToNode: kind == "bound"}
		require.NoError(t, snap.SetSlice(snapshot.Slice{Name: name, Driver: driver, Pool: name, Reach: reach, Devices: []snapshot.Device{device}}))
	}
	within := func(key string, value int) snapshot.Reach {
		return snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{key: fmt.Sprint(value)})}}
	}
	for i := 3; i >= 0; i-- {
		node := snapshot.Node{Name: fmt.Sprint("n", i), Labels: map[string]string{"rack": fmt.Sprint(i / 2), "row": fmt.Sprint(min(i, 1))}}
		require.NoError(t, snap.SetNode(node))
		publish("gpu", i, snapshot.Reach{Node: node.Name})
		publish("fabric", i/2, within("rack", i/2))
		publish("feed", min(i, 1), within("row", min(i, 1)))
	}
	publish("bound", 0, within("rack", 0))
	return snap
}

func TestLocality(t *testing.T) {
	snap := racks(t)
	for _, c := range []struct {
		spec     *snapshot.ClaimSpec
		locality allocate.Locality
		regions  string
	}{
		{ofKind(), allocate.Local, "[[n0 n1 n2 n3]]"},
		{ofKind("none"), allocate.Local, "[]"},
		{ofKind("gpu"), allocate.Local, "[[n0] [n1] [n2] [n3]]"},
		{ofKind("fabric"), allocate.Far, "[[n0 n1] [n2 n3]]"},
		{ofKind("fabric", "feed"), allocate.Far, "[[n0] [n1] [n2 n3]]"},
		{ofKind("fabric,feed"), allocate.Far, "[[n0] [n0 n1] [n1 n2 n3] [n2 n3]]"},
		{ofKind("fabric", "gpu"), allocate.Mixed, "[[n0] [n1] [n2] [n3]]"},
		{ofKind("bound"), allocate.Mixed, "[[n0] [n1]]"},
	} {
		tr := newTrial(t, snap, dra.Demand{Spec: c.spec})
		assert.Equal(t, c.locality, tr.Locality(tr.wants[0].Claim), c.regions)
		var regions [][]string
		for _, region := range tr.Regions(tr.wants[0].Claim) {
			var names []string
			for _, slot := range region {
				names = append(names, ledger.Read(snap).Name(slot))
			}
			regions = append(regions, names)
		}
		assert.Equal(t, c.regions, fmt.Sprint(regions))
	}
	tr := newTrial(t, snap)
	reach := func(node string) int { return tr.Reach(tr.slot(node)) }
	assert.Equal(t, []int{0, 1, 2, 2}, []int{reach("n0"), reach("n1"), reach("n2"), reach("n3")})
}

func TestServesBlamesOnlyRivals(t *testing.T) {
	both := ofKind("gpu", "fabric")
	on := func(node string) dra.Demand { return dra.Demand{Spec: both, Nodes: []string{node}} }
	tr := newTrial(t, racks(t), on("n2"), on("n0"), on("n3"))
	answer, conflict := tr.Serves(tr.wants)
	assert.Equal(t, budget.No, answer)
	assert.Equal(t, []int{0, 2}, conflict)
}

func TestErrorsWaitForTheirQuestion(t *testing.T) {
	failing := ofKind("bound")
	failing.Requests[0].Selectors = append(failing.Requests[0].Selectors, dra.Func("f", func(string, *snapshot.Device) (bool, error) { return false, errors.New("oops") }))
	tr := newTrial(t, racks(t), dra.Demand{Spec: ofKind("gpu"), Nodes: []string{"n0"}}, dra.Demand{Spec: failing})
	good, bad := []*allocate.Claim{tr.wants[0].Claim}, []*allocate.Claim{tr.wants[1].Claim}
	assert.NotEqual(t, tr.Class(tr.slot("n0")), tr.Class(tr.slot("n1")))
	assert.Equal(t, allocate.Mixed, tr.Locality(bad[0]))
	assert.Equal(t, 1, tr.Capacity(tr.slot("n0"), nil, good, 9))
	assert.Zero(t, tr.Capacity(tr.slot("n2"), nil, bad, 9))
	require.NoError(t, tr.Err())

	assert.Zero(t, tr.Capacity(tr.slot("n0"), nil, bad, 9))
	require.ErrorIs(t, tr.Err(), snapshot.ErrInvalid)
	assert.Zero(t, tr.Capacity(tr.slot("n0"), nil, good, 9))
	answer, _ := tr.Serves(tr.wants[:1])
	assert.Equal(t, budget.No, answer)
}

func scenario(t *testing.T, name string) (bench.DeviceScenario, *snapshot.Snapshot) {
	t.Helper()
	all := bench.Devices()
	s := all[slices.IndexFunc(all, func(s bench.DeviceScenario) bool { return s.Name == name })]
	snap, err := s.Build()
	require.NoError(t, err)
	return s, snap
}

// A node of the cluster has 0 to 2 GPUs and NICs free under each of 4 roots: 495
// states, whichever devices and roots those are.
func TestKindsIgnoreNames(t *testing.T) {
	s, snap := scenario(t, "pairs")
	tr, kinds := newTrial(t, snap, dra.Demand{Spec: s.Spec}), map[int]bool{}
	for _, node := range s.Nodes {
		kinds[tr.Class(tr.slot(node.Name))] = true
	}
	assert.LessOrEqual(t, len(kinds), 495)
}

// Pods that mix partitions or shares leave the bounds loose. The search must then
// be short, and its answers must outlast the budget.
func TestMixedLoads(t *testing.T) {
	profile := func(name string) snapshot.DeviceRequest {
		return snapshot.DeviceRequest{Name: name, Selectors: []snapshot.DeviceSelector{dra.AttributeIs("profile", snapshot.StringAttribute(name))}}
	}
	link := func(gigabits snapshot.Quantity) snapshot.DeviceRequest {
		return snapshot.DeviceRequest{Name: gigabits.String(), Capacity: snapshot.Quantities{"bandwidth": gigabits * 1e9 * snapshot.Unit}}
	}
	type requests = []snapshot.DeviceRequest
	parent := []snapshot.DeviceConstraint{{Match: "gpu.example.com/parent"}}
	apart := []snapshot.DeviceConstraint{{Distinct: "gpu.example.com/parent"}}
	for cluster, specs := range map[string][]snapshot.ClaimSpec{
		"partitions": {
			{Requests: requests{profile("1g"), profile("2g"), profile("3g")}},
			{Requests: requests{profile("1g"), profile("2g")}, Constraints: parent},
			{Requests: requests{profile("1g"), profile("2g")}, Constraints: apart},
			{Requests: requests{{Name: "r", FirstAvailable: requests{profile("4g"), profile("3g"), profile("2g")}}}},
		},
		"bandwidth": {{Requests: requests{link(7), link(11), link(25)}}, {Requests: requests{link(3), link(5), link(13)}}},
	} {
		s, snap := scenario(t, cluster)
		for i, spec := range specs {
			t.Run(fmt.Sprint(cluster, i), func(t *testing.T) {
				tr := newTrial(t, snap, dra.Demand{Spec: &spec})
				var wants []allocate.Want
				var demands []dra.Demand
				const visited = 20
				for _, n := range rand.New(rand.NewPCG(1, 4)).Perm(len(s.Nodes))[:visited] {
					node := s.Nodes[n].Name
					for range tr.Capacity(tr.slot(node), nil, []*allocate.Claim{tr.wants[0].Claim}, 110) {
						wants = append(wants, allocate.Want{Claim: tr.wants[0].Claim, Nodes: []ledger.Slot{tr.slot(node)}})
						demands = append(demands, dra.Demand{Spec: &spec, Nodes: []string{node}})
					}
				}
				t.Log(len(wants), "pods in", tr.meter.Used(), "steps")
				require.False(t, tr.Unproved())
				require.Less(t, tr.meter.Used(), int64(visited*200_000))
				tr.meter.Spend(1e9)
				allocations, answer := tr.Allocate(wants)
				require.Equal(t, budget.Yes, answer)
				requireValid(t, snap, demands, allocations)
			})
		}
	}
}

func TestSpentMeterLeavesDoubt(t *testing.T) {
	s := bench.HardFamilies()[5].Scenarios(4)[1]
	require.Equal(t, "hard-counters-short", s.Name)
	snap, err := s.Build()
	require.NoError(t, err)
	tr := newTrial(t, snap, dra.Demand{Spec: s.Spec, Nodes: []string{s.Nodes[0].Name}})
	tr.meter.Spend(1e9)
	answer, _ := tr.Serves(tr.wants)
	assert.Equal(t, budget.Unknown, answer)
	_, answer = tr.Allocate(tr.wants)
	assert.Equal(t, budget.Unknown, answer)
	each := []*allocate.Claim{tr.wants[0].Claim}
	assert.Zero(t, tr.Capacity(0, nil, each, 1))
	assert.True(t, tr.Unproved())
	assert.Equal(t, `the requests "mig-1g" and "mig-3g" need 29 of the counter "compute" and 28 is left`, tr.Explain(0, nil, each).String())
}
