package muster

import (
	"context"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// A Result is one decision: a verdict, a plan, an explanation and, if the plan
// evicts pods, what that costs.
type Result = preempt.Result

// A Verdict is the outcome of a decision.
type Verdict = gang.Verdict

// The verdicts. Package gang has their exact meanings.
const (
	Scheduled     = gang.Scheduled     // the group runs once the plan is applied
	Unschedulable = gang.Unschedulable // proved: no placement exists
	Undecided     = gang.Undecided     // the budget or the deadline came first
	Waiting       = gang.Waiting       // too few members to try, or too little quota
)

// A Solver places a group on the room that is free. [gang.Solver] is one.
type Solver interface {
	Solve(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error)
}

// A Preemptor places a group by evicting other pods. [preempt.Preemptor] is one.
type Preemptor interface {
	Preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error)
}

// A SolverFunc is a function that is a [Solver].
type SolverFunc func(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error)

// Solve calls f.
func (f SolverFunc) Solve(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error) {
	return f(ctx, snap, group)
}

// A PreemptorFunc is a function that is a [Preemptor].
type PreemptorFunc func(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error)

// Preempt calls f.
func (f PreemptorFunc) Preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error) {
	return f(ctx, snap, group)
}

// Options configure a Scheduler. The zero value is the default.
type Options struct {
	// Gang and Preempt configure the default solver and preemptor.
	Gang    gang.Options
	Preempt preempt.Options

	// NoPreempt refuses a group that does not fit as the cluster is.
	NoPreempt bool
	// PreemptUndecided also preempts when the solver could not tell whether the group
	// fits. Pods may then be evicted for a group that would have.
	PreemptUndecided bool

	// Solver and Preemptor, if not nil, replace the defaults. Their plans are
	// verified before they are returned. If Solver refuses a group, pods are evicted only if it
	// then places it, and the plan has its bindings.
	Solver    Solver
	Preemptor Preemptor
}

// A Scheduler decides where groups run. It is safe for concurrent use, and
// keeps scratch memory from one decision to the next, so make one and reuse it.
type Scheduler struct {
	options Options // with a Solver and a Preemptor
	// verify is set if either is the caller's, which the guarantee of a valid plan
	// cannot rest on.
	verify bool
	// confirm is set if the solver is the caller's, whose rules the preemptor does not know.
	confirm bool
}

// New returns a scheduler.
func New(options Options) *Scheduler {
	s := &Scheduler{options, options.Solver != nil || options.Preemptor != nil, options.Solver != nil}
	solver := gang.New(options.Gang)
	if options.Solver == nil {
		s.options.Solver = solver
	}
	if options.Preemptor == nil {
		s.options.Preemptor = preempt.New(solver, options.Preempt)
	}
	return s
}

// Schedule decides where the pending members of a group go and, if it is proved
// that they do not fit, which pods to evict for them. It never writes
// snap: pass the result's plan to [snapshot.Snapshot.Apply] for that. For a group in a queue it
// decides the flavors and the quota too, as package quota describes.
//
// A group that does not fit is a result. An error is for a group that cannot be
// judged (a [*snapshot.Error]) or a cancelled context. A context that reaches
// its deadline gives the best result so far, marked as interrupted.
func (s *Scheduler) Schedule(ctx context.Context, snap *snapshot.Snapshot, group *snapshot.PodGroup) (Result, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return Result{}, err
	}
	return s.SchedulePrepared(ctx, snap, prepared)
}

// SchedulePrepared is Schedule for a group that is decided many times, or on
// many snapshots, and so is worth preparing once.
func (s *Scheduler) SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (Result, error) {
	if s.options.Solver == nil { // the zero value
		s = New(Options{})
	}
	decide := s.place
	if admit.Applies(group.Group()) {
		decide = s.admit
	}
	result, err := decide(ctx, snap, group)
	if err == nil && s.verify {
		err = Verify(snap, result.Plan)
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// place decides a group that no quota bears on.
func (s *Scheduler) place(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (Result, error) {
	solved, err := s.options.Solver.Solve(ctx, snap, group)
	if err == nil && s.mayPreempt(solved.Verdict) && roomMayComeFree(snap, group.Group()) {
		return s.preempt(ctx, snap, group, solved)
	}
	return Result{Result: solved}, err
}

// admit decides a group's flavors and quota with the same searches.
func (s *Scheduler) admit(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (Result, error) {
	return admit.Decide(ctx, snap, group, admit.Searches{Solve: s.options.Solver.Solve, Preempt: s.preempt, MayPreempt: s.mayPreempt})
}

func (s *Scheduler) mayPreempt(v Verdict) bool {
	return !s.options.NoPreempt && (v == Unschedulable || v == Undecided && s.options.PreemptUndecided)
}

// roomMayComeFree reports whether any pod is terminating or of a lower priority.
func roomMayComeFree(snap *snapshot.Snapshot, group *snapshot.PodGroup) bool {
	store := ledger.Read(snap)
	if store.AnyTagged(ledger.Tag{Kind: ledger.Terminating, Text: ledger.Yes}, nil) {
		return true
	}
	for lowest := range store.Priorities() {
		return lowest < group.Priority
	}
	return false
}

// preempt follows a refusal, whose explanation stands unless the preemptor has figures of its own.
func (s *Scheduler) preempt(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared, refusal gang.Result) (Result, error) {
	result, err := s.options.Preemptor.Preempt(ctx, snap, group)
	if err == nil && result.Verdict == Scheduled && s.confirm && refusal.Verdict == Unschedulable {
		result, err = s.confirmed(ctx, snap, group, result)
	}
	if result.Verdict != Scheduled {
		if result.Explanation.Need == 0 {
			refusal.Explanation.Message += "; " + result.Explanation.Message
			refusal.Explanation.Protected = result.Explanation.Protected
			result.Explanation = refusal.Explanation
		}
		result.Enforced = refusal.Enforced
	}
	result.Work = result.Work.Add(refusal.Work)
	return result, err
}

// confirmed asks the solver to place a group in the room that a preemptor's plan makes. If it does
// not, other victims might still do, so nothing is proved.
func (s *Scheduler) confirmed(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared, made Result) (Result, error) {
	fork := snap.Fork()
	for _, e := range made.Plan.WaitFor {
		fork.Release(e.Namespace, e.Pod)
	}
	solved, err := s.options.Solver.Solve(ctx, fork, group)
	if err != nil || solved.Verdict != Scheduled {
		declined := gang.Result{Verdict: Undecided, Plan: snapshot.Plan{Group: group.Group()}, Work: made.Work}
		declined.Explanation.Message = "the solver does not place it in the room that the preemptor found"
		return Result{Result: declined}, err
	}
	solved.Plan.Victims, solved.Plan.WaitFor = made.Plan.Victims, made.Plan.WaitFor
	made.Plan, made.Optimal, made.Work = solved.Plan, solved.Optimal, made.Work.Add(solved.Work)
	return made, nil
}

// Verify checks any plan against a snapshot: each binding in order against every
// rule, and then each quorum and topology. It returns nil or a
// [*snapshot.Error] that names the first rule broken.
//
// It has its own plain test of each rule, and uses neither the solver's compiled rules
// nor any search. It shares with the solver what the snapshot keeps: free room, domains,
// the inventory of devices, and the indexes of labels, terms and tags that find and count
// pods. It also shares the model's matching of selectors, tolerations, host ports and
// devices. A fault in one of those could mislead both.
func Verify(snap *snapshot.Snapshot, plan snapshot.Plan) error { return snap.Verify(plan) }
