package muster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/dra"
	"github.com/muster/muster/fleet"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

func TestFunctionsServeAsHooks(t *testing.T) {
	ctx, snap, group := context.Background(), oneTaken(t), urgent(2)
	prepared, err := gang.Prepare(group)
	require.NoError(t, err)

	var options muster.Options
	options.Solver, options.Preemptor = muster.SolverFunc(gang.New(gang.Options{}).Solve), muster.PreemptorFunc(preempt.New(nil, preempt.Options{}).Preempt)
	result, err := fleet.SchedulerFunc(muster.New(options).SchedulePrepared).SchedulePrepared(ctx, snap, prepared)
	require.NoError(t, err)
	assert.Len(t, result.Plan.Victims, 1)

	nowhere := gang.DomainEnumeratorFunc(func(*topology.Domain, *snapshot.PodGroup, []string) []*topology.Domain { return nil })
	assert.Equal(t, muster.Unschedulable, schedule(t, muster.Options{Gang: gang.Options{Domains: nowhere}}, urgent(1)).Verdict)

	assert.EqualValues(t, 1, gang.NodeScorerFunc(func(*snapshot.Pod, score.Node, score.Node) int64 { return 1 }).ScoreNode(nil, score.Node{}, score.Node{}))
	assert.EqualValues(t, 2, gang.DomainScorerFunc(func(_, _ *topology.Domain) int64 { return 2 }).ScoreDomain(nil, nil))
	assert.InDelta(t, 3, fleet.ScorerFunc(func(fleet.Cluster, *snapshot.PodGroup) float64 { return 3 }).ScoreCluster(fleet.Cluster{}, nil), 0)
	failing := gang.AllocatorFunc(func(context.Context, *snapshot.Snapshot, []dra.Demand) (dra.Result, error) {
		return dra.Result{}, assert.AnError
	})
	_, err = failing.Allocate(ctx, snap, nil)
	require.ErrorIs(t, err, assert.AnError)
}
