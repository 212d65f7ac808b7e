package snapshot_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func assertInvalid(t *testing.T, err error, object, field string) {
	t.Helper()
	var e *snapshot.Error
	require.ErrorAs(t, err, &e, field)
	assert.Equal(t, snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Field: field, Detail: e.Detail}, *e)
}

func TestErrorText(t *testing.T) {
	_, err := snapshot.New(nil, pods{pod(named("p"), asking(resources{"c": -3, "a": -1, "b": -2}))})
	require.EqualError(t, err, `pod "home/p": Requests["a"]: -1 is negative`)
	require.ErrorIs(t, err, snapshot.ErrInvalid)
	require.NotErrorIs(t, err, snapshot.ErrConflict)
	require.EqualError(t, snapshot.ErrInvalid, "invalid")
}

func TestInvalidNodes(t *testing.T) {
	for _, c := range []struct {
		nodes         nodes
		object, field string
	}{
		{nodes{{}}, `node ""`, "Name"},
		{nodes{{Name: "a"}, {Name: "b"}, {Name: "a"}}, `node "a"`, "Name"},
		{nodes{{Name: "a", Allocatable: resources{cpu: -1}}}, `node "a"`, `Allocatable["cpu"]`},
		{nodes{{Name: "a", Taints: []snapshot.Taint{{Effect: snapshot.NoExecute}, {}}}}, `node "a"`, "Taints[1].Effect"},
	} {
		_, err := snapshot.New(c.nodes, nil)
		assertInvalid(t, err, c.object, c.field)
	}
}

func TestPodNamesAreUniqueInANamespace(t *testing.T) {
	_, err := snapshot.New(nil, pods{pod(named("p"), in("away")), pod(named("p")), pod(named("p"))})
	assertInvalid(t, err, `pod "home/p"`, "Name")
	assertInvalid(t, new(snapshot.Snapshot).SetPod(pod()), `pod "home/"`, "Name")
}

func TestInvalidPods(t *testing.T) {
	bad := requirement("k", "Like")
	affinity := func(term snapshot.NodeTerm) option { return with(rules{NodeAffinity: snapshot.NodeTerms{term}}) }
	spread := func(change func(*snapshot.Spread)) option { return spreading(overZones(change)...) }
	for _, c := range []struct {
		field string
		flaw  option
	}{
		{"Rank", ranked(-1)},
		{"Rank", ranked(1 << 30)},
		{`Requests["pods"]`, asking(resources{snapshot.Pods: 1})},
		{`Requests["cpu"]`, cpus(-1)},
		{`Draws["watts"]`, drawing(resources{"watts": -1})},
		{"Constraints.NodeAffinity[0].Name[0].Operator", affinity(snapshot.NodeTerm{Name: bad})},
		{"Constraints.NodeAffinity[0].Labels[0].Values", affinity(snapshot.NodeTerm{Labels: requirement("k", snapshot.Exists, "v")})},
		{"Constraints.NodeAffinity[0].Labels[0].Values", affinity(snapshot.NodeTerm{Labels: requirement("k", snapshot.LessThan)})},
		{"Constraints.Tolerations[0].Operator", with(rules{Tolerations: []snapshot.Toleration{{Operator: snapshot.In}}})},
		{"Constraints.Tolerations[0].Effect", with(rules{Tolerations: []snapshot.Toleration{{Effect: "Never"}}})},
		{"Constraints.HostPorts[0].Port", listening(0, "", "")},
		{"Constraints.Affinity[1].TopologyKey", near(term("", "zone"), term("", ""))},
		{"Constraints.AntiAffinity[0].Selector[0].Operator", apart(snapshot.PodTerm{TopologyKey: "zone", Selector: bad})},
		{"Constraints.AntiAffinity[0].NamespaceSelector[0].Operator", apart(snapshot.PodTerm{TopologyKey: "zone", NamespaceSelector: bad})},
		{"Constraints.Spread[0].TopologyKey", spreading(over(""))},
		{"Constraints.Spread[0].MaxSkew", spread(func(s *snapshot.Spread) { s.MaxSkew = 0 })},
		{"Constraints.Spread[0].MinDomains", spread(func(s *snapshot.Spread) { s.MinDomains = -1 })},
		{"Constraints.Spread[0].Selector[0].Operator", spread(func(s *snapshot.Spread) { s.Selector = bad })},
		{"Constraints.VolumeAffinity[1][0].Labels[0].Operator", with(rules{VolumeAffinity: []snapshot.NodeTerms{nil, {{Labels: bad}}}})},
		{"Constraints.PreferredNodes[0].Term.Labels[0].Operator", with(rules{PreferredNodes: []snapshot.NodePreference{{Term: snapshot.NodeTerm{Labels: bad}}}})},
		{"Constraints.PreferredPods[0].Term.TopologyKey", with(rules{PreferredPods: []snapshot.PodPreference{{}}})},
	} {
		snap := build(t, blocks(), pods{pod(named("p"), on("a"), cpus(1))})
		before := describe(snap)
		assertInvalid(t, snap.SetPod(pod(named("p"), c.flaw)), `pod "home/p"`, c.field)
		assert.Equal(t, before, describe(snap), "a rejected pod replaces nothing")
		assertInvalid(t, copies(1, c.flaw).Validate(), `pod "home/p-0"`, c.field)
	}
}

func TestInvalidLimits(t *testing.T) {
	rack := []string{"rack"}
	for _, c := range []struct {
		field string
		limit snapshot.Limit
	}{
		{"Keys", snapshot.Limit{Resource: cpu}},
		{"Keys", snapshot.Limit{Keys: []string{""}, Resource: cpu}},
		{"Values", snapshot.Limit{Keys: rack, Values: []string{"1", "2"}, Resource: cpu}},
		{"Resource", snapshot.Limit{Keys: rack}},
		{"Max", snapshot.Limit{Keys: rack, Resource: cpu, Max: -1}},
	} {
		assertInvalid(t, new(snapshot.Snapshot).SetLimit("cap", c.limit), `limit "cap"`, c.field)
	}
}

// chain returns groups "1" to depth, each the only subgroup of the one before.
func chain(depth int) *group {
	g := &group{Name: strconv.Itoa(depth)}
	for depth--; depth > 0; depth-- {
		g = &group{Name: strconv.Itoa(depth), Subgroups: []*group{g}}
	}
	return g
}

func TestInvalidTrees(t *testing.T) {
	p := snapshot.Pod{Name: "p"}
	many := snapshot.Replicas{Template: p, Count: math.MaxInt}
	cycle := &group{Name: "g"}
	cycle.Subgroups = []*group{cycle}
	byRack := snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 1}}}
	for _, c := range []struct {
		object, field string
		group         *group
	}{
		{"group", "", nil},
		{`group "g"`, "MinCount", &group{Name: "g", MinCount: -1}},
		{`group ""`, "Name", &group{Name: "g", Subgroups: []*group{{}}}},
		{`group "g"`, "Name", cycle},
		{`group "17"`, "Subgroups", chain(snapshot.MaxGroupDepth + 1)},
		{`group "s"`, "Namespace", &group{Subgroups: []*group{{Namespace: "away", Name: "s"}}}},
		{`group "g"`, "Subgroups", &group{Name: "g", Subgroups: []*group{nil}}},
		{`group "g"`, "Subgroups", &group{Name: "g", Subgroups: []*group{{Name: "s"}}, Pods: pods{p}}},
		{`group "g"`, "Topology.Segments", &group{Name: "g", Subgroups: []*group{{Name: "s"}}, Topology: byRack}},
		{`group "g"`, "Replicas[0].Count", &group{Name: "g", Replicas: []snapshot.Replicas{{Template: p, Count: -1}}}},
		{`group "g"`, "Replicas[0].Template.Name", &group{Name: "g", Replicas: []snapshot.Replicas{{Count: 1}}}},
		{`group "g"`, "", &group{Name: "g", Replicas: []snapshot.Replicas{many, many, many}}},
		{`group "g"`, "", &group{Name: "g", Pods: pods{p}, Replicas: []snapshot.Replicas{{Template: p, Count: snapshot.MaxGroupPods}}}},
		{`pod "p"`, "Rank", &group{Pods: pods{p}, Topology: byRack}},
		{`pod "p"`, "Name", &group{Subgroups: []*group{{Name: "s", Pods: pods{p}}, {Name: "t", Pods: pods{p}}}}},
		{`pod "p-1"`, "Name", &group{Pods: pods{{Name: "p-1"}}, Replicas: []snapshot.Replicas{{Template: p, Count: 2}}}},
		{`pod "p"`, "Namespace", &group{Pods: pods{{Namespace: "away", Name: "p"}}}},
		{`pod "p"`, "Group", &group{Name: "g", Pods: pods{{Name: "p", Group: "other"}}}},
	} {
		assertInvalid(t, c.group.Validate(), c.object, c.field)
	}
	assert.NoError(t, chain(snapshot.MaxGroupDepth).Validate())
}

func TestInvalidTopologies(t *testing.T) {
	const tooMany = snapshot.MaxGroupDepth + 1
	var levels []string
	for i := range tooMany {
		levels = append(levels, strconv.Itoa(i))
	}
	for _, c := range []struct {
		field    string
		topology snapshot.Topology
	}{
		{"Levels", snapshot.Topology{Levels: levels}},
		{"Levels", snapshot.Topology{Levels: []string{"rack", "rack"}}},
		{"Levels", snapshot.Topology{Levels: []string{""}}},
		{"Balanced", snapshot.Topology{Balanced: true}},
		{"Segments", snapshot.Topology{Segments: slices.Repeat([]snapshot.Segment{{Key: "rack", Size: 1}}, tooMany)}},
		{"Segments[0].Key", snapshot.Topology{Segments: []snapshot.Segment{{Size: 1}}}},
		{"Segments[0].Size", snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack"}}}},
		{"Segments[1].Size", snapshot.Topology{Segments: []snapshot.Segment{{Key: "block", Size: 6}, {Key: "rack", Size: 4}}}},
	} {
		assertInvalid(t, (&group{Name: "g", Topology: c.topology}).Validate(), `group "g"`, "Topology."+c.field)
	}
}
