package move_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 60, "the number of random cases of each kind")

// A twinCase is a small cluster in which a few pods may move.
type twinCase struct {
	tiny.Case
	snap    *snapshot.Snapshot
	movable []*snapshot.Pod
	options move.Options
	random  *rand.Rand
}

// mostMovable keeps the brute force quick.
const mostMovable = 5

// newTwinCase makes the units of a case into groups, adds a node, and takes no more from a node than it has, most of the time.
func newTwinCase(t *testing.T, features tiny.Features, seed uint64) *twinCase {
	t.Helper()
	c := &twinCase{Case: tiny.Decode(tiny.Seeded(features|tiny.Victims, seed)), random: rand.New(rand.NewPCG(seed, uint64(features)))}
	spare := c.Nodes[0]
	spare.Name, spare.Labels = "n9", map[string]string{tiny.Host: "n9", tiny.Rack: fmt.Sprint("r", c.random.IntN(3)), tiny.Block: "b0", "kind": "x"}
	c.Nodes = append(c.Nodes, spare)
	for i := range c.Nodes {
		node := &c.Nodes[i]
		node.Allocatable = maps.Clone(node.Allocatable)
		node.Allocatable[snapshot.CPU] += int64(c.random.IntN(4))
		node.Allocatable[snapshot.Pods] += int64(c.random.IntN(3))
	}
	trees := map[string]*snapshot.PodGroup{}
	for i := range c.Pods {
		pod := &c.Pods[i]
		if pod.Node == "" || pod.Group != "" {
			continue
		}
		if c.random.IntN(4) == 0 {
			pod.Node = spare.Name
		}
		if pod.Group, pod.Rank = pod.EvictedWith, &i; pod.Group == "" && c.random.IntN(3) == 0 {
			pod.Group = "loose"
		}
		if pod.Group != "" && trees[pod.Group] == nil {
			trees[pod.Group] = &snapshot.PodGroup{Name: pod.Group, Topology: []snapshot.Topology{
				{}, {Required: tiny.Block}, {Required: tiny.Rack}, {Segments: []snapshot.Segment{{Key: tiny.Rack, Size: 2}}},
			}[c.random.IntN(4)]}
			c.options.Running = append(c.options.Running, trees[pod.Group])
		}
	}
	var err error
	c.snap, err = c.Snapshot()
	require.NoError(t, err)
	for pod := range c.snap.Pods() {
		if pod.Node != "" && !pod.Terminating && !pod.NeverEvicted && (pod.Group == "" || trees[pod.Group] != nil) {
			c.movable = append(c.movable, pod)
		}
	}
	c.random.Shuffle(len(c.movable), func(i, j int) { c.movable[i], c.movable[j] = c.movable[j], c.movable[i] })
	c.movable = c.movable[:min(len(c.movable), mostMovable)]
	c.options.Pinner = move.PinnerFunc(func(pod *snapshot.Pod) string {
		if slices.ContainsFunc(c.movable, func(p *snapshot.Pod) bool { return p.Name == pod.Name }) {
			return ""
		}
		return "it is pinned"
	})
	return c
}

// fewestMoves tries every set of pods, and every order and node for them. It returns -1 if none empties the
// closed nodes and passes the last test.
func (c *twinCase) fewestMoves(closed []string, last func(*snapshot.Snapshot) bool) int {
	for size := range len(c.movable) + 1 {
		for set := range uint(1) << len(c.movable) {
			if bits.OnesCount(set) != size {
				continue
			}
			var pods []*snapshot.Pod
			for i, pod := range c.movable {
				if set&(1<<i) != 0 {
					pods = append(pods, pod)
				}
			}
			if c.mayGo(pods, closed) && c.placeAll(c.without(pods, closed), pods, closed, last, layout{}, map[layout]bool{}) {
				return size
			}
		}
	}
	return -1
}

// mayGo reports whether some pods may be evicted together, and empty the closed nodes.
func (c *twinCase) mayGo(pods []*snapshot.Pod, closed []string) bool {
	left := map[string]int{}
	for _, pod := range c.Pods {
		if pod.Node != "" && !pod.Terminating && !slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return p.Name == pod.Name }) {
			left[pod.EvictedWith]++
			if slices.Contains(closed, pod.Node) {
				return false
			}
		}
	}
	for _, pod := range pods {
		if n := left[pod.EvictedWith]; pod.EvictedWith != "" && n > 0 && (pod.EvictedBelow == 0 || n < pod.EvictedBelow) {
			return false
		}
	}
	return !slices.ContainsFunc(c.Budgets, func(b snapshot.DisruptionBudget) bool {
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod *snapshot.Pod) bool { return !b.Selector.Matches(pod.Labels) })) > b.Allowed
	})
}

func (c *twinCase) without(pods []*snapshot.Pod, closed []string) *snapshot.Snapshot {
	snap := c.snap.Fork()
	for _, node := range c.Nodes {
		if slices.Contains(closed, node.Name) {
			node.Unschedulable, node.Taints = true, append(slices.Clip(node.Taints), snapshot.Taint{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoSchedule})
			_ = snap.SetNode(node) // it was valid without the taint
		}
	}
	for _, pod := range pods {
		snap.Release("", pod.Name)
	}
	return snap
}

// A layout has the node of each movable pod that has been placed again.
type layout [mostMovable]string

func (c *twinCase) placeAll(snap *snapshot.Snapshot, pods []*snapshot.Pod, closed []string, last func(*snapshot.Snapshot) bool, at layout, seen map[layout]bool) bool {
	if len(pods) == 0 {
		return last(snap)
	}
	for i, pod := range pods {
		group := snapshot.PodGroup{Priority: pod.Priority}
		if k := slices.IndexFunc(c.options.Running, func(g *snapshot.PodGroup) bool { return g.Name == pod.Group }); k >= 0 {
			group.Name, group.Topology = pod.Group, c.options.Running[k].Topology
		}
		group.Pods = []snapshot.Pod{*pod}
		group.Pods[0].Node = ""
		for _, node := range c.Nodes {
			plan, then := snapshot.Plan{Group: &group, Bindings: []snapshot.Binding{{Pod: pod.Name, Node: node.Name}}}, at
			then[slices.Index(c.movable, pod)] = node.Name
			if seen[then] || slices.Contains(closed, node.Name) || snap.Verify(plan) != nil {
				continue
			}
			seen[then] = true
			if next := snap.Fork(); next.Apply(plan) == nil && c.placeAll(next, slices.Delete(slices.Clone(pods), i, i+1), closed, last, then, seen) {
				return true
			}
		}
	}
	return false
}

func anything(*snapshot.Snapshot) bool { return true }

// A tally counts the outcomes of some cases, so that a test can tell that it met each kind.
type tally struct{ cases, moved, refused, unproved int }

// compare holds a result against the fewest moves that are possible.
func (n *tally) compare(t *testing.T, c *twinCase, result move.Result, fewest int) {
	t.Helper()
	n.cases++
	switch result.Verdict {
	case gang.Scheduled:
		require.NoError(t, result.Plan.Verify(c.snap))
		require.GreaterOrEqual(t, fewest, 0, "the brute force finds no plan")
		require.LessOrEqual(t, result.LowerBound.Moves, fewest)
		require.LessOrEqual(t, fewest, result.Cost.Moves)
		n.moved += min(fewest, 1)
	case gang.Unschedulable:
		require.Equal(t, -1, fewest, result.Refusal.Message)
		require.NotEmpty(t, result.Refusal.Message)
		n.refused++
	}
	if result.Verdict != gang.Unschedulable && !result.Least {
		n.unproved++
	}
}

// twinKinds have the share of their cases, in hundredths, that may end without a proof. Affinity and spread depend on an
// order that the search does not try in full.
var twinKinds = []struct {
	name     string
	features tiny.Features
	unproved int
}{
	{"sizes", tiny.Selectors | tiny.Elastic, 0},
	{"topology", tiny.Required | tiny.Subgroups | tiny.Segments | tiny.Limits, 0},
	{"neighbours", tiny.Neighbours | tiny.Required, 12},
}

func eachTwinCase(t *testing.T, run func(*testing.T, *twinCase, *tally)) {
	t.Helper()
	for _, kind := range twinKinds {
		t.Run(kind.name, func(t *testing.T) {
			var n tally
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { run(t, newTwinCase(t, kind.features, seed), &n) })
			}
			t.Logf("%+v", n)
			require.Positive(t, n.moved)
			require.LessOrEqual(t, n.unproved*100, n.cases*kind.unproved)
		})
	}
}

// crowd sizes the nodes so that the group just does not fit, where room is what decides. Few random cases need moves otherwise.
func (c *twinCase) crowd(t *testing.T) {
	t.Helper()
	prepared, err := gang.Prepare(c.Group)
	require.NoError(t, err)
	fits := func() bool {
		result, err := gang.New(gang.Options{}).Solve(context.Background(), c.snap, prepared)
		require.NoError(t, err)
		return result.Verdict == gang.Scheduled
	}
	resize := func(node *snapshot.Node, cpu, others int64) {
		node.Allocatable = snapshot.Resources{
			snapshot.CPU: max(node.Allocatable[snapshot.CPU]+cpu, 0), tiny.GPU: node.Allocatable[tiny.GPU] + others, snapshot.Pods: node.Allocatable[snapshot.Pods] + others,
		}
		require.NoError(t, c.snap.SetNode(*node))
	}
	for i := range c.Nodes {
		resize(&c.Nodes[i], 8, 4)
	}
	for round := 0; round < 100 && fits(); round++ {
		resize(&c.Nodes[c.random.IntN(len(c.Nodes))], -1, 0)
	}
}

func TestMakeRoomMatchesBruteForce(t *testing.T) {
	eachTwinCase(t, func(t *testing.T, c *twinCase, n *tally) {
		t.Helper()
		c.crowd(t)
		result, err := move.MakeRoom(context.Background(), c.snap, c.Group, c.options)
		require.NoError(t, err)
		prepared, err := gang.Prepare(c.Group)
		require.NoError(t, err)
		solver := gang.New(gang.Options{}) // which has a twin of its own
		n.compare(t, c, result, c.fewestMoves(nil, func(snap *snapshot.Snapshot) bool {
			solved, err := solver.Solve(context.Background(), snap, prepared)
			require.NoError(t, err)
			return solved.Verdict == gang.Scheduled
		}))
	})
}

func TestDrainMatchesBruteForce(t *testing.T) {
	eachTwinCase(t, func(t *testing.T, c *twinCase, n *tally) {
		t.Helper()
		for _, node := range c.Nodes {
			nodes := []string{node.Name}
			result, err := move.Drain(context.Background(), c.snap, nodes, c.options)
			require.NoError(t, err)
			fewest := c.fewestMoves(nodes, anything)
			n.compare(t, c, result, fewest)

			inWaves, err := move.DrainInWaves(context.Background(), c.snap, nodes, c.options)
			require.NoError(t, err)
			require.NoError(t, inWaves.Plan.Verify(c.snap))
			if fewest >= 0 {
				require.NotEqual(t, gang.Unschedulable, inWaves.Verdict)
				require.LessOrEqual(t, inWaves.LowerBound.Moves, fewest)
			}
		}
	})
}

func TestShrinkMatchesBruteForce(t *testing.T) {
	eachTwinCase(t, func(t *testing.T, c *twinCase, n *tally) {
		t.Helper()
		prices, maxMoves := map[string]float64{}, c.random.IntN(mostMovable+1)
		for _, node := range c.Nodes {
			prices[node.Name] = float64(1+c.random.IntN(8)) / 4
		}
		best := move.Cost{Price: 1000}
		for set := range 1 << len(c.Nodes) {
			var closed []string
			var kept float64
			for i, node := range c.Nodes {
				if set&(1<<i) != 0 {
					closed = append(closed, node.Name)
				} else {
					kept += prices[node.Name]
				}
			}
			if kept > best.Price {
				continue
			}
			if moves := c.fewestMoves(closed, anything); moves >= 0 && moves <= maxMoves && less(move.Cost{Price: kept, Moves: moves}, best) {
				best = move.Cost{Price: kept, Moves: moves}
			}
		}
		result, err := move.Shrink(context.Background(), c.snap, prices, maxMoves, c.options)
		require.NoError(t, err)
		require.NoError(t, result.Plan.Verify(c.snap))
		require.LessOrEqual(t, result.Cost.Moves, maxMoves)
		require.False(t, less(best, result.LowerBound), "the bound %v is above the best, %v", result.LowerBound, best)
		require.False(t, less(result.Cost, best), "the brute force finds only %v", best)
		n.cases, n.moved = n.cases+1, n.moved+min(best.Moves, 1)
		if !result.Least {
			n.unproved++
		}
	})
}

func less(a, b move.Cost) bool { return a.Price < b.Price || a.Price == b.Price && a.Moves < b.Moves }

// The brute force does not choose devices or volumes, so with those only the plans are checked.
func TestPlansAreValidWithEveryRule(t *testing.T) {
	var moves int
	for seed := range *seeds {
		c := newTwinCase(t, tiny.Devices|tiny.Volumes|tiny.Nominated|tiny.Bound|tiny.Neighbours|tiny.Preferences|tiny.Elastic|tiny.Required, seed)
		room, err := move.MakeRoom(context.Background(), c.snap, c.Group, c.options)
		if err != nil {
			require.ErrorIs(t, err, snapshot.ErrInvalid, "seed %d", seed) // its members are bound in two domains
		}
		drained, err := move.Drain(context.Background(), c.snap, []string{"n0"}, c.options)
		require.NoError(t, err, "seed %d", seed)
		shrunk, err := move.Shrink(context.Background(), c.snap, map[string]float64{"n0": 1, "n1": 2, "n9": 1}, 4, c.options)
		require.NoError(t, err, "seed %d", seed)
		for _, result := range []move.Result{room, drained, shrunk} {
			require.NoError(t, result.Plan.Apply(c.snap.Fork()), "seed %d", seed)
			moves += result.Cost.Moves
		}
	}
	require.Positive(t, moves)
}
