package main

import (
	"context"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/move"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/quota"
	"github.com/muster/muster/snapshot"
)

// A decision is what became of one pending group.
type decision struct {
	group    *kube.Group
	result   muster.Result
	outcomes []kube.Outcome
	// moves is nil unless --move made the plan, and blocker unless something kept it from doing so.
	moves   *move.Result
	blocker *jsonBlocker

	onNode       *nodeReport // nil without --explain
	nearest      *gang.Fit   // for a refusal in JSON, if its pod fits no node at all
	nearestOffer *gang.Fit   // the same among offers

	preparing, deciding time.Duration
}

// resultOf returns the verdict, or "Error" for a group that was not judged.
func resultOf(o *kube.Outcome) string {
	if o.Err != nil {
		return "Error"
	}
	return o.Verdict.String()
}

// A planner decides groups on a snapshot, which it writes.
type planner struct {
	*options
	profiles    *profile.Set
	snap        *snapshot.Snapshot
	moveOptions move.Options
}

// plan decides groups in the given order, or that of their queues, and applies each plan before the next.
func (p *planner) plan(ctx context.Context, pending []*kube.Group) (decisions []*decision, sum *totals) {
	sum = new(totals)
	var groups []*kube.Group
	var models []*snapshot.PodGroup
	for _, group := range pending {
		if p.onlyNew && group.Stored {
			sum.Skipped++
		} else {
			groups, models = append(groups, group), append(models, group.PodGroup)
		}
	}
	for turn := range quota.Turns(p.snap, models) {
		d := &decision{group: groups[turn.Index]}
		var err error
		if turn.Blocked != nil {
			d.result.Result = *turn.Blocked
		} else {
			err = p.decide(ctx, d)
		}
		d.outcomes, decisions = d.group.Outcomes(d.result, err), append(decisions, d)
		sum.add(d)
	}
	return decisions, sum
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
	limited, cancel := p.withTimeout(ctx)
	defer cancel()
	start = time.Now()
	d.result, err = p.profiles.SchedulePrepared(limited, p.snap, prepared)
	if err == nil && p.move {
		err = p.tryMoves(limited, d)
	}
	d.deciding = time.Since(start)
	if err != nil {
		return err
	}
	p.explain(ctx, d, prepared)
	switch {
	case d.result.Verdict != muster.Scheduled:
		return nil
	case d.moves != nil:
		return d.moves.Plan.Apply(p.snap)
	}
	return p.snap.Apply(d.result.Plan)
}

func (o *options) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, o.timeout)
}
