package snapshot_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

type (
	deviceRequest = snapshot.DeviceRequest
	claimRefs     = []snapshot.ClaimRef
)

const deviceDriver = "d.io"

// deviceCluster has the nodes a and b in rack 1 and c in rack 2. Node a has most of
// the devices; "fabric" is reached from rack 1, and "licence" from anywhere.
func deviceCluster(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	snap := build(t, nodes{node("a", "rack=1"), node("b", "rack=1"), node("c", "rack=2")}, nil)
	own := func(name, kind string, numa int64) snapshot.Device {
		attributes := map[string]snapshot.Attribute{"kind": snapshot.StringAttribute(kind), "numa": snapshot.IntAttribute(numa)}
		return snapshot.Device{Name: name, Reach: snapshot.Reach{Node: "a"}, Attributes: attributes}
	}
	whole, half, nic, sick := own("whole", "mig", 0), own("half", "mig", 0), own("nic", "nic", 0), own("sick", "sick", 0)
	whole.Counters, half.Counters = map[string]snapshot.Quantities{"mig": {"x": 2}}, map[string]snapshot.Quantities{"mig": {"x": 1}}
	nic.Shareable, nic.Capacity = true, map[string]snapshot.Capacity{"bw": {Value: 10, Min: 2, Step: 4}}
	sick.Taints = []snapshot.Taint{{Key: "sick", Effect: snapshot.NoExecute}}
	require.NoError(t, snap.SetSlice(snapshot.Slice{
		Name: "s", Driver: deviceDriver, Pool: "p", CounterSets: map[string]snapshot.Quantities{"mig": {"x": 2}},
		Devices: []snapshot.Device{
			own("g0", "gpu", 0), own("g1", "gpu", 0), own("g2", "gpu", 1), whole, half, nic, sick,
			{Name: "fabric", Reach: snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: selector("rack=1")}}}, {Name: "licence"},
		},
	}))
	require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{
		Name: "gpu", Resource: gpu, Selectors: []snapshot.DeviceSelector{dra.AttributeIs("kind", snapshot.StringAttribute("gpu"))},
	}))
	return snap
}

func specOf(requests ...deviceRequest) *snapshot.ClaimSpec {
	return &snapshot.ClaimSpec{Requests: requests}
}

func anyDevice() *snapshot.ClaimSpec { return specOf(deviceRequest{Name: "r"}) }

func claiming(refs ...snapshot.ClaimRef) option { return func(p *snapshot.Pod) { p.Claims = refs } }

// given parses "request=device ...", where "nic:6" is a share. It is for the node a.
func given(text string) snapshot.Allocation {
	allocation := snapshot.Allocation{Nodes: snapshot.NodeTerms{{Name: requirement("", snapshot.In, "a")}}}
	for _, word := range strings.Fields(text) {
		request, device, _ := strings.Cut(word, "=")
		device, amount, shared := strings.Cut(device, ":")
		d := snapshot.AllocatedDevice{Request: request, DeviceID: snapshot.DeviceID{Driver: deviceDriver, Pool: "p", Device: device}, Shared: shared}
		if shared {
			d.Consumed = snapshot.Quantities{"bw": snapshot.Quantity(amount[0] - '0')}
		}
		allocation.Devices = append(allocation.Devices, d)
	}
	return allocation
}

func inRack(text string) snapshot.Allocation {
	allocation := given(text)
	allocation.Nodes = snapshot.NodeTerms{{Labels: selector("rack=1")}}
	return allocation
}

func withClaims(p snapshot.Plan, claims ...snapshot.ClaimBinding) snapshot.Plan {
	p.Claims = claims
	return p
}

// ownPlan binds one pod to the node a with a claim of its own.
func ownPlan(spec *snapshot.ClaimSpec, allocation snapshot.Allocation) snapshot.Plan {
	g := copies(1, claiming(snapshot.ClaimRef{Name: "e", Spec: spec}))
	return withClaims(plan(g, "p-0:a"), snapshot.ClaimBinding{Pod: "p-0", Name: "e", Allocation: allocation})
}

func TestCheckAllocation(t *testing.T) {
	gpus := func(count int) *snapshot.ClaimSpec {
		return specOf(deviceRequest{Name: "r", Class: "gpu", Count: count})
	}
	constrained := func(k snapshot.DeviceConstraint) *snapshot.ClaimSpec {
		return &snapshot.ClaimSpec{Requests: gpus(2).Requests, Constraints: []snapshot.DeviceConstraint{k}}
	}
	link := func(amount snapshot.Quantity) *snapshot.ClaimSpec {
		return specOf(deviceRequest{Name: "r", Capacity: snapshot.Quantities{"bw": amount}})
	}
	two, all := specOf(deviceRequest{Name: "r"}, deviceRequest{Name: "s"}), specOf(deviceRequest{Name: "r", Class: "gpu", All: true})
	choice := specOf(deviceRequest{Name: "r", FirstAvailable: []deviceRequest{{Name: "x"}, {Name: "y"}}})
	failing := dra.Func("failing", func(string, *snapshot.Device) (bool, error) { return false, errors.New("oops") })
	for _, c := range []struct {
		spec           *snapshot.ClaimSpec
		held, got, why string
	}{
		{gpus(2), "", "r=g0 r=g2", ""},
		{gpus(2), "", "r=g0", "has 1 devices and asks for 2"},
		{gpus(2), "", "r=g0 r=g0", "is listed twice"},
		{gpus(1), "", "", "has no device"},
		{gpus(1), "", "s=g0", "serves no such request"},
		{gpus(1), "", "r=g9", "is not in a usable pool"},
		{gpus(1), "", "r=half", "is not selected"},
		{gpus(1), "r=g0", "r=g0", "is in use"},
		{gpus(1), "", "r=g0:1", "is not held in the way that was asked"},
		{gpus(1), "", strings.Repeat("r=g0 ", 33), "has more than 32 devices"},
		{specOf(deviceRequest{Name: "r", Class: "gone"}), "", "r=g0", `names the missing class "gone"`},
		{specOf(deviceRequest{Name: "r", Selectors: []snapshot.DeviceSelector{failing}}), "", "r=g0", `the selector func "failing": oops`},
		{anyDevice(), "", "r=sick", "has a taint that is not tolerated"},
		{anyDevice(), "r=half", "r=whole", "would overdraw a counter"},
		{two, "", "r=half s=whole", "would overdraw a counter"},
		{link(3), "r=nic:4", "r=nic:6", ""},
		{link(3), "", "r=nic:3", "is not held in the way that was asked"},
		{link(3), "r=nic:5", "r=nic:6", `has too little of "bw" left`},
		{link(11), "", "r=nic:9", "is not selected"},
		{all, "", "r=g0 r=g1 r=g2", ""},
		{all, "", "r=g0 r=g1", "asks for all devices and has only some"},
		{choice, "", "r/y=g0", ""},
		{choice, "", "r=g0", "serves no such request"},
		{choice, "", "r/x=g0 r/y=g1", "more than one of its entries"},
		{constrained(snapshot.DeviceConstraint{Match: "d.io/numa"}), "", "r=g0 r=g1", ""},
		{constrained(snapshot.DeviceConstraint{Match: "d.io/numa"}), "", "r=g0 r=g2", "break the constraint"},
		{constrained(snapshot.DeviceConstraint{Match: "other.io/numa"}), "", "r=g0 r=g1", "break the constraint"},
		{constrained(snapshot.DeviceConstraint{Distinct: "d.io/numa"}), "", "r=g0 r=g2", ""},
		{constrained(snapshot.DeviceConstraint{Distinct: "d.io/numa"}), "", "r=g0 r=g1", "break the constraint"},
	} {
		t.Run(c.got+" "+c.why, func(t *testing.T) {
			snap, held := deviceCluster(t), given(c.held)
			require.NoError(t, snap.SetClaim(snapshot.Claim{Name: "held", Allocation: &held}))
			requireConflict(t, snap.Verify(ownPlan(c.spec, given(c.got))), c.why)
		})
	}
}

func TestCheckClaims(t *testing.T) {
	snap, fabric, anywhere := deviceCluster(t), inRack("r=fabric"), given("r=g0")
	anywhere.Nodes = nil
	for _, claim := range []snapshot.Claim{
		{Name: "open", Spec: anyDevice()},
		{Name: "leaving", Spec: anyDevice(), Terminating: true},
		{Name: "racked", Allocation: &snapshot.Allocation{Nodes: fabric.Nodes}},
		{Name: "crowded", Allocation: &snapshot.Allocation{}, Pods: strings.Fields(strings.Repeat("other ", snapshot.MaxClaimPods-1))},
	} {
		claim.Namespace = home
		require.NoError(t, snap.SetClaim(claim))
	}
	users := func(claim string) *group { return copies(2, claiming(snapshot.ClaimRef{Name: "e", Claim: claim})) }
	listed := users("crowded")
	listed.Claims = listed.Replicas[0].Template.Claims
	bind := func(allocation snapshot.Allocation) snapshot.ClaimBinding {
		return snapshot.ClaimBinding{Pod: "p-0", Name: "e", Allocation: allocation}
	}
	for _, c := range []struct {
		plan snapshot.Plan
		why  string
	}{
		{withClaims(plan(users("open"), "p-0:a p-1:b"), bind(fabric)), ""},
		{withClaims(plan(users("open"), "p-0:a p-1:c"), bind(fabric)), `the claim "open" cannot be used there`},
		{withClaims(plan(users("open"), "p-0:a p-1:b"), bind(inRack("r=g0"))), `cannot be used from the node "b"`},
		{withClaims(plan(users("open"), "p-0:a"), bind(anywhere)), "cannot be used from all of the allocation's Nodes"},
		{withClaims(plan(users("open"), "p-0:a"), bind(fabric), bind(fabric)), "is allocated twice"},
		{withClaims(plan(users("open"), "p-0:a"), snapshot.ClaimBinding{Pod: "p-0", Name: "other"}), "is unknown"},
		{withClaims(plan(users("open"), "p-0:a"), snapshot.ClaimBinding{Pod: "stranger", Name: "e"}), "is unknown"},
		{withClaims(plan(users("open"), "p-0:a"), snapshot.ClaimBinding{Group: "stranger", Name: "e"}), "is unknown"},
		{plan(users("open"), "p-0:a"), `the claim "open" has no devices`},
		{plan(users("gone"), "p-0:a"), `the claim "gone" is missing`},
		{plan(users("leaving"), "p-0:a"), "is being deleted"},
		{plan(users("racked"), "p-0:a p-1:b"), ""},
		{plan(users("racked"), "p-0:c"), "cannot be used there"},
		{withClaims(plan(users("racked"), "p-0:a"), bind(fabric)), "has devices already"},
		{plan(users("crowded"), "p-0:a"), ""},
		{plan(users("crowded"), "p-0:a p-1:a"), "more than 256 pods"},
		{plan(listed, "p-0:a p-1:a"), ""},
	} {
		t.Run(c.why, func(t *testing.T) { requireConflict(t, snap.Verify(c.plan), c.why) })
	}
}

func TestExtendedResources(t *testing.T) {
	snap, counted := deviceCluster(t), node("b", "rack=1")
	counted.Allocatable[gpu] = 1
	require.NoError(t, snap.SetNode(counted))
	g := copies(2, asking(resources{gpu: 1}))
	served := snapshot.ClaimBinding{Pod: "p-0", Name: snapshot.ExtendedResources, Allocation: given(gpu + "=g0")}
	requireConflict(t, snap.Verify(plan(g, "p-0:a")), "has no devices")
	requireConflict(t, snap.Verify(plan(g, "p-0:b p-1:b")), "0 is free")
	requireConflict(t, snap.Verify(withClaims(plan(g, "p-0:b"), served)), "no pod of the plan uses it")
	require.NoError(t, snap.Apply(withClaims(plan(g, "p-0:a p-1:b"), served)))
	requireConflict(t, snap.Verify(elsewhere(ownPlan(anyDevice(), given("r=g0")))), "is in use")
}

func TestEachPortionIsARequest(t *testing.T) {
	snap := deviceCluster(t)
	divided := func(portions ...int64) snapshot.Plan {
		return plan(copies(1, asking(resources{gpu: 2}), func(p *snapshot.Pod) { p.Portions = map[string][]int64{gpu: portions} }), "p-0:a")
	}
	served := func(devices string) snapshot.ClaimBinding {
		return snapshot.ClaimBinding{Pod: "p-0", Name: snapshot.ExtendedResources, Allocation: given(devices)}
	}
	require.NoError(t, snap.Verify(withClaims(divided(1, 1), served(gpu+"=g0 "+gpu+"#2=g1"))))
	requireConflict(t, snap.Verify(withClaims(divided(1, 1), served(gpu+"=g0 "+gpu+"=g1"))), "has 2 devices and asks for 1")
	require.NoError(t, snap.Verify(divided()), "no container asks for any")
	require.ErrorIs(t, snap.Verify(divided(2, 1)), snapshot.ErrInvalid)
	require.ErrorIs(t, snap.Verify(divided(0)), snapshot.ErrInvalid)
}

// elsewhere moves a plan to another namespace, where its pods are new.
func elsewhere(p snapshot.Plan) snapshot.Plan {
	p.Group.Namespace, p.Group.Replicas[0].Template.Namespace = "other", ""
	return p
}

func TestDeviceClassFor(t *testing.T) {
	snap := new(snapshot.Snapshot)
	serving := func(resource string) string {
		if class, ok := snap.DeviceClassFor(resource); ok {
			return class.Name
		}
		return ""
	}
	assert.Empty(t, serving(gpu))
	for name, created := range map[string]int64{"a": 1, "b": 2, "c": 2} {
		require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: name, Resource: gpu, Created: created}))
	}
	assert.Equal(t, "b", serving(gpu))
	assert.Empty(t, serving(cpu))
	require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: "b"}))
	assert.Equal(t, "c", serving(gpu))
	assert.Equal(t, "b", serving(snapshot.ClassResourcePrefix+"b"))
	assert.True(t, snap.RemoveDeviceClass("c"))
	assert.False(t, snap.RemoveDeviceClass("c"))
	assert.Equal(t, "a", serving(gpu))
}

// ownDevices returns the count of node a's free devices by which nodes are ranked.
func ownDevices(snap *snapshot.Snapshot) int64 {
	slot, _ := ledger.Read(snap).Slot("a")
	return ledger.Read(snap).Resource(ledger.Devices).Free(slot)
}

func TestApplyAndRelease(t *testing.T) {
	snap := deviceCluster(t)
	require.NoError(t, snap.SetClaim(snapshot.Claim{Namespace: home, Name: "common", Spec: anyDevice()}))
	g := copies(2, claiming(snapshot.ClaimRef{Name: "own", Spec: anyDevice()}, snapshot.ClaimRef{Name: "named", Claim: "common"}, snapshot.ClaimRef{Name: "fabric"}))
	g.Claims = claimRefs{{Name: "fabric", Spec: anyDevice()}}
	require.NoError(t, snap.Apply(withClaims(plan(g, "p-0:a"),
		snapshot.ClaimBinding{Pod: "p-0", Name: "own", Allocation: given("r=half")},
		snapshot.ClaimBinding{Pod: "p-0", Name: "named", Allocation: given("r=g0")},
		snapshot.ClaimBinding{Group: "g", Name: "fabric", Allocation: inRack("r=fabric")},
	)))
	require.NoError(t, snap.Apply(withClaims(plan(g, "p-1:a"), snapshot.ClaimBinding{Pod: "p-1", Name: "own", Allocation: given("r=g1")})))
	state := func() (claims []string) {
		for _, name := range []string{"p-0/own", "p-1/own", "common", "group/g/fabric"} {
			if c, ok := snap.Claim(home, name); ok {
				claims = append(claims, fmt.Sprintf("%s %v %t", name, c.Pods, c.Allocation != nil))
			}
		}
		return append(claims, fmt.Sprint(ownDevices(snap)))
	}
	before := snap.Fork()
	assert.Equal(t, []string{"p-0/own [p-0] true", "p-1/own [p-1] true", "common [p-0 p-1] true", "group/g/fabric [p-0 p-1] true", "3"}, state())
	assert.True(t, snap.Release(home, "p-0"))
	assert.Equal(t, []string{"p-1/own [p-1] true", "common [p-1] true", "group/g/fabric [p-1] true", "5"}, state())
	assert.True(t, snap.Release(home, "p-1"))
	assert.Equal(t, []string{"common [] false", "group/g/fabric [] true", "7"}, state())
	assert.EqualValues(t, 3, ownDevices(before))
	assert.Zero(t, snap.Free("a", ledger.Devices))
}

func TestHoldsOutliveTheirDevices(t *testing.T) {
	snap, held := deviceCluster(t), given("r=g0")
	id := held.Devices[0].DeviceID
	device, _ := snap.Device(id)
	for _, name := range []string{"one", "again"} {
		require.NoError(t, snap.SetClaim(snapshot.Claim{Name: name, Allocation: &held}))
	}
	assert.True(t, snap.RemoveSlice("s"))
	assert.False(t, snap.RemoveSlice("s"))
	_, published := snap.Device(id)
	assert.False(t, published)

	require.NoError(t, snap.SetSlice(snapshot.Slice{Name: "s", Driver: deviceDriver, Pool: "elsewhere", Devices: []snapshot.Device{*device}}))
	assert.EqualValues(t, 1, ownDevices(snap))
	require.NoError(t, snap.SetSlice(snapshot.Slice{Name: "s", Driver: deviceDriver, Pool: "p", Devices: []snapshot.Device{*device}}))
	assert.True(t, snap.RemoveClaim("", "one"))
	assert.Zero(t, ownDevices(snap))
	assert.True(t, snap.RemoveClaim("", "again"))
	assert.True(t, snap.RemoveNode("a"))
	require.NoError(t, snap.SetNode(node("a", "")))
	assert.EqualValues(t, 1, ownDevices(snap))
}

func TestNominatedDevices(t *testing.T) {
	snap := deviceCluster(t)
	require.NoError(t, snap.Apply(elsewhere(ownPlan(anyDevice(), given("r=g0")))))
	preempting := ownPlan(specOf(deviceRequest{Name: "r", Count: 2}), given("r=g0 r=g1"))
	preempting.Group.Priority = 5
	requireConflict(t, snap.Verify(preempting), "is in use")
	preempting.Victims = []snapshot.Eviction{{Namespace: "other", Pod: "p-0", Node: "a"}}
	preempting.WaitFor = slices.Clone(preempting.Victims)
	require.NoError(t, snap.Apply(preempting))
	nominee, _ := snap.Pod(home, "p-0")
	assert.Equal(t, given("r=g0 r=g1").Devices, nominee.NominatedDevices)
	_, stored := snap.Claim(home, "p-0/e")
	assert.False(t, stored)

	snap.Release("other", "p-0")
	rival := elsewhere(ownPlan(anyDevice(), given("r=g1")))
	rival.Group.Priority = 5
	requireConflict(t, snap.Verify(rival), "is in use")
	rival.Group.Priority = 6
	requireConflict(t, snap.Verify(rival), "")
	require.NoError(t, snap.Apply(preempting))
	bound, _ := snap.Pod(home, "p-0")
	assert.Empty(t, bound.NominatedDevices)
	assert.EqualValues(t, 5, ownDevices(snap))
}

func TestNomineeOfMissingNodeHoldsNothing(t *testing.T) {
	snap := deviceCluster(t)
	for node, why := range map[string]string{"b": "is in use", "gone": ""} {
		nominee := pod(named("other"), nominated(node, 0))
		nominee.NominatedDevices = given("r=licence").Devices
		require.NoError(t, snap.SetPod(nominee))
		requireConflict(t, snap.Verify(ownPlan(anyDevice(), given("r=licence"))), why)
	}
}

func TestStampCarriesClaims(t *testing.T) {
	template := copies(1, claiming(snapshot.ClaimRef{Name: "fabric"}))
	template.Claims = claimRefs{{Name: "fabric", Spec: anyDevice()}}
	g, err := (&snapshot.Workload{Namespace: home, Templates: []*group{template}}).Stamp("g", "job")
	require.NoError(t, err)
	use := new(snapshot.Snapshot).ClaimOf(home, g, "job-p-0", g.Replicas[0].Template.Claims[0])
	assert.Equal(t, snapshot.ClaimUse{Name: "group/job/fabric", Spec: template.Claims[0].Spec, Shared: true, OfGroup: true}, use)
}

func TestInvalidDevices(t *testing.T) {
	snap, negative := new(snapshot.Snapshot), snapshot.Quantities{"b": -1, "a": -1}
	device := func(d snapshot.Device) error {
		d.Name = "d"
		return snap.SetSlice(snapshot.Slice{Name: "s", Driver: deviceDriver, Pool: "p", Reach: snapshot.Reach{Node: "a"}, Devices: []snapshot.Device{d}})
	}
	request := func(r deviceRequest) error {
		r.Name = "r"
		return specOf(r).Validate()
	}
	constraint := func(k snapshot.DeviceConstraint) error {
		return (&snapshot.ClaimSpec{Constraints: []snapshot.DeviceConstraint{k}}).Validate()
	}
	refs := func(refs ...snapshot.ClaimRef) error { return copies(2, claiming(refs...)).Validate() }
	for field, err := range map[string]error{
		"Driver":                              snap.SetSlice(snapshot.Slice{Name: "s"}),
		"Devices[0].Reach.Node":               device(snapshot.Device{Reach: snapshot.Reach{Node: "b"}}),
		`Devices[0].Counters["s"]["a"]`:       device(snapshot.Device{Counters: map[string]snapshot.Quantities{"s": negative}}),
		`Devices[0].Attributes["k"].Values`:   device(snapshot.Device{Attributes: map[string]snapshot.Attribute{"k": {}}}),
		`Devices[0].Capacity["k"].Valid`:      device(snapshot.Device{Capacity: map[string]snapshot.Capacity{"k": {Valid: []snapshot.Quantity{2, 1}}}}),
		"Resource":                            snap.SetDeviceClass(snapshot.DeviceClass{Name: "c", Resource: cpu}),
		"Spec":                                snap.SetClaim(snapshot.Claim{Name: "c"}),
		"Allocation.Devices[0].DeviceID":      snap.SetClaim(snapshot.Claim{Name: "c", Allocation: &snapshot.Allocation{Devices: make([]snapshot.AllocatedDevice, 1)}}),
		"Requests":                            specOf(make([]deviceRequest, 33)...).Validate(),
		"Constraints":                         (&snapshot.ClaimSpec{Constraints: make([]snapshot.DeviceConstraint, 33)}).Validate(),
		"Requests[1].Name":                    specOf(deviceRequest{Name: "r"}, deviceRequest{Name: "r"}).Validate(),
		"Requests[0].Count":                   request(deviceRequest{All: true, Count: 2}),
		`Requests[0].Capacity["a"]`:           request(deviceRequest{Capacity: negative}),
		"Requests[0].FirstAvailable":          request(deviceRequest{Class: "c", FirstAvailable: []deviceRequest{{Name: "x"}}}),
		"Requests[0].FirstAvailable[0]":       request(deviceRequest{FirstAvailable: []deviceRequest{{Name: "x", AdminAccess: true}}}),
		"Requests[0].Tolerations[0].Operator": request(deviceRequest{Tolerations: []snapshot.Toleration{{Operator: snapshot.GreaterThan}}}),
		"Constraints[0]":                      constraint(snapshot.DeviceConstraint{Match: "numa"}),
		"Constraints[0].Requests[0]":          constraint(snapshot.DeviceConstraint{Match: "d.io/numa", Requests: []string{"r"}}),
		"Claims":                              (&group{Claims: claimRefs{{Name: "e", Claim: "c"}}}).Validate(),
		"Claims[0]":                           refs(snapshot.ClaimRef{Name: "e"}),
		"Claims[0].Name":                      refs(snapshot.ClaimRef{Name: snapshot.ExtendedResources, Claim: "c"}),
		"Claims[0].Spec":                      refs(snapshot.ClaimRef{Name: "e", Claim: "c", Spec: anyDevice()}),
		"Claims[0].Spec.Requests[0].Name":     refs(snapshot.ClaimRef{Name: "e", Spec: specOf(deviceRequest{})}),
		"Allocatable":                         snap.SetNode(snapshot.Node{Name: "a", Allocatable: resources{ledger.Devices: 1}}),
	} {
		var invalid *snapshot.Error
		require.ErrorAs(t, err, &invalid, field)
		assert.Equal(t, snapshot.ErrInvalid, invalid.Code)
		assert.Equal(t, field, invalid.Field)
	}
}
