package solve

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// Approach is for explaining why u did not start. It adds the greedy attempt
// that comes nearest to the quorum of u, and returns its domain, or nil if there
// is none. Exact says that no placement in any of the domains comes nearer.
func (s *Search) Approach(u *problem.Unit, domains []*ledger.Domain) (nearest *ledger.Domain, exact bool) {
	if u == s.Root {
		domains = s.refined(domains)
	}
	parts := s.nearestFirst(u, domains)
	mark, best := len(s.Steps()), -1
	var steps []problem.Step
	for i := range parts {
		if i == 1 && best >= parts[0].room {
			break
		} else if i == 1 {
			slices.SortFunc(parts[1:], roomiestFirst)
		}
		p := parts[i]
		for _, m := range manners(u) {
			if p.room <= best {
				break
			}
			if s.attempt(u, p.domain, m); s.Gained(u) > best {
				nearest, best, steps = p.domain, s.Gained(u), append(steps[:0], s.Steps()[mark:]...)
			}
			s.Undo(mark)
		}
	}
	if len(parts) == 1 {
		parts[0].room = s.nearness(u, nearest)
	}
	s.replay(steps)
	return nearest, nearest != nil && best >= parts[0].room
}

// nearestFirst returns the domains as parts whose room bounds the weight towards the
// quorum of u. The first has the most. Mostly its attempt is exact, so the others are
// not sorted, and those that a glance shows to have less are not counted.
func (s *Search) nearestFirst(u *unit, domains []*domain) []part {
	s.scratch.parts = slices.Grow(s.scratch.parts[:0], len(domains))[:len(domains)]
	parts := s.scratch.parts
	for i, d := range domains {
		if parts[i] = (part{domain: d, rank: i, room: math.MaxInt}); len(u.Runs) == 0 && len(domains) > 1 {
			parts[i].room = s.glance(u, d)
		}
	}
	if len(parts) < 2 {
		return parts
	}
	promote(parts, roomiestFirst)
	for i := range parts {
		if (i == 0 || roomiestFirst(parts[i], parts[0]) < 0) && s.meter.Err() == nil {
			if parts[i].room = s.nearness(u, parts[i].domain); roomiestFirst(parts[i], parts[0]) < 0 {
				parts[0], parts[i] = parts[i], parts[0]
			}
		}
	}
	return parts
}

func (s *Search) nearness(u *unit, d *domain) int {
	if u == s.Root {
		return s.holdsRoot(d).weight
	}
	return s.holds(u, 1, d).weight
}
