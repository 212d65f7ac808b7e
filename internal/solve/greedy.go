package solve

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/muster/muster/internal/problem"
)

// A manner is one way to be greedy.
type manner struct {
	// lean stops each unit at its quorum, so that one with pods to spare does not
	// take the room that another needs.
	lean bool
	// easiestFirst suits a group that cannot have all its pods. It also ignores
	// nominations, in case they are what stands in the way.
	easiestFirst bool
	// quorumOnly does not go on after a lean start.
	quorumOnly bool
	// careful tests the ties between claims at each pod, and not only at the end.
	careful bool
}

// manners returns those that can give different results for u.
func manners(u *unit) []manner {
	all := []manner{{}, {lean: true, easiestFirst: true}, {lean: true}}
	switch {
	case len(u.Runs) > 0 && u.Least < u.Size:
		return all
	case len(u.Runs)+len(u.Lots) > 1 || len(u.Demand) > 1 || len(u.Nominated) > 0:
		return all[:2]
	default:
		return all[:1]
	}
}

// attempt places what it can of u in a domain that meets its requirement. The
// children that it starts reach their quorums, but u itself may fall short.
func (s *Search) attempt(u *unit, d *domain, m manner) {
	mark := len(s.Steps())
	s.manner = m
	s.settle(u, d)
	if m.lean && !m.quorumOnly && s.started(u) {
		s.manner.lean = false
		s.descend(u, d, u.Levels)
	}
	if !m.careful && !s.Ties.Served() {
		s.Undo(mark)
		m.careful = true
		s.attempt(u, d, m)
	}
}

// wanted returns how many more pods u should be given. If the manner is lean,
// that may be too few.
func (s *Search) wanted(u *unit) int {
	switch {
	case !s.manner.lean:
		return u.Size - s.Placed(u)
	case s.started(u):
		return 0
	default:
		return max(u.Least-s.Placed(u), 1)
	}
}

// settle gives u its first pods, all in d.
func (s *Search) settle(u *unit, d *domain) {
	if len(u.Nominated) > 0 && !s.manner.easiestFirst {
		s.honourNominations(u, d)
	}
	mark := len(s.Steps())
	s.descend(u, d, u.Levels)
	if u.Balanced {
		s.balance(u, d, mark)
	}
}

// honourNominations starts the children that have nominations, and gives each
// nominated pod its node if that still fits.
func (s *Search) honourNominations(u *unit, d *domain) {
	for _, run := range u.Runs {
		if len(run[0].Nominated) > 0 {
			s.fillRun(run, d, math.MaxInt)
		}
	}
	for _, lot := range u.Lots {
		for _, pod := range lot.Pods {
			slot, ok := s.Table.Slot(pod.NominatedNode)
			if !ok || !d.Contains(slot) {
				continue
			}
			if _, blocked := s.Obstacle(lot.Shape, slot); !blocked {
				s.Put(problem.Step{Lot: lot, Slot: slot, Count: 1})
			}
		}
	}
}

// fill adds pods of u anywhere in d, until it wants no more or has upTo.
func (s *Search) fill(u *unit, d *domain, upTo int) {
	lots, runs := s.orderedLots(u, d), s.orderedRuns(u)
	for s.wanted(u) > 0 && s.meter.Err() == nil {
		before := s.Placed(u)
		for _, lot := range lots {
			if most := min(s.Left(lot), s.wanted(u), upTo-s.Placed(u)); most > 0 {
				s.fillLot(lot, d, most)
			}
		}
		for _, run := range runs {
			s.fillRun(run, d, upTo)
		}
		if s.Placed(u) == before || !s.orderMatters() {
			return
		}
	}
}

// orderedLots puts first the lots with the fewest places in d, or the most.
func (s *Search) orderedLots(u *unit, d *domain) []*problem.Lot {
	if len(u.Lots) < 2 {
		return u.Lots
	}
	places := make(map[*problem.Lot]int, len(u.Lots))
	for _, lot := range u.Lots {
		shape, n := &s.Shapes[lot.Shape], math.MaxInt32
		for r, resource := range s.Resources {
			n = min(n, d.Holds(resource, shape.Requests[r]))
		}
		if shape.Restricted {
			n = s.Count(lot.Shape, d.Nodes(), n)
		}
		if places[lot] = n; s.manner.easiestFirst {
			places[lot] = -n
		}
	}
	return slices.SortedStableFunc(slices.Values(u.Lots), func(a, b *problem.Lot) int { return cmp.Compare(places[a], places[b]) })
}

func (s *Search) orderedRuns(u *unit) [][]*unit {
	if len(u.Runs) < 2 || !s.manner.easiestFirst {
		return u.Runs
	}
	runs := slices.Clone(u.Runs)
	slices.Reverse(runs)
	return runs
}

// fillRun starts and grows a run of twins within scope, until their parent wants
// no more or has upTo pods. Twins start in order, so those with pods come first.
func (s *Search) fillRun(run []*unit, scope *domain, upTo int) {
	like, parent := run[0], run[0].Parent
	open := func() bool { return s.wanted(parent) > 0 && s.Placed(parent) < upTo && s.meter.Err() == nil }
	if !open() || s.manner.lean && like.Weight == 0 && parent.Quorum > 0 {
		return
	}
	next := sort.Search(len(run), func(i int) bool { return s.Placed(run[i]) == 0 })
	elastic := like.Least < like.Size && !s.manner.lean
	for i := 0; elastic && i < next && open(); i++ {
		if d := scope.Around(s.First(run[i]), like.Required...); d != nil {
			s.descend(run[i], d, like.Levels)
		}
	}
	if next == len(run) {
		return
	}

	// What a twin could not use the next cannot either, so each pass over the
	// parts goes on from where the last twin ended.
	parts := s.ranked(like, s.DomainsOf(like, scope), max(like.Least, 1))
	for rest := parts; next < len(run) && open(); next++ {
		i := s.complete(run[next], rest, func(d *domain) { s.settle(run[next], d) })
		if i < 0 {
			break
		}
		rest = rest[i:]
	}
	if !elastic {
		return
	}
	slices.SortFunc(parts, roomiestFirst)
	for len(parts) > 0 && parts[0].room >= max(like.Least, 1) && next < len(run) && open() {
		mark := len(s.Steps())
		if s.settle(run[next], parts[0].domain); s.started(run[next]) {
			next++
		} else {
			s.Undo(mark)
			parts = parts[1:]
		}
	}
}

// complete looks for one of the parts in which place gives u all that it wants,
// and returns its index, or -1. It takes the first, unless a later one spans
// fewer preferred domains. A part that fails has its room corrected.
func (s *Search) complete(u *unit, parts []part, place func(*domain)) int {
	mark, had, wanted := len(s.Steps()), s.Placed(u), s.wanted(u)
	best, bestSteps, bestSpans := -1, []problem.Step(nil), []int(nil)
	for i := range parts {
		if parts[i].room < wanted || s.meter.Err() != nil {
			continue
		}
		if place(parts[i].domain); s.wanted(u) > 0 {
			parts[i].room = min(s.Placed(u)-had, wanted-1)
			s.Undo(mark)
			continue
		}
		spans := s.spans(u, s.Steps()[mark:])
		if len(spans) == 0 || spans[len(spans)-1] == 1 || parts[i].nominated > 0 || len(parts) == 1 {
			return i
		}
		if best < 0 || slices.Compare(spans, bestSpans) < 0 {
			best, bestSteps, bestSpans = i, slices.Clone(s.Steps()[mark:]), spans
		}
		s.Undo(mark)
	}
	s.replay(bestSteps)
	return best
}
