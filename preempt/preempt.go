package preempt

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/evict"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// Options configure a Preemptor. The zero value is the default. Hooks must be pure,
// as for [gang.Options]: one that depends on the time is given it when it is made.
type Options struct {
	// Filter protects units from eviction.
	Filter VictimFilter
	// Cost prices units, and then comes before their priority and number.
	Cost VictimCost
	// HardBudgets forbids going beyond a disruption budget, which is otherwise
	// done only if nothing else lets the group start.
	HardBudgets bool
	// Relocate prefers victims that could run elsewhere, and fills in their MoveTo.
	// It takes a decision for each unit that is considered. A victim's group is not
	// known here, so its topology is not honoured.
	Relocate bool
}

// A VictimFilter says which units may be evicted.
type VictimFilter interface {
	// Allows is given the pods of one unit, which go together or not at all. They
	// must not be modified, and the slice is valid only during the call.
	Allows(unit []*snapshot.Pod) bool
}

// A VictimCost prices units. The cost of several is the sum of theirs.
type VictimCost interface {
	// Cost is given the pods of one unit, as for a [VictimFilter].
	Cost(unit []*snapshot.Pod) uint32
}

// A Preemptor chooses victims. It is safe for concurrent use.
type Preemptor struct {
	solver  *gang.Solver
	options Options
	memory  sync.Pool // of *evict.Memory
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
// victims if the group fits as it is. It never writes snap. A refusal says only
// that evictions do not help: [gang.Solver.Solve] explains what is short.
//
// Errors and deadlines are as for Solve.
func (p *Preemptor) Preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (Result, error) {
	if p.solver == nil { // the zero value
		p = New(nil, p.options)
	}
	engine := (*solve.Engine)(p.solver)
	meter := engine.Meter(ctx)
	var placed gang.Result
	complete := func(vacated *snapshot.Snapshot) (plan snapshot.Plan, found bool, err error) {
		placed, err = p.solver.Solve(ctx, vacated, group)
		return placed.Plan, placed.Verdict == gang.Scheduled, err
	}
	memory, ok := p.memory.Get().(*evict.Memory)
	if !ok {
		memory = new(evict.Memory)
	}
	request := evict.Request{Engine: engine, Meter: meter, Memory: memory, Snap: snap, Group: (*solve.Prepared)(group), Complete: complete}
	outcome, err := evict.Select(request, p.hooks(ctx, snap))
	p.memory.Put(memory) // not deferred: a hook's panic leaves it half written
	if err != nil {
		return Result{}, err
	}

	result := Result{Result: placed}
	switch {
	case outcome.Idle:
		result.Result, err = p.solver.Solve(ctx, snap, group)
		return result, err
	case outcome.Answer == budget.Yes:
		p.describe(ctx, snap, &result, &outcome)
	default:
		result.Result = p.refusal(group.Group(), outcome.Answer)
	}
	result.Work = result.Work.Add(gang.Work(meter.Tally()))
	result.Interrupted = result.Interrupted || meter.Err() != nil
	return result, nil
}

func (p *Preemptor) hooks(ctx context.Context, snap *snapshot.Snapshot) evict.Options {
	hooks := evict.Options{HardBudgets: p.options.HardBudgets}
	if p.options.Filter != nil {
		hooks.Allows = p.options.Filter.Allows
	}
	if p.options.Cost != nil {
		hooks.Cost = p.options.Cost.Cost
	}
	if p.options.Relocate {
		hooks.Movable = func(unit []*snapshot.Pod) bool { return p.movable(ctx, snap, unit) }
	}
	return hooks
}

func (p *Preemptor) refusal(group *snapshot.PodGroup, answer budget.Answer) gang.Result {
	result := gang.Result{Verdict: gang.Unschedulable, Plan: snapshot.Plan{Group: group}}
	e := &result.Explanation
	e.Group = group.Name
	switch {
	case answer == budget.Unknown:
		result.Verdict, e.Message = gang.Undecided, "the search for victims ended before it found enough"
	case group.NeverPreempts:
		e.Message = "the group never preempts"
	case p.options.HardBudgets:
		e.Message = "no evictions that are allowed and within their budgets would let it start"
	default:
		e.Message = "no evictions that are allowed would let it start"
	}
	return result
}

// describe completes a result that has what the solver said of the vacated cluster.
func (p *Preemptor) describe(ctx context.Context, snap *snapshot.Snapshot, result *Result, o *evict.Outcome) {
	if result.Verdict != gang.Scheduled { // the plan is the one that the victims were found with
		result.Explanation = gang.Explanation{Group: o.Plan.Group.Name, Message: fmt.Sprint(pods(len(o.Plan.Bindings)), " for the quorum")}
	}
	result.Verdict, result.Plan = gang.Scheduled, o.Plan
	if n := len(o.Plan.Victims); n > 0 {
		result.Explanation.Message += ", after evicting " + pods(n)
		result.Preemption = p.report(ctx, snap, o)
	}
	if n := len(o.Plan.WaitFor) - len(o.Plan.Victims); n > 0 {
		result.Explanation.Message += ", once the room of " + pods(n) + " already terminating is free"
	}
}

func pods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprint(n, " pods")
}

func (p *Preemptor) report(ctx context.Context, snap *snapshot.Snapshot, o *evict.Outcome) *Report {
	var moves map[*snapshot.Pod]string
	if p.options.Relocate {
		moves = p.moves(ctx, snap, o)
	}
	r, highest := &Report{Least: o.Least()}, int32(math.MinInt32)
	for _, e := range o.Plan.Victims {
		pod, _ := snap.Pod(e.Namespace, e.Pod)
		r.Victims, highest = append(r.Victims, Victim{e, pod.Priority, o.For[pod], moves[pod]}), max(highest, pod.Priority)
	}
	r.Cost, r.LowerBound = costOf(o.Price, highest), costOf(o.Bound, o.BoundPriority)
	if r.Least {
		r.LowerBound = r.Cost
	}
	return r
}

func costOf(price evict.Price, highest int32) Cost {
	return Cost{int(price[evict.Violations]), price[evict.Custom], highest, int(price[evict.Pods]), price[evict.Priorities]}
}
