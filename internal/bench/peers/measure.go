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
	patience      time.Duration
}

// A row is one scenario at one size. Its first timing is muster's.
type row struct {
	scenario scenario.Scenario
	timings  []*timing
}

// A timing is all that was measured of one side.
type timing struct {
	name                          string
	building                      time.Duration
	preparing, deciding, updating samples
}

type samples []time.Duration

// quantile returns the sample that a share q of the others are below.
func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// A round is one gang and what follows muster's decision on it.
type round struct {
	gang   object.Gang
	change scenario.Change
}

// measure lets muster lead each turn. The peers then decide on the same gangs in
// the same states of the cluster.
func measure(ctx context.Context, s scenario.Scenario, peers []side.Kind, plan schedule) (row, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster, r := s.Cluster(), row{scenario: s}
	var players []player
	for _, kind := range append([]side.Kind{side.Muster}, peers...) {
		if !kind.Takes(s) {
			continue
		}
		runtime.GC()
		watch := stopwatch.Start()
		built, err := kind.Build(ctx, s, cluster)
		if err != nil {
			return row{}, fmt.Errorf("%s: %w", kind.Name, err)
		}
		t := &timing{name: kind.Name, building: watch.Elapsed()}
		players, r.timings = append(players, player{t, built, s}), append(r.timings, t)
	}
	churn := s.Churn(cluster)
	for turn := range plan.turns {
		rounds := make([]round, plan.rounds)
		for i := range rounds {
			rounds[i].gang = s.Gang(turn*plan.rounds + i)
		}
		if err := players[0].lead(ctx, rounds, churn); err != nil {
			return row{}, fmt.Errorf("%s: %w", players[0].name, err)
		}
		for _, p := range players[1:] {
			if err := p.follow(ctx, rounds, plan.patience); err != nil {
				return row{}, fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return r, nil
}

type player struct {
	*timing
	side     side.Side
	scenario scenario.Scenario
}

// lead fills in the change of each round.
func (p player) lead(ctx context.Context, rounds []round, churn *scenario.Churn) error {
	runtime.GC()
	for i := range rounds {
		r := &rounds[i]
		decision, err := p.decide(ctx, r.gang)
		if err != nil {
			return err
		}
		r.change = churn.Next(r.gang, decision.Plan)
		if err := p.update(ctx, r.change); err != nil {
			return err
		}
	}
	return nil
}

func (p player) follow(ctx context.Context, rounds []round, patience time.Duration) error {
	runtime.GC()
	watch := stopwatch.Start()
	for i, r := range rounds {
		if i == 0 || watch.Elapsed() < patience {
			if _, err := p.decide(ctx, r.gang); err != nil {
				return err
			}
		}
		if err := p.update(ctx, r.change); err != nil {
			return err
		}
	}
	return nil
}

// decide fails on an unexpected outcome, whose time would be that of another question.
func (p player) decide(ctx context.Context, gang object.Gang) (side.Decision, error) {
	d, err := p.side.Decide(ctx, gang)
	if err == nil && d.Placed == p.scenario.Refused {
		err = fmt.Errorf("%s: placed is %t, which the scenario does not expect", gang.Group.Name, d.Placed)
	}
	p.preparing, p.deciding = append(p.preparing, d.Preparing), append(p.deciding, d.Deciding)
	return d, err
}

func (p player) update(ctx context.Context, change scenario.Change) error {
	watch := stopwatch.Start()
	err := p.side.Update(ctx, change)
	p.updating = append(p.updating, watch.Elapsed())
	return err
}
