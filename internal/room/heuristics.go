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

// tryHeuristics looks for good solutions in the domains, and rules out those where even
// the whole tier is not enough.
func (t *tierSearch) tryHeuristics(domains []*domain) {
	var rest []*domain
	oneShape := len(t.group.Root.Demand) == 1
	for _, d := range domains {
		if !t.promising(d) {
			continue
		}
		enough := (oneShape || t.terms.Eager) && len(d.estimate.assignments) > 0 && t.tryEstimate(d, d.estimate)
		if !enough {
			rest = append(rest, d)
		} else if oneShape {
			t.scaleSlopes(d)
		}
	}
	if len(rest) > 0 {
		t.placeGreedily(rest)
	}
}

// tryEstimate considers the victims of an estimate, and reports whether they are enough.
func (t *tierSearch) tryEstimate(d *domain, e estimate) bool {
	victims, _ := e.victims()
	if !t.group.simple {
		return t.tryVictims(d, victims)
	}
	placed := placement{}
	for _, a := range e.assignments {
		t.group.add(placed, a.slot, t.group.Root.Demand[0].Shape, a.pods)
	}
	t.best.consider(solution{victims: victims, domain: d.Domain, placement: placed})
	return true
}

// tryVictims considers some victims if the solver finds them enough, and reports that.
func (t *tierSearch) tryVictims(d *domain, victims []*Unit) bool {
	plan, answer := t.whatIf.placeWithout(victims, d.Domain, t.meter.Left()/16)
	if answer == budget.Yes {
		t.best.consider(solution{victims: victims, domain: d.Domain, plan: plan})
	}
	return answer == budget.Yes
}

// rounds bounds the estimates that scaleSlopes asks for.
const rounds = 8

// scaleSlopes tries further estimates for a group of one shape, each at the weights that
// the one before suggests. This is slope scaling (Kim and Pardalos, 1999).
func (t *tierSearch) scaleSlopes(d *domain) {
	if !t.mayBeCheaper(d) {
		return
	}
	sharing := t.nodes.sharingCost(d.Nodes())
	var seen []Cost
	for e := d.estimate; len(seen) < rounds && len(sharing.units) > 0 && t.mayBeCheaper(d); {
		victims, uses := e.victims()
		cost := t.terms.costOf(victims)
		if slices.Contains(seen, cost) {
			break
		}
		sharing.reweigh(suggestedWeights(victims, uses, len(seen)%2 == 1))
		seen = append(seen, cost)
		var ok bool
		e, ok = t.estimates.estimate(d.Nodes(), t.group.Root.Demand[0].Shape, t.group.fewest())
		if !ok || !t.tryEstimate(d, e) {
			break
		}
	}
	sharing.reweigh(func(u *Unit) { u.weigh(t.group) })
}

// sharedCosts has the units whose weight is only a guess, and the nodes that they occupy.
type sharedCosts struct {
	units []*Unit
	nodes []*node
}

func (t *nodeTable) sharingCost(slots []ledger.Slot) (s sharedCosts) {
	seen := map[*Unit]bool{}
	for _, slot := range slots {
		n := t.bySlot[slot]
		if n == nil || !slices.ContainsFunc(n.occupants, func(o occupant) bool { return o.sharesCost() }) {
			continue
		}
		s.nodes = append(s.nodes, n)
		for _, o := range n.occupants {
			if o.sharesCost() && !seen[o.Unit] {
				seen[o.Unit], s.units = true, append(s.units, o.Unit)
			}
		}
	}
	return s
}

func (s sharedCosts) reweigh(weigh func(*Unit)) {
	for _, u := range s.units {
		weigh(u)
	}
	for _, n := range s.nodes {
		for i := range n.curves {
			n.curves[i].known = false
		}
	}
}

// suggestedWeights shares a victim's cost among the nodes that did use it. Any other unit
// keeps its weight, or is charged in full. A total allows the victims that it can, and no
// others.
func suggestedWeights(victims []*Unit, uses map[*Unit]int, othersInFull bool) func(*Unit) {
	charged, excess := map[*Total]int{}, map[*Unit]int64{}
	beyond := func(u *Unit) (amount int64) {
		for _, c := range u.charges {
			amount += int64(max(c.amount-max(c.total.Allowed-charged[c.total], 0), 0))
		}
		return amount
	}
	taken, surcharge := map[*elasticGang]int{}, map[*Unit]Cost{}
	for _, u := range victims {
		excess[u], surcharge[u] = beyond(u), gangSurcharge(u, taken)
		taken[u.gang]++
		for _, c := range u.charges {
			charged[c.total] += c.amount
		}
	}
	return func(u *Unit) {
		cost := u.Cost
		if uses[u] > 0 {
			more := surcharge[u]
			cost.add(&more)
			cost[Violations] += excess[u]
			u.weight = cost.shared(uses[u])
			return
		}
		if more := gangSurcharge(u, taken); othersInFull || more != (Cost{}) {
			cost.add(&more)
			u.weight = cost.shared(1)
		}
		u.weight[Violations] = max(u.weight[Violations], scale*(cost[Violations]+beyond(u)))
	}
}

// placeGreedily takes the whole tier away, places the quorum where covers are lightest,
// and keeps the victims which that placement needs.
func (t *tierSearch) placeGreedily(domains []*domain) {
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
			e.assignments = append(e.assignments, assignment{units: t.estimates.listArena.Clone(t.covers.lightest(n, pattern).units)})
		}
	}
	if !t.group.roomOnly {
		repulsion := newRepulsion(t.group, s.placement)
		e.assignments = append(e.assignments, assignment{units: slices.DeleteFunc(slices.Clone(gone), func(u *Unit) bool { return !repulsion.repels(u) })})
	}
	s.victims, _ = e.victims()
	if !t.group.roomOnly {
		if t.tryVictims(d, s.victims) {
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
	n, covers := g.estimates.nodes.at(slot), g.estimates.covers
	if n == nil {
		return math.MinInt64
	}
	more := make([]int, len(n.most))
	copy(more, pattern)
	before := covers.lightest(n, more).weight
	more[shape]++
	after := covers.lightest(n, more).weight
	if after.possible() {
		after.subtract(&before)
	}
	return g.score(after)
}

// Domain goes by the costliest shape of a part of the group.
func (g guide) Domain(part *problem.Unit, d *ledger.Domain) int64 {
	var costliest Cost
	for _, demand := range part.Demand {
		e, ok := g.estimates.estimate(d.Nodes(), demand.Shape, min(demand.Count, max(part.Least, 1)))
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
