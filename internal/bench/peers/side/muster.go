package side

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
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

func (m *musterSide) Schedule(ctx context.Context, gang object.Gang) (c Cycle, err error) {
	pprof.Do(ctx, pprof.Labels("side", "muster"), func(ctx context.Context) { c, err = m.cycle(ctx, gang) })
	return c, err
}

func (m *musterSide) cycle(ctx context.Context, gang object.Gang) (c Cycle, err error) {
	watch := stopwatch.Start()
	group, err := m.makeGroup(gang)
	if err != nil {
		return Cycle{}, err
	}
	c.Making = watch.Lap()

	result, err := m.scheduler.Schedule(ctx, m.cluster.Snapshot, group)
	c.Deciding = watch.Lap()
	switch {
	case err != nil || result.Verdict == muster.Unschedulable:
		return c, err
	case result.Verdict != muster.Scheduled:
		return Cycle{}, fmt.Errorf("%s: %s", result.Verdict, result.Explanation)
	}

	err = m.cluster.Snapshot.Apply(result.Plan)
	c.Applying = watch.Lap()
	c.Placed, c.Plan = len(result.Plan.Bindings) == len(gang.Pods), result.Plan
	return c, err
}

func (m *musterSide) makeGroup(gang object.Gang) (*snapshot.PodGroup, error) {
	if gang.Group == nil {
		pod, _, err := m.cluster.Pod(gang.Pods[0])
		return &snapshot.PodGroup{Namespace: pod.Namespace, Priority: pod.Priority, Pods: []snapshot.Pod{pod}}, err
	}
	loaded, err := kube.Load(append(gang.Objects(), m.catalog...)...)
	if err != nil {
		return nil, err
	}
	return loaded.Pending[0].PodGroup, loaded.Pending[0].Err
}

func (m *musterSide) Update(_ context.Context, change scenario.Change) error {
	snap := m.cluster.Snapshot
	for _, pod := range change.Finished {
		if !snap.Release(pod.Namespace, pod.Name) {
			return errors.New("no pod to finish: " + pod.Name)
		}
	}
	// The cycle could only nominate pods that had victims to wait for.
	if len(change.Plan.WaitFor) > 0 {
		if err := snap.Apply(change.Plan); err != nil {
			return err
		}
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
