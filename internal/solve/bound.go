package solve

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// A holding is the most that some twins of a unit can have between them in one
// domain, before it is asked whether each reaches its quorum.
type holding struct {
	weight int // towards their quorums
	pods   int
}

// A supply is the most twins of a unit that can start, and the most pods that
// they then have.
type supply struct{ starts, pods int }

// supply shares h among twins: each that starts takes a quorum of the weight and
// its least of the pods.
func (h holding) supply(u *unit, twins int) supply {
	starts := min(twins, h.pods/max(u.Least, 1))
	if u.Quorum > 0 {
		starts = min(starts, h.weight/u.Quorum)
	}
	return supply{starts, min(h.pods, starts*u.Size)}
}

// holdsRoot is holds for the whole group, which adds what spreads allow.
func (s *Search) holdsRoot(d *domain) holding {
	h := s.holds(s.Root, 1, d)
	if len(s.Spreads) > 0 {
		h.limit(s.Root, s.spreadsAllow(d))
	}
	return h
}

func (h *holding) limit(u *unit, pods int) {
	if h.pods = min(h.pods, pods); u.Counts == problem.Pods {
		h.weight = min(h.weight, pods)
	}
}

// glance bounds the pods that u can add in d, more loosely than holds and much faster.
func (s *Search) glance(u *unit, d *domain) (pods int) {
	for _, demand := range u.Demand {
		pods += s.CountAtMost(demand.Shape, d.Nodes(), demand.Count)
	}
	s.meter.Tick(len(d.Nodes()))
	return pods
}

// holds bounds what twins of u can add in a domain that meets its requirement.
// Each shape and each run of children is counted as if it had the domain to
// itself, which can only count too many. For a flat group of one shape without
// couplings the bound is exact. It visits each node once for each shape and
// each level of the tree.
func (s *Search) holds(u *unit, twins int, d *domain) holding {
	var h holding
	for _, demand := range u.Demand {
		h.pods += s.count(demand.Shape, d, twins*demand.Count)
	}
	s.meter.Tick(len(u.Demand) * len(d.Nodes()))
	if len(u.Runs) == 0 {
		h.weight = h.pods
	} else {
		var pods int
		for _, run := range u.Runs {
			of := s.supplies(run[0], twins*len(run), d)
			h.weight, pods = h.weight+of.starts*run[0].Weight, pods+of.pods
		}
		h.pods = min(h.pods, pods)
	}
	if len(u.Demand) > 1 {
		h.limit(u, s.totalsAllow(u, twins, d))
	}
	return h
}

// supplies bounds the twins of u over all its domains within scope.
func (s *Search) supplies(u *unit, twins int, scope *domain) (all supply) {
	for _, d := range s.DomainsOf(u, scope) {
		if s.meter.Err() != nil {
			break
		}
		one := s.holds(u, twins, d).supply(u, twins)
		if twins == 1 {
			all = supply{max(all.starts, one.starts), max(all.pods, one.pods)}
		} else {
			all = supply{min(all.starts+one.starts, twins), all.pods + one.pods}
		}
		if all.pods >= twins*u.Size && all.starts == twins {
			break
		}
	}
	if s.meter.Err() != nil { // the domains that were passed over might hold everything
		return supply{twins, twins * u.Size}
	}
	return supply{all.starts, min(all.pods, all.starts*u.Size)}
}

// totalsAllow bounds the pods of twins of u by the totals of d: for each
// resource, no set of pods is larger than that of the lightest ones which fit.
func (s *Search) totalsAllow(u *unit, twins int, d *domain) int {
	most := twins * u.Size
	for r, resource := range s.Resources {
		free, pods := d.Free(resource), 0
		if free == saturated {
			continue
		}
		for _, demand := range s.lightestFirst(u, r) {
			n, request := int64(twins*demand.Count), s.Shapes[demand.Shape].Requests[r]
			if wide.Mul(n, request) > free {
				n = free / request
			}
			free, pods = free-n*request, pods+int(n)
		}
		most = min(most, pods)
	}
	return most
}

// saturated is a total that may have been cut off, and so bounds nothing.
const saturated = 1<<63 - 1

// lightestFirst returns the demand of u in order of its request for resource r.
func (s *Search) lightestFirst(u *unit, r int) []problem.Demand {
	if len(u.Demand) == 1 {
		return u.Demand
	}
	if s.lightest[u] == nil {
		orders := make([][]problem.Demand, len(s.Resources))
		for r := range orders {
			orders[r] = slices.SortedFunc(slices.Values(u.Demand), func(a, b problem.Demand) int {
				return cmp.Compare(s.Shapes[a.Shape].Requests[r], s.Shapes[b.Shape].Requests[r])
			})
		}
		if s.lightest == nil {
			s.lightest = map[*unit][][]problem.Demand{}
		}
		s.lightest[u] = orders
	}
	return s.lightest[u][r]
}

// LeastNeed returns a lower bound on how much of resource r the quorum of u takes.
func (s *Search) LeastNeed(u *unit, r int) int64 {
	var need int64
	left := max(u.Least, 1)
	for _, demand := range s.lightestFirst(u, r) {
		n := min(left, demand.Count)
		need, left = wide.Add(need, wide.Mul(int64(n), s.Shapes[demand.Shape].Requests[r])), left-n
	}
	return need
}
