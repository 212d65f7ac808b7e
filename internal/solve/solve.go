// Package solve finds the placement of a compiled problem that has the most
// pods, or proves that there is none.
//
// Each candidate domain is settled by the cheapest of four means:
//
//   - Its totals of free resources, in constant time (bound.go).
//   - Counting what each node holds, which is exact for one shape (bound.go).
//   - Greedy placement by the caller's policy (greedy.go, nodes.go).
//   - An integer program, whose points package pack checks node by node
//     (model.go, rules.go, judge.go).
//
// The first three take polynomial time and are tried on all domains before the
// last, which is exponential in the worst case, is tried on any. Only bounds and
// the integer program ever refuse: a greedy failure proves nothing.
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

// A Policy chooses among nodes and domains. The zero value takes the tightest.
type Policy struct {
	// ScoreNode, if not nil, ranks nodes. Otherwise they are found through the
	// index of room, from the end that Roomiest says.
	ScoreNode func(pod *snapshot.Pod, before, after View) int64
	Roomiest  bool
	// Lasting is set if ScoreNode does not read the pod, and never changes its mind.
	// Its scores are then kept from one decision to the next.
	Lasting bool
	// ScoreDomain, if not nil, ranks domains.
	ScoreDomain func(before, after *ledger.Domain) int64
}

// A Search works on the placement of one problem.
type Search struct {
	*problem.Problem
	engine *Engine
	snap   *snapshot.Snapshot
	policy Policy
	guide  Guide
	meter  *budget.Meter
	manner manner

	// These caches do not depend on the placement.
	lightest map[*unit][][]problem.Demand
	levels   map[string]problem.Partition

	scratch *scratch
	ratings *ratings // nil until they are needed
}

// replay takes steps that were valid from the same placement before.
func (s *Search) replay(steps []problem.Step) {
	for _, step := range steps {
		s.Put(step)
	}
}

// started reports whether u has pods and reaches its quorum.
func (s *Search) started(u *unit) bool { return s.Placed(u) > 0 && s.Gained(u) >= u.Quorum }

// orderMatters reports whether placing one pod can open a node to another.
func (s *Search) orderMatters() bool { return len(s.Affinities)+len(s.Spreads) > 0 }

// note reports some work on a domain, and the pods that it found or bounded there.
func (s *Search) note(e budget.Event, d *domain, pods int) {
	s.meter.Note(e, func() []slog.Attr {
		return []slog.Attr{slog.String("group", s.Root.Group), slog.Any("domain", (*topology.Domain)(d).Path()), slog.Int("pods", pods)}
	})
}
