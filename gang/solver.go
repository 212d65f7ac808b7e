package gang

import (
	"context"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// Prepared is a group that is ready for any number of decisions, on any
// snapshots and from any goroutines.
type Prepared solve.Prepared

// Prepare validates a group and gathers its pods into shapes, in O(n log n) for n
// pods. The group must not be modified afterwards, except for its Conditions.
func Prepare(group *snapshot.PodGroup) (*Prepared, error) {
	prepared, err := solve.Prepare(group)
	return (*Prepared)(prepared), err
}

// Group returns the group that p was prepared from.
func (p *Prepared) Group() *snapshot.PodGroup { return (*solve.Prepared)(p).Source() }

// A Solver places groups on the room that is free. It is safe for concurrent
// use, and keeps scratch memory from one decision to the next. The zero value has the
// default options, but searches on one core.
type Solver solve.Engine

// New returns a solver.
func New(options Options) *Solver { return (*Solver)(solve.NewEngine(options.config())) }

// Solve decides where the pending members of a group go. It never writes snap.
//
// A group that does not fit is a result. An error is for a group that cannot be
// judged (a [*snapshot.Error]) or a cancelled context. A context that reaches
// its deadline gives the best result so far, marked as interrupted.
func (s *Solver) Solve(ctx context.Context, snap *snapshot.Snapshot, group *Prepared) (Result, error) {
	engine := (*solve.Engine)(s)
	meter := engine.Meter(ctx)
	search, err := engine.Open(snap, (*solve.Prepared)(group), meter)
	if err != nil {
		return Result{}, err
	}
	result, err := decide(search, meter)
	search.Close()
	if err == nil && meter.Cancelled() {
		err = meter.Err()
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

func decide(search *solve.Search, meter *budget.Meter) (Result, error) {
	result := Result{Plan: snapshot.Plan{Group: search.Source}, Enforced: search.Enforced()}
	if len(search.Shortfalls) > 0 {
		result.Verdict, result.Explanation = Unschedulable, explainFloor(search.Problem)
		return result, nil
	}
	if search.Root == nil {
		result.Verdict, result.Explanation = explainAbsence(search.Problem)
		result.Optimal = result.Verdict == Scheduled
		return result, nil
	}

	domains, err := search.Domains()
	if err != nil {
		return Result{}, err
	}
	outcome := search.Decide(domains)
	result.Work = Work(meter.Tally())
	if outcome.Domain == nil {
		result.Verdict = verdictOfRefusal(outcome)
		result.Explanation = explainRefusal(search, domains, result.Verdict, meter)
	} else if plan, ok := search.Plan(); ok {
		result.Verdict, result.Optimal, result.Plan = Scheduled, outcome.Proved, plan
		result.Explanation = explainPlacement(search.Problem, outcome)
	} else {
		result.Verdict = Undecided
		result.Explanation = Explanation{Group: search.Root.Group, Message: "the search ended before the devices were chosen"}
	}
	result.Interrupted = meter.Err() != nil
	return result, search.Devices.Failure()
}

func verdictOfRefusal(outcome solve.Outcome) Verdict {
	if outcome.Proved {
		return Unschedulable
	}
	return Undecided
}
