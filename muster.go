package muster

import (
	"context"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Result is one decision: a verdict, a plan and an explanation.
type Result = gang.Result

// A Verdict is the outcome of a decision.
type Verdict = gang.Verdict

// The verdicts. Package gang has their exact meanings.
const (
	Scheduled     = gang.Scheduled     // the group runs once the plan is applied
	Unschedulable = gang.Unschedulable // proved: no placement exists
	Undecided     = gang.Undecided     // the budget or the deadline came first
	Waiting       = gang.Waiting       // too few members to try
)

// A Solver places a group on the room that is free. [gang.Solver] is one.
type Solver interface {
	Solve(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (gang.Result, error)
}

// Options configure a Scheduler. The zero value is the default.
type Options struct {
	// Gang configures the default solver.
	Gang gang.Options
	// Solver, if not nil, replaces the default. Its plans are verified before
	// they are returned.
	Solver Solver
}

// A Scheduler decides where groups run. It is safe for concurrent use, and
// keeps scratch memory from one decision to the next, so make one and reuse it.
type Scheduler struct {
	solver Solver
	// foreign is set if the solver is the caller's, which the guarantee of a
	// valid plan cannot rest on.
	foreign bool
}

// New returns a scheduler.
func New(options Options) *Scheduler {
	if options.Solver != nil {
		return &Scheduler{solver: options.Solver, foreign: true}
	}
	return &Scheduler{solver: gang.New(options.Gang)}
}

// Schedule decides where the pending members of a group go. It never writes
// snap: pass the result's plan to [snapshot.Snapshot.Apply] for that.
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
	result, err := s.solver.Solve(ctx, snap, group)
	if err == nil && s.foreign {
		err = Verify(snap, result.Plan)
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// Verify checks any plan against a snapshot: each binding in order against every
// rule, and then each quorum and topology. It returns nil or a
// [*snapshot.Error] that names the first rule broken. It reads the rules
// directly and shares no code with the solver.
func Verify(snap *snapshot.Snapshot, plan snapshot.Plan) error { return snap.Check(plan) }
