package gang_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// ofDriver selects a driver's devices. The driver "broken" is an error.
type ofDriver string

func (d ofDriver) String() string { return "driver is " + string(d) }
func (d ofDriver) Selects(driver string, _ *snapshot.Device) (bool, error) {
	if d == "broken" {
		return false, errors.New("no such key")
	}
	return driver == string(d), nil
}

func publish(t *testing.T, snap *snapshot.Snapshot, driver string, reach snapshot.Reach, count int) {
	t.Helper()
	slice := snapshot.Slice{Name: fmt.Sprint(driver, reach), Driver: driver, Pool: fmt.Sprint(reach), Reach: reach}
	for i := range count {
		slice.Devices = append(slice.Devices, snapshot.Device{Name: fmt.Sprint(driver, i)})
	}
	require.NoError(t, snap.SetSlice(slice))
	require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: driver, Selectors: []snapshot.DeviceSelector{ofDriver(driver)}, Resource: driver}))
}

func fromRack(rack string) snapshot.Reach {
	return snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": rack})}}
}

func wanting(class string) *snapshot.ClaimSpec {
	return &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: class, Class: class}}}
}

func claiming(r snapshot.Replicas, refs ...snapshot.ClaimRef) snapshot.Replicas {
	r.Template.Claims = refs
	return r
}

func TestAGroupsClaimTakesItToARackWhereItFits(t *testing.T) {
	snap := cluster(t, "b/r1:1,1 b/r2:8,8 b/r3:8,8,8")
	publish(t, snap, "fabric", fromRack("r1"), 1)
	publish(t, snap, "fabric", fromRack("r3"), 1)
	group := whole("g", anywhere, claiming(replicas("w", 16, 1), snapshot.ClaimRef{Name: "link"}))
	group.Claims = []snapshot.ClaimRef{{Name: "link", Spec: wanting("fabric")}}

	result := decide(t, gang.Scheduled, snap, group, gang.Options{Budget: -1})
	require.Len(t, result.Plan.Claims, 1)
	assert.Equal(t, "g", result.Plan.Claims[0].Group)
	require.NoError(t, snap.Apply(result.Plan))

	group.Replicas[0].Count = 40
	more := decide(t, gang.Scheduled, snap, group, gang.Options{})
	assert.Len(t, more.Plan.Bindings, 8, "later members keep to the rack")
	assert.Empty(t, more.Plan.Claims)
}

func TestAllDevicesAreThoseOfTheUserThatSeesTheFewest(t *testing.T) {
	snap := cluster(t, "b/r1:8,8 b/r2:1")
	publish(t, snap, "fabric", snapshot.Reach{}, 1)
	publish(t, snap, "fabric", fromRack("r1"), 1)
	taken := snapshot.AllocatedDevice{DeviceID: snapshot.DeviceID{Driver: "fabric", Pool: fmt.Sprint(fromRack("r1")), Device: "fabric0"}}
	require.NoError(t, snap.SetClaim(snapshot.Claim{Name: "other", Allocation: &snapshot.Allocation{Devices: []snapshot.AllocatedDevice{taken}}}))
	sharing := func(pods int, gpus int64) *snapshot.PodGroup {
		group := whole("g", anywhere, claiming(replicas("w", pods, gpus), snapshot.ClaimRef{Name: "link"}))
		group.Claims = []snapshot.ClaimRef{{Name: "link", Spec: &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "r", All: true}}}}}
		return group
	}
	// No node of r1 can have all that it sees, but each can join a pod in r2.
	assert.Equal(t, map[string]int{"b/r1": 9, "b/r2": 1}, perRack(placed(t, snap, sharing(10, 1), gang.Options{})))
	refusal := decide(t, gang.Unschedulable, snap, sharing(4, 2), gang.Options{})
	assert.Contains(t, refusal.Explanation.Message, "cannot have all the devices")
}

func TestSubgroupsShareOutTheRacksDevices(t *testing.T) {
	snap, group := cluster(t, racks(8, 4)), &snapshot.PodGroup{Name: "job", MinCount: 6}
	for i := range 8 {
		publish(t, snap, "fabric", fromRack(fmt.Sprint("r", i)), min(i, 1))
		sub := whole(fmt.Sprint("s", i), anywhere, claiming(replicas(fmt.Sprint("s", i), 2, 8), snapshot.ClaimRef{Name: "link"}))
		sub.Claims = []snapshot.ClaimRef{{Name: "link", Spec: wanting("fabric")}}
		group.Subgroups = append(group.Subgroups, sub)
	}
	assert.Len(t, decide(t, gang.Scheduled, snap, group, gang.Options{Budget: 1e6}).Plan.Claims, 7)
}

func TestTheClaimsOfANodeAreSolvedTogether(t *testing.T) {
	snap := cluster(t, "b/r:0")
	publish(t, snap, "big", snapshot.Reach{Node: "b/r/0"}, 1)
	publish(t, snap, "small", snapshot.Reach{Node: "b/r/0"}, 1)
	either := &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "any"}}}
	group := whole("g", anywhere,
		claiming(replicas("a", 1, 0), snapshot.ClaimRef{Name: "d", Spec: either}),
		claiming(replicas("b", 1, 0), snapshot.ClaimRef{Name: "d", Spec: wanting("big")}))
	assert.Len(t, decide(t, gang.Scheduled, snap, group, gang.Options{}).Plan.Claims, 2)

	group.Replicas[1].Count, group.MinCount = 2, 3
	e := decide(t, gang.Unschedulable, snap, group, gang.Options{}).Explanation
	require.Len(t, e.Obstacles, 1)
	assert.Equal(t, gang.RuleDevice, e.Obstacles[0].Rule)
	assert.Contains(t, e.Message, `"big"`)
}

func TestAnExtendedResourceIsRoomOrDevicesByNode(t *testing.T) {
	snap := cluster(t, "b/r:2,0")
	publish(t, snap, "gpu", snapshot.Reach{Node: "b/r/0"}, 8) // not used: the node has the resource itself
	publish(t, snap, "gpu", snapshot.Reach{Node: "b/r/1"}, 3)
	assert.Len(t, decide(t, gang.Scheduled, snap, whole("g", inRack, replicas("w", 5, 1)), gang.Options{}).Plan.Claims, 3)
	decide(t, gang.Unschedulable, snap, whole("g", inRack, replicas("w", 6, 1)), gang.Options{})
}

func TestContainersMayShareADevice(t *testing.T) {
	snap := cluster(t, "b/r:0")
	publish(t, snap, "gpu", snapshot.Reach{Node: "b/r/0"}, 0)
	require.NoError(t, snap.SetSlice(snapshot.Slice{Name: "s", Driver: "gpu", Pool: "s", Devices: []snapshot.Device{{Name: "only", Shareable: true}}}))
	workers := replicas("w", 1, 2)
	decide(t, gang.Unschedulable, snap, whole("g", anywhere, workers), gang.Options{})

	workers.Template.Portions = map[string][]int64{"gpu": {1, 1}}
	only := snapshot.DeviceID{Driver: "gpu", Pool: "s", Device: "only"}
	assert.Equal(t, []snapshot.AllocatedDevice{{Request: "gpu", DeviceID: only, Shared: true}, {Request: "gpu#2", DeviceID: only, Shared: true}},
		decide(t, gang.Scheduled, snap, whole("g", anywhere, workers), gang.Options{}).Plan.Claims[0].Allocation.Devices)
}

func TestAMissingClaimOrClassMeansWaiting(t *testing.T) {
	for want, ref := range map[string]snapshot.ClaimRef{
		`the claim "absent" is missing`:        {Name: "d", Claim: "absent"},
		`the device class "absent" is missing`: {Name: "d", Spec: wanting("absent")},
	} {
		result := decide(t, gang.Waiting, cluster(t, "b/r:8"), whole("g", anywhere, claiming(replicas("w", 1, 1), ref)), gang.Options{})
		assert.Contains(t, result.Explanation.Message, want)
	}
}

func TestPodsWithAClaimEachAreOneShape(t *testing.T) {
	snap, group := cluster(t, "b/r:0,0"), &snapshot.PodGroup{Name: "g", MinCount: 5}
	publish(t, snap, "card", snapshot.Reach{Node: "b/r/0"}, 2)
	for i := range 5 {
		name := fmt.Sprint("p", i)
		require.NoError(t, snap.SetClaim(snapshot.Claim{Name: name, Spec: wanting("card")}))
		group.Pods = append(group.Pods, snapshot.Pod{Name: name, Claims: []snapshot.ClaimRef{{Name: "d", Claim: name}}})
	}
	assert.Equal(t, 3, decide(t, gang.Unschedulable, snap, group, gang.Options{Budget: -1}).Explanation.Alike)
}

func TestOnlyAGroupsClaimServesAnyNumberOfPods(t *testing.T) {
	snap, ref := cluster(t, racks(1, 4)), snapshot.ClaimRef{Name: "link", Claim: "link"}
	publish(t, snap, "fabric", snapshot.Reach{}, 1)
	require.NoError(t, snap.SetClaim(snapshot.Claim{Name: "link", Spec: wanting("fabric")}))
	group := whole("g", anywhere, claiming(replicas("w", 300, 0), ref))
	assert.Equal(t, snapshot.MaxClaimPods, decide(t, gang.Unschedulable, snap, group, gang.Options{}).Explanation.Have)

	group.Claims = []snapshot.ClaimRef{ref}
	decide(t, gang.Scheduled, snap, group, gang.Options{})
}

func TestASelectorsErrorFailsTheGroup(t *testing.T) {
	snap := cluster(t, "b/r:8")
	publish(t, snap, "broken", snapshot.Reach{Node: "b/r/0"}, 1)
	_, err := solve(snap, whole("g", anywhere, claiming(replicas("w", 1, 1), snapshot.ClaimRef{Name: "d", Spec: wanting("broken")})), gang.Options{})
	require.ErrorIs(t, err, snapshot.ErrInvalid)
	require.ErrorContains(t, err, `claim "d" of pod "w-0": request "broken": the selector driver is broken fails`)
}

// oneClaimANode is an allocator with a rule of its own.
type oneClaimANode struct{}

func (oneClaimANode) Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error) {
	used := map[string]bool{}
	for _, d := range demands {
		if used[d.Nodes[0]] {
			return dra.Result{Verdict: dra.Refused}, nil
		}
		used[d.Nodes[0]] = true
	}
	return dra.New(dra.Options{}).Allocate(ctx, snap, demands)
}

func TestAnotherAllocator(t *testing.T) {
	snap := cluster(t, "b/r1:0 b/r2:0")
	publish(t, snap, "card", snapshot.Reach{Node: "b/r1/0"}, 4)
	publish(t, snap, "card", snapshot.Reach{Node: "b/r2/0"}, 4)
	workers := claiming(replicas("w", 2, 0), snapshot.ClaimRef{Name: "d", Spec: wanting("card")})
	assert.Equal(t, map[string]int{"b/r1": 2}, perRack(placed(t, snap, whole("g", anywhere, workers), gang.Options{})))

	options := gang.Options{Allocator: oneClaimANode{}}
	assert.Equal(t, map[string]int{"b/r1": 1, "b/r2": 1}, perRack(placed(t, snap, whole("g", anywhere, workers), options)))
	workers.Count++
	decide(t, gang.Unschedulable, snap, whole("g", anywhere, workers), options)
}
