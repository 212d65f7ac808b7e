package solve

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// NearestAttempt is for explaining why u did not start. It adds the greedy attempt
// that comes nearest to the quorum of u, and returns its domain, or nil if there
// is none. Exact says that no placement in any of the domains comes nearer.
func (s *Search) NearestAttempt(u *problem.Unit, domains Domains) (nearest *ledger.Domain, exact bool) {
	if u == s.Root {
		domains = s.refined(domains)
	}
	mark, best := len(s.Steps()), -1
	var steps []problem.Step
	attempt := func(p part) {
		for _, how := range appendStrategies(make([]strategy, 0, mostStrategies), u) {
			if p.mostPods <= best {
				return
			}
			s.greedy.attempt(u, p.domain, how)
			if s.Gained(u) > best {
				nearest, best, steps = p.domain, s.Gained(u), append(steps[:0], s.Steps()[mark:]...)
			}
			s.Undo(mark)
		}
	}
	parts := s.nearestFirst(u, domains, false)
	if len(parts) == 0 {
		return nil, false
	}
	attempt(parts[0])
	most := parts[0].mostPods
	if domains.Len() == 1 {
		most = s.nearness(u, parts[0].domain)
	} else if best < most {
		for _, p := range s.nearestFirst(u, domains, true)[1:] {
			attempt(p)
		}
	}
	s.replay(steps)
	return nearest, best >= most
}

// nearestFirst returns domains as parts whose mostPods bounds the weight towards the quorum of u,
// the highest first. Only those are counted that might have the most, and unless all are asked
// for the others are left out: mostly the attempt in the first is exact.
func (s *Search) nearestFirst(u *unit, domains Domains, all bool) (parts []part) {
	var first part
	for p := range s.ranker.roomiest(u, domains) {
		mayLead := len(parts) == 0 || roomiestFirst(p, first) < 0
		if !mayLead && !all {
			break
		}
		if mayLead && domains.Len() > 1 && s.meter.Err() == nil {
			p.mostPods = s.nearness(u, p.domain)
		}
		if len(parts) == 0 || roomiestFirst(p, first) < 0 {
			first = p
		}
		parts = append(parts, p)
	}
	slices.SortFunc(parts, roomiestFirst)
	return parts
}

func (s *Search) nearness(u *unit, d *domain) int {
	if u == s.Root {
		return s.bounds.holdsRoot(d).weight
	}
	return s.bounds.holds(u, 1, d).weight
}

// LeastNeed returns a lower bound on how much of resource r the quorum of u takes.
func (s *Search) LeastNeed(u *problem.Unit, r int) int64 { return s.bounds.leastNeed(u, r) }
