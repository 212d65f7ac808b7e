package room

import (
	"cmp"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// releaseSteps is about what it takes to remove a pod from a snapshot.
const releaseSteps = 1000

// stepsToRelease is about what it takes to remove some units. Freeing a claim costs as much again.
func stepsToRelease(units ...*Unit) (steps int) {
	for _, u := range units {
		steps += releaseSteps * len(u.Pods)
		if u.hasDevices {
			steps += releaseSteps * len(u.Pods)
		}
	}
	return steps
}

// A whatIf asks the solver about forks of a snapshot from which some pods are gone.
type whatIf struct {
	engine *solve.Engine
	meter  *budget.Meter
	base   *snapshot.Snapshot
	group  *solve.Prepared
	err    error // the first from the solver, after which it is asked nothing
}

// stopped reports whether the solver has failed or the context has ended.
func (w *whatIf) stopped() bool { return w.err != nil || w.meter.Err() != nil }

// without returns a fork of base from which the units are gone, or only some of them
// if the context ends meanwhile.
func (w *whatIf) without(units []*Unit) *snapshot.Snapshot {
	fork := w.base.Fork()
	for _, u := range units {
		u.release(fork)
		if !w.meter.Tick(stepsToRelease(u)) {
			break
		}
	}
	return fork
}

// An opener is the engine's Open or OpenUnordered.
type opener func(*snapshot.Snapshot, *solve.Prepared, *budget.Meter) (*solve.Search, error)

// on calls use with the group compiled on a fork, unless w has stopped or then does.
func (w *whatIf) on(fork *snapshot.Snapshot, open opener, use func(*solve.Search)) {
	if w.stopped() {
		return
	}
	search, err := open(fork, w.group, w.meter)
	if err != nil {
		w.err = err
		return
	}
	if w.meter.Err() == nil {
		use(search)
	}
	w.err = cmp.Or(w.err, search.Devices.Failure())
	search.Close()
}

// place looks for a plan for the quorum in d, on a fork.
func (w *whatIf) place(fork *snapshot.Snapshot, d *ledger.Domain) (plan snapshot.Plan, answer budget.Answer) {
	w.on(fork, w.engine.Open, func(search *solve.Search) { plan, answer = placeQuorum(search, d) })
	return plan, answer
}

// placeWithout is place with some units gone, in at most the given steps.
func (w *whatIf) placeWithout(units []*Unit, d *ledger.Domain, steps int64) (plan snapshot.Plan, answer budget.Answer) {
	w.meter.Within(steps, func() { plan, answer = w.place(w.without(units), d) })
	return plan, answer
}

// adopt returns the plan of some steps that hold on a fork.
func (w *whatIf) adopt(fork *snapshot.Snapshot, steps []problem.Step) (plan snapshot.Plan) {
	w.on(fork, w.engine.Open, func(search *solve.Search) {
		if ok, _ := search.Adopt(steps); ok {
			plan, _ = search.Plan()
		}
	})
	return plan
}

func placeQuorum(search *solve.Search, d *ledger.Domain) (snapshot.Plan, budget.Answer) {
	answer := search.Start(d.In(search.Table))
	if answer != budget.Yes {
		return snapshot.Plan{}, answer
	}
	plan, ok := search.Plan()
	if !ok {
		return snapshot.Plan{}, budget.Unknown
	}
	return plan, answer
}
