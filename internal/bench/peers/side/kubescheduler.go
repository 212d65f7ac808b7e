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

func (k kubeSchedulerSide) Decide(ctx context.Context, gang object.Gang) (Decision, error) {
	attempt, err := k.scheduler.Try(ctx, gang)
	placed := attempt.Bound+attempt.Nominated == len(gang.Pods)
	return Decision{Placed: placed, Preparing: attempt.Queueing, Deciding: attempt.Deciding}, err
}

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
