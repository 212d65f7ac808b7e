package gang_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

func lonePod(name string, gpus int64, c snapshot.Constraints, spared []string) *snapshot.PodGroup {
	pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": gpus}, Constraints: &c}
	return &snapshot.PodGroup{Pods: []snapshot.Pod{pod}, Topology: snapshot.Topology{Spared: spared}}
}

func TestLonePodSparesWholeDomains(t *testing.T) {
	inFirstRack := snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": "r1"})}
	for name, c := range map[string]struct {
		layout string
		rules  snapshot.Constraints
		want   string
	}{
		"the fullest rack":             {layout: "b1/r1:8,8 b1/r2:0,8", want: "b1/r2/1"},
		"then the fullest block":       {layout: "b1/r1:8,8 b1/r2:8,8 b2/r3:8,8 b2/r4:0,0", want: "b2/r3/0"},
		"the rack before the block":    {layout: "b1/r1:8,8 b2/r2:8,8 b2/r3:8,8 b2/r4:0,8", want: "b2/r4/1"},
		"the score before either":      {layout: "b1/r1:8,8,4 b1/r2:0,0,8", want: "b1/r1/2"},
		"a preference before all else": {"b1/r1:8,8 b1/r2:0,8", snapshot.Constraints{PreferredNodes: []snapshot.NodePreference{{Weight: 1, Term: inFirstRack}}}, "b1/r1/0"},
	} {
		assert.Equal(t, c.want, placed(t, cluster(t, c.layout), lonePod("p", 4, c.rules, levels), gang.Options{})["p"], name)
	}
	assert.Equal(t, "b1/r1/0", placed(t, cluster(t, "b1/r1:8,8 b1/r2:0,8"), lonePod("p", 4, snapshot.Constraints{}, nil), gang.Options{})["p"])
}

// sparingByScan returns the node for a lone pod that takes the tightest, or "" if none fits.
func sparingByScan(snap *snapshot.Snapshot, pod snapshot.Pod) (best string) {
	free := map[string]int64{} // by block, and by rack
	for node := range snap.Nodes() {
		free[node.Labels["block"]] += snap.Free(node.Name, "gpu")
		free[rackOf(node.Name)] += snap.Free(node.Name, "gpu")
	}
	var least []int64
	for node := range snap.Nodes() {
		rank := []int64{snap.Free(node.Name, "gpu"), free[rackOf(node.Name)], free[node.Labels["block"]]}
		if rank[0] >= pod.Requests["gpu"] && pod.Constraints.NodeAffinity.Matches(node) && (best == "" || slices.Compare(rank, least) < 0) {
			best, least = node.Name, rank
		}
	}
	return best
}

func TestSparingAgainstScan(t *testing.T) {
	var layout strings.Builder
	for rack := range 36 {
		fmt.Fprintf(&layout, "b%d/r%d:8,8,8,8 ", rack/6, rack%6)
	}
	for _, options := range []gang.Options{{}, {NodeScorer: asCustom{NodeScorer: score.Pack{}}}, {NodeScorer: score.Sum{{Node: score.Pack{}}}}} {
		snap, solver, random := cluster(t, layout.String()), gang.New(options), rand.New(rand.NewPCG(1, 2))
		for i := range 400 {
			var rules snapshot.Constraints
			if random.IntN(2) == 0 {
				elsewhere := snapshot.Requirement{Key: "rack", Operator: snapshot.NotIn, Values: []string{fmt.Sprint("r", random.IntN(3))}}
				rules.NodeAffinity = snapshot.NodeTerms{{Labels: snapshot.Selector{elsewhere}}}
			}
			group := lonePod(fmt.Sprint("p", i), 2<<random.IntN(3), rules, levels)
			prepared, err := gang.Prepare(group)
			require.NoError(t, err)
			result, err := solver.Solve(context.Background(), snap, prepared)
			require.NoError(t, err)
			require.Equal(t, []snapshot.Binding{{Pod: group.Pods[0].Name, Node: sparingByScan(snap, group.Pods[0])}}, result.Plan.Bindings)
			require.NoError(t, snap.Apply(result.Plan))
			snap.RemovePod("", fmt.Sprint("p", random.IntN(i+1)))
		}
	}
}
