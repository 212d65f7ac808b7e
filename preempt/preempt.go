package preempt

import (
	"context"
	"fmt"
	"math"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// Options configure a Preemptor. The zero value is the default. Hooks must be pure,
// as for [gang.Options]: one that depends on the time is given it when it is made.
type Options struct {
	// Protector and Filter keep units from being evicted. Filter is asked first, and gives no reason.
	Protector Protector
	Filter    VictimFilter
	// Pricer and Cost price units. The sum of both then comes before their priority and number.
	Pricer Pricer
	Cost   VictimCost
	// HardBudgets forbids going beyond a disruption budget, which is otherwise
	// done only if nothing else lets the group start.
	HardBudgets bool
	// Relocate prefers victims that could run elsewhere, and fills in their MoveTo.
	// It takes a decision for each unit that is considered. A victim's group is not
	// known here, so its topology is not honoured.
	Relocate bool
}

// A Preemptor chooses victims. It is safe for concurrent use.
type Preemptor struct {
	solver  *gang.Solver
	options Options
	finder  room.Finder
}

// New returns a preemptor that places groups as the solver does, and has the
// solver's budget for each decision. A nil solver is the default one.
func New(solver *gang.Solver, options Options) *Preemptor {
	if solver == nil {
		solver = gang.New(gang.Options{})
	}
	return &Preemptor{solver: solver, options: options}
}

// Preempt returns the plan that starts a group at the least cost, which has no
// victims if the group fits as it is. It never writes snap. A refusal gives what
// is still short after every allowed eviction. If no pod may be evicted, or it is for a budget or
// the rule of a gang, it has only a message: [gang.Solver.Solve] explains what is short.
//
// Errors and deadlines are as for Solve.
func (p *Preemptor) Preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (Result, error) {
	if p.solver == nil { // the zero value
		p = New(nil, p.options)
	}
	policy := &policy{options: p.options, group: group.Group(), movable: func(unit []*snapshot.Pod) bool { return p.movable(ctx, snap, unit) }}
	policy.hooks = hooks{Options: &policy.options, preemptor: policy.group}
	outcome, err := p.finder.Find(ctx, p.solver, snap, group, policy.withRightsOf(group))
	if err != nil {
		return Result{}, err
	}
	result := Result{Result: outcome.Result}
	var detaching *snapshot.Attachment
	if len(outcome.Victims) > 0 {
		detaching = awaitedDetach(snap, outcome.Plan)
	}
	switch {
	case detaching != nil:
		message := fmt.Sprintf("it evicts no more pods until the volume %q is detached from the node %q", detaching.Handle, detaching.Node)
		result.Verdict, result.Optimal, result.Plan = gang.Undecided, false, snapshot.Plan{Group: policy.group}
		result.Explanation = gang.Explanation{Group: policy.group.Name, Message: message}
	case outcome.Idle:
		result.Result, err = p.solver.Solve(ctx, snap, group)
	case outcome.Verdict == gang.Scheduled:
		result.Explanation = explainPlan(outcome.Plan, outcome.Explanation)
		if len(outcome.Victims) > 0 {
			result.Preemption = p.report(ctx, snap, &outcome, policy.group)
		}
	default:
		result.Plan.Group = policy.group
		result.Explanation = p.explainRefusal(policy.group, &outcome)
		policy.hooks.explain(&result.Explanation)
	}
	return result, err
}

func (p *Preemptor) explainRefusal(group *snapshot.PodGroup, o *room.Outcome) gang.Explanation {
	e := gang.Explanation{Group: group.Name}
	switch {
	case o.Explanation.Message != "":
		e = o.Explanation
		e.Message += "; that is after every eviction that is allowed"
	case o.Verdict == gang.Undecided:
		e.Message = "the search for victims ended before it found enough"
	case group.NeverPreempts:
		e.Message = "the group never preempts"
	case p.options.HardBudgets:
		e.Message = "no evictions that are allowed and within their budgets would let it start"
	default:
		e.Message = "no evictions that are allowed would let it start"
	}
	return e
}

// explainPlan completes what the solver said, if anything, of the cluster without the victims.
func explainPlan(plan snapshot.Plan, e gang.Explanation) gang.Explanation {
	if e.Message == "" { // the plan is the one that the victims were found with
		e = gang.Explanation{Group: plan.Group.Name, Message: pods(len(plan.Bindings)) + " for the quorum"}
	}
	if n := len(plan.Victims); n > 0 {
		e.Message += ", after evicting " + pods(n)
	}
	if n := len(plan.WaitFor) - len(plan.Victims); n > 0 {
		e.Message += ", once the room of " + pods(n) + " already terminating is free"
	}
	return e
}

func pods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprint(n, " pods")
}

func (p *Preemptor) report(ctx context.Context, snap *snapshot.Snapshot, o *room.Outcome, group *snapshot.PodGroup) *Report {
	var moves map[*snapshot.Pod]string
	if p.options.Relocate {
		moves = p.moves(ctx, snap, o)
	}
	r, highest := &Report{Least: o.Least()}, int32(math.MinInt32)
	for _, e := range o.Plan.Victims {
		pod, _ := snap.Pod(e.Namespace, e.Pod)
		priority := pod.Priority
		if group.Queue != "" {
			priority = pod.PriorityInQueue()
		}
		r.Victims, highest = append(r.Victims, Victim{e, priority, o.For[pod], moves[pod]}), max(highest, priority)
	}
	r.Cost, r.LowerBound = costOf(o.Cost, highest), costOf(o.Bound, int32(max(o.BoundRank, math.MinInt32)))
	if r.Least {
		r.LowerBound = r.Cost
	}
	return r
}

func costOf(c room.Cost, highest int32) Cost {
	return Cost{int(c[room.Violations]), c[room.Custom], highest, int(c[room.Pods]), c[prioritySum]}
}
