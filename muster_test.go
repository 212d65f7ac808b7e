package muster_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// oneTaken has the nodes "free" and "taken", of one slot each.
func oneTaken(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	room := snapshot.Resources{"slot": 1, snapshot.Pods: 9}
	snap, err := snapshot.New(
		[]snapshot.Node{{Name: "free", Allocatable: room}, {Name: "taken", Allocatable: room}},
		[]snapshot.Pod{{Name: "batch", Node: "taken", Requests: snapshot.Resources{"slot": 1}}})
	require.NoError(t, err)
	return snap
}

func urgent(pods int) *snapshot.PodGroup {
	template := snapshot.Pod{Name: "p", Requests: snapshot.Resources{"slot": 1}}
	return &snapshot.PodGroup{Name: "g", MinCount: pods, Priority: 1, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

func schedule(t *testing.T, options muster.Options, group *snapshot.PodGroup) muster.Result {
	t.Helper()
	result, err := muster.New(options).Schedule(context.Background(), oneTaken(t), group)
	require.NoError(t, err)
	return result
}

func TestCycle(t *testing.T) {
	assert.Nil(t, schedule(t, muster.Options{}, urgent(1)).Preemption)
	assert.Equal(t, 1, schedule(t, muster.Options{}, urgent(2)).Preemption.Cost.Pods)
	assert.Equal(t, muster.Unschedulable, schedule(t, muster.Options{NoPreempt: true}, urgent(2)).Verdict)

	futile := schedule(t, muster.Options{}, urgent(3))
	assert.Equal(t, muster.Unschedulable, futile.Verdict)
	assert.Equal(t, 2, futile.Explanation.Have)
	assert.Contains(t, futile.Explanation.Message, "(1 short)")
	assert.Contains(t, futile.Explanation.Message, "after every eviction")

	_, err := muster.New(muster.Options{}).Schedule(context.Background(), oneTaken(t), nil)
	require.ErrorIs(t, err, snapshot.ErrInvalid)
}

// always is a Solver and a Preemptor that puts the first pod on one node, or
// cannot tell if it has none.
type always string

func (node always) Solve(_ context.Context, _ *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error) {
	if node == "" {
		return gang.Result{Verdict: gang.Undecided}, nil
	}
	plan := snapshot.Plan{Group: group.Group(), Bindings: []snapshot.Binding{{Pod: "p-0", Node: string(node)}}}
	return gang.Result{Verdict: gang.Scheduled, Plan: plan}, nil
}

func (node always) Preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error) {
	result, err := node.Solve(ctx, snap, group)
	return preempt.Result{Result: result}, err
}

func TestAnotherSolver(t *testing.T) {
	assert.Equal(t, []snapshot.Binding{{Pod: "p-0", Node: "free"}}, schedule(t, muster.Options{Solver: always("free")}, urgent(1)).Plan.Bindings)

	_, err := muster.New(muster.Options{Solver: always("taken")}).Schedule(context.Background(), oneTaken(t), urgent(1))
	require.ErrorIs(t, err, snapshot.ErrConflict)
}

// avoiding is a Solver with a rule of its own: it does not use a node.
type avoiding string

func (node avoiding) Solve(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error) {
	fork := snap.Fork()
	fork.RemoveNode(string(node))
	return gang.New(gang.Options{}).Solve(ctx, fork, group)
}

func TestPreemptionDoesNotBypassAnotherSolver(t *testing.T) {
	for _, c := range []struct {
		avoided       avoiding
		pods, victims int
		want          muster.Verdict
	}{
		{"free", 1, 0, muster.Undecided}, // the default preemptor would use that node as it is
		{"taken", 2, 0, muster.Undecided},
		{"none", 2, 1, muster.Scheduled},
	} {
		result := schedule(t, muster.Options{Solver: c.avoided}, urgent(c.pods))
		assert.Equal(t, c.want, result.Verdict, c.avoided)
		assert.Len(t, result.Plan.Victims, c.victims, c.avoided)
	}
}

func TestAConfirmedPlanIsAllTheSolvers(t *testing.T) {
	ends := time.Unix(100, 0)
	stamping := muster.SolverFunc(func(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error) {
		result, err := gang.New(gang.Options{}).Solve(ctx, snap, group)
		result.Plan.Ends = ends
		return result, err
	})
	plan := schedule(t, muster.Options{Solver: stamping}, urgent(2)).Plan
	assert.Equal(t, ends, plan.Ends)
	assert.Len(t, plan.Victims, 1)
}

func TestAnotherPreemptor(t *testing.T) {
	assert.Equal(t, muster.Undecided, schedule(t, muster.Options{Preemptor: always("")}, urgent(2)).Verdict)

	_, err := muster.New(muster.Options{Preemptor: always("free")}).Schedule(context.Background(), oneTaken(t), urgent(2))
	require.ErrorIs(t, err, snapshot.ErrConflict)
}

func TestPreemptionFollowsOnlyAProvedRefusal(t *testing.T) {
	assert.Equal(t, muster.Undecided, schedule(t, muster.Options{Solver: always("")}, urgent(2)).Verdict)
	assert.Len(t, schedule(t, muster.Options{Solver: always(""), PreemptUndecided: true}, urgent(2)).Plan.Victims, 1)
}

func TestWorkIsCountedAndTraced(t *testing.T) {
	var log strings.Builder
	trace := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})
	work := schedule(t, muster.Options{Gang: gang.Options{Trace: trace}}, urgent(2)).Work
	assert.Equal(t, gang.Work{Attempts: 1, Tiers: 2}, work)
	assert.Equal(t, `level=DEBUG msg=tier group=g possible=false steps=0
level=DEBUG msg=tier group=g possible=true priority=0 victims=1 steps=0
level=DEBUG msg=attempt group=g domain="the cluster" pods=2 steps=0
`, log.String())

	log.Reset()
	assert.Equal(t, work, schedule(t, muster.Options{Gang: gang.Options{Trace: slog.NewTextHandler(&log, nil)}}, urgent(2)).Work)
	assert.Empty(t, log.String())
}
