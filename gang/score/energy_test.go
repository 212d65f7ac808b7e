package score_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

func TestByLabelScoresADomainByTheMeanOfItsNodes(t *testing.T) {
	snap := machines("kind", "a", "b", "b", "unknown")
	figures := map[string]float64{"a": 100, "b": 400}
	cleanest, err := score.Cleanest("kind", figures)
	require.NoError(t, err)
	efficient, err := score.Efficient("kind", figures)
	require.NoError(t, err)
	carbonFree, err := score.Cleanest("kind", map[string]float64{"a": 0})
	require.NoError(t, err)
	figures["a"] = 1e9 // they keep no reference to it

	all := topology.Cluster(snap)
	sixteenths := func(b score.ByLabel) (scores []int64) {
		for _, d := range append(all.Split("kind"), all) {
			scores = append(scores, b.ScoreDomain(d, d)*16/score.Scale)
		}
		return scores
	}
	assert.Equal(t, []int64{12, 0, 0, 3}, sixteenths(cleanest))
	assert.Equal(t, []int64{4, 16, 0, 9}, sixteenths(efficient))
	assert.Equal(t, []int64{16, 0, 0, 4}, sixteenths(carbonFree))
	assert.Equal(t, []int64{0, 0, 0, 0}, sixteenths(score.ByLabel{}))
}

func TestANodeWithoutAFigureIsUsedLast(t *testing.T) {
	snap := machines("kind", "z")
	require.NoError(t, snap.SetNode(snapshot.Node{Name: "bare", Allocatable: snapshot.Resources{gpu: 8, snapshot.Pods: 1}}))
	efficient, err := score.Efficient("kind", map[string]float64{"z": 1, "": 2})
	require.NoError(t, err)
	assert.Equal(t, []string{"z-0"}, nodesFor(snap, gangOf(1, 8), gang.Options{NodeScorer: efficient}))
	assert.ElementsMatch(t, []string{"z-0", "bare"}, nodesFor(snap, gangOf(2, 8), gang.Options{NodeScorer: efficient}))
}

func TestBadFiguresAreNamed(t *testing.T) {
	for _, figure := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, err := score.Cleanest("region", map[string]float64{"good": 1, "odd": figure})
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.ErrorContains(t, err, `intensity["odd"]`)
	}
	_, err := score.Efficient("", map[string]float64{"a": 1})
	require.ErrorContains(t, err, "key")
	_, err = score.Efficient("model", nil)
	require.ErrorContains(t, err, "workPerJoule")
}

func TestConsolidate(t *testing.T) {
	snap := machines("rack", "a", "b", "c")
	for _, pod := range []snapshot.Pod{
		{Name: "agent-a", Node: "a-0"}, {Name: "agent-b", Node: "b-1"}, {Name: "agent-c", Node: "c-2"},
		{Name: "no-gpu", Node: "c-2"},
	} {
		require.NoError(t, snap.SetPod(pod))
	}
	place := func(c score.Consolidate) []string { return nodesFor(snap, gangOf(4, 4), gang.Options{NodeScorer: c}) }
	assert.ElementsMatch(t, []string{"c-2", "c-2", "a-0", "a-0"}, place(score.Consolidate{Resource: gpu, Agents: 1}))
	assert.ElementsMatch(t, []string{"a-0", "a-0", "b-1", "b-1"}, place(score.Consolidate{Resource: gpu}), "agents pass for work")
}

func TestConsolidateStaysOnTheScale(t *testing.T) {
	var scores []int64
	for _, taken := range []int64{0, 4, 8} {
		n := view(t, snapshot.Resources{cpu: 8, snapshot.Pods: 1}, taken)
		scores = append(scores, score.Consolidate{}.ScoreNode(nil, n, n))
	}
	assert.Equal(t, []int64{0, score.Scale/4 - 1, score.Scale/2 - 1}, scores)
}
