package main

import (
	"context"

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
	var failure *move.Result
	for _, group := range admission.Groups {
		result, err := move.MakeRoom(ctx, p.snap, group, p.moveOptions)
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
	if refused && failure != nil {
		d.result.Verdict, d.blocker = failure.Verdict, newJSONBlocker(&failure.Refusal)
		d.result.Explanation.Message += "; " + failure.Refusal.Message
		d.result.Interrupted = d.result.Interrupted || failure.Interrupted
	}
	return nil
}
