package main

import (
	"context"
	"slices"

	"github.com/muster/muster"
	"github.com/muster/muster/move"
	"github.com/muster/muster/quota"
)

// tryMoves replaces a refusal, or a plan that has victims, by one that moves pods, if there is one. A group in a queue
// takes the first flavors in which it has quota and moves can make room.
func (p *planner) tryMoves(ctx context.Context, d *decision) error {
	refused := d.result.Verdict == muster.Unschedulable
	if !refused && d.result.Verdict != muster.Undecided && len(d.result.Plan.Victims) == 0 {
		return nil
	}
	admission, err := quota.Admit(p.snap, d.group.PodGroup)
	if err != nil {
		return err
	}
	options := p.moveOptions
	options.Gang.Enforced = slices.Concat(options.Gang.Enforced, d.result.Enforced) // those of its profile
	var failure *move.Result
	for _, group := range admission.Groups {
		result, err := move.MakeRoom(ctx, p.snap, group, options)
		if err != nil {
			return err
		}
		result.Group.Work = result.Group.Work.Add(d.result.Work)
		d.result.Work = result.Group.Work
		if result.Verdict == muster.Scheduled {
			d.result, d.moves = muster.Result{Result: result.Group}, &result
			return nil
		}
		if failure == nil || result.Verdict == muster.Undecided {
			failure = &result
		}
	}
	switch {
	case failure == nil || d.result.Verdict == muster.Undecided:
		return nil
	case refused:
		d.result.Verdict = failure.Verdict
		d.result.Explanation.Message += "; " + failure.Refusal.Message
	default:
		d.result.Explanation.Message += "; moves were tried first: " + failure.Refusal.Message
	}
	d.blocker, d.result.Interrupted = newJSONBlocker(&failure.Refusal), d.result.Interrupted || failure.Interrupted
	return nil
}
