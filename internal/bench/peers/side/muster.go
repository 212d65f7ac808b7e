package side

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
	"github.com/muster/muster/kube"
)

type musterSide struct {
	scheduler *muster.Scheduler
	cluster   *kube.Cluster
	catalog   []metav1.Object
}

func newMuster(_ context.Context, s scenario.Scenario, cluster object.Cluster) (Side, error) {
	catalog := object.Generic(s.Catalog())
	loaded, err := kube.Load(append(cluster.Objects(), catalog...)...)
	if err != nil {
		return nil, err
	}
	return &musterSide{muster.New(muster.Options{}), loaded, catalog}, nil
}

func (m *musterSide) Decide(ctx context.Context, g object.Gang) (Decision, error) {
	watch := stopwatch.Start()
	prepared, err := m.prepare(g)
	if err != nil {
		return Decision{}, err
	}
	d := Decision{Preparing: watch.Elapsed()}

	var result muster.Result
	pprof.Do(ctx, pprof.Labels("muster", "decide"), func(ctx context.Context) {
		watch := stopwatch.Start()
		result, err = m.scheduler.SchedulePrepared(ctx, m.cluster.Snapshot, prepared)
		d.Deciding = watch.Elapsed()
	})
	if err != nil {
		return Decision{}, err
	}
	if result.Verdict != muster.Scheduled && result.Verdict != muster.Unschedulable {
		return Decision{}, fmt.Errorf("%s: %s", result.Verdict, result.Explanation)
	}
	d.Placed, d.Plan = len(result.Plan.Bindings) == len(g.Pods), result.Plan
	return d, muster.Verify(m.cluster.Snapshot, result.Plan)
}

func (m *musterSide) prepare(g object.Gang) (*gang.Prepared, error) {
	loaded, err := kube.Load(append(g.Objects(), m.catalog...)...)
	if err != nil {
		return nil, err
	}
	group := loaded.Pending[0]
	if group.Err != nil {
		return nil, group.Err
	}
	return gang.Prepare(group.PodGroup)
}

func (m *musterSide) Update(_ context.Context, change scenario.Change) error {
	snap := m.cluster.Snapshot
	for _, pod := range change.Finished {
		if !snap.Release(pod.Namespace, pod.Name) {
			return errors.New("no pod to finish: " + pod.Name)
		}
	}
	if err := snap.Apply(change.Plan); err != nil {
		return err
	}
	for _, pod := range change.Started {
		converted, _, err := m.cluster.Pod(pod)
		if err != nil {
			return err
		}
		if err := snap.SetPod(converted); err != nil {
			return err
		}
	}
	return nil
}
