package muster_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// hosts returns nodes n0, n1, … that take four pods each.
func hosts(t *testing.T, count int, pods ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	nodes := make([]snapshot.Node, count)
	for i := range nodes {
		name := fmt.Sprint("n", i)
		nodes[i] = snapshot.Node{Name: name, Labels: map[string]string{"host": name}, Allocatable: snapshot.Resources{snapshot.Pods: 4}}
	}
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	return snap
}

func mounting(name string, count int, mount snapshot.Mount) *snapshot.PodGroup {
	template := snapshot.Pod{Name: name, Constraints: &snapshot.Constraints{Mounts: []snapshot.Mount{mount}}}
	return &snapshot.PodGroup{Name: name, MinCount: count, Priority: 5, Replicas: []snapshot.Replicas{{Template: template, Count: count}}}
}

func localClaim() snapshot.Mount {
	return snapshot.Mount{Claim: "data", PerPod: true, Request: &snapshot.VolumeRequest{Class: "local", Size: 1}}
}

func verdictOf(t *testing.T, want muster.Verdict, snap *snapshot.Snapshot, group *snapshot.PodGroup, enforced ...string) muster.Result {
	t.Helper()
	result, err := muster.New(muster.Options{Gang: gang.Options{Enforced: enforced}}).Schedule(context.Background(), snap, group)
	require.NoError(t, err)
	require.Equal(t, want, result.Verdict, result.Explanation.Message)
	require.NoError(t, snap.Verify(result.Plan))
	return result
}

func TestAVolumeIsGivenOutOnce(t *testing.T) {
	snap := hosts(t, 2)
	for name, size := range map[string]int64{"large": 9, "small": 2} {
		require.NoError(t, snap.SetVolume(snapshot.Volume{Name: name, Class: "local", Size: size}))
	}
	first := verdictOf(t, muster.Scheduled, snap, mounting("a", 1, localClaim())).Plan
	rival := verdictOf(t, muster.Scheduled, snap, mounting("b", 1, localClaim())).Plan
	assert.Equal(t, []snapshot.VolumeBinding{{Claim: "a-0-data", Volume: "small"}}, first.Volumes)

	require.NoError(t, snap.Apply(first))
	require.ErrorContains(t, snap.Apply(rival), `the volume claim "b-0-data" is given the volume "small", which is taken`)
	refusal := verdictOf(t, muster.Unschedulable, snap, mounting("b", 2, localClaim())).Explanation
	assert.Equal(t, []gang.Obstacle{{Rule: gang.RuleVolumeClaim, Subject: "b-1-data", Nodes: 2}}, refusal.Obstacles)

	snap.Release("", "a-0")
	assert.Equal(t, first.Volumes, verdictOf(t, muster.Scheduled, snap, mounting("a", 1, localClaim())).Plan.Volumes, "a claim keeps its volume")
}

func TestOneVolumeTooFewIsProvedWithoutTryingEachNode(t *testing.T) {
	snap := hosts(t, 300)
	for i := range 99 {
		require.NoError(t, snap.SetVolume(snapshot.Volume{Name: fmt.Sprint("v", i), Class: "local", Size: 1}))
	}
	result := verdictOf(t, muster.Unschedulable, snap, mounting("a", 100, localClaim()))
	assert.Less(t, result.Work.Steps, int64(100_000))
}

func TestRulesOfVolumesThatTheCallerEnforces(t *testing.T) {
	snap, mount := hosts(t, 1), localClaim()
	mount.Driver = "disk"
	require.NoError(t, snap.SetAttachLimits("n0", map[string]int{"disk": 1}))
	group := mounting("a", 2, mount)

	refusal := verdictOf(t, muster.Unschedulable, snap, group, snapshot.VolumeProvisioning)
	assert.Contains(t, refusal.Explanation.Message, "the attach limit of disk")
	verdictOf(t, muster.Unschedulable, snap, group, snapshot.VolumeAttachLimits)
	result := verdictOf(t, muster.Scheduled, snap, group, snapshot.VolumeProvisioning, snapshot.VolumeAttachLimits)
	assert.Equal(t, []string{snapshot.VolumeAttachLimits, snapshot.VolumeProvisioning}, result.Enforced)
	assert.Empty(t, result.Plan.Volumes)

	result.Plan.Enforced = nil
	require.ErrorIs(t, snap.Verify(result.Plan), snapshot.ErrConflict)
}

func TestEvictingTheLastUserFreesAPlace(t *testing.T) {
	user := func(name, node, handle string, priority int32) snapshot.Pod {
		return snapshot.Pod{Name: name, Node: node, Priority: priority, Constraints: &snapshot.Constraints{Mounts: []snapshot.Mount{{Driver: "disk", Handle: handle}}}}
	}
	snap := hosts(t, 2, user("x", "n0", "h0", 0), user("y", "n0", "h0", 0), user("z", "n1", "h1", 1))
	for _, node := range []string{"n0", "n1"} {
		require.NoError(t, snap.SetAttachLimits(node, map[string]int{"disk": 1}))
	}
	require.NoError(t, snap.SetAttachment(snapshot.Attachment{Name: "a", Node: "n0", VolumeID: snapshot.VolumeID{Driver: "disk", Handle: "h0"}}))
	require.NoError(t, snap.SetVolume(snapshot.Volume{Name: "v", Class: "local", Size: 1}))
	mount := localClaim()
	mount.Driver = "disk"
	group := mounting("a", 1, mount)

	plan := verdictOf(t, muster.Scheduled, snap, group).Plan
	assert.Equal(t, []snapshot.Eviction{{Pod: "x", Node: "n0"}, {Pod: "y", Node: "n0"}}, plan.Victims)
	require.NoError(t, snap.Apply(plan))
	verdictOf(t, muster.Unschedulable, snap, mounting("b", 1, localClaim())) // the nomination holds the volume

	snap.RemovePod("", "x")
	snap.RemovePod("", "y")
	assert.Contains(t, verdictOf(t, muster.Undecided, snap, group).Explanation.Message, "detached")
	snap.RemoveAttachment("a")
	assert.Empty(t, verdictOf(t, muster.Scheduled, snap, group).Plan.Victims)
}
