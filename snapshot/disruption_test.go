package snapshot_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

// contested returns a node with no room, and a plan that evicts a unit of two for it.
func contested(t *testing.T) (*snapshot.Snapshot, snapshot.Plan) {
	t.Helper()
	slot, labels := snapshot.Resources{"slot": 1}, map[string]string{"app": "batch"}
	snap, err := snapshot.New([]snapshot.Node{{Name: "n", Allocatable: snapshot.Resources{"slot": 1, snapshot.Pods: 9}}}, []snapshot.Pod{
		{Name: "a", UID: "1", Node: "n", Labels: labels, Requests: slot, Group: "batch", EvictedWith: "batch"},
		{Name: "b", Node: "n", Labels: labels, Group: "batch", EvictedWith: "batch"},
	})
	require.NoError(t, err)
	victims := []snapshot.Eviction{{Pod: "a", UID: "1", Node: "n"}, {Pod: "b", Node: "n"}}
	group := &snapshot.PodGroup{Name: "g", MinCount: 1, Priority: 1, EvictedWhole: true, Pods: []snapshot.Pod{{Name: "p", Requests: slot}}}
	return snap, snapshot.Plan{Group: group, Bindings: []snapshot.Binding{{Pod: "p", Node: "n"}}, Victims: victims, WaitFor: slices.Clone(victims)}
}

func TestCheckRefusesWrongEvictions(t *testing.T) {
	for want, spoil := range map[string]func(*snapshot.Plan){
		"neither a victim nor terminating": func(p *snapshot.Plan) { p.Victims = nil },
		"does not wait for it":             func(p *snapshot.Plan) { p.WaitFor = nil },
		`"b" must go with it`:              func(p *snapshot.Plan) { p.Victims, p.WaitFor = p.Victims[:1], p.WaitFor[:1] },
		"binds no pod":                     func(p *snapshot.Plan) { p.Bindings = nil },
		"never preempts":                   func(p *snapshot.Plan) { p.Group.NeverPreempts = true },
		"priority 0 is not below 0":        func(p *snapshot.Plan) { p.Group.Priority = 0 },
		"member of the group":              func(p *snapshot.Plan) { p.Group.Name = "batch" },
		`"a" must go with it`:              func(p *snapshot.Plan) { p.Victims[0].UID, p.WaitFor[0].UID = "0", "0" },
	} {
		snap, plan := contested(t)
		require.NoError(t, snap.Verify(plan))
		spoil(&plan)
		err := snap.Apply(plan)
		require.ErrorIs(t, err, snapshot.ErrConflict, want)
		require.ErrorContains(t, err, want)
		a, _ := snap.Pod("", "a")
		assert.False(t, a.Terminating)
	}
}

func TestApplyReservesAndThenBinds(t *testing.T) {
	snap, plan := contested(t)
	budget := snapshot.DisruptionBudget{Name: "batch", Selector: snapshot.MatchLabels(map[string]string{"app": "batch"}), Allowed: 3}
	require.NoError(t, snap.SetDisruptionBudget(budget))
	before := snap.Fork()
	for range 2 { // the second time changes nothing
		require.NoError(t, snap.Apply(plan))
		a, _ := snap.Pod("", "a")
		p, _ := snap.Pod("", "p")
		assert.True(t, a.Terminating)
		assert.Equal(t, [2]string{"", "n"}, [2]string{p.Node, p.NominatedNode})
		assert.Equal(t, 1, slices.Collect(snap.DisruptionBudgets(""))[0].Allowed)
	}
	assert.Equal(t, 3, slices.Collect(before.DisruptionBudgets(""))[0].Allowed)

	snap.Release("", "a")
	snap.Release("", "b")
	require.NoError(t, snap.Apply(plan))
	p, _ := snap.Pod("", "p")
	assert.Equal(t, []any{"n", "", "g", 1}, []any{p.Node, p.NominatedNode, p.EvictedWith, p.GroupMinCount})
}

func TestBudgets(t *testing.T) {
	pod := &snapshot.Pod{Namespace: "x", Name: "p", Labels: map[string]string{"app": "a"}}
	notB := snapshot.Selector{{Key: "app", Operator: snapshot.NotIn, Values: []string{"b"}}}
	assert.True(t, (&snapshot.DisruptionBudget{Namespace: "x", Selector: notB}).Covers(pod))
	assert.False(t, (&snapshot.DisruptionBudget{Namespace: "y", Selector: notB}).Covers(pod))
	assert.False(t, (&snapshot.DisruptionBudget{Namespace: "x"}).Covers(pod))
	assert.False(t, (&snapshot.DisruptionBudget{Namespace: "x", Selector: notB, Disrupted: []string{"p"}}).Covers(pod))
	assert.False(t, (&snapshot.DisruptionBudget{Selector: notB}).Covers(&snapshot.Pod{Name: "unlabelled"}))

	snap := new(snapshot.Snapshot)
	require.ErrorIs(t, snap.SetDisruptionBudget(snapshot.DisruptionBudget{Name: "b", Allowed: -1}), snapshot.ErrInvalid)
	require.NoError(t, snap.SetDisruptionBudget(snapshot.DisruptionBudget{Namespace: "x", Name: "b"}))
	assert.Empty(t, slices.Collect(snap.DisruptionBudgets("")))
	assert.True(t, snap.RemoveDisruptionBudget("x", "b"))
	assert.False(t, snap.RemoveDisruptionBudget("x", "b"))
}
