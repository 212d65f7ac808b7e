package capacity

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// mend asks the solver to place each of some needs, on more units if it may buy. It returns the
// cluster that has them, and those that are still left.
func (s *search) mend(c *cluster, failed []*need, buy bool) (*cluster, []*need) {
	for len(failed) > 0 {
		before, hopeless := len(failed), map[string]bool{}
		failed = slices.DeleteFunc(failed, func(n *need) bool {
			likeness := n.likeness()
			if s.meter.Err() != nil || hopeless[likeness] {
				return false
			}
			if plan, answer := s.start(s.engine.Open, c.snap, n.strict); answer == budget.Yes {
				return c.apply(n, plan)
			}
			if !buy {
				return false
			}
			grown := s.buyFor(c, n)
			c, hopeless[likeness] = cmp.Or(grown, c), grown == nil
			return grown != nil
		})
		if len(failed) == before || !slices.ContainsFunc(failed, func(n *need) bool { return n.ordered }) {
			break
		}
	}
	return c, failed
}

// start looks for a plan that reaches a group's quorum.
func (s *search) start(open opener, snap *snapshot.Snapshot, group *solve.Prepared) (plan snapshot.Plan, answer budget.Answer) {
	const leastSteps = 100_000 // for devices
	s.openBy(open, snap, group, max(s.meter.Left()/8, leastSteps), func(search *solve.Search) {
		s.overhead(1)
		domains, err := search.Domains()
		if err != nil {
			return
		}
		answer = budget.No
		for _, d := range domains.All() {
			if len(search.Shortfalls) > 0 {
				return
			}
			switch search.Start(d) {
			case budget.Yes:
				var planned bool
				if plan, planned = search.Plan(); planned {
					answer = budget.Yes
					return
				}
				answer = budget.Unknown
			case budget.Unknown:
				answer = budget.Unknown
			case budget.No:
			}
		}
	})
	return plan, answer
}

// buyFor returns a cluster with more units that has a need bound, or nil. It lets the solver choose
// among ever more units, and keeps those that it uses.
func (s *search) buyFor(c *cluster, n *need) *cluster {
	for _, units := range s.trials(c, n) {
		ample := s.with(c, units)
		plan, answer := s.start(s.engine.Open, ample.snap, n.strict)
		if answer != budget.Yes {
			continue
		}
		used := make([]int, len(units))
		bindings := s.renumbering(c.units, used)(plan.Bindings)
		if lean := s.with(c, used); s.bind(lean, n, bindings) {
			return lean
		}
		if ample.apply(n, plan) { // it needs units that it puts no pod on
			return ample
		}
	}
	return nil
}

// A shortlist has, for each shape of a need, the best offer among those in one domain of its keys.
type shortlist struct {
	units []int // by offer, as many as hold those pods if no rule spreads them
	price int64
	whole bool // every shape has one
}

// trials returns sets of units to try a need on: the best offers of one domain, for the cheapest few
// domains, then those of all domains, and then all offers.
func (s *search) trials(c *cluster, n *need) (trials [][]int) {
	const mostAlone = 4
	members := n.chosen()
	batches := batchesOf(members)
	var domains [][]*site
	numbers, all := map[string]int{}, make([]int, len(s.offers))
	for _, at := range s.offered {
		o := at.offer
		if c.units[o.id] == o.max || !slices.ContainsFunc(n.pods, func(m *member) bool { return at.room.Most[m.shape] > 0 }) {
			continue
		}
		all[o.id] = min(o.max-c.units[o.id], len(members))
		i := number(numbers, at.domain(slices.DeleteFunc(slices.Clone(n.keys), func(key string) bool { return key == hostname })))
		if i == len(domains) {
			domains = append(domains, nil)
		}
		domains[i] = append(domains[i], at)
	}
	var lists []shortlist
	best := make([]int, len(s.offers))
	for _, offered := range domains {
		list := s.shortlist(offered, batches, all)
		for id, units := range list.units {
			if units > 0 {
				best[id] = all[id]
			}
		}
		if list.whole {
			lists = append(lists, list)
		}
	}
	slices.SortStableFunc(lists, func(a, b shortlist) int { return cmp.Compare(a.price, b.price) })
	for _, list := range lists[:min(len(lists), mostAlone)] {
		trials = append(trials, list.units)
	}
	trials = append(trials, s.affordable(best, len(members)), s.affordable(all, len(members)))
	trials = slices.DeleteFunc(trials, func(units []int) bool { return len(units) == 0 || slices.Max(units) == 0 })
	return slices.CompactFunc(trials, slices.Equal)
}

func (s *search) shortlist(offered []*site, batches []pack.Batch, most []int) shortlist {
	list := shortlist{units: make([]int, len(s.offers)), whole: true}
	for _, b := range batches {
		var best *offer
		var bestUnits int
		for _, at := range offered {
			each := at.room.Most[b.Shape] * at.offer.nodes()
			if each == 0 {
				continue
			}
			if units := (b.Pods + each - 1) / each; best == nil || int64(units)*at.offer.price < int64(bestUnits)*best.price {
				best, bestUnits = at.offer, units
			}
		}
		if best == nil {
			list.whole = false
			continue
		}
		list.units[best.id] = min(list.units[best.id]+bestUnits, most[best.id])
		list.price += int64(bestUnits) * best.price
	}
	return list
}

// affordable halves some numbers of units until their nodes are few enough to try so many pods on.
func (s *search) affordable(units []int, pods int) []int {
	for s.nodesOf(units) > 4*pods+mostSpareNodes && slices.Max(units) > 1 {
		for id, n := range units {
			units[id] = (n + 1) / 2
		}
	}
	return units
}

// mostSpareNodes is about the most that are added to a cluster only to be tried.
const mostSpareNodes = 2000

func (c *catalogue) nodesOf(units []int) (nodes int) {
	for id, n := range units {
		nodes += n * c.offers[id].nodes()
	}
	return nodes
}
