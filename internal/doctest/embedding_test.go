package doctest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

func once(ctx context.Context, nodes []snapshot.Node, running []snapshot.Pod, group *snapshot.PodGroup) error {
	snap, err := snapshot.New(nodes, running)
	if err != nil {
		return err
	}
	result, err := muster.New(muster.Options{}).Schedule(ctx, snap, group)
	if err != nil {
		return err
	}
	fmt.Println(result.Verdict, result.Explanation)
	return snap.Apply(result.Plan)
}

func Example_once() {
	group := sized(3)
	group.Topology.Required = rack
	fmt.Println(once(context.Background(), nodes(), nil, group))
	// Output:
	// Scheduled 3 pods in topology.kubernetes.io/rack=r0
	// <nil>
}

// warm prefers the nodes that have the job's data already.
type warm map[string]bool

func (w warm) ScoreNode(_ *snapshot.Pod, before, _ score.Node) int64 {
	if w[before.Node().Name] {
		return score.Scale
	}
	return 0
}

func newScheduler(cached warm) *muster.Scheduler {
	scorer := score.Sum{{Weight: 3, Node: cached}, {Weight: 1, Node: score.Pack{}}}
	return muster.New(muster.Options{Gang: gang.Options{NodeScorer: scorer}})
}

// drain decides all that can be decided now.
func drain(ctx context.Context, queue *muster.Queue, state *snapshot.Shared, carryOut func(muster.Decision)) error {
	for {
		decision, ok, err := queue.Next(ctx, state.Fork(), time.Now())
		if !ok {
			return err
		}
		switch err := state.Commit(decision.Result.Plan); {
		case err == nil:
			carryOut(decision) // evict, bind or report
		case errors.Is(err, snapshot.ErrConflict):
			if err := queue.Push(decision.Entry); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

func TestACustomScheduler(t *testing.T) {
	state := snapshot.NewShared(cluster(t))
	queue := muster.NewQueue(newScheduler(warm{"n07": true}), muster.QueueOptions{})
	require.NoError(t, queue.Push(muster.Entry{Group: sized(1), Created: time.Now(), RunTime: time.Hour}))
	var bound []snapshot.Binding
	require.NoError(t, drain(context.Background(), queue, state, func(d muster.Decision) { bound = d.Result.Plan.Bindings }))
	assert.Equal(t, []snapshot.Binding{{Pod: "job-0", Node: "n07"}}, bound)

	err := state.Update(func(snap *snapshot.Snapshot) error {
		snap.Release("", "job-0") // the pod has ended
		return nil
	})
	require.NoError(t, err)
	assert.EqualValues(t, 8, state.Fork().Free("n07", "nvidia.com/gpu"))
}

func TestProfiles(t *testing.T) {
	cached := warm{"n07": true}
	profiles := profile.New(muster.Options{}, map[string]profile.Factory{
		"warm": func(func(any) error) (profile.Policy, error) { return profile.Policy{Node: cached}, nil },
	})
	err := profiles.Load([]byte(`{"version": 1, "profiles": [
		{"name": "training", "scorers": [{"name": "warm", "weight": 3}, {"name": "pack"}]},
		{"name": "serving", "scorers": [{"name": "spread"}], "hardBudgets": true}
	]}`))
	require.NoError(t, err)
	group := sized(1)
	group.Profile = "training"
	result, err := profiles.Schedule(context.Background(), cluster(t), group)
	require.NoError(t, err)
	assert.Equal(t, "n07", result.Plan.Bindings[0].Node)
}
