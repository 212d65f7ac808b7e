package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// prefer lets the solver place the groups afresh on the same purchase if any has preferences, which a
// layout does not know. It keeps the cluster as it is unless they all start.
func (s *search) prefer(c *cluster) *cluster {
	if !slices.ContainsFunc(c.order, func(n *need) bool { return n.prefers }) {
		return c
	}
	options := s.options
	options.Budget = gang.DefaultBudget / 10 / int64(len(c.order))
	solver, afresh := gang.New(options), s.grown(c.units)
	for _, n := range c.order {
		result, err := solver.Solve(s.meter.Context(), afresh.snap, (*gang.Prepared)(n.strict))
		if err != nil || result.Verdict != gang.Scheduled || !afresh.apply(n, result.Plan) {
			return c
		}
	}
	if !slices.Equal(s.trimmed(afresh).units, c.units) { // a plan must not show a node bought for nothing
		return c
	}
	return afresh
}

// addSpare gives the room that is left to the pods beyond each group's quorum, and judges the groups that are idle.
func (r *Result) addSpare(in *inputs, grown *snapshot.Snapshot, idle []int) {
	options := in.options
	options.Budget = gang.DefaultBudget / 100
	solver := gang.New(options)
	solve := func(o *Outcome) (result gang.Result, err error) {
		prepared, err := gang.Prepare(o.Plan.Group)
		if err != nil {
			return result, err
		}
		return solver.Solve(in.overtime, grown, prepared)
	}
	lean, gained := slices.Clone(r.Groups), false
	for _, i := range r.Order {
		if o := &r.Groups[i]; !o.Optimal && in.meter.Err() == nil {
			if more, err := solve(o); err == nil && more.Verdict == gang.Scheduled && grown.Apply(more.Plan) == nil {
				o.Plan, gained = joined(o.Plan, more.Plan), true
			}
		}
	}
	// Those pods were placed last, and their plans bind them earlier.
	if gained {
		grown = in.snap.Fork()
		if r.apply(grown) != nil {
			r.Groups, grown = lean, in.snap.Fork()
			_ = r.apply(grown) // it held before
		}
	}
	for _, i := range idle {
		o := &r.Groups[i]
		result, err := solve(o)
		if err == nil {
			err = grown.Apply(result.Plan)
		}
		switch {
		case err != nil:
			o.Err = err
		case result.Verdict == gang.Waiting:
			o.Result = result
		case result.Verdict == gang.Scheduled:
			o.Result, r.Order = result, append(r.Order, i)
		default:
			o.Verdict, r.Order = gang.Scheduled, append(r.Order, i)
			o.Explanation = gang.Explanation{Group: o.Plan.Group.Name, Message: "it runs already, and nothing is bought for the pods beyond its minimum"}
		}
	}
}

// joined returns one plan for two of the same group.
func joined(first, second snapshot.Plan) snapshot.Plan {
	first.Bindings, first.Claims = slices.Concat(first.Bindings, second.Bindings), slices.Concat(first.Claims, second.Claims)
	first.Volumes = slices.Concat(first.Volumes, second.Volumes)
	slices.SortStableFunc(first.Volumes, func(a, b snapshot.VolumeBinding) int { return cmp.Compare(a.Claim, b.Claim) })
	first.Volumes = slices.CompactFunc(first.Volumes, func(a, b snapshot.VolumeBinding) bool { return a.Claim == b.Claim })
	return first
}

// conclude gives the result its verdict, and each group that gains pods its sentence.
func (r *Result) conclude(in *inputs) {
	r.Interrupted, r.Steps = in.meter.Err() != nil, in.meter.Used()
	verdict := gang.Scheduled
	for i := range r.Groups {
		o := &r.Groups[i]
		switch {
		case o.Verdict == gang.Waiting && verdict == gang.Scheduled:
			verdict = gang.Waiting
		case o.Verdict != gang.Waiting && o.Verdict != gang.Scheduled:
			verdict = gang.Undecided
		case len(o.Plan.Bindings) > 0:
			o.Explanation = in.describe(o.Plan)
		}
	}
	r.Verdict = cmp.Or(r.Verdict, verdict)
}

func (c *catalogue) describe(plan snapshot.Plan) gang.Explanation {
	pods, onNew := len(plan.Bindings), 0
	for _, b := range plan.Bindings {
		if o, _, _ := c.findNode(b.Node); o != nil {
			onNew++
		}
	}
	e := gang.Explanation{Group: plan.Group.Name, Have: pods, Counts: gang.Pods}
	switch {
	case pods == 1 && onNew == 1:
		e.Message = "1 pod on a new node"
	case pods == 1:
		e.Message = "1 pod in room that is free"
	case onNew == pods:
		e.Message = fmt.Sprintf("%d pods on new nodes", pods)
	case onNew == 0:
		e.Message = fmt.Sprintf("%d pods in room that is free", pods)
	default:
		e.Message = fmt.Sprintf("%d pods, %d of them on new nodes", pods, onNew)
	}
	return e
}
