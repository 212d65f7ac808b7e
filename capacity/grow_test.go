package capacity_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

// brief is enough for these cases, and keeps those that cannot be proved short.
var brief = capacity.Options{Budget: 5e6}

func groups(all ...*snapshot.PodGroup) []*snapshot.PodGroup { return all }

func offers(all ...capacity.Offer) []capacity.Offer { return all }

func verdicts(result capacity.Result) (all []gang.Verdict) {
	for _, o := range result.Groups {
		all = append(all, o.Verdict)
	}
	return all
}

func TestNothingIsNeededForNoGroups(t *testing.T) {
	assert.Equal(t, capacity.Result{Verdict: gang.Scheduled, Least: true, Groups: []capacity.Outcome{}}, grow(t, nil, nil, nil, brief))
}

func TestFreeRoomIsUsedEvenIfTheNewNodeHasEnough(t *testing.T) {
	result := grow(t, cluster(t, node("n1", 2)), groups(gangOf(pod("a", 1), 3)), offers(offer("large", 1, 64)), brief)
	assert.Equal(t, "3 pods, 1 of them on new nodes", result.Groups[0].Explanation.Message)
}

func TestAFreeOfferIsNotOverbought(t *testing.T) {
	result := grow(t, cluster(t, node("n1", 4)), lone(pod("a", 2), 10), offers(offer("free", 0, 8)), brief)
	assert.Equal(t, map[string]int{"free": 2}, added(result))
	assert.True(t, result.Least)
}

func TestPricesAreDecimals(t *testing.T) {
	for price, want := range map[float64]float64{0.1: 0.3, 7e-9: 21e-9, 4e15: 12e15, 1.0 / 3: 0.999999999999} {
		result := grow(t, nil, lone(pod("a", 1), 3), offers(offer("o", price, 1)), brief)
		assert.Equal(t, [2]float64{want, want}, [2]float64{result.Price, result.LowerBound})
	}
}

func TestOnlyTheQuorumIsPaidFor(t *testing.T) {
	elastic := gangOf(pod("a", 2), 9)
	elastic.MinCount = 5
	result := grow(t, nil, groups(elastic), offers(offer("o", 1, 8)), brief)
	assert.Equal(t, map[string]int{"o": 2}, added(result))
	assert.Len(t, result.Groups[0].Plan.Bindings, 8, "the others take what room is left")

	elastic.MinCount = 0
	result = grow(t, nil, groups(elastic), offers(offer("o", 1, 8)), brief)
	assert.Equal(t, map[string]int{"o": 3}, added(result), "without a minimum it needs them all")

	basic := &snapshot.PodGroup{Name: "all", Subgroups: groups(gangOf(pod("a", 8), 1), gangOf(pod("b", 8), 2))}
	assert.Equal(t, map[string]int{"o": 3}, added(grow(t, nil, groups(basic), offers(offer("o", 1, 8)), brief)))
}

func TestNominationsOfTheGroupsHoldNoRoom(t *testing.T) {
	snap, nominee := cluster(t, node("n1", 4)), pod("late", 4)
	nominee.NominatedNode = "n1"
	require.NoError(t, snap.SetPod(nominee))
	all := groups(gangOf(pod("a", 1), 4), &snapshot.PodGroup{Pods: []snapshot.Pod{nominee}})
	assert.Equal(t, map[string]int{"o": 1}, added(grow(t, snap, all, offers(offer("o", 1, 4)), brief)))
	assert.Equal(t, map[string]int{"o": 1}, added(grow(t, snap, all[:1], offers(offer("o", 1, 4)), brief)), "that of another pod does")
}

func TestSpreadServicesShareLargeNodesInEachZone(t *testing.T) {
	var all []*snapshot.PodGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		p := pod(name, 2)
		p.Constraints = &snapshot.Constraints{Spread: []snapshot.Spread{{Selector: snapshot.MatchLabels(p.Labels), TopologyKey: zone, MaxSkew: 1}}}
		all = append(all, lone(p, 24)...)
	}
	snap := cluster(t)
	var catalogue []capacity.Offer
	for i, z := range []string{"x", "y", "z"} {
		require.NoError(t, snap.SetNode(node(z, 0, zone, z)))
		catalogue = append(catalogue, offer("small-"+z, float64(10+i), 2, zone, z), offer("large-"+z, float64(100+i), 32, zone, z))
	}
	assert.Equal(t, map[string]int{"large-x": 2, "large-y": 2, "large-z": 2}, added(grow(t, snap, all, catalogue, brief)))
}

func TestServicesThatSpreadOverNodesShareThem(t *testing.T) {
	var all []*snapshot.PodGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		p := pod(name, 2)
		p.Constraints = &snapshot.Constraints{Spread: []snapshot.Spread{{Selector: snapshot.MatchLabels(p.Labels), TopologyKey: hostname, MaxSkew: 1}}}
		all = append(all, lone(p, 20)...)
	}
	result := grow(t, cluster(t, node("full", 0)), all, offers(offer("small", 3, 2), offer("medium", 8, 8), offer("large", 50, 64)), brief)
	assert.Equal(t, map[string]int{"medium": 20}, added(result))
}

func TestManyGangsShareRacks(t *testing.T) {
	var all []*snapshot.PodGroup
	for i := range 120 {
		g := gangOf(pod(fmt.Sprint("job", i), 8), []int{7, 5, 4, 3, 1}[i%5])
		g.Topology.Required = rack
		all = append(all, g)
	}
	racks := offer("rack", 10, 8)
	racks.Nodes, racks.OwnDomains = 10, []string{rack}
	result := grow(t, nil, all, offers(racks), brief)
	assert.Equal(t, map[string]int{"rack": 48}, added(result))
	assert.True(t, result.Least)
}

func TestSegmentsOfALargeGangEachGetARack(t *testing.T) {
	g := gangOf(pod("a", 8), 120)
	g.Topology = snapshot.Topology{Required: zone, Segments: []snapshot.Segment{{Key: rack, Size: 4}}}
	six, four := offer("six", 50, 8, zone, "x"), offer("four", 40, 8, zone, "x")
	six.Nodes, six.OwnDomains, four.Nodes, four.OwnDomains = 6, []string{rack}, 4, []string{rack}
	assert.Equal(t, map[string]int{"four": 30}, added(grow(t, nil, groups(g), offers(six, four), brief)))
}

func TestAPreferredDomainIsTakenIfItCostsNothing(t *testing.T) {
	g := gangOf(pod("a", 8), 2)
	g.Topology.Preferred = rack
	snap := cluster(t, node("n1", 8, rack, "r1"), node("n2", 8, rack, "r2"), node("n3", 8, rack, "r2"))
	bindings := grow(t, snap, groups(g), nil, brief).Groups[0].Plan.Bindings
	assert.Equal(t, []snapshot.Binding{{Pod: "a-0", Node: "n2"}, {Pod: "a-1", Node: "n3"}}, bindings)
}

func TestPodsOfDifferentNamespacesShareTheDevicesOfANode(t *testing.T) {
	var all []*snapshot.PodGroup
	for i := range 10 {
		p := pod("a", 1)
		p.Namespace, p.Claims = fmt.Sprint("team", i), []snapshot.ClaimRef{{Name: gpu, Spec: &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: gpu}}}}}
		all = append(all, lone(p, 4)...)
	}
	o := offer("o", 1, 64)
	o.Slices = []snapshot.Slice{{Name: "gpus", Driver: "example.com", Devices: []snapshot.Device{{Name: "0"}, {Name: "1"}, {Name: "2"}, {Name: "3"}, {Name: "4"}}}}
	result := grow(t, nil, all, offers(o), brief)
	assert.Equal(t, map[string]int{"o": 8}, added(result))
	assert.True(t, result.Least)
}

func TestAttachLimitsHoldOnNewNodes(t *testing.T) {
	var all []*snapshot.PodGroup
	for i := range 7 {
		p, name := pod("a", 1), fmt.Sprint("volume", i)
		p.Name, p.Constraints = name, &snapshot.Constraints{Mounts: []snapshot.Mount{{Claim: name, Driver: "disk"}}}
		all = append(all, &snapshot.PodGroup{Pods: []snapshot.Pod{p}})
	}
	o := offer("o", 1, 64)
	o.AttachLimits = map[string]int{"disk": 3}
	assert.Equal(t, map[string]int{"o": 3}, added(grow(t, nil, all, offers(o), brief)))
}

type notOn string

func (kind notOn) Allows(_ *snapshot.Pod, n *snapshot.Node) bool {
	return n.Labels["kind"] != string(kind)
}
func (notOn) Labels() []string { return nil }

func TestTheCallersFilterAndConstraints(t *testing.T) {
	p := pod("a", 1)
	p.Constraints = &snapshot.Constraints{Unsupported: []string{"odd"}}
	catalogue := offers(offer("spot", 1, 8, "kind", "spot"), offer("reserved", 3, 8))
	result := grow(t, nil, lone(p, 1), catalogue, capacity.Options{Filter: notOn("spot"), Enforced: []string{"odd"}})
	assert.Equal(t, map[string]int{"reserved": 1}, added(result))
	assert.Equal(t, []string{"odd"}, result.Groups[0].Enforced)

	result = grow(t, nil, slices.Concat(lone(p, 1), groups(nil), lone(pod("b", 1), 1), lone(pod("b", 1), 1)), catalogue, brief)
	require.ErrorIs(t, result.Groups[0].Err, snapshot.ErrUnsupported)
	require.ErrorIs(t, result.Groups[1].Err, snapshot.ErrInvalid)
	require.ErrorContains(t, result.Groups[3].Err, "is in two groups")
	assert.Equal(t, []int{2}, result.Order, "the rest is still bought for")
	assert.Equal(t, gang.Undecided, result.Verdict)
}

func TestScarceRoomGoesToTheEarlierGroups(t *testing.T) {
	o := offer("o", 1, 8)
	o.Max = 3
	result := grow(t, nil, groups(gangOf(pod("a", 8), 2), gangOf(pod("b", 8), 2), gangOf(pod("c", 4), 2)), offers(o), brief)
	assert.Equal(t, []gang.Verdict{gang.Scheduled, gang.Unschedulable, gang.Scheduled}, verdicts(result))
	assert.Equal(t, gang.Unschedulable, result.Verdict)

	result = grow(t, nil, lone(pod("a", 8), 100), offers(o), brief)
	assert.Equal(t, []int{0, 1, 2}, result.Order)
	assert.NotContains(t, verdicts(result), gang.Undecided)
}

func TestMoreReplicasThanZonesAreRefusedWithoutALimit(t *testing.T) {
	p := pod("a", 1)
	p.Constraints = &snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{Selector: snapshot.MatchLabels(p.Labels), TopologyKey: zone}}}
	result := grow(t, nil, lone(p, 3), offers(offer("x", 1, 8, zone, "x"), offer("y", 1, 8, zone, "y")), brief)
	assert.Equal(t, []gang.Verdict{gang.Scheduled, gang.Scheduled, gang.Unschedulable}, verdicts(result))
}

func TestAPodThatMustBeBesideAnother(t *testing.T) {
	follower := pod("follower", 4)
	follower.Constraints = &snapshot.Constraints{Affinity: []snapshot.PodTerm{{Selector: snapshot.MatchLabels(pod("leader", 0).Labels), TopologyKey: hostname}}}
	catalogue := offers(offer("small", 1, 4), offer("large", 3, 8))
	result := grow(t, nil, slices.Concat(lone(follower, 1), lone(pod("leader", 4), 1)), catalogue, brief)
	assert.Equal(t, map[string]int{"large": 1}, added(result))
	assert.Equal(t, []int{1, 0}, result.Order)

	result = grow(t, nil, lone(follower, 1), catalogue, brief)
	assert.Equal(t, gang.Unschedulable, result.Verdict)
	assert.Equal(t, gang.RuleAffinity, result.Groups[0].Explanation.Obstacles[0].Rule)
}

func TestBadOffers(t *testing.T) {
	for want, spoil := range map[string]func(*capacity.Offer){
		`offer "": Name: is empty`:    func(o *capacity.Offer) { o.Name = "" },
		"Name: is used twice":         func(o *capacity.Offer) { o.Name = "good" },
		"Price: -1 is negative":       func(o *capacity.Offer) { o.Price = -1 },
		"Price: NaN":                  func(o *capacity.Offer) { o.Price = math.NaN() },
		"Price: +Inf":                 func(o *capacity.Offer) { o.Price = math.Inf(1) },
		"Max: is negative":            func(o *capacity.Offer) { o.Max = -1 },
		"Nodes: must be from":         func(o *capacity.Offer) { o.Nodes = capacity.MaxUnitNodes + 1 },
		"OwnDomains: has":             func(o *capacity.Offer) { o.OwnDomains = []string{hostname} },
		`Allocatable: has no "pods"`:  func(o *capacity.Offer) { o.Template.Allocatable = nil },
		"-1 is negative":              func(o *capacity.Offer) { o.Daemons = []snapshot.Pod{pod("agent", -1)} },
		`"n-7-0", which is in use`:    func(o *capacity.Offer) { o.Name = "n" },
		"rack=bad-2, which is in use": func(o *capacity.Offer) { o.OwnDomains = []string{rack} },
	} {
		bad := offer("bad", 1, 8)
		spoil(&bad)
		_, err := capacity.Grow(context.Background(), cluster(t, node("n-7-0", 1, rack, "bad-2")), nil, offers(offer("good", 1, 8), bad), brief)
		require.ErrorIs(t, err, snapshot.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestTooManyShapesAreRefused(t *testing.T) {
	g := &snapshot.PodGroup{Name: "all"}
	for i := range int64(8200) {
		g.Pods = append(g.Pods, pod(fmt.Sprint("p", i), 1+i))
	}
	_, err := capacity.Grow(context.Background(), nil, groups(g), offers(offer("o", 1, 1e4)), brief)
	require.ErrorIs(t, err, snapshot.ErrUnsupported)
	assert.ErrorContains(t, err, "8200 shapes")
}

func TestAStaleResultIsRejectedWhole(t *testing.T) {
	snap := cluster(t, node("n1", 8))
	result := grow(t, snap, lone(pod("a", 8), 2), offers(offer("o", 1, 8)), brief)

	taken, other := snap.Fork(), pod("other", 1)
	other.Node = "n1"
	require.NoError(t, taken.SetPod(other))
	require.ErrorIs(t, result.Apply(taken), snapshot.ErrConflict)
	assert.Len(t, slices.Collect(taken.Nodes()), 1)

	require.NoError(t, result.Apply(snap))
	assert.Len(t, slices.Collect(snap.Pods()), 2)
	require.ErrorIs(t, result.Verify(snap), snapshot.ErrConflict, "its nodes exist now")

	result.Added[0].Offer.Max, result.Added[0].Units = 1, 2
	require.ErrorContains(t, result.Verify(nil), "does not allow 2 units")
	require.ErrorIs(t, capacity.Result{Order: []int{0}}.Verify(nil), snapshot.ErrInvalid)
	require.ErrorIs(t, result.Apply(nil), snapshot.ErrInvalid)
}

func TestADeadlineGivesAValidResultAndNoFalseProof(t *testing.T) {
	var all []*snapshot.PodGroup
	for i := range int64(12) {
		g := gangOf(pod(fmt.Sprint("p", i), 11+3*i), 4)
		if i%3 == 0 {
			g.Topology.Required = zone
		}
		all = append(all, g)
	}
	catalogue := offers(offer("a", 10, 100, zone, "x"), offer("b", 7, 64, zone, "y"), offer("c", 5, 47, zone, "x"))
	whole := grow(t, nil, all, catalogue, brief)
	var cutShort, useful int
	for looks := 0; looks < 200; looks += 1 + looks/3 {
		result, err := capacity.Grow(tiny.Expiring(looks), nil, all, catalogue, brief)
		require.NoError(t, err)
		require.NoError(t, result.Verify(nil))
		require.NotContains(t, append(verdicts(result), result.Verdict), gang.Unschedulable)
		require.LessOrEqual(t, result.LowerBound, min(whole.Price, result.Price))
		if result.Interrupted {
			cutShort++
		}
		if result.Interrupted && result.Verdict == gang.Scheduled {
			useful++
		}
	}
	assert.Positive(t, useful)
	assert.Greater(t, cutShort, useful)

	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := capacity.Grow(ctx, nil, all, catalogue, brief)
	assert.ErrorIs(t, err, context.Canceled)
}
