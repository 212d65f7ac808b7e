package problem_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// An outcome is what a problem says of one pod on the node "a".
type outcome struct {
	failed, gated bool
	obstacle      problem.Rule
	points        int64
}

func (o outcome) fits() bool { return !o.failed && !o.gated && o.obstacle == "" }

// cluster has the nodes "a" and "b", and the given pods on "a".
func cluster(t *testing.T, taints []snapshot.Taint, running ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nil, nil)
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		node := snapshot.Node{Name: name, Labels: map[string]string{"host": name}, Taints: taints, Allocatable: snapshot.Resources{snapshot.Pods: 9}}
		require.NoError(t, snap.SetNode(node))
		require.NoError(t, snap.SetAttachLimits(name, map[string]int{"disk": 1}))
	}
	for _, pod := range running {
		pod.Node = "a"
		require.NoError(t, snap.SetPod(pod))
	}
	return snap
}

func compile(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup) (*problem.Problem, error) {
	t.Helper()
	g, err := problem.Prepare(group)
	require.NoError(t, err)
	return g.Compile(snap, problem.Options{Meter: budget.New(context.Background(), budget.Default)})
}

// try also holds the problem to the plan checker.
func try(t *testing.T, snap *snapshot.Snapshot, c *snapshot.Constraints) (p *problem.Problem, o outcome) {
	t.Helper()
	group := &snapshot.PodGroup{Name: "g", Pods: []snapshot.Pod{{Name: "new", Constraints: c}}}
	p, err := compile(t, snap, group)
	if err != nil {
		return nil, outcome{failed: true}
	}
	o.gated = p.Root == nil
	if slot, _ := p.Table.Slot("a"); !o.gated {
		reason, _ := p.Obstacle(0, slot)
		o.obstacle, o.points = reason.Rule, p.Shapes[0].OwnPoints(slot)+p.Shapes[0].SharedPoints(slot)
	}
	err = snap.Verify(snapshot.Plan{Group: group, Bindings: []snapshot.Binding{{Pod: "new", Node: "a"}}})
	require.Equal(t, o.fits(), err == nil, "the checker says %v of %+v", err, o)
	return p, o
}

// TestEveryConstraint fails for a field of the model that the table of rules or the checker
// ignores, and for a row that hides how its rule depends on other pods.
func TestEveryConstraint(t *testing.T) {
	web := map[string]string{"app": "web"}
	term := snapshot.PodTerm{Selector: snapshot.MatchLabels(web), TopologyKey: "host"}
	on := func(host string) snapshot.NodeTerm {
		return snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"host": host})}
	}
	// Each example takes one field from this, beside a running pod that has the next.
	all := snapshot.Constraints{
		NodeSelector:     map[string]string{"host": "b"},
		NodeAffinity:     snapshot.NodeTerms{on("b")},
		Tolerations:      []snapshot.Toleration{{Operator: snapshot.Exists}},
		Features:         []string{"swap"},
		HostPorts:        []snapshot.HostPort{{Port: 80}},
		Affinity:         []snapshot.PodTerm{term},
		AntiAffinity:     []snapshot.PodTerm{term},
		Spread:           []snapshot.Spread{{Selector: term.Selector, TopologyKey: "host", MaxSkew: 1}},
		VolumeAffinity:   []snapshot.NodeTerms{{on("b")}},
		ExclusiveVolumes: []string{"data"},
		Mounts:           []snapshot.Mount{{Claim: "data", PerPod: true, Driver: "disk"}},
		PreferredNodes:   []snapshot.NodePreference{{Weight: 1, Term: on("a")}},
		PreferredPods:    []snapshot.PodPreference{{Weight: 1, Term: term}},
		Gates:            []string{"quota"},
		Unsupported:      []string{"unknown"},
	}
	running := snapshot.Pod{Name: "old", Labels: web, Constraints: &snapshot.Constraints{
		HostPorts: all.HostPorts, ExclusiveVolumes: all.ExclusiveVolumes, Mounts: all.Mounts,
	}}
	second, unlabelled := snapshot.Pod{Name: "older", Labels: web}, running
	unlabelled.Labels = nil

	for i, field := range reflect.VisibleFields(reflect.TypeOf(all)) {
		if field.Name == "NominatedVolumes" { // it bears on other pods alone
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			c := new(snapshot.Constraints)
			reflect.ValueOf(c).Elem().Field(i).Set(reflect.ValueOf(all).Field(i))
			var taints []snapshot.Taint
			if c.Tolerations != nil {
				taints = []snapshot.Taint{{Key: "reserved", Effect: snapshot.NoSchedule}}
			}
			busy, idle := cluster(t, taints, running, second), cluster(t, taints)
			p, beside := try(t, busy, c)
			_, alone := try(t, idle, c)
			_, without := try(t, busy, nil)
			require.False(t, beside == without && alone == without, "the field needs an example above, and a row in rules.go")

			_, relabelled := try(t, cluster(t, taints, unlabelled), c)
			require.Equal(t, relabelled != beside, len(problem.Selectors(c)) > 0, "a rule that reads labels has selectors")
			related := beside.fits() != alone.fits()
			require.Equal(t, related, problem.Relates(c), "a rule between pods says when a pod has it")
			if beside.failed || beside.gated {
				return
			}
			slot, _ := p.Table.Slot("a")
			evictions := p.Evictions()
			require.Equal(t, related, evictions.Reaches(&running, 0), "a rule between pods has conflicts or counts")
			require.Equal(t, related, !evictions.RoomOnly())
			require.Equal(t, beside.fits() || alone.fits(), p.Shapes[0].Suits(slot))
			if beside.fits() && !alone.fits() {
				require.True(t, evictions.CountedBy(&running, 0) && problem.Ordered(c), "a rule that an eviction can break has counts")
			}
		})
	}
}

// TestEveryPodField fails for a field of a pod of which nobody has said whether it parts shapes.
func TestEveryPodField(t *testing.T) {
	parting := snapshot.Pod{
		Requests: snapshot.Resources{"gpu": 3}, Portions: map[string][]int64{"gpu": {1, 1}}, Draws: snapshot.Resources{"watts": 1},
		Claims:      []snapshot.ClaimRef{{Name: "gpu", Spec: &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "gpu"}}}}},
		Constraints: &snapshot.Constraints{Features: []string{"swap"}}, Charge: &snapshot.Charge{Caps: []string{"team"}},
	}
	unread := []string{ // by any rule, or like Labels only through selectors
		"Namespace", "Name", "UID", "Labels", "Group", "Rank", "Priority", "EvictedWith", "GroupMinCount", "EvictedBelow", "NeverEvicted", "Started", "Ends",
		"Permanent", "Node", "NominatedNode", "NominatedDevices", "Terminating",
	}
	for i, field := range reflect.VisibleFields(reflect.TypeOf(parting)) {
		if slices.Contains(unread, field.Name) {
			continue
		}
		pods := []snapshot.Pod{{Name: "x", Requests: snapshot.Resources{"gpu": 2}}, {Name: "y", Requests: snapshot.Resources{"gpu": 2}}}
		reflect.ValueOf(&pods[1]).Elem().Field(i).Set(reflect.ValueOf(parting).Field(i))
		p, err := compile(t, cluster(t, nil), &snapshot.PodGroup{Name: "g", Pods: pods})
		require.NoError(t, err)
		require.Len(t, p.Shapes, 2, "%s must be in spec, in group_shapes.go, or listed as unread", field.Name)
	}
}
