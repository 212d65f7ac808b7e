package learn_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/gang/score/learn"
	"github.com/muster/muster/snapshot"
)

func newModel(t *testing.T, options learn.Options) *learn.Model {
	t.Helper()
	options.Labels, options.Resources = []string{"kind"}, []string{"gpu"}
	m, err := learn.New(options)
	require.NoError(t, err)
	return m
}

// cluster has nodes a to d, each of its own kind. The default prefers d, for its CPU.
func cluster() *snapshot.Snapshot {
	var nodes []snapshot.Node
	for i, name := range []string{"a", "b", "c", "d"} {
		nodes = append(nodes, snapshot.Node{
			Name: name, Labels: map[string]string{"kind": name}, Allocatable: snapshot.Resources{"gpu": 2, snapshot.CPU: int64(9 - i), snapshot.Pods: 9},
		})
	}
	snap, err := snapshot.New(nodes, nil)
	check(err)
	return snap
}

// place returns the nodes that so many pods of one GPU get.
func place(scorer gang.NodeScorer, pods int) (nodes string) {
	template := snapshot.Pod{Name: "p", Requests: snapshot.Resources{"gpu": 1}}
	group := &snapshot.PodGroup{Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
	result, err := muster.New(muster.Options{Gang: gang.Options{NodeScorer: scorer}}).Schedule(context.Background(), cluster(), group)
	check(err)
	for _, b := range result.Plan.Bindings {
		nodes += b.Node
	}
	return nodes
}

// play places pods one by one, observes a noisy reward for each, and returns their nodes.
func play(m *learn.Model, pods int, reward map[string]float64) (nodes string) {
	noise := rand.New(rand.NewPCG(1, 2))
	for range pods {
		node := place(m, 1)
		features, err := m.Features(cluster(), node)
		check(err)
		check(m.Observe(features, reward[node]+noise.NormFloat64()))
		nodes += node
	}
	return nodes
}

// The twin keeps every observation, and descends the loss one weight at a time.
func TestWeightsMinimiseThePenalisedSquares(t *testing.T) {
	const n, halfLife, ridge = 40, 15, 0.1
	m, random := newModel(t, learn.Options{HalfLife: halfLife}), rand.New(rand.NewPCG(3, 4))
	var rows []learn.Features
	var residuals []float64
	for i := range n {
		row := learn.Features{fmt.Sprint("kind=", random.IntN(1+i/15)): 1, "gpu": random.Float64()}
		value := 1000 + 5*row["kind=1"] - 3*row["gpu"] + random.NormFloat64()
		require.NoError(t, m.Observe(row, value))
		row[""] = 1 // the intercept
		rows, residuals = append(rows, row), append(residuals, value)
	}
	want := map[string]float64{}
	for range 5000 {
		for name, penalty := range map[string]float64{"": 0, "gpu": ridge, "kind=0": ridge, "kind=1": ridge, "kind=2": ridge} {
			slope, curvature := -penalty*want[name], penalty
			for i, row := range rows {
				weighted := math.Exp2(float64(i+1-n)/halfLife) * row[name]
				slope, curvature = slope+weighted*residuals[i], curvature+weighted*row[name]
			}
			want[name] += slope / curvature
			for i, row := range rows {
				residuals[i] -= slope / curvature * row[name]
			}
		}
	}
	intercept, got := m.Weights()
	got[""] = intercept
	assert.InDeltaMapValues(t, want, got, 1e-4)
}

func TestTheDefaultRankingUntilThereIsData(t *testing.T) {
	m := newModel(t, learn.Options{Warmup: 3, NoExplore: true})
	require.NoError(t, m.Observe(learn.Features{"kind=b": 1}, 9))
	require.NoError(t, m.Observe(nil, 1))
	assert.Equal(t, place(nil, 5), place(m, 5))
	assert.Equal(t, place(nil, 5), place(new(learn.Model), 5))
	spread := score.Sum{{Weight: 1, Node: score.Spread{}}}
	assert.Equal(t, place(spread, 5), place(append(spread, score.Term{Weight: 99, Node: m}), 5))

	require.NoError(t, m.Observe(nil, 1))
	assert.Equal(t, "bb", place(m, 2))
	assert.Len(t, place(m, 9), 8, "it uses the nodes that it dislikes, and overfills none")
}

func TestItLearnsFromLoad(t *testing.T) {
	m := newModel(t, learn.Options{Warmup: 2, NoExplore: true, Minimize: true})
	snap := cluster()
	require.NoError(t, snap.SetPod(snapshot.Pod{Name: "p", Node: "a", Requests: snapshot.Resources{"gpu": 1}}))
	busy, err := m.Features(snap, "a")
	require.NoError(t, err)
	assert.Equal(t, learn.Features{"kind=a": 1, "gpu": 0.5}, busy)
	require.NoError(t, m.Observe(busy, 9))
	require.NoError(t, m.Observe(learn.Features{"kind=a": 1}, 1))
	assert.Equal(t, "abcd", place(m, 4))
}

func TestExplorationIsSeededAndFindsTheBest(t *testing.T) {
	reward := map[string]float64{"a": 1, "b": 5, "c": 2, "d": 3}
	plays := map[string]bool{}
	for seed := range uint64(5) {
		nodes := play(newModel(t, learn.Options{Seed: seed}), 100, reward)
		assert.Equal(t, nodes, play(newModel(t, learn.Options{Seed: seed}), 100, reward))
		assert.Greater(t, strings.Count(nodes[50:], "b"), 40, nodes)
		plays[nodes] = true
	}
	assert.Len(t, plays, 5)
}

func TestALoadedModelGoesOnAsTheSavedOne(t *testing.T) {
	reward := map[string]float64{"a": 1, "b": 2}
	for _, observations := range []int{0, 25} {
		m := newModel(t, learn.Options{Seed: math.MaxUint64, HalfLife: 20})
		play(m, observations, reward)
		data, err := m.Save()
		require.NoError(t, err)
		loaded, err := learn.Load([]byte("\ufeff" + string(data) + "\r\n"))
		require.NoError(t, err)
		assert.Equal(t, play(m, 40, reward), play(loaded, 40, reward))
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	const good = `{"version": 1, "options": {"labels": ["k"]},
		"seen": {"count": 2, "mass": 2, "features": ["x", "y"], "means": [0, 0, 0], "products": [[1], [0, 1], [0, 0, 1]]}}`
	_, err := learn.Load([]byte(good))
	require.NoError(t, err)
	for _, c := range [][3]string{
		{`"version": 1`, `"version": 2`, "version"},
		{`}}`, ``, "JSON"},
		{`["k"]`, `[]`, "Labels"},
		{`["k"]`, `["k"], "warmup": -1`, "Warmup"},
		{`["k"]`, `["k"], "halfLife": -1`, "HalfLife"},
		{`"mass": 2`, `"mass": 0`, "mass"},
		{`"y"`, `"x"`, "features"},
		{`[0, 0, 0]`, `[0]`, "means"},
		{`[[1], `, `[`, "products"},
		{`[0, 1]`, `[0]`, "products"},
		{`[0, 0, 1]`, `[0, 9, 1]`, "products"},
	} {
		_, err := learn.Load([]byte(strings.Replace(good, c[0], c[1], 1)))
		require.ErrorIs(t, err, snapshot.ErrInvalid, c)
		assert.ErrorContains(t, err, c[2])
	}
}

func TestABadObservationChangesNothing(t *testing.T) {
	m, many := newModel(t, learn.Options{}), learn.Features{}
	for i := range 513 {
		many[fmt.Sprint("host=", i)] = 1
	}
	require.ErrorContains(t, m.Observe(nil, math.NaN()), "value")
	require.ErrorContains(t, m.Observe(learn.Features{"gpu": 2}, 1), "gpu")
	require.ErrorContains(t, m.Observe(many, 1), "512")
	_, err := m.Features(cluster(), "z")
	require.ErrorContains(t, err, `"z"`)
	_, weights := m.Weights()
	assert.Nil(t, weights)

	_, err = learn.Factory(nil)(func(any) error { return nil })
	assert.ErrorContains(t, err, "model")
}

func TestConcurrentUseLosesNoObservation(t *testing.T) {
	m := newModel(t, learn.Options{})
	var players sync.WaitGroup
	for range 4 {
		players.Add(1)
		go func() {
			defer players.Done()
			play(m, 25, nil)
		}()
	}
	players.Wait()
	data, err := m.Save()
	require.NoError(t, err)
	assert.Contains(t, string(data), `"count":100,`)
}
