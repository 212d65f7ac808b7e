package fleet_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/fleet"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

var ctx = context.Background()

// apply carries out placements, and returns each one's cluster, or "-" for none.
func apply(t *testing.T, clusters []fleet.Cluster, placements ...fleet.Placement) (names string) {
	t.Helper()
	for _, p := range placements {
		if names += p.Cluster; p.Cluster == "" {
			names += "-"
		}
		for _, c := range clusters {
			if c.Name == p.Cluster {
				require.NoError(t, c.Snapshot.Apply(p.Result.Plan))
			}
		}
	}
	return names
}

func division(replicas int, shares map[string]fleet.Share) fleet.Division {
	workload := &snapshot.Workload{Name: "w", Templates: []*snapshot.PodGroup{gangOf("t", 2)}}
	return fleet.Division{Workload: workload, Template: "t", Replicas: replicas, Shares: shares}
}

// The twin works out by arithmetic what each cluster would do with an elastic gang.
func TestChooseAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		group := gangOf("g", 4)
		group.MinCount, group.Priority = 1+random.IntN(4), 1
		var clusters []fleet.Cluster
		prices, want, best := fleet.Cost{}, "", math.MaxInt
		for _, name := range []string{"c", "b", "a"} {
			size, price := random.IntN(6), random.IntN(3)
			c, busy := cluster(name, size), random.IntN(size+1)
			apply(t, []fleet.Cluster{c}, must(must(fleet.New([]fleet.Cluster{c})).Choose(ctx, gangOf("low", busy))))
			clusters, prices[name] = append(clusters, c), map[string]float64{"gpu": float64(price)}

			victims := max(group.MinCount-(size-busy), 0)
			left := 4 - min(size-busy+victims, 4)
			if badness := 1000*min(victims, 1) + 100*left + 10*victims + price; size >= group.MinCount && badness <= best {
				want, best = name, badness
			}
		}
		p := must(must(fleet.New(clusters, prices)).Choose(ctx, group))
		require.Equal(t, want, p.Cluster, "seed %d", seed)
		apply(t, clusters, p)
	}
}

func TestLaterScorersBreakTies(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 1), cluster("b", 2), cluster("unpriced", 3)}
	f := must(fleet.New(clusters, fleet.Locality(nil), fleet.Cost{"a": {"gpu": 1}, "b": {"gpu": 1}}, fleet.Capacity{}))
	assert.Equal(t, "b", must(f.Choose(ctx, gangOf("g", 1))).Cluster)
}

func TestAGroupIsNeverSplit(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 2), cluster("b", 3)}
	f := must(fleet.New(clusters))
	refused := must(f.Choose(ctx, gangOf("g", 4)))
	assert.Equal(t, muster.Unschedulable, refused.Result.Verdict)
	assert.Len(t, refused.Refusals, 2)
	assert.Regexp(t, "in a, .*in b, ", refused.Result.Explanation.Message)

	assert.Equal(t, "a", apply(t, clusters, must(f.Choose(ctx, gangOf("g", 2)))))
	assert.Empty(t, must(f.Choose(ctx, gangOf("g", 3))).Cluster, "it cannot grow into b")
	require.NoError(t, clusters[1].Snapshot.SetPod(snapshot.Pod{Name: "stray", Group: "g", Node: "b0"}))
	_, err := f.Choose(ctx, gangOf("g", 3))
	assert.ErrorContains(t, err, "both")
}

func TestLonePodsAreNotEachOthersMembers(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 1), cluster("b", 1)}
	f, names := must(fleet.New(clusters)), ""
	for _, name := range []string{"p", "q"} {
		pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": 1}}
		names += apply(t, clusters, must(f.Choose(ctx, &snapshot.PodGroup{Pods: []snapshot.Pod{pod}})))
	}
	assert.Equal(t, "ab", names)
}

type undecided struct{}

func (undecided) SchedulePrepared(context.Context, *snapshot.Snapshot, *gang.Prepared) (muster.Result, error) {
	return muster.Result{Result: gang.Result{Verdict: muster.Undecided}}, nil
}

func TestARefusalIsProvedOnlyIfEveryClustersIs(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 0), cluster("b", 0), cluster("c", 0)}
	clusters[1].Scheduler = undecided{}
	assert.Equal(t, muster.Undecided, must(must(fleet.New(clusters)).Choose(ctx, gangOf("g", 1))).Result.Verdict)
}

// Sainte-Laguë's method minimises the sum of replicas² / weight. The twin tries every split.
func TestWeightsAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		d, room := division(random.IntN(7), map[string]fleet.Share{}), map[string]int{}
		var clusters []fleet.Cluster
		for _, name := range []string{"a", "b", "c"} {
			room[name], d.Shares[name] = 2+random.IntN(4), fleet.Share{Weight: 1 + random.Uint32N(5)}
			clusters = append(clusters, cluster(name, 2*room[name]+1))
		}
		unfairness := func(has map[string]int) (sum float64) {
			for name, n := range has {
				if sum += float64(n*n) / float64(d.Shares[name].Weight); n < 0 || n > room[name] {
					return math.Inf(1)
				}
			}
			return sum
		}
		least, got := math.Inf(1), map[string]int{}
		for a := range 7 {
			for b := range 7 {
				least = min(least, unfairness(map[string]int{"a": a, "b": b, "c": d.Replicas - a - b}))
			}
		}
		for _, p := range must(must(fleet.New(clusters)).Divide(ctx, d)) {
			got[apply(t, clusters, p)]++
		}
		require.InDelta(t, least, unfairness(got), 1e-9, "seed %d", seed)
	}
}

func TestFixedCountsNeverMove(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 2), cluster("b", 9)}
	d := division(4, map[string]fleet.Share{"a": {Count: 2}, "b": {Weight: 1}})
	assert.Equal(t, "a-bb", apply(t, clusters, must(must(fleet.New(clusters)).Divide(ctx, d))...))
}

func TestDividingAgainMovesOnlyWhatWasLost(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 9), cluster("b", 9), cluster("c", 9)}
	d := division(4, map[string]fleet.Share{"a": {Weight: 1}, "b": {Weight: 1}, "c": {Weight: 1}})
	assert.Equal(t, "abca", apply(t, clusters, must(must(fleet.New(clusters)).Divide(ctx, d))...))
	delete(d.Shares, "b")
	again := must(must(fleet.New([]fleet.Cluster{clusters[0], clusters[2]})).Divide(ctx, d))
	assert.Equal(t, "acca", apply(t, clusters, again...))
	assert.Empty(t, again[0].Result.Plan.Bindings)
}

func TestRecover(t *testing.T) {
	clusters := []fleet.Cluster{cluster("a", 1), cluster("b", 2)}
	f := must(fleet.New(clusters))
	leaf := &snapshot.PodGroup{Name: "leaf", MinCount: 1, Pods: []snapshot.Pod{{Name: "p", Node: "gone0", Requests: snapshot.Resources{"gpu": 1}}}}
	odd := gangOf("odd", 1)
	odd.Replicas[0].Template.Constraints = &snapshot.Constraints{Unsupported: []string{"magic"}}
	ran := []fleet.Placement{
		{Group: gangOf("unplaced", 1)},
		{Group: &snapshot.PodGroup{Name: "tree", Subgroups: []*snapshot.PodGroup{leaf}}, Cluster: "gone"},
		{Group: odd, Cluster: "gone"},
		{Group: gangOf("safe", 1), Cluster: "b"},
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := f.Recover(cancelled, ran)
	require.ErrorIs(t, err, context.Canceled)

	placements := must(f.Recover(ctx, ran))
	assert.Equal(t, "-ab", apply(t, clusters, placements...))
	require.ErrorIs(t, placements[0].Err, snapshot.ErrUnsupported)
	assert.Equal(t, "gone0", leaf.Pods[0].Node, "the caller's group is as it was")
}

func TestErrorsNameTheField(t *testing.T) {
	a := cluster("a", 1)
	f := must(fleet.New([]fleet.Cluster{a}, fleet.Cost{"a": {"gpu": math.NaN()}}))
	failure := func(_ any, err error) error { return err }
	for field, err := range map[string]error{
		"Name":              failure(fleet.New([]fleet.Cluster{a, a})),
		"Snapshot":          failure(fleet.New([]fleet.Cluster{{Name: "a"}})),
		"scorers[1]":        failure(fleet.New(nil, fleet.Capacity{}, nil)),
		"scorers[0]":        failure(f.Choose(ctx, gangOf("g", 1))),
		"Workload":          failure(f.Divide(ctx, fleet.Division{})),
		"Replicas":          failure(f.Divide(ctx, division(-1, nil))),
		"Shares":            failure(f.Divide(ctx, division(1, nil))),
		`Shares["z"]`:       failure(f.Divide(ctx, division(1, map[string]fleet.Share{"z": {Count: 1}}))),
		`Shares["a"].Count`: failure(f.Divide(ctx, division(1, map[string]fleet.Share{"a": {Count: 2}}))),
		"ran[0].Group":      failure(f.Recover(ctx, make([]fleet.Placement, 1))),
	} {
		var e *snapshot.Error
		require.ErrorAs(t, err, &e, field)
		assert.Equal(t, field, e.Field)
	}
	require.ErrorIs(t, failure(f.Choose(ctx, nil)), snapshot.ErrInvalid)
	assert.Equal(t, muster.Unschedulable, must(new(fleet.Fleet).Choose(ctx, gangOf("g", 1))).Result.Verdict)
}
