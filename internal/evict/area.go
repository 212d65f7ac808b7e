package evict

import (
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// An area is a domain in one tier.
type area struct {
	domain *ledger.Domain
	bound  Price
	// An area that is not appraised has only the bound of a glance. The quote is for the
	// shape that is dearest, and may have no bookings.
	appraised bool
	quote     quote
}

// explore looks for choices in a tier, and returns a bound on their price.
func (s *selector) explore(tier, floor int) Price {
	s.tierState = tierState{tier: tier, floor: floor}
	s.startTier(s.Table.Slots())
	var areas []*area
	for _, d := range s.domains {
		if bound := s.glance(d); bound.possible() {
			areas = append(areas, &s.areaSlab.keep(area{domain: d, bound: bound})[0])
		}
	}
	// The best of the first areas mostly rules out the rest at a glance.
	first, rest := s.appraiseFirst(areas)
	s.meter.Within(s.share(), func() {
		s.guess(byBound(first))
		rest = slices.DeleteFunc(rest, func(a *area) bool { return !s.promising(a) })
		for _, a := range rest {
			s.appraise(a)
		}
		s.guess(byBound(rest))
		s.close(byBound(areas))
	})
	least := impossible()
	for _, a := range areas {
		if a.bound.less(&least) {
			least = a.bound
		}
	}
	s.note(budget.Tier, slog.Bool("possible", least.possible()))
	return least
}

// byBound sorts areas, and leaves equals in their order.
func byBound(areas []*area) []*area {
	slices.SortStableFunc(areas, func(a, b *area) int { return comparePrices(a.bound, b.bound) })
	return areas
}

// appraiseFirst appraises every area that could turn out to have the least bound. It
// returns those and the others, each in their order.
func (s *selector) appraiseFirst(areas []*area) (first, rest []*area) {
	least := impossible()
	for _, a := range byBound(slices.Clone(areas)) {
		if least.less(&a.bound) {
			break
		}
		if s.appraise(a); a.bound.less(&least) {
			least = a.bound
		}
	}
	for _, a := range areas {
		if a.appraised {
			first = append(first, a)
		} else {
			rest = append(rest, a)
		}
	}
	return first, rest
}

// share returns the steps for the present tier. Others may follow, but the more
// there is to lose, the fewer.
func (s *selector) share() int64 {
	if s.tier == len(s.ceilings)-1 && s.floor == s.tier {
		return s.meter.Left()
	}
	return s.meter.Left() / 2
}

// promising reports whether an area might have a better choice than the best.
func (s *selector) promising(a *area) bool {
	return s.err == nil && s.meter.Err() == nil && s.mayBeat(s.atTier(a.bound, s.floor))
}

// needed returns how many pods of a demand the quorum takes if it gets all the others.
func (s *selector) needed(demand problem.Demand) int {
	return demand.Count - (s.Root.Size - max(s.Root.Least, 1))
}

// glance bounds a domain by the scarcest request of each shape alone. It reads no pod.
func (s *selector) glance(d *ledger.Domain) Price {
	var victims int
	for _, demand := range s.Root.Demand {
		pods := s.needed(demand)
		if !s.hasScarcest(d.Nodes(), demand.Shape, pods) {
			return impossible()
		}
		if pods > 0 && s.tier > 0 && len(s.domains) > 1 { // or else there is nothing to rule out
			victims = max(victims, s.fewestVictims(d.Nodes(), demand.Shape, pods))
		}
	}
	return Price{Pods: int64(victims)}.upTo(Pods, s.lowest)
}

// hasScarcest reports whether the nodes have enough of a shape's scarcest request for
// some pods, with the whole tier gone. In a low tier most domains do not.
func (s *selector) hasScarcest(nodes []ledger.Slot, shape, pods int) bool {
	resource, request := s.Scarcest(shape)
	left := int64(pods)
	for i := 0; left > 0 && i < len(nodes); i++ {
		left -= request.Into(s.vacated(nodes[i], resource))
	}
	s.meter.Tick(8 * len(nodes))
	return left <= 0
}

// vacated returns no less than what a node has of a resource with the whole tier gone.
func (s *selector) vacated(slot ledger.Slot, resource *ledger.Resource) int64 {
	if s.tier == 0 {
		return resource.Free(slot)
	}
	return max(wide.Add(resource.Slack(slot), ledger.Read(s.base).Frees(slot, resource, s.ceilings[s.tier])), 0)
}

// fewestVictims bounds the evictions for pods that hasScarcest allows. Those that do not
// fit yet need some number of nodes to gain room, and each node loses at least the pods
// that stand in the way of its first gain.
func (s *selector) fewestVictims(nodes []ledger.Slot, shape, pods int) (victims int) {
	resource, request := s.Scarcest(shape)
	left, largestGain, losses := int64(pods), int64(0), s.scratch.losses[:0]
	for i := 0; left > 0 && i < len(nodes); i++ {
		slot := nodes[i]
		fit := request.Into(resource.Free(slot))
		if gain := request.Into(s.vacated(slot, resource)) - fit; gain > 0 {
			largestGain = max(largestGain, gain)
			losses = append(losses, ledger.Read(s.base).Fewest(slot, resource, s.ceilings[s.tier], request.Short(resource.Slack(slot))))
		}
		left -= fit
	}
	s.meter.Tick(16 * len(nodes))
	slices.Sort(losses)
	for i := 0; left > 0 && i < len(losses); i++ {
		victims, left = victims+losses[i], left-largestGain
	}
	s.scratch.losses = losses
	return victims
}

// appraise raises the bound of an area to that of each shape alone.
func (s *selector) appraise(a *area) {
	a.appraised = true
	for _, demand := range s.Root.Demand {
		pods := s.needed(demand)
		if pods <= 0 {
			continue
		}
		if !s.hasRoom(a.domain.Nodes(), demand.Shape, pods) {
			a.bound = impossible()
			return
		}
		q, ok := s.quote(a.domain.Nodes(), demand.Shape, pods)
		if !ok || q.weight.less(&a.quote.weight) {
			continue
		}
		if a.quote = q; !q.weight.possible() {
			a.bound = q.weight
			return
		}
		if bound := q.weight.whole(s.lowest); !s.rough && a.bound.less(&bound) {
			a.bound = bound
		}
	}
}

// hasRoom is hasScarcest for all of a shape's requests. It makes no host.
func (s *selector) hasRoom(nodes []ledger.Slot, shape, pods int) bool {
	for i := 0; pods > 0 && i < len(nodes); i++ {
		_, _, room := s.vacate(nodes[i])
		pods -= s.holds(room, shape)
	}
	return pods <= 0
}

// weigh gives a unit its optimistic weight: an equal part of its price for each of
// the nodes that a placement could need it gone from.
func (s *selector) weigh(u *Unit) {
	u.weight = u.alone().shared(min(u.nodes, s.Root.Size))
}
