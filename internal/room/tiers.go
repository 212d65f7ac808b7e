package room

import (
	"slices"
	"sort"

	"github.com/muster/muster/internal/ledger"
)

// exploreTiers looks for the best solution, and returns a bound on the cost of any.
func (s *search) exploreTiers() Cost {
	if !s.terms.Totals {
		return s.findLowestTier()
	}
	return s.compareTiers()
}

// inOrder is the number of tiers that compareTiers tries from the bottom up, before it
// bisects the rest. Low tiers are small, and mostly one of them will do.
const inOrder = 4

// compareTiers explores tiers until none that is left could beat the best solution. A
// higher one can, by having fewer violations.
func (s *search) compareTiers() Cost {
	if !slices.ContainsFunc(s.domains, s.scanner(tier{ceiling: s.terms.MaxRank}).mightHold) {
		return impossible()
	}
	top := len(s.terms.Ceilings)
	bounds := make([]*Cost, top+1) // nil until explored
	for explored := 0; ; explored++ {
		least, open := s.openTiers(bounds)
		if len(open) == 0 || s.whatIf.stopped() {
			return least
		}
		next := open[0]
		if explored >= inOrder {
			next = open[len(open)/2]
			if open[len(open)-1] == top {
				next = top
			}
		}
		floor := next
		for floor > 0 && bounds[floor-1] == nil {
			floor--
		}
		bound := s.tierSearch(next, floor).run(s.domains)
		bounds[next] = &bound
	}
}

// openTiers returns the least bound of all tiers, and the unexplored ones that might beat
// the best solution. A tier is bounded by any above it, which has all its solutions.
func (s *search) openTiers(bounds []*Cost) (least Cost, open []int) {
	least = impossible()
	var bound Cost
	for tier, own := range slices.Backward(bounds) {
		if own != nil && bound.less(own) {
			bound = *own
		}
		within := bound.inTier(tier)
		if within.less(&least) {
			least = within
		}
		if own == nil && s.best.mayLoseTo(within) {
			open = append(open, tier)
		}
	}
	slices.Reverse(open)
	return least, open
}

// findLowestTier serves a policy without totals, under which the lowest tier that has a
// solution has the best. There may be a tier for every pod, so it explores O(log n) of
// them, and takes one that the budget leaves in doubt to have no solution.
func (s *search) findLowestTier() Cost {
	top := len(s.terms.Ceilings)
	first := s.firstTierWithRoom()
	if first > top {
		return impossible()
	}
	// A tier costs more the higher it is, and the first mostly does, so strides start small.
	// The tiers below low have no solution, and last is the latest that was found to have one.
	low, last := first, -1
	for stride := 1; !s.whatIf.stopped(); stride = min(4*stride, top+1) {
		next := min(low+stride-1, top)
		if s.best.found() {
			if low >= s.best.tier() && last == s.best.tier() {
				break
			}
			next = min((low+s.best.tier())/2, s.best.tier())
		}
		var bound Cost
		s.whatIf.meter.Within(s.whatIf.meter.Left()/4, func() { bound = s.tierSearch(next, next).run(s.domains) })
		switch {
		case s.best.found() && s.best.tier() <= next:
			last = next
		case next == top:
			return bound.inTier(first)
		default:
			low = next + 1
		}
	}
	return Cost{}.inTier(first)
}

// firstTierWithRoom returns the lowest tier in which some domain has the resources for
// each shape alone, or one past the highest. It makes no unit.
func (s *search) firstTierWithRoom() int {
	suitable := make([][][]ledger.Slot, len(s.domains)) // by domain and demand
	for i, d := range s.domains {
		for _, demand := range s.group.Root.Demand {
			unsuitable := func(slot ledger.Slot) bool { return !s.group.Shapes[demand.Shape].Suits(slot) }
			suitable[i] = append(suitable[i], slices.DeleteFunc(slices.Clone(d.Nodes()), unsuitable))
		}
	}
	return sort.Search(len(s.terms.Ceilings)+1, func(index int) bool {
		scan := s.scanner(s.terms.tier(index))
		return s.whatIf.stopped() || slices.ContainsFunc(suitable, func(nodes [][]ledger.Slot) bool {
			for i, demand := range s.group.Root.Demand {
				pods := s.group.needed(demand)
				if !scan.hasScarcest(nodes[i], demand.Shape, pods) || !scan.hasRoom(nodes[i], demand.Shape, pods) {
					return false
				}
			}
			return true
		})
	})
}

func (s *search) scanner(t tier) *scanner {
	return &scanner{tier: t, policy: s.policy, group: s.group, base: s.whatIf.base, meter: s.whatIf.meter}
}

// tierSearch returns the search of one tier, which ends the use of the one before.
func (s *search) tierSearch(index, floor int) *tierSearch {
	s.memory.startTier(s.group.Table.Slots())
	meter, scan := s.whatIf.meter, s.scanner(s.terms.tier(index))
	nodes := &nodeTable{nodeMemory: &s.memory.nodes, group: s.group, units: s.units, scan: scan}
	covers := &coverSearch{group: s.group, devices: s.devices, meter: meter}
	return &tierSearch{
		tier: scan.tier, floor: floor, terms: s.terms, group: s.group, whatIf: s.whatIf, meter: meter, best: s.best,
		scan: scan, nodes: nodes, covers: covers,
		estimates: &estimator{&s.memory.curves, nodes, covers, meter, make([]int, len(s.group.Shapes))},
	}
}
