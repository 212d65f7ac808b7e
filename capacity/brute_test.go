package capacity_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 4, "number of seeded cases of each kind")

// cheapest returns the least price of any purchase on which something starts, or infinity.
func cheapest(t *testing.T, snap *snapshot.Snapshot, offers []capacity.Offer, starts func(*snapshot.Snapshot) bool) float64 {
	t.Helper()
	purchases := []capacity.Result{{}}
	for _, o := range offers {
		for _, without := range purchases {
			for units := 1; units <= o.Max; units++ {
				added := append(slices.Clip(without.Added), capacity.Purchase{Offer: o, Units: units})
				purchases = append(purchases, capacity.Result{Added: added, Price: without.Price + float64(units)*o.Price})
			}
		}
	}
	slices.SortStableFunc(purchases, func(a, b capacity.Result) int { return int(a.Price - b.Price) })
	for _, p := range purchases {
		grown := snap.Fork()
		require.NoError(t, p.Apply(grown))
		if starts(grown) {
			return p.Price
		}
	}
	return math.Inf(1)
}

// requireSound checks a result against the least price, and reports whether it is as good as can be.
func requireSound(t *testing.T, snap *snapshot.Snapshot, result capacity.Result, least float64) (best bool) {
	t.Helper()
	require.NoError(t, result.Verify(snap))
	switch result.Verdict {
	case gang.Scheduled:
		require.LessOrEqual(t, result.LowerBound, least)
		require.GreaterOrEqual(t, result.Price, least)
		require.Equal(t, result.Price == result.LowerBound, result.Least)
		return result.Price == least
	case gang.Unschedulable:
		require.True(t, math.IsInf(least, 1), "refused what can be had for %v", least)
		return true
	default:
		return false
	}
}

// offered takes the last nodes out of a case, with their devices, and offers as many like them.
func offered(c *tiny.Case, rng *rand.Rand) (offers []capacity.Offer) {
	left := 5
	for len(c.Nodes) > 0 && (len(offers) == 0 || rng.IntN(4) > 0) {
		node := c.Nodes[len(c.Nodes)-1]
		if slices.ContainsFunc(c.Pods, func(p snapshot.Pod) bool { return p.Node == node.Name && p.Group != "" }) {
			break
		}
		c.Nodes = c.Nodes[:len(c.Nodes)-1]
		o := capacity.Offer{Name: node.Name, Price: float64(rng.IntN(12)), Max: 1, Nodes: 1, Template: node}
		if spare := left - len(c.Nodes) - 1; spare > 0 && rng.IntN(2) == 0 {
			*[]*int{&o.Max, &o.Nodes}[rng.IntN(2)]++
		}
		if rng.IntN(3) == 0 {
			o.OwnDomains = []string{tiny.Rack}
		}
		if rng.IntN(4) == 0 {
			o.Daemons = []snapshot.Pod{{Name: "agent", Labels: map[string]string{"app": "a"}, Requests: snapshot.Resources{snapshot.CPU: 1}}}
		}
		for _, slice := range c.Slices {
			if slice.Reach.Node == node.Name {
				o.Slices = append(o.Slices, slice)
			}
		}
		offers, left = append(offers, o), left-o.Max*o.Nodes
	}
	return offers
}

func FuzzOneGroupAgainstBruteForce(f *testing.F) {
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			f.Add(tiny.Seeded(kind.Features, seed), seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		c := tiny.Decode(data)
		offers := offered(&c, rand.New(rand.NewPCG(seed, 0)))
		c.Group.MinCount = max(c.Group.MinCount, 1)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		result, err := capacity.Grow(context.Background(), snap, []*snapshot.PodGroup{c.Group}, offers, capacity.Options{})
		require.NoError(t, err)
		if result.Groups[0].Err != nil {
			require.ErrorContains(t, result.Groups[0].Err, "bound", "only members in two domains make a case invalid")
			return
		}
		if result.Verdict == gang.Waiting {
			require.Empty(t, tiny.LargestPlans(snap, c.Group))
			require.Empty(t, result.Added)
			return
		}
		least := cheapest(t, snap, offers, func(grown *snapshot.Snapshot) bool {
			return tiny.HasQuorum(grown, c.Group) || len(tiny.LargestPlans(grown, c.Group)) > 0
		})
		best := requireSound(t, snap, result, least)
		require.True(t, best || math.IsInf(least, 1), "%s for %v, and the least is %v", result.Verdict, result.Price, least)
		if result.Verdict == gang.Scheduled {
			require.NoError(t, result.Apply(snap))
			require.True(t, tiny.HasQuorum(snap, c.Group))
		}
	})
}

// A town is a few groups that compete for a few nodes.
type town struct {
	snap   *snapshot.Snapshot
	groups []*snapshot.PodGroup
	offers []capacity.Offer
}

func newTown(t *testing.T, rng *rand.Rand, spreads bool) town {
	t.Helper()
	machine := func(name string) snapshot.Node {
		return snapshot.Node{
			Name: name, Labels: map[string]string{hostname: name, rack: fmt.Sprint("r", rng.IntN(2)), "kind": fmt.Sprint(rng.IntN(2))},
			Allocatable: snapshot.Resources{snapshot.CPU: 3 + rng.Int64N(6), gpu: rng.Int64N(4), snapshot.Pods: 3},
		}
	}
	var w town
	var nodes []snapshot.Node
	for i := range rng.IntN(3) {
		nodes = append(nodes, machine(fmt.Sprint("n", i)))
	}
	w.snap = cluster(t, nodes...)
	for i := range 3 {
		o := capacity.Offer{Name: fmt.Sprint("o", i), Price: float64(1 + rng.IntN(12)), Max: 1 + rng.IntN(2), Template: machine("")}
		if rng.IntN(3) == 0 {
			o.Max, o.Nodes, o.OwnDomains = 1, 2, []string{rack}
		}
		w.offers = append(w.offers, o)
	}
	for pods := 5; pods > 0; {
		pod := snapshot.Pod{
			Name: fmt.Sprint("p", pods), Labels: map[string]string{"app": fmt.Sprint(rng.IntN(2))}, Constraints: new(snapshot.Constraints),
			Requests: snapshot.Resources{snapshot.CPU: 1 + rng.Int64N(4), gpu: rng.Int64N(3) / 2},
		}
		term := snapshot.PodTerm{Selector: snapshot.MatchLabels(map[string]string{"app": "0"}), TopologyKey: hostname, AllNamespaces: rng.IntN(2) == 0}
		switch c := pod.Constraints; rng.IntN(8) {
		case 0:
			c.AntiAffinity = []snapshot.PodTerm{term}
		case 1:
			c.HostPorts = []snapshot.HostPort{{Port: 80}}
		case 2:
			c.NodeSelector = map[string]string{"kind": "0"}
		case 3, 4, 5:
			if term.TopologyKey = rack; spreads {
				*c = []snapshot.Constraints{
					{AntiAffinity: []snapshot.PodTerm{term}}, {Affinity: []snapshot.PodTerm{term}},
					{Spread: []snapshot.Spread{{Selector: term.Selector, TopologyKey: rack, MaxSkew: 1}}},
					{Spread: []snapshot.Spread{{Selector: term.Selector, TopologyKey: hostname, MaxSkew: 1}}},
				}[rng.IntN(4)]
			}
		}
		size := min(1+rng.IntN(3), pods)
		g := &snapshot.PodGroup{Namespace: fmt.Sprint("ns", rng.IntN(5)/4), Name: pod.Name, MinCount: size, Replicas: []snapshot.Replicas{{Template: pod, Count: size}}}
		if rng.IntN(2) == 0 {
			g.Topology.Required = rack
		}
		w.groups, pods = append(w.groups, g), pods-size
	}
	return w
}

// allStart tries the groups in every order, or in one if that cannot matter, and each pod on every node.
func allStart(snap *snapshot.Snapshot, groups []*snapshot.PodGroup, anyOrder bool) bool {
	for i, g := range groups {
		pods, rest := slices.Collect(g.Members()), slices.Delete(slices.Clone(groups), i, i+1)
		loose := *g
		loose.MinCount = 0
		var extend func(bindings []snapshot.Binding) bool
		extend = func(bindings []snapshot.Binding) bool {
			after := snap.Fork()
			if after.Apply(snapshot.Plan{Group: &loose, Bindings: bindings}) != nil {
				return false
			}
			if len(bindings) == len(pods) {
				return allStart(after, rest, anyOrder)
			}
			return slices.ContainsFunc(slices.Collect(snap.Nodes()), func(node *snapshot.Node) bool {
				return extend(append(slices.Clip(bindings), snapshot.Binding{Pod: pods[len(bindings)].Name, Node: node.Name}))
			})
		}
		if found := extend(nil); found || !anyOrder {
			return found
		}
	}
	return len(groups) == 0
}

func TestSeveralGroupsAgainstBruteForce(t *testing.T) {
	var cases, missed, refused int
	for seed := range 15 * *seeds {
		spreads := seed%3 == 0
		w := newTown(t, rand.New(rand.NewPCG(seed, 1)), spreads)
		least := cheapest(t, w.snap, w.offers, func(grown *snapshot.Snapshot) bool { return allStart(grown, w.groups, spreads) })
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, steps := range []int64{-1, 30_000} {
				requireSound(t, w.snap, grow(t, w.snap, w.groups, w.offers, capacity.Options{Budget: steps}), least)
			}
			result := grow(t, w.snap, w.groups, w.offers, capacity.Options{})
			best := requireSound(t, w.snap, result, least)
			require.True(t, spreads || best && result.Least, "%s for %v, and the least is %v", result.Verdict, result.Price, least)
			if cases++; !best {
				missed++
			}
			for i, o := range result.Groups {
				if o.Verdict != gang.Unschedulable {
					continue
				}
				refused++
				with := []*snapshot.PodGroup{w.groups[i]}
				for _, started := range result.Order {
					with = append(with, w.groups[started])
				}
				price := cheapest(t, w.snap, w.offers, func(grown *snapshot.Snapshot) bool { return allStart(grown, with, spreads) })
				require.True(t, math.IsInf(price, 1), "%s could start beside the others", w.groups[i].Name)
			}
		})
	}
	assert.LessOrEqual(t, missed, cases/20)
	assert.Positive(t, refused)
}

func TestTheOrderOfOffersAndNodesChangesNothing(t *testing.T) {
	for seed := range 5 * *seeds {
		rng := rand.New(rand.NewPCG(seed, 2))
		w := newTown(t, rng, seed%2 == 0)
		first := grow(t, w.snap, w.groups, w.offers, capacity.Options{})
		slices.Reverse(w.offers)
		reversed := new(snapshot.Snapshot)
		for _, node := range slices.Backward(slices.Collect(w.snap.Nodes())) {
			clone := *node
			clone.Labels = maps.Clone(node.Labels)
			require.NoError(t, reversed.SetNode(clone))
		}
		require.Equal(t, first, grow(t, reversed, w.groups, w.offers, capacity.Options{}), "seed %d", seed)
	}
}
