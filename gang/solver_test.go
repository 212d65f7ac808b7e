package gang_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

var (
	anywhere = snapshot.Topology{}
	inRack   = snapshot.Topology{Required: "rack"}
)

// needsSearch fits two nodes of 10 only as 5+3+2 and 4+3+3.
func needsSearch(t snapshot.Topology) *snapshot.PodGroup {
	return whole("g", t, replicas("a", 1, 5), replicas("b", 1, 4), replicas("c", 3, 3), replicas("d", 1, 2))
}

func TestBudget(t *testing.T) {
	snap := cluster(t, "b/r:10,10")
	assert.Positive(t, decide(t, gang.Scheduled, snap, needsSearch(anywhere), gang.Options{}).Work.Steps)
	for _, budget := range []int64{-1, 1, 100} {
		e := decide(t, gang.Undecided, snap, needsSearch(anywhere), gang.Options{Budget: budget}).Explanation
		assert.Contains(t, e.Message, "ran out of steps")
	}

	elastic := needsSearch(anywhere)
	elastic.MinCount = 1
	result := decide(t, gang.Scheduled, snap, elastic, gang.Options{Budget: -1})
	assert.False(t, result.Optimal)
	assert.Len(t, result.Plan.Bindings, 5)
}

func TestTheTightestDomainWinsEvenIfItNeedsASearch(t *testing.T) {
	where := placed(t, cluster(t, "b/r1:20,20 b/r2:10,10"), needsSearch(inRack), gang.Options{})
	assert.Equal(t, map[string]int{"b/r2": 6}, perRack(where))
}

func TestMorePodsBeatATighterDomain(t *testing.T) {
	group := whole("g", inRack, replicas("w", 9, 1))
	group.MinCount = 2
	result := decide(t, gang.Scheduled, cluster(t, "b/r1:2 b/r2:3,4 b/r3:5"), group, gang.Options{})
	assert.Equal(t, "7 of 9 pods in rack=r2 (no more fit)", result.Explanation.Message)
}

func TestContext(t *testing.T) {
	snap, solver := cluster(t, "b/r:10,10"), gang.New(gang.Options{})
	group, err := gang.Prepare(needsSearch(anywhere))
	require.NoError(t, err)

	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	_, err = solver.Solve(cancelled, snap, group)
	require.ErrorIs(t, err, context.Canceled)

	late, cancel := context.WithDeadline(context.Background(), time.Unix(0, 0))
	defer cancel()
	result, err := solver.Solve(late, snap, group)
	require.NoError(t, err)
	assert.Equal(t, gang.Undecided, result.Verdict)
	assert.True(t, result.Interrupted)
}

func TestADeadlineAtAnyMomentGivesATrueResult(t *testing.T) {
	snap, err := bench.Busy(2000).Build()
	require.NoError(t, err)
	for _, s := range bench.Rules(2000) {
		group, err := gang.Prepare(s.Group)
		require.NoError(t, err)
		for looks, interrupted := 1, true; interrupted; looks += 1 + looks/2 {
			result, err := gang.New(gang.Options{}).Solve(tiny.Expiring(looks), snap, group)
			require.NoError(t, err)
			require.NoError(t, snap.Verify(result.Plan), s.Name)
			if interrupted = result.Interrupted; !interrupted || result.Verdict != gang.Undecided {
				require.Equal(t, s.Verdict, result.Verdict, s.Name)
			}
		}
	}
}

func TestNominatedPodsGetTheirNodes(t *testing.T) {
	group := whole("g", inRack)
	for i, node := range []string{"b/r2/1", "", "b/r2/0"} {
		group.Pods = append(group.Pods, snapshot.Pod{Name: fmt.Sprint("p", i), NominatedNode: node, Requests: snapshot.Resources{"gpu": 4}})
	}
	where := placed(t, cluster(t, "b/r1:4,4,4 b/r2:8,4,8"), group, gang.Options{})
	assert.Equal(t, map[string]string{"p0": "b/r2/1", "p1": "b/r2/0", "p2": "b/r2/0"}, where)
}

func TestPreferencesComeBeforeThePolicy(t *testing.T) {
	role := snapshot.MatchLabels(map[string]string{"role": "w"})
	inR2 := snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": "r2"})}
	byRack := snapshot.PodTerm{Selector: role, TopologyKey: "rack"}
	for name, test := range map[string]struct {
		snapshot.Constraints
		want map[string]int
	}{
		"none":          {snapshot.Constraints{}, map[string]int{"b/r1": 4}},
		"node":          {snapshot.Constraints{PreferredNodes: []snapshot.NodePreference{{Weight: 1, Term: inR2}}}, map[string]int{"b/r2": 4}},
		"anti-affinity": {snapshot.Constraints{PreferredPods: []snapshot.PodPreference{{Weight: -1, Term: byRack}}}, map[string]int{"b/r1": 2, "b/r2": 2}},
		"soft spread":   {snapshot.Constraints{Spread: []snapshot.Spread{{Selector: role, TopologyKey: "rack", MaxSkew: 1, Soft: true}}}, map[string]int{"b/r1": 2, "b/r2": 2}},
	} {
		group := whole("g", anywhere, constrained(replicas("w", 4, 1), test.Constraints))
		assert.Equal(t, test.want, perRack(placed(t, cluster(t, "b/r1:4 b/r2:8"), group, gang.Options{})), name)
	}
}

// The index of room is used only on large clusters, which fuzzing never makes.
func TestTheIndexGivesWhatAScanWould(t *testing.T) {
	snap, err := bench.Busy(2000).Build()
	require.NoError(t, err)
	for _, scorer := range []gang.NodeScorer{score.Pack{}, score.Spread{}} {
		for _, s := range bench.Gangs(2000) {
			indexed := decide(t, s.Verdict, snap, s.Group, gang.Options{NodeScorer: scorer})
			scanned := decide(t, s.Verdict, snap, s.Group, gang.Options{NodeScorer: asCustom{NodeScorer: scorer}})
			assert.Equal(t, scanned.Plan.Bindings, indexed.Plan.Bindings, "%s by %T", s.Name, scorer)
		}
	}
}

// rackByIndex sends each pod to the rack that its index label names.
type rackByIndex struct{}

func (rackByIndex) Labels() []string { return []string{"index"} }
func (rackByIndex) Allows(pod *snapshot.Pod, node *snapshot.Node) bool {
	return node.Labels["rack"] == "r"+pod.Labels["index"]
}

func TestFilterSplitsShapesByItsLabels(t *testing.T) {
	group := &snapshot.PodGroup{Name: "g", MinCount: 2, Pods: []snapshot.Pod{
		{Name: "x", Labels: map[string]string{"index": "2"}}, {Name: "y", Labels: map[string]string{"index": "1"}},
	}}
	options := gang.Options{Filter: rackByIndex{}}
	assert.Equal(t, map[string]string{"x": "b/r2/0", "y": "b/r1/0"}, placed(t, cluster(t, "b/r1:1 b/r2:1"), group, options))

	e := decide(t, gang.Unschedulable, cluster(t, "b/r1:1"), group, options).Explanation
	assert.Equal(t, []gang.Obstacle{{Rule: gang.RuleFilter, Nodes: 1}}, e.Obstacles)
}

// leaveFive prefers whatever is left with five GPUs.
type leaveFive struct{}

func (leaveFive) ScoreNode(_ *snapshot.Pod, _, after score.Node) int64 {
	return -max(after.Free("gpu")-5, 5-after.Free("gpu"))
}

func (leaveFive) ScoreDomain(_, after *topology.Domain) int64 {
	return -max(after.Free("gpu")-5, 5-after.Free("gpu"))
}

func TestScorersSeeTheStateAfterThePlacement(t *testing.T) {
	snap := cluster(t, "b/r1:5 b/r2:7 b/r3:9")
	assert.Equal(t, "b/r2/0", placed(t, snap, whole("g", anywhere, replicas("w", 1, 2)), gang.Options{NodeScorer: leaveFive{}})["w-0"])
	assert.Equal(t, "b/r3/0", placed(t, snap, whole("g", inRack, replicas("w", 2, 2)), gang.Options{DomainScorer: leaveFive{}})["w-0"])
}

type enumerator func(cluster *topology.Domain, keys []string) []*topology.Domain

func (e enumerator) Domains(cluster *topology.Domain, _ *snapshot.PodGroup, keys []string) []*topology.Domain {
	return e(cluster, keys)
}

func TestAnotherDomainEnumerator(t *testing.T) {
	snap, group := cluster(t, "b1/r1:4 b2/r2:8 b2/r3:6"), whole("g", inRack, replicas("w", 2, 1))
	secondBlock := gang.Options{Domains: enumerator(func(cluster *topology.Domain, keys []string) []*topology.Domain {
		return cluster.Split("block")[1].Split(keys...)
	})}
	assert.Equal(t, map[string]int{"b2/r3": 2}, perRack(placed(t, snap, group, secondBlock)))

	for name, wrong := range map[string]enumerator{
		"not split": func(cluster *topology.Domain, _ []string) []*topology.Domain { return []*topology.Domain{cluster} },
		"nil":       func(*topology.Domain, []string) []*topology.Domain { return []*topology.Domain{nil} },
		"foreign": func(_ *topology.Domain, keys []string) []*topology.Domain {
			return topology.Cluster(snap.Fork()).Split(keys...)
		},
	} {
		_, err := solve(snap, group, gang.Options{Domains: wrong})
		require.ErrorIs(t, err, snapshot.ErrInvalid, name)
	}

	require.NoError(t, snap.SetPod(snapshot.Pod{Name: "old", Group: "g", Node: "b2/r2/0"}))
	assert.Equal(t, map[string]int{"b2/r2": 2}, perRack(placed(t, snap, group, secondBlock)), "a bound member still pins the rack")
}

func TestUnsupportedConstraint(t *testing.T) {
	snap := cluster(t, "b/r:8")
	group := whole("g", anywhere, constrained(replicas("w", 1, 1), snapshot.Constraints{Unsupported: []string{"volumes"}}))
	_, err := solve(snap, group, gang.Options{Enforced: []string{"something else"}})
	require.ErrorIs(t, err, snapshot.ErrUnsupported)
	require.ErrorContains(t, err, `"volumes"`)
	assert.Equal(t, []string{"volumes"}, decide(t, gang.Scheduled, snap, group, gang.Options{Enforced: []string{"volumes", "more"}}).Enforced)
}

func TestMissingArguments(t *testing.T) {
	_, err := gang.Prepare(nil)
	require.ErrorIs(t, err, snapshot.ErrInvalid)
	_, err = solve(nil, whole("g", anywhere), gang.Options{})
	require.ErrorIs(t, err, snapshot.ErrInvalid)
	for _, group := range []*gang.Prepared{nil, {}} {
		_, err = new(gang.Solver).Solve(context.Background(), new(snapshot.Snapshot), group)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
	}
	decide(t, gang.Unschedulable, new(snapshot.Snapshot), whole("g", anywhere, replicas("w", 1, 0)), gang.Options{})
}

func TestHugeQuantitiesDoNotWrap(t *testing.T) {
	const half = 1 << 62
	layout := "b/r:" + strings.Join(slices.Repeat([]string{fmt.Sprint(int64(half + (half - 1)))}, 3), ",")
	roles := func(large int) []snapshot.Replicas {
		return []snapshot.Replicas{replicas("large", large, half), replicas("small", 2, half-1)}
	}
	decide(t, gang.Scheduled, cluster(t, layout), whole("g", inRack, roles(3)...), gang.Options{})
	decide(t, gang.Unschedulable, cluster(t, layout), whole("g", inRack, roles(4)...), gang.Options{})
}

type panicsOnce struct{ calls *int }

func (p panicsOnce) ScoreNode(*snapshot.Pod, score.Node, score.Node) int64 {
	if *p.calls++; *p.calls == 4 {
		panic("the caller's fault")
	}
	return 0
}

func TestASolverSurvivesAPanickingHook(t *testing.T) {
	snap, solver := cluster(t, "b/r:4,4"), gang.New(gang.Options{NodeScorer: panicsOnce{new(int)}})
	group, err := gang.Prepare(whole("g", anywhere, replicas("w", 8, 1)))
	require.NoError(t, err)
	require.Panics(t, func() { _, _ = solver.Solve(context.Background(), snap, group) })
	result, err := solver.Solve(context.Background(), snap, group)
	require.NoError(t, err)
	assert.Len(t, result.Plan.Bindings, 8)
}

func TestConcurrentDecisionsAgree(t *testing.T) {
	snap, solver := cluster(t, "b/r1:10,10 b/r2:9,9"), gang.New(gang.Options{})
	group, err := gang.Prepare(needsSearch(inRack))
	require.NoError(t, err)
	want, err := solver.Solve(context.Background(), snap, group)
	require.NoError(t, err)
	var wg sync.WaitGroup
	for range 8 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 20 {
				got, err := solver.Solve(context.Background(), snap, group)
				assert.NoError(t, err)
				assert.Equal(t, want, got)
				assert.NoError(t, snap.Fork().Apply(got.Plan))
			}
		}()
	}
	wg.Wait()
}
