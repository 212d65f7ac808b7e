package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// moveForFirst starts the first job of the queue by moving smaller ones, if it is a gang and the cluster has the
// GPUs for it in all. It reports whether it did.
func (r *replay) moveForFirst(ctx context.Context) (bool, error) {
	if len(r.waiting) == 0 {
		return false, nil
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(r.waiting)), func(a, b *task) int {
		return cmp.Or(cmp.Compare(b.group.Priority, a.group.Priority), cmp.Compare(a.submitted, b.submitted), strings.Compare(a.group.Name, b.group.Name))
	})
	if first.hosts() == 1 || topology.Cluster(r.snap).Free(jobGPU) < first.gpus {
		return false, nil
	}
	options := move.Options{Pinner: move.PinnerFunc(func(pod *snapshot.Pod) string {
		if r.tasks[pod.Group].gpus >= first.gpus {
			return "it is no smaller"
		}
		return ""
	})}
	for _, t := range r.running {
		options.Running = append(options.Running, t.group)
	}
	result, err := move.MakeRoom(ctx, r.snap, first.group, options)
	if err != nil || result.Verdict != muster.Scheduled {
		return false, err
	}
	r.queue.Remove(first.group.Namespace, first.group.Name)
	if err := (move.Plan{Waves: result.Plan.Waves}).Apply(r.snap); err != nil {
		return false, err
	}
	for _, wave := range result.Plan.Waves {
		for _, placement := range wave.Placements {
			if err := r.restart(r.tasks[placement.Group.Name], placement.Bindings); err != nil {
				return false, err
			}
		}
	}
	plan := result.Plan.Group
	plan.Started, plan.Ends = traceStart.Add(r.now), traceStart.Add(r.now+first.left)
	return true, r.start(first, plan)
}

// restart has a task that has moved go on from its last checkpoint, and tells the snapshot when it will now end.
func (r *replay) restart(t *task, bindings []snapshot.Binding) error {
	r.leave(t)
	r.rewind(t)
	r.enter(t, bindings)
	r.moves++
	for _, b := range bindings {
		moved, _ := r.snap.Pod(t.group.Namespace, b.Pod)
		pod := *moved
		pod.Started, pod.Ends = traceStart.Add(t.started), traceStart.Add(t.ends())
		if err := r.snap.SetPod(pod); err != nil {
			return err
		}
	}
	return nil
}
