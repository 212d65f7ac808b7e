package preempt_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// withCards gives n0 a card for each claim, which holds it.
func withCards(t *testing.T, snap *snapshot.Snapshot, claims ...snapshot.Claim) *snapshot.Snapshot {
	t.Helper()
	slice := snapshot.Slice{Name: "cards", Driver: "cards", Pool: "n0", Reach: snapshot.Reach{Node: "n0"}}
	for i, claim := range claims {
		claim.Name = fmt.Sprint("card-", i)
		id := snapshot.DeviceID{Driver: "cards", Pool: "n0", Device: claim.Name}
		claim.Allocation = &snapshot.Allocation{Devices: []snapshot.AllocatedDevice{{DeviceID: id}}}
		require.NoError(t, snap.SetClaim(claim))
		slice.Devices = append(slice.Devices, snapshot.Device{Name: claim.Name})
	}
	require.NoError(t, snap.SetSlice(slice))
	return snap
}

func wantingCards(name string, cards int) *snapshot.PodGroup {
	group, spec := urgent(name, 1, 0), &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "card", Count: cards}}}
	group.Replicas[0].Template.Claims = []snapshot.ClaimRef{{Name: "cards", Spec: spec}}
	return group
}

func TestEvictionsFreeDevices(t *testing.T) {
	snap := withCards(t, cluster(t, 1, running("a", "n0", 0, 0), running("b", "n0", 0, 0), running("c", "n0", 0, 0), running("d", "n0", 0, 0)),
		snapshot.Claim{Pods: []string{"a", "b"}}, snapshot.Claim{Pods: []string{"c"}}, snapshot.Claim{Pods: []string{"d"}, Kept: true})
	assert.Equal(t, []string{"c"}, names(scheduled(t, snap, wantingCards("g", 1), preempt.Options{}).Plan.Victims))
	assert.Equal(t, []string{"a", "b", "c"}, names(scheduled(t, snap, wantingCards("g", 2), preempt.Options{}).Plan.Victims))
	refused(t, snap, wantingCards("g", 3), preempt.Options{})
}

func TestFreedDevicesAreReserved(t *testing.T) {
	snap := withCards(t, cluster(t, 1, running("a", "n0", 0, 0), running("b", "n0", 0, 1)), snapshot.Claim{Pods: []string{"a"}}, snapshot.Claim{Pods: []string{"b"}})
	first := scheduled(t, snap, wantingCards("g", 1), preempt.Options{})
	require.NoError(t, snap.Apply(first.Plan))
	assert.Equal(t, []string{"b"}, names(scheduled(t, snap, wantingCards("peer", 1), preempt.Options{}).Plan.WaitFor))

	again := scheduled(t, snap, wantingCards("g", 1), preempt.Options{})
	assert.Empty(t, again.Plan.Victims)
	assert.Equal(t, first.Plan.Claims, again.Plan.Claims)
}

func TestAPodThatKeepsTheGroupsClaimStays(t *testing.T) {
	snap := withCards(t, cluster(t, 1, running("a", "n0", 4, 0), running("b", "n0", 4, 1)), snapshot.Claim{Pods: []string{"a"}})
	group := urgent("g", 1, 4)
	group.Replicas[0].Template.Claims = []snapshot.ClaimRef{{Name: "cards", Claim: "card-0"}}
	assert.Equal(t, []string{"b"}, names(scheduled(t, snap, group, preempt.Options{}).Plan.Victims))
}

func TestAFarDeviceIsFreedFromAnotherNode(t *testing.T) {
	snap := cluster(t, 2, running("holder", "n1", 0, 0), running("fixed", "n1", 8, 500))
	require.NoError(t, snap.SetSlice(snapshot.Slice{Name: "fabric", Driver: "fabric", Pool: "all", Devices: []snapshot.Device{{Name: "port"}}}))
	port := snapshot.AllocatedDevice{DeviceID: snapshot.DeviceID{Driver: "fabric", Pool: "all", Device: "port"}}
	require.NoError(t, snap.SetClaim(snapshot.Claim{
		Name: "port", Pods: []string{"holder"}, Allocation: &snapshot.Allocation{Devices: []snapshot.AllocatedDevice{port}},
	}))
	group := wantingCards("g", 1)
	group.Replicas[0].Template.Requests["gpu"] = 8
	assert.Equal(t, []string{"holder"}, names(scheduled(t, snap, group, preempt.Options{}).Plan.Victims))
}
