package evict

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// guess looks for good choices in the areas, and rules out those where even the
// whole tier is not enough.
func (s *selector) guess(areas []*area) {
	var rest []*area
	for _, a := range areas {
		if !s.promising(a) {
			continue
		}
		if len(s.Root.Demand) > 1 || len(a.quote.bookings) == 0 || !s.exchange(a) {
			rest = append(rest, a)
		}
	}
	if len(rest) > 0 {
		s.placeGreedily(rest)
	}
}

// rounds bounds the quotes that exchange asks for.
const rounds = 8

// exchange offers the victims of an area's quote, and of later quotes at weights
// that are nearer the truth. It reports whether the first were enough.
func (s *selector) exchange(a *area) bool {
	q, demand := a.quote, s.Root.Demand[0]
	if !s.accept(a, q) {
		return false
	}
	var entangled []*Unit
	var hosts []*host
	defer func() { s.reweigh(entangled, hosts, s.weigh) }()
	var seen []Price
	for round := 0; round < rounds && s.mayBeatOnMain(a); round++ {
		if round == 0 {
			entangled, hosts = s.entangledIn(a.domain)
		}
		units, uses := q.units()
		price := s.priceOf(units)
		if len(entangled) == 0 || slices.Contains(seen, price) {
			break
		}
		seen = append(seen, price)
		s.reweigh(entangled, hosts, s.afterRound(units, uses, round))
		var ok bool
		if q, ok = s.quote(a.domain.Nodes(), demand.Shape, max(s.Root.Least, 1)); !ok || !s.accept(a, q) {
			break
		}
	}
	return true
}

// mayBeatOnMain is promising, without the terms that break ties.
func (s *selector) mayBeatOnMain(a *area) bool {
	bound := s.atTier(a.bound, s.floor)
	return s.promising(a) && (s.best == nil || bound.cheaper(&s.best.price))
}

// entangledIn returns the units whose weight is only an estimate, and their hosts.
func (s *selector) entangledIn(d *ledger.Domain) (units []*Unit, hosts []*host) {
	seen := map[*Unit]bool{}
	for _, slot := range d.Nodes() {
		h, known := s.hosts[slot], false
		for i := 0; h != nil && i < len(h.tenants); i++ {
			if u := h.tenants[i].Unit; u.nodes > 1 || len(u.draws) > 0 {
				if known = true; !seen[u] {
					seen[u], units = true, append(units, u)
				}
			}
		}
		if known {
			hosts = append(hosts, h)
		}
	}
	return units, hosts
}

func (s *selector) reweigh(units []*Unit, hosts []*host, weigh func(*Unit)) {
	for _, u := range units {
		weigh(u)
	}
	for _, h := range hosts {
		for i := range h.curves {
			h.curves[i].known = false
		}
	}
}

// afterRound returns the weights that a round's victims suggest, as in slope
// scaling (Kim and Pardalos, 1999). A victim's price is shared among the nodes
// that did use it. Any other unit keeps its weight, or in every second round is
// charged in full. A budget forgives the victims that it can, and no others.
func (s *selector) afterRound(victims []*Unit, uses map[*Unit]int, round int) func(*Unit) {
	left, excess := map[*snapshot.DisruptionBudget]int{}, map[*Unit]int64{}
	beyond := func(u *Unit, take bool) (pods int64) {
		for _, d := range u.draws {
			allowed, known := left[d.budget]
			if !known {
				allowed = d.budget.Allowed
			}
			if pods += int64(max(d.pods-allowed, 0)); take {
				left[d.budget] = max(allowed-d.pods, 0)
			}
		}
		return pods
	}
	for _, u := range victims {
		excess[u] = beyond(u, true)
	}
	return func(u *Unit) {
		price := u.price
		if uses[u] > 0 {
			price[Violations] += excess[u]
			u.weight = price.shared(uses[u])
			return
		}
		if round%2 == 1 {
			u.weight = price.shared(1)
		}
		u.weight[Violations] = max(u.weight[Violations], grains*(price[Violations]+beyond(u, false)))
	}
}

// accept offers the victims of a quote, and reports whether they are enough.
func (s *selector) accept(a *area, q quote) bool {
	units, _ := q.units()
	if !s.simple {
		return s.confirm(a, units)
	}
	l := loads{}
	for _, b := range q.bookings {
		l.add(b.slot, s.Root.Demand[0].Shape, len(s.Shapes), b.pods)
	}
	s.offer(choice{units: units, domain: a.domain}, l)
	return true
}

// confirm offers some units, and reports whether they are enough.
func (s *selector) confirm(a *area, units []*Unit) bool {
	var witness snapshot.Plan
	var answer budget.Answer
	s.meter.Within(s.meter.Left()/16, func() { witness, answer = s.start(s.without(units), a.domain) })
	if answer == budget.Yes {
		s.offer(choice{units: units, domain: a.domain, witness: witness}, s.loadsOf(witness))
	}
	return answer == budget.Yes
}

// placeGreedily takes the whole tier away, places the quorum where hosts say that
// room is cheapest, and keeps the victims which that placement needs.
func (s *selector) placeGreedily(areas []*area) {
	units := s.tierUnits(areas)
	s.placeWithout(areas, units, !s.Ordered())
	if !s.Ordered() {
		return
	}
	// An eviction can break an affinity or a spread, so the pods that they count
	// get a try at staying.
	if others := slices.DeleteFunc(slices.Clone(units), s.sustains); len(others) < len(units) {
		s.placeWithout(areas, others, false)
	}
}

func (s *selector) sustains(u *Unit) bool {
	return u.meddles && slices.ContainsFunc(u.Pods, func(pod *snapshot.Pod) bool {
		for shape := range s.Shapes {
			if s.Sustains(pod, shape) {
				return true
			}
		}
		return false
	})
}

// tierUnits returns the units of the tier that can matter to the areas.
func (s *selector) tierUnits(areas []*area) []*Unit {
	var nodes []ledger.Slot
	for _, a := range areas {
		nodes = append(nodes, a.domain.Nodes()...)
	}
	return s.unitsFor(nodes)
}

// unitsFor returns the units of the tier that are tenants of the nodes, or that
// meddle from anywhere.
func (s *selector) unitsFor(nodes []ledger.Slot) (units []*Unit) {
	seen := map[*Unit]bool{}
	add := func(u *Unit) {
		if !seen[u] {
			seen[u], units = true, append(units, u)
		}
	}
	for _, slot := range nodes {
		for h, i := s.host(slot), 0; h != nil && i < len(h.tenants); i++ {
			add(h.tenants[i].Unit)
		}
	}
	for _, u := range s.meddlers() {
		add(u)
	}
	return units
}

func (s *selector) meddlers() []*Unit {
	if s.meddling == nil && !s.roomOnly {
		s.meddling = []*Unit{}
		for r := range ledger.Read(s.base).Running() {
			if !s.meter.Tick(32) || !s.inTier(r.Pod.Priority) || !s.meddles(r.Pod) {
				continue
			}
			if u := s.unitOf(r.Pod); u != nil && s.inTier(u.Priority) {
				s.meddling = append(s.meddling, u)
			}
		}
		slices.SortFunc(s.meddling, byName)
	}
	return s.meddling
}

// placeWithout tries each area with the units gone. If conclusive is set, an area
// where that is not enough has no choice at all.
func (s *selector) placeWithout(areas []*area, units []*Unit, conclusive bool) {
	s.on(s.without(units), s.request.Engine.Open, func(search *solve.Search) {
		search.Follow(guide{s})
		for i, a := range areas {
			if !s.promising(a) {
				continue
			}
			var witness snapshot.Plan
			var answer budget.Answer
			s.meter.Within(s.meter.Left()/int64(2*(len(areas)-i)), func() { witness, answer = startIn(search, a.domain) })
			if answer == budget.No && conclusive {
				a.bound = impossible()
			} else if answer == budget.Yes {
				s.settleFor(a, witness, units)
			}
		}
	})
}

// settleFor offers the victims that a placement needs, of the units that were gone
// when it was made. The lightest cover of each node mostly does.
func (s *selector) settleFor(a *area, witness snapshot.Plan, gone []*Unit) {
	l := s.loadsOf(witness)
	var q quote
	for _, slot := range a.domain.Nodes() {
		if h := s.hosts[slot]; l[slot] != nil && h != nil {
			q.bookings = append(q.bookings, booking{host: h, units: s.listSlab.keep(s.cover(h, l[slot]).units...)})
		}
	}
	units, _ := q.units()
	switch {
	case s.roomOnly:
		s.offer(choice{units: units, domain: a.domain, witness: witness}, l)
	case !s.confirm(a, units):
		s.offer(choice{units: gone, domain: a.domain, witness: witness}, l)
	}
}

// A guide leads a greedy placement to where room is cheap.
type guide struct{ *selector }

// Node goes by what one more pod adds to the weight of a host's cover.
func (g guide) Node(shape int, slot ledger.Slot, pattern []int) int64 {
	h := g.host(slot)
	if h == nil {
		return math.MinInt64
	}
	more := make([]int, len(g.Shapes))
	copy(more, pattern)
	before := g.cover(h, more).weight
	more[shape]++
	after := g.cover(h, more).weight
	if !after.possible() {
		return math.MinInt64
	}
	after.subtract(&before)
	return g.score(after)
}

// Domain goes by the dearest shape of a unit.
func (g guide) Domain(u *problem.Unit, d *ledger.Domain) int64 {
	var dearest Price
	for _, demand := range u.Demand {
		if q, ok := g.quote(d.Nodes(), demand.Shape, min(demand.Count, max(u.Least, 1))); ok && dearest.less(&q.weight) {
			dearest = q.weight
		}
	}
	return g.score(dearest)
}

// score packs the main terms of a weight into one number, roughly in order.
func (g guide) score(weight Price) int64 {
	if !weight.possible() {
		return math.MinInt64
	}
	first, second := weight[Pods], (weight[Priorities]-weight[Pods]*int64(g.lowest))/grains
	if g.options.Cost != nil {
		first, second = weight[Custom]/grains, weight[Pods]/grains
	}
	clamp := func(n int64, bits int) int64 { return min(max(n, 0), 1<<bits-1) }
	return -(clamp((weight[Violations]+grains-1)/grains, 8)<<54 | clamp(first, 34)<<20 | clamp(second, 20))
}
