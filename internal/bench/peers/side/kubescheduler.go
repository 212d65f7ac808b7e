package side

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/upstream"
)

type kubeSchedulerSide struct{ scheduler *upstream.Scheduler }

func newKubeScheduler(ctx context.Context, _ scenario.Scenario, cluster object.Cluster) (Side, error) {
	scheduler, err := upstream.New(ctx, cluster)
	return kubeSchedulerSide{scheduler}, err
}

func (k kubeSchedulerSide) Schedule(ctx context.Context, gang object.Gang) (Cycle, error) {
	attempt, err := k.scheduler.Try(ctx, gang)
	return Cycle{
		Placed: attempt.Bound+attempt.Nominated == len(gang.Pods),
		Making: attempt.Queueing, Refreshing: attempt.Refreshing, Deciding: attempt.Deciding, Applying: attempt.Assuming,
	}, err
}

// Update ends with a refresh, so that a cycle pays only for the changes that it makes.
func (k kubeSchedulerSide) Update(_ context.Context, change scenario.Change) error {
	for _, pod := range change.Finished {
		if err := k.scheduler.RemovePod(pod); err != nil {
			return err
		}
	}
	for _, pod := range slices.Concat(change.Bound, change.Started) {
		if err := k.scheduler.AddPod(pod); err != nil {
			return err
		}
	}
	return k.scheduler.Refresh()
}
