package snapshot_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func TestCheckBindings(t *testing.T) {
	const notPending, held = "not a pending member", "gated or being deleted"
	plain := pair(pod(), pod())
	runGroupCases(t, []groupCase{
		{"an unknown pod", nil, plain, "z:a", notPending},
		{"a pod twice", nil, plain, "x:a x:b", notPending},
		{"a pod listed as bound", nil, pair(pod(on("a")), pod()), "x:a", notPending},
		{"a pod bound since", pods{pod(named("x"), on("a"))}, plain, "x:a", notPending},
		{"a pod pending in the snapshot", pods{pod(named("x"))}, plain, "x:a", ""},
		{"an unknown node", nil, plain, "x:z", "no such node"},
		{"a node known only from its pods", pods{pod(on("z"))}, plain, "x:z", "no such node"},
		{"a gated pod", nil, pair(pod(with(rules{Gates: []string{"quota"}})), pod()), "x:a", held},
		{"beside a gated pod", nil, pair(pod(with(rules{Gates: []string{"quota"}})), pod()), "y:a", ""},
		{"a terminating pod", nil, pair(pod(terminating), pod()), "x:a", held},
		{"a pod deleted since", pods{pod(named("x"), terminating)}, plain, "x:a", held},
	})
}

func TestCheckUIDs(t *testing.T) {
	for name, c := range map[string]struct{ bindingPod, bindingNode, listed, known, why string }{
		"all agree":                  {"p1", "n1", "p1", "p1", ""},
		"none in the binding":        {"", "", "p1", "p1", ""},
		"none on the pod":            {"p1", "n1", "", "", ""},
		"another node":               {"p1", "n0", "p1", "p1", "the node was replaced"},
		"another pod in the group":   {"p1", "n1", "p2", "p1", "the pod was replaced"},
		"another pod in the cluster": {"p1", "n1", "p1", "p2", "the pod was replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			machine := node("a", "")
			machine.UID = "n1"
			snap := build(t, nodes{machine}, pods{{Namespace: home, Name: "x", UID: c.known}})
			requireConflict(t, snap.Verify(snapshot.Plan{
				Group:    pair(snapshot.Pod{UID: c.listed}, pod()),
				Bindings: []snapshot.Binding{{Pod: "x", PodUID: c.bindingPod, Node: "a", NodeUID: c.bindingNode}},
			}), c.why)
		})
	}
}

func TestCheckRejectsAMalformedGroup(t *testing.T) {
	snap := build(t, blocks(), nil)
	require.ErrorIs(t, snap.Verify(plan(nil, "x:a")), snapshot.ErrInvalid)
	require.ErrorIs(t, snap.Verify(plan(copies(1, cpus(-1)), "p-0:a")), snapshot.ErrInvalid)
}

func TestApplyBindsMembersOfTheirOwnSubgroup(t *testing.T) {
	snap := build(t, blocks(), pods{pod(named("x"), cpus(4), nominated("b", 9))})
	listed := snapshot.Pod{Name: "x", NominatedNode: "b", Requests: resources{cpu: 4}}
	root := &group{Namespace: home, Name: "root", Priority: 7, Subgroups: []*group{{Name: "leaf", Pods: pods{listed}}}}

	require.NoError(t, snap.Apply(plan(root, "x:a")))

	want := &snapshot.Pod{Namespace: home, Name: "x", Group: "leaf", Priority: 7, Requests: resources{cpu: 4}, Node: "a"}
	assert.Equal(t, []*snapshot.Pod{want}, slices.Collect(snap.Members(home, "leaf")))
	assert.Equal(t, "b c d e f", fitting(t, snap, pod(cpus(1))), "the pod takes room on a and no longer holds b")
	assert.Equal(t, listed, root.Subgroups[0].Pods[0], "the group is not written")
	requireConflict(t, snap.Apply(plan(root, "x:b")), "not a pending member")
}

func TestOnlyAnAcceptedApplyWrites(t *testing.T) {
	snap := build(t, blocks(), pods{pod(on("c"), cpus(2))})
	g := copies(3, cpus(3))
	g.MinCount = 3
	before := describe(snap)

	requireConflict(t, snap.Apply(plan(g, "p-0:a p-1:b p-2:c")), `"cpu"`)
	requireConflict(t, snap.Apply(plan(g, "p-0:a p-1:b")), "MinCount")
	require.NoError(t, snap.Verify(plan(g, "p-0:a p-1:b p-2:d")))
	assert.Equal(t, before, describe(snap))

	require.NoError(t, snap.Apply(plan(g, "p-0:a p-1:b p-2:d")))
	for member := range snap.Fork().Members(home, "g") {
		assert.EqualValues(t, 1, snap.Free(member.Node, cpu))
		assert.True(t, snap.RemovePod(home, member.Name))
	}
	assert.Equal(t, before, describe(snap), "removing the pods undoes the plan")
}
