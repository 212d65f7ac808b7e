package main

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

// A decision is what became of one pending group.
type decision struct {
	group    *kube.Group
	result   muster.Result
	outcomes []kube.Outcome

	preparing, deciding time.Duration
}

func (d *decision) scheduled() bool {
	return !slices.ContainsFunc(d.outcomes, func(o kube.Outcome) bool { return o.Err != nil || o.Verdict != muster.Scheduled })
}

// resultOf returns the verdict, or "Error" for a group that was not judged.
func resultOf(o *kube.Outcome) string {
	if o.Err != nil {
		return "Error"
	}
	return o.Verdict.String()
}

// plan decides the pending groups in queue order, and applies each plan to the
// cluster's snapshot before the next.
func plan(ctx context.Context, cluster *kube.Cluster, scheduler *profile.Set, timeout time.Duration) []*decision {
	p := planner{scheduler: scheduler, snap: cluster.Snapshot, timeout: timeout}
	decisions := make([]*decision, len(cluster.Pending))
	for i, group := range cluster.Pending {
		d := &decision{group: group}
		err := p.decide(ctx, d)
		d.outcomes, decisions[i] = group.Outcomes(d.result, err), d
	}
	return decisions
}

type planner struct {
	scheduler *profile.Set
	snap      *snapshot.Snapshot
	timeout   time.Duration // zero for none
}

func (p *planner) decide(ctx context.Context, d *decision) error {
	if d.group.Err != nil {
		return d.group.Err
	}
	start := time.Now()
	prepared, err := gang.Prepare(d.group.PodGroup)
	d.preparing = time.Since(start)
	if err != nil {
		return err
	}
	if p.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	start = time.Now()
	d.result, err = p.scheduler.SchedulePrepared(ctx, p.snap, prepared)
	d.deciding = time.Since(start)
	if err != nil || d.result.Verdict != muster.Scheduled {
		return err
	}
	return p.snap.Apply(d.result.Plan)
}
