package muster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

func TestMinResources(t *testing.T) {
	gpus := func(n int64) snapshot.Resources { return snapshot.Resources{"gpu": n} }
	room := snapshot.Resources{"gpu": 8, snapshot.Pods: 10}
	snap, err := snapshot.New([]snapshot.Node{{Name: "a", Allocatable: room}, {Name: "b", Allocatable: room}}, []snapshot.Pod{
		{Name: "member", Group: "etl", Node: "a", Requests: gpus(2)},
		{Name: "other", Node: "b", Requests: gpus(4), Priority: -1},
	})
	require.NoError(t, err)
	schedule := func(request, floor int64, enforced ...string) (muster.Result, error) {
		group := &snapshot.PodGroup{Name: "etl", MinCount: 2, MinResources: gpus(floor), Pods: []snapshot.Pod{{Name: "driver", Requests: gpus(request)}}}
		return muster.New(muster.Options{Gang: gang.Options{Enforced: enforced}}).Schedule(context.Background(), snap, group)
	}

	result, err := schedule(1, 12)
	require.NoError(t, err)
	assert.Equal(t, muster.Scheduled, result.Verdict, "all nodes count, and so does the member")

	result, err = schedule(1, 13)
	require.NoError(t, err)
	assert.Equal(t, muster.Unschedulable, result.Verdict, "nobody is evicted for it")
	assert.Equal(t, []gang.Shortage{{Resource: "gpu", Need: 11, Free: 10}}, result.Explanation.Shortages)
	assert.Contains(t, result.Explanation.Message, "its minResources are not met: the cluster has 10 gpu free of the 11 needed (1 short)")

	result, err = schedule(8, 12)
	require.NoError(t, err)
	assert.Len(t, result.Plan.Victims, 1, "a group that meets it preempts as any other")

	result, err = schedule(1, 13, "minResources")
	require.NoError(t, err)
	assert.Equal(t, muster.Scheduled, result.Verdict)
	assert.Equal(t, []string{"minResources"}, result.Enforced)

	_, err = schedule(1, -1)
	require.ErrorIs(t, err, snapshot.ErrInvalid)

	require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: "gpus", Resource: "gpu"}))
	_, err = schedule(1, 13)
	require.ErrorIs(t, err, snapshot.ErrUnsupported)
}
