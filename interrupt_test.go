package muster_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

// Among so many pods the context is looked at before all that a rule counts are found.
func TestADeadlineWhileRulesAreReadBreaksNone(t *testing.T) {
	const rivals = 50
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	rival := map[string]string{"app": "rival"}
	for i := range rivals {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, snapshot.Node{Name: name, Labels: map[string]string{"host": name}, Allocatable: snapshot.Resources{snapshot.Pods: 1000}})
		pods = append(pods, snapshot.Pod{Name: "rival" + name, Node: name, Labels: rival})
		for k := range 400 {
			pods = append(pods, snapshot.Pod{Name: fmt.Sprint(name, "x", k), Node: name, Priority: 9})
		}
	}
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	apart := &snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{Selector: snapshot.MatchLabels(rival), TopologyKey: "host"}}}
	group := &snapshot.PodGroup{Priority: 1, Pods: []snapshot.Pod{{Name: "p", NominatedNode: "n7", Constraints: apart}}}
	for looks, interrupted := 0, true; interrupted; looks++ {
		result, err := new(muster.Scheduler).Schedule(tiny.Expiring(looks), snap, group)
		require.NoError(t, err)
		require.NoError(t, snap.Verify(result.Plan), looks)
		if interrupted = result.Interrupted; !interrupted || result.Verdict != muster.Undecided {
			require.Len(t, result.Plan.Victims, 1, looks)
		}
	}
}

// A cancelling context is cancelled where the one inside it reaches its deadline.
type cancelling struct {
	context.Context
	seen bool
}

func (c *cancelling) Err() error {
	if c.seen = c.Context.Err() != nil; c.seen {
		return context.Canceled
	}
	return nil
}

func TestACancellationThatIsSeenIsAnError(t *testing.T) {
	s := bench.Preemptions(500)[0]
	snap, err := s.Cluster.Build()
	require.NoError(t, err)
	for looks := 0; ; looks++ {
		ctx := &cancelling{Context: tiny.Expiring(looks)}
		result, err := new(muster.Scheduler).Schedule(ctx, snap, s.Group)
		if !ctx.seen {
			require.NoError(t, err)
			require.Equal(t, s.Verdict, result.Verdict)
			return
		}
		require.ErrorIs(t, err, context.Canceled, looks)
	}
}
