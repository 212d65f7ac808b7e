package room

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// placeGreedily takes the whole tier away, places the quorum where covers are lightest,
// and keeps the victims which that placement needs. It is slow, but the solver knows every rule,
// so it serves where a builder fails.
func (t *tierSearch) placeGreedily(domains []*domain) {
	t.covers.devices.askAll()
	var slots []ledger.Slot
	for _, d := range domains {
		slots = append(slots, d.Nodes()...)
	}
	units := t.nodes.unitsFor(slots)
	t.placeEach(domains, units)
	if !t.group.Ordered() {
		return
	}
	// A pod's going can break an affinity or a spread, so the pods that they count get a
	// try at staying.
	if others := slices.DeleteFunc(slices.Clone(units), t.group.counts); len(others) < len(units) {
		t.placeEach(domains, others)
	}
}

// placeEach tries each domain with the units gone. For a group without affinity or spread
// they are the whole tier, and a domain where that is not enough has no solution.
func (t *tierSearch) placeEach(domains []*domain, gone []*Unit) {
	t.whatIf.on(t.whatIf.without(gone), t.whatIf.engine.Open, func(search *solve.Search) {
		search.Follow(guide{t.estimates, t.terms})
		for i, d := range domains {
			if !t.promising(d) {
				continue
			}
			var plan snapshot.Plan
			var answer budget.Answer
			t.meter.Within(t.meter.Left()/int64(2*(len(domains)-i)), func() { plan, answer = placeQuorum(search, d.Domain) })
			if answer == budget.No && !t.group.Ordered() {
				d.bound = impossible()
			} else if answer == budget.Yes {
				t.tryPlan(d, plan, gone)
			}
		}
	})
}

// tryPlan considers the victims that a plan needs, of the units that were gone when it
// was made. The lightest cover of each node mostly does, with the units that the plan repels.
func (t *tierSearch) tryPlan(d *domain, plan snapshot.Plan, gone []*Unit) {
	s := solution{domain: d.Domain, plan: plan, placement: t.group.placementOf(plan)}
	var e estimate
	for _, slot := range d.Nodes() {
		if n, pattern := t.nodes.bySlot[slot], s.placement[slot]; n != nil && pattern != nil {
			e.assignments = append(e.assignments, assignment{units: slices.Clone(t.estimates.curves.cover(n, pattern, t.group.Root.Size).units)})
		}
	}
	s.victims, _ = e.victims()
	if !t.group.roomOnly {
		victims := t.withObstructing(s.victims, s.placement)
		if plan, answer := t.whatIf.placeWithout(victims, d.Domain, t.meter.Left()/solverShare); answer == budget.Yes {
			t.best.consider(solution{victims: victims, domain: d.Domain, plan: plan})
			return
		}
		s.victims = gone
	}
	t.best.consider(s)
}

// A guide leads the solver's greedy placement to where room is cheap.
type guide struct {
	estimates *estimator
	terms     *Terms
}

// Node goes by what one more pod adds to the weight of a node's cover.
func (g guide) Node(shape int, slot ledger.Slot, pattern []int) int64 {
	n, curves := g.estimates.nodes.at(slot), g.estimates.curves
	if n == nil {
		return math.MinInt64
	}
	more := make([]int, len(n.most))
	copy(more, pattern)
	before := curves.cover(n, more, curves.group.Root.Size).weight
	more[shape]++
	after := curves.cover(n, more, curves.group.Root.Size).weight
	if after.possible() {
		after.subtract(&before)
	}
	return g.score(after)
}

// Domain goes by the costliest shape of a part of the group.
func (g guide) Domain(part *problem.Unit, d *ledger.Domain) int64 {
	var costliest Cost
	for _, demand := range part.Demand {
		e, ok := g.estimates.estimate(d.Nodes(), need{size: demand.Shape, pods: min(demand.Count, max(part.Least, 1))}, new(layout))
		if ok && costliest.less(&e.weight) {
			costliest = e.weight
		}
	}
	return g.score(costliest)
}

// score packs the main terms of a weight into one number, roughly in order.
func (g guide) score(weight Cost) int64 {
	if !weight.possible() {
		return math.MinInt64
	}
	first, second := weight[Pods], (weight[Secondary]-weight[Pods]*g.terms.MinSecondary)/scale
	if g.terms.Custom {
		first, second = weight[Custom]/scale, weight[Pods]/scale
	}
	clamp := func(n int64, bits int) int64 { return min(max(n, 0), 1<<bits-1) }
	return -(clamp((weight[Violations]+scale-1)/scale, 8)<<54 | clamp(first, 34)<<20 | clamp(second, 20))
}
