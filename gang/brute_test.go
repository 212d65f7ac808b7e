package gang_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 20, "number of seeded cases of each kind")

func addSeeds(f *testing.F) {
	f.Helper()
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			f.Add(tiny.Seeded(kind.Features, seed))
		}
	}
}

// asCustom hides that a scorer is built in, so that it takes no fast path.
type asCustom struct {
	gang.NodeScorer
	gang.DomainScorer
}

// A plan's first pod is placed while no other is, so its node must take one, and so must its domain.
func FuzzExplainNodeAgreesWithThePlan(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := tiny.Decode(data)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		result, err := solve(snap, c.Group, gang.Options{})
		if err != nil || len(result.Plan.Bindings) == 0 {
			t.Skip("there is no plan")
		}
		e := explainNode(t, snap, c.Group, result.Plan.Bindings[0].Node)
		require.Nil(t, e.Refusal)
		if len(result.Plan.Bindings) == 1 || len(result.Plan.Claims) == 0 { // what a shared claim gets depends on all its pods
			require.True(t, slices.ContainsFunc(e.Fits, func(f gang.Fit) bool { return f.Takes > 0 }), e)
		}
	})
}

func FuzzSolveAgainstBruteForce(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := tiny.Decode(data)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		if _, err := solve(snap, c.Group, gang.Options{}); errors.Is(err, snapshot.ErrInvalid) {
			require.ErrorContains(t, err, "bound", "only members in two domains make a case invalid")
			return
		}
		plans := tiny.LargestPlans(snap, c.Group)
		for _, options := range []gang.Options{{}, {NodeScorer: score.Spread{}, DomainScorer: score.Spread{}}} {
			result, err := solve(snap, c.Group, options)
			require.NoError(t, err)
			requireBest(t, snap, result, plans)
		}

		// Without a search the answer may be poorer, but what it claims must hold.
		result, err := solve(snap, c.Group, gang.Options{Budget: -1})
		require.NoError(t, err)
		require.NoError(t, snap.Verify(result.Plan))
		if result.Optimal || result.Verdict == gang.Unschedulable {
			require.Len(t, result.Plan.Bindings, tiny.MostPods(plans))
		}
	})
}

func requireBest(t *testing.T, snap *snapshot.Snapshot, result gang.Result, plans []snapshot.Plan) {
	t.Helper()
	most, e := tiny.MostPods(plans), result.Explanation
	require.NoError(t, snap.Verify(result.Plan))
	require.Len(t, result.Plan.Bindings, most, e.Message)
	require.NotEqual(t, gang.Undecided, result.Verdict)
	require.Equal(t, result.Verdict == gang.Scheduled, result.Optimal)
	require.NotEmpty(t, e.Message)
	if result.Verdict == gang.Unschedulable {
		require.Less(t, e.Have, e.Need, e.Message)
	}
	if most == 0 {
		return
	}
	require.Equal(t, gang.Scheduled, result.Verdict)
	if nominates(result.Plan.Group) { // nominations come before closeness
		return
	}
	distance := tiny.Distance(snap, result.Plan)
	for _, plan := range plans {
		if other := tiny.Distance(snap, plan); slices.Compare(other, distance) < 0 {
			require.Failf(t, "a closer plan exists", "%v at %v, not %v at %v", plan.Bindings, other, result.Plan.Bindings, distance)
		}
	}
}

func nominates(g *snapshot.PodGroup) bool {
	return slices.ContainsFunc(g.Subgroups, nominates) || slices.ContainsFunc(g.Pods, func(p snapshot.Pod) bool { return p.NominatedNode != "" })
}

func FuzzInputOrderChangesNothing(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := tiny.Decode(data)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		want, wantErr := solve(snap, c.Group, gang.Options{})
		want.Plan.Group = nil

		random := rand.New(rand.NewPCG(uint64(len(c.Nodes)), uint64(len(want.Plan.Bindings))))
		// The built-in policy must also give what it would without its fast paths.
		for _, options := range []gang.Options{{}, {NodeScorer: asCustom{NodeScorer: score.Pack{}}, DomainScorer: asCustom{DomainScorer: score.Pack{}}}} {
			got, err := solve(withHistory(t, snap, c, random), shuffledGroup(c.Group, random), options)
			got.Plan.Group = nil
			require.Equal(t, wantErr, err)
			if options.NodeScorer != nil { // it asks the devices other questions
				got.Work = want.Work
			}
			require.Equal(t, want, got)
		}
	})
}

// withHistory returns the same cluster by another road, so that every number
// that the snapshot hands out is different.
func withHistory(t *testing.T, snap *snapshot.Snapshot, c tiny.Case, random *rand.Rand) *snapshot.Snapshot {
	t.Helper()
	other := snap.Fork()
	for _, pod := range c.Pods {
		other.RemovePod(pod.Namespace, pod.Name)
	}
	for _, node := range shuffled(c.Nodes, random) {
		other.RemoveNode(node.Name)
	}
	passing := snapshot.Node{Name: "passing", Labels: map[string]string{tiny.Rack: "r9"}, Allocatable: snapshot.Resources{"rare": 1}}
	require.NoError(t, other.SetNode(passing))
	for _, pod := range shuffled(c.Pods, random) {
		require.NoError(t, other.SetPod(pod))
	}
	for _, node := range shuffled(c.Nodes, random) {
		require.NoError(t, other.SetNode(node))
	}
	other.RemoveNode(passing.Name)
	return other
}

func shuffledGroup(g *snapshot.PodGroup, random *rand.Rand) *snapshot.PodGroup {
	other := *g
	other.Pods, other.Subgroups = shuffled(g.Pods, random), shuffled(g.Subgroups, random)
	for i, sub := range other.Subgroups {
		other.Subgroups[i] = shuffledGroup(sub, random)
	}
	return &other
}

func shuffled[T any](items []T, random *rand.Rand) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
