package room

import (
	"context"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// finish lets the extra pods take what room the best solution leaves.
func (s *search) finish(ctx context.Context, solver *gang.Solver, group *gang.Prepared, bound Cost) Outcome {
	w, best := s.whatIf, s.best.solution
	var o Outcome
	victims, placed := s.placeAll(ctx, solver, group, &o.Result)
	// A plan is owed even after the deadline. The solution's own has had its reprieve.
	if w.meter.Cancelled() || w.err != nil {
		return Outcome{}
	}
	w.meter = w.meter.Overtime()
	if placed == nil {
		victims, placed = best.victims, best.placement
		o.Verdict, o.Optimal, o.Plan, o.Explanation = gang.Scheduled, false, best.plan, gang.Explanation{}
		if o.Plan.Group == nil {
			o.Plan = w.adopt(w.without(victims), best.steps)
		}
	}
	// Victims came first, so that none is reprieved on the strength of a pod that is terminating.
	awaited := newReprieve(s.group, w.meter, s.snap, o.Plan, placed).needed(s.terminating, victims)
	if best.cost.less(&bound) { // the bound may be only for solutions that are better
		bound = best.cost
	}
	o.Plan, o.For = withEvictions(o.Plan, slices.Concat(victims, awaited)), s.group.beneficiaries(o.Plan, victims)
	o.Cost, o.Bound, o.BoundRank = s.terms.costOf(victims), bound, s.terms.tier(int(bound[Tier])).ceiling
	for _, u := range victims {
		o.Victims = append(o.Victims, Unit{Pods: slices.Clone(u.Pods), Rank: u.Rank}) // u is in s.memory
	}
	return o
}

// placeAll has the solver place the whole group with the best victims gone, on a fresh budget. It returns
// those that this plan needs and its placement, or nil if the solver failed or the deadline came first.
func (s *search) placeAll(ctx context.Context, solver *gang.Solver, group *gang.Prepared, result *gang.Result) ([]*Unit, placement) {
	w := s.whatIf
	fork := w.without(s.best.victims)
	if w.stopped() {
		return nil, nil
	}
	*result, w.err = solver.Solve(ctx, fork, group)
	if result.Verdict != gang.Scheduled {
		return nil, nil
	}
	placed := s.group.placementOf(result.Plan)
	// The best solution has every member of a gang that goes whole, so this is allowed.
	victims, _ := neededWithGangs(s.best.victims, func() *reprieve {
		return newReprieve(s.group, w.meter, w.base, result.Plan, placed).under(s.best.condition)
	})
	if w.stopped() {
		return nil, nil
	}
	return victims, placed
}

// explainRefusal says what the group would still lack without every unit that may go, other than
// those that its rules count. It takes time in proportion to those on the nodes that suit the group.
func (s *search) explainRefusal(ctx context.Context, solver *gang.Solver, group *gang.Prepared) gang.Explanation {
	if !s.terms.ExplainRefusal || len(s.terms.Ceilings) == 0 {
		return gang.Explanation{}
	}
	w, top := s.whatIf, len(s.terms.Ceilings)
	units := slices.DeleteFunc(s.tierSearch(top, top).nodes.unitsThatMatter(), s.group.counts)
	if len(units) == 0 {
		return gang.Explanation{}
	}
	result, err := solver.Solve(ctx, w.without(units), group)
	if err != nil || w.stopped() || result.Verdict != gang.Unschedulable { // the refusal stands without its figures
		return gang.Explanation{}
	}
	return result.Explanation
}

// withEvictions returns a plan that waits for the units, in order of name.
func withEvictions(plan snapshot.Plan, units []*Unit) snapshot.Plan {
	var pods []*snapshot.Pod
	for _, u := range units {
		pods = append(pods, u.Pods...)
	}
	slices.SortFunc(pods, podsByName)
	for _, pod := range pods {
		e := snapshot.Eviction{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Node}
		plan.WaitFor = append(plan.WaitFor, e)
		if !pod.Terminating {
			plan.Victims = append(plan.Victims, e)
		}
	}
	return plan
}
