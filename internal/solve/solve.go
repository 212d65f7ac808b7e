// Package solve finds the placement of a compiled problem that has the most
// pods, or proves that there is none.
//
// Each candidate domain is settled by the cheapest of four means:
//
//   - Its totals of free resources, in constant time (bound.go).
//   - Counting what each node holds, which is exact for one shape (bound.go).
//   - Greedy placement by the caller's policy (greedy.go, fill.go).
//   - An integer program, whose points package pack checks node by node
//     (model.go, check.go).
//
// The first three take polynomial time and are tried on all domains before the
// last, which is exponential in the worst case, is tried on any. Only bounds and
// the integer program ever refuse: a greedy failure proves nothing. Start reading
// at [Search.Decide].
package solve

import (
	"log/slog"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

type (
	unit   = problem.Unit
	domain = ledger.Domain
	fit    = ledger.Fit
	// A View is a node as a tentative placement leaves it.
	View = problem.View
)

// A state is what all the parts of a search share.
type state struct {
	*problem.Problem
	meter  *budget.Meter
	policy *Policy
	guide  Guide // nil unless one was given
}

// A Search works on the placement of one problem. Each of its parts uses only those
// that are listed before it.
type Search struct {
	state
	bounds    bounds
	closeness closeness
	ranker    domainRanker
	filler    filler
	greedy    greedy

	engine  *Engine
	snap    *snapshot.Snapshot
	scratch *scratch
}

func newSearch(e *Engine, snap *snapshot.Snapshot, p *problem.Problem, meter *budget.Meter, memory *scratch) *Search {
	s := &Search{state: state{Problem: p, meter: meter, policy: &e.config.Policy}, engine: e, snap: snap, scratch: memory}
	s.bounds = bounds{state: &s.state}
	s.closeness = closeness{state: &s.state}
	s.ranker = domainRanker{&s.state, &s.bounds, &memory.domainRankings}
	s.filler = filler{&s.state, &memory.nodeRankings, &memory.fill}
	s.greedy = greedy{state: &s.state, bounds: &s.bounds, closeness: &s.closeness, ranker: &s.ranker, filler: &s.filler}
	return s
}

// replay takes steps that were valid from the same placement before.
func (s *state) replay(steps []problem.Step) {
	for _, step := range steps {
		s.Put(step)
	}
}

// started reports whether u has pods and reaches its quorum.
func (s *state) started(u *unit) bool { return s.Placed(u) > 0 && s.Gained(u) >= u.Quorum }

// note reports some work on a domain, and the pods that it found or bounded there.
func (s *state) note(e budget.Event, d *domain, pods int) {
	s.meter.Note(e, func() []slog.Attr {
		return []slog.Attr{slog.String("group", s.Root.Group), slog.Any("domain", (*topology.Domain)(d).Path()), slog.Int("pods", pods)}
	})
}
