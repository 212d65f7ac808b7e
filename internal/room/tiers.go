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
// takes strides. Low tiers are small, and mostly one of them will do.
const inOrder = 4

// compareTiers explores tiers until none that is left could beat the best solution. A
// higher one can, by having fewer violations.
func (s *search) compareTiers() Cost {
	if !slices.ContainsFunc(s.domains, s.scanner(tier{ceiling: s.terms.MaxRank}).mightHold) {
		return impossible()
	}
	top := len(s.terms.Ceilings)
	tiers := make([]*exploredTier, top+1) // nil until explored
	var latest *tierSearch
	for explored, stride := 0, 1; ; explored++ {
		_, open := s.openTiers(tiers)
		if len(open) == 0 || s.whatIf.stopped() {
			break
		}
		// A tier costs more the higher it is, so strides start small.
		next := open[0]
		if explored >= inOrder {
			stride = min(2*stride, len(open))
			next = open[min(stride-1, len(open)/2)]
		}
		latest = s.tierSearch(next, floorOf(tiers, next))
		tiers[next] = &exploredTier{latest.open(s.domains)}
		latest.explore(tiers[next].domains)
	}
	s.refineTiers(tiers, latest)
	least, _ := s.openTiers(tiers)
	return least
}

// An exploredTier has the domains in which a tier may be enough.
type exploredTier struct{ domains []*domain }

// floorOf returns the lowest tier for which one stands in.
func floorOf(tiers []*exploredTier, index int) int {
	for index > 0 && tiers[index-1] == nil {
		index--
	}
	return index
}

// refineShare is what the budget is divided by for improving and proving, once there is a solution.
const refineShare = 10

// refineTiers improves and searches the tiers that may yet have a cheaper solution, from the lowest.
// The nodes of the tier that was searched last are still there.
func (s *search) refineTiers(tiers []*exploredTier, latest *tierSearch) {
	meter := s.whatIf.meter
	steps := (meter.Used() + meter.Left()) / refineShare
	s.best.onFirst(func() { meter.Shorten(steps) })
	var open []int
	for index, t := range tiers {
		if t != nil && s.best.mayBeCheaper(leastBound(t.domains).inTier(floorOf(tiers, index))) {
			open = append(open, index)
		}
	}
	for i, index := range open {
		floor := floorOf(tiers, index)
		if s.whatIf.stopped() || meter.Left() == 0 || !s.best.mayBeCheaper(leastBound(tiers[index].domains).inTier(floor)) {
			continue
		}
		if latest.tier.index != index {
			latest = s.tierSearch(index, floor)
			s.best.condition.startTier(latest.tier)
		}
		latest.floor, latest.revisited = floor, true
		meter.Within(meter.Left()/int64(min(len(open)-i, 2)), func() { latest.refine(tiers[index].domains) })
	}
}

// openTiers returns the least bound of all tiers, and the unexplored ones that might beat
// the best solution. A tier is bounded by any above it, which has all its solutions.
func (s *search) openTiers(tiers []*exploredTier) (least Cost, open []int) {
	least = impossible()
	var bound Cost
	for tier, own := range slices.Backward(tiers) {
		if own != nil && bound.less(leastBound(own.domains)) {
			bound = *leastBound(own.domains)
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
		s.whatIf.meter.Within(s.whatIf.meter.Left()/4, func() {
			t := s.tierSearch(next, next)
			domains := t.open(s.domains)
			t.explore(domains)
			t.refine(domains)
			bound = *leastBound(domains)
		})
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
		estimates: &estimator{
			combiner: combiner{siteMemory: &s.memory.sites, meter: meter}, nodes: nodes, spans: map[*Unit]int{},
			curves: &curveTable{curveMemory: &s.memory.curves, group: s.group, covers: covers, pattern: make([]int, len(s.group.requests))},
		},
	}
}
