package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/side"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
)

// A schedule says how the sides share the machine. They take turns, so that noise
// falls on all alike. A turn has several rounds, so that a side mostly runs with
// its own memory in the CPU's caches and its own garbage to collect.
type schedule struct {
	turns, rounds int
	// patience is the time that a peer is given with each turn. It skips the cycles of
	// its rounds while it has used more than it was given, but follows their changes.
	patience time.Duration
	// fresh is how many times the first decision with devices is timed.
	fresh int
}

// A row is one scenario at one size. Its first timing is muster's.
type row struct {
	scenario scenario.Scenario
	timings  []*timing
}

// A timing is all that was measured of one side.
type timing struct {
	name   string
	cycles []side.Cycle
	// first has the first decision of each side that was built only for that.
	building, first, updating samples
}

func (t *timing) samples(part func(side.Cycle) time.Duration) (s samples) {
	for _, c := range t.cycles {
		s = append(s, part(c))
	}
	return s
}

func (t *timing) median(part func(side.Cycle) time.Duration) time.Duration {
	return t.samples(part).median()
}

type samples []time.Duration

// quantile returns the sample that a share q of the others are below.
func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// A round is one gang and what follows muster's cycle for it.
type round struct {
	gang   object.Gang
	change scenario.Change
}

// measure lets muster lead each turn. The peers then schedule the same gangs in
// the same states of the cluster.
func measure(ctx context.Context, s scenario.Scenario, peers []side.Kind, plan schedule) (row, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster, r := s.Cluster(), row{scenario: s}
	var runners []*runner
	for _, kind := range append([]side.Kind{side.Muster}, peers...) {
		if kind.Takes(s) {
			t := &timing{name: kind.Name}
			runners, r.timings = append(runners, &runner{timing: t, kind: kind, scenario: s}), append(r.timings, t)
		}
	}
	inTurn := func(step func(*runner) error) error {
		for _, r := range runners {
			if err := step(r); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
		return nil
	}
	for i := 0; s.Claim != nil && i < plan.fresh; i++ {
		if err := inTurn(func(r *runner) error { return r.decideFirst(ctx, cluster) }); err != nil {
			return row{}, err
		}
	}
	if err := inTurn(func(r *runner) error { return r.build(ctx, cluster) }); err != nil {
		return row{}, err
	}
	churn := s.Churn(cluster)
	for turn := range plan.turns {
		rounds := make([]round, plan.rounds)
		for i := range rounds {
			rounds[i].gang = s.Gang(turn*plan.rounds + i)
		}
		err := inTurn(func(r *runner) error {
			runtime.GC()
			if r == runners[0] {
				return r.lead(ctx, rounds, churn)
			}
			return r.follow(ctx, rounds, time.Duration(turn+1)*plan.patience)
		})
		if err != nil {
			return row{}, err
		}
	}
	return r, nil
}

// A runner takes one side through a scenario, and notes the times.
type runner struct {
	*timing
	kind     side.Kind
	scenario scenario.Scenario
	side     side.Side
	spent    time.Duration // on cycles
}

// build replaces the side with one that has decided nothing.
func (r *runner) build(ctx context.Context, cluster object.Cluster) (err error) {
	watch := stopwatch.Start()
	r.side, err = r.kind.Build(ctx, r.scenario, cluster)
	r.building = append(r.building, watch.Elapsed())
	return err
}

func (r *runner) decideFirst(ctx context.Context, cluster object.Cluster) error {
	if err := r.build(ctx, cluster); err != nil {
		return err
	}
	gang := r.scenario.Gang(0)
	runtime.GC()
	cycle, err := r.schedule(ctx, gang)
	r.first = append(r.first, cycle.Deciding)
	return err
}

// lead fills in the change of each round.
func (r *runner) lead(ctx context.Context, rounds []round, churn *scenario.Churn) error {
	for i := range rounds {
		cycle, err := r.schedule(ctx, rounds[i].gang)
		if err != nil {
			return err
		}
		r.cycles = append(r.cycles, cycle)
		rounds[i].change = churn.Next(rounds[i].gang, cycle.Plan)
		if err := r.update(ctx, rounds[i].change); err != nil {
			return err
		}
	}
	return nil
}

// follow begins no cycle once all of them together have taken more than the allowance.
func (r *runner) follow(ctx context.Context, rounds []round, allowance time.Duration) error {
	for _, round := range rounds {
		if r.spent <= allowance {
			cycle, err := r.schedule(ctx, round.gang)
			if err != nil {
				return err
			}
			r.cycles, r.spent = append(r.cycles, cycle), r.spent+cycle.Total()
		}
		if err := r.update(ctx, round.change); err != nil {
			return err
		}
	}
	return nil
}

// schedule fails on an unexpected outcome, whose time would be that of another question.
func (r *runner) schedule(ctx context.Context, gang object.Gang) (side.Cycle, error) {
	cycle, err := r.side.Schedule(ctx, gang)
	if err == nil && cycle.Placed == r.scenario.Refused {
		err = fmt.Errorf("%s: placed is %t, which the scenario does not expect", gang.Pods[0].Name, cycle.Placed)
	}
	return cycle, err
}

func (r *runner) update(ctx context.Context, change scenario.Change) error {
	watch := stopwatch.Start()
	err := r.side.Update(ctx, change)
	r.updating = append(r.updating, watch.Elapsed())
	return err
}
