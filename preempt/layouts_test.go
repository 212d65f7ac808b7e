package preempt_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// crowded returns 6 nodes of 4 GPUs in 3 racks and 2 zones. Their pods are in at most 8 units, many
// of which span nodes and racks, and under two budgets.
func crowded(random *rand.Rand) (c tiny.Case) {
	for i := range 6 {
		name := fmt.Sprint("n", i)
		labels := map[string]string{"host": name, "rack": fmt.Sprint("r", i/2), "zone": fmt.Sprint("z", i/4)}
		c.Nodes = append(c.Nodes, snapshot.Node{Name: name, Labels: labels, Allocatable: snapshot.Resources{"gpu": 4, snapshot.Pods: 9}})
		for free := int64(4 - random.IntN(8)/7); free > 0; {
			gpus, unit := min(int64(1)<<random.IntN(4), free), min(i+random.IntN(3), 7)
			c.Pods = append(c.Pods, snapshot.Pod{
				Name: fmt.Sprint(name, "-", free), Node: name, Requests: snapshot.Resources{"gpu": gpus},
				EvictedWith: fmt.Sprint("u", unit), Priority: int32(unit % 3 / 2), Labels: map[string]string{"app": fmt.Sprint(random.IntN(4))},
			})
			free -= gpus
		}
	}
	for _, app := range []string{"0", "1"} {
		c.Budgets = append(c.Budgets, snapshot.DisruptionBudget{Name: app, Selector: snapshot.MatchLabels(map[string]string{"app": app}), Allowed: 1 + random.IntN(2)})
	}
	return c
}

// layouts returns a group for each rule that estimates know, and for some of them together.
func layouts(random *rand.Rand) map[string]*snapshot.PodGroup {
	own := map[string]string{"job": "g"}
	spread := func(keys ...string) (c snapshot.Constraints) {
		for _, key := range keys {
			c.Spread = append(c.Spread, snapshot.Spread{Selector: snapshot.MatchLabels(own), TopologyKey: key, MaxSkew: 1 + random.IntN(2)})
		}
		return c
	}
	term := []snapshot.PodTerm{{Selector: snapshot.MatchLabels(own), TopologyKey: "rack"}}
	group := func(name string, t snapshot.Topology, c snapshot.Constraints, counts ...int) *snapshot.PodGroup {
		g := &snapshot.PodGroup{Name: name, Priority: 9, Topology: t}
		size := random.IntN(3)
		for shape, count := range counts {
			for range count {
				rank, requests := len(g.Pods), snapshot.Resources{"gpu": 1 << ((size + shape) % 3)}
				g.Pods = append(g.Pods, snapshot.Pod{Name: fmt.Sprint(name, rank), Rank: &rank, Labels: own, Requests: requests, Constraints: &c})
			}
		}
		g.MinCount = len(g.Pods)
		return g
	}
	var anywhere snapshot.Topology
	var none snapshot.Constraints
	pairs, rack := snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 2}}}, snapshot.Topology{Required: "rack"}
	elastic := group("g", anywhere, none, 3, 3)
	elastic.MinCount = 2 + random.IntN(4)
	return map[string]*snapshot.PodGroup{
		"plain":           group("g", anywhere, none, 2+random.IntN(5)),
		"mixed":           group("g", anywhere, none, 1+random.IntN(3), 1+random.IntN(3)),
		"elastic":         elastic,
		"segments":        group("g", pairs, none, 4+random.IntN(3)),
		"spread":          group("g", anywhere, spread("rack"), 2+random.IntN(6)),
		"two spreads":     group("g", anywhere, spread("zone", "host"), 2+random.IntN(6)),
		"spread segments": group("g", pairs, spread("zone"), 4),
		"apart":           group("g", anywhere, snapshot.Constraints{AntiAffinity: term}, 2+random.IntN(2)),
		"together":        group("g", anywhere, snapshot.Constraints{Affinity: term}, 1, 2),
		"subgroups":       {Name: "g", Priority: 9, MinCount: 2, Subgroups: []*snapshot.PodGroup{group("a", rack, none, 1, 1), group("b", rack, none, 2)}},
	}
}

// These cases are too large for the twin of the solver, so the solver judges each set of victims. Without
// a budget there is no integer program, and the bounds and solutions are those of the estimates.
func TestEstimatesAgainstBruteForce(t *testing.T) {
	proved := map[string]int{}
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		c := crowded(random)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		for name, group := range layouts(random) {
			c.Group = group
			b := brute{c, snap, preempt.Options{}}
			least, possible := b.leastCostBy(func(fork *snapshot.Snapshot) bool { return fits(t, fork, group) })
			for _, budget := range []int64{-1, 200_000, 0} {
				result, err := decide(snap, group, gang.Options{Budget: budget}, b.options)
				require.NoError(t, err)
				require.False(t, possible && result.Verdict == gang.Unschedulable, "%s, seed %d", name, seed)
				b.requireSound(t, result, least)
				report := result.Preemption
				if budget == 0 {
					require.Equal(t, possible, result.Verdict == gang.Scheduled, "%s, seed %d", name, seed)
					require.True(t, report == nil || report.Least && report.Cost == least, "%s, seed %d", name, seed)
				} else if budget < 0 && report != nil && report.Least {
					proved[name]++
				}
			}
		}
	}
	require.Len(t, proved, len(layouts(rand.New(rand.NewPCG(0, 0)))), "each kind is proved by its estimates at times")
}

func fits(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup) bool {
	t.Helper()
	prepared, err := gang.Prepare(group)
	require.NoError(t, err)
	result, err := gang.New(gang.Options{}).Solve(context.Background(), snap, prepared)
	require.NoError(t, err)
	require.True(t, slices.Contains([]gang.Verdict{gang.Scheduled, gang.Unschedulable}, result.Verdict))
	return result.Verdict == gang.Scheduled
}
