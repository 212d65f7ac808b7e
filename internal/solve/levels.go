package solve

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// descend adds pods of u in d, and keeps them in few domains of each of the
// levels. For one shape it takes the fewest possible of the widest.
func (s *Search) descend(u *unit, d *domain, levels []string) {
	var members []ledger.Slot
	if len(levels) > 0 {
		for slot := range s.members(u) {
			if s.Table.Present(slot) && d.Contains(slot) {
				members = append(members, slot)
			}
		}
	}
	s.descendAround(u, d, levels, members)
}

// descendAround is descend, given the nodes of d that have members.
func (s *Search) descendAround(u *unit, d *domain, levels []string, members []ledger.Slot) {
	// Where a level is the node itself, the policy knows best.
	for len(levels) > 0 && (d.Fixes(levels[0]) || s.Table.PerNode(s.Table.Column(levels[0])) && !slices.Contains(u.Preferred, levels[0])) {
		levels = levels[1:]
	}
	if len(levels) > 0 && s.wanted(u) > 0 {
		s.spill(u, d, levels, members)
	}
	// What is left needs nodes without the label, or is a child that no one part holds.
	s.fill(u, d, math.MaxInt)
}

// spill goes through the parts of d at the first level: those that have members
// already, then the largest, until one holds all that is left.
func (s *Search) spill(u *unit, d *domain, levels []string, members []ledger.Slot) {
	column, occupied := s.Table.Column(levels[0]), map[ledger.Label][]ledger.Slot{}
	for _, slot := range members {
		occupied[column.Of(slot)] = append(occupied[column.Of(slot)], slot)
	}
	var parts []part
	for _, p := range s.ranked(u, d.Split(levels[0]), 1) {
		if own := occupied[column.Of(p.Nodes()[0])]; own != nil {
			s.descendAround(u, p.domain, levels[1:], own)
		} else {
			parts = append(parts, p)
		}
	}
	if s.wanted(u) == 0 {
		return
	}
	for i := range parts {
		parts[i].room = s.holds(u, 1, parts[i].domain).pods
	}
	slices.SortFunc(parts, roomiestFirst)

	place := func(part *domain) { s.descendAround(u, part, levels[1:], nil) }
	// Even shares need the largest domains, not one that just takes the rest.
	largestOnly, had := u.Balanced && levels[0] == u.Preferred[len(u.Preferred)-1], s.Placed(u)
	for len(parts) > 0 && parts[0].room > 0 && s.wanted(u) > 0 && s.meter.Err() == nil {
		if parts[0].room >= s.wanted(u) && (!largestOnly || s.Placed(u) == had && len(occupied) == 0) {
			slices.SortFunc(parts, byRank)
			if s.complete(u, parts, place) >= 0 {
				return
			}
			slices.SortFunc(parts, roomiestFirst)
		}
		place(parts[0].domain)
		parts = parts[1:]
	}
}

// members yields the nodes that have members of u, bound or placed, each with
// some of its number of them.
func (s *Search) members(u *unit) iter.Seq2[ledger.Slot, int] {
	return func(yield func(ledger.Slot, int) bool) {
		for _, slot := range u.Bound {
			if !yield(slot, 1) {
				return
			}
		}
		// The steps of u are mostly the latest, so this seldom goes far back.
		steps := s.Steps()
		for i, left := len(steps)-1, s.Placed(u); left > 0; i-- {
			if step := steps[i]; u.Contains(step.Lot.Unit) {
				if left -= step.Count; !yield(step.Slot, step.Count) {
					return
				}
			}
		}
	}
}

// level returns the domains of a path of keys. A node that lacks one of them is
// a domain of its own, since nothing says that it is near any other.
func (s *Search) level(keys []string) problem.Partition {
	name := pathName(keys)
	if _, ok := s.levels[name]; !ok {
		if s.levels == nil {
			s.levels = map[string]problem.Partition{}
		}
		labelled := problem.ByKeys(s.Table, keys)
		s.levels[name] = problem.Partition{Of: func(slot ledger.Slot) problem.Part {
			if part := labelled.Of(slot); part != problem.NoPart {
				return part
			}
			return problem.Part(-1 - slot)
		}}
	}
	return s.levels[name]
}

func pathName(keys []string) string { return strings.Join(keys, "\x00") }

// spans returns the number of domains that steps use at each level, down to the
// one that u prefers.
func (s *Search) spans(u *unit, steps []problem.Step) (spans []int) {
	for i := range u.Preferred {
		level, used := s.level(u.Preferred[:i+1]), map[problem.Part]bool{}
		for _, step := range steps {
			used[level.Of(step.Slot)] = true
		}
		spans = append(spans, len(used))
	}
	return spans
}

// A share is the members that a unit has in one preferred domain.
type share struct {
	*domain
	members int
}

// balance deals the steps since mark out again, evenly over the preferred domains
// that u has members in. It keeps the old steps if that loses a pod.
func (s *Search) balance(u *unit, d *domain, mark int) {
	level, used := s.level(u.Preferred), map[problem.Part]*share{}
	for slot := range s.members(u) {
		used[level.Of(slot)] = new(share)
	}
	if len(used) < 2 {
		return
	}
	old, target, started := slices.Clone(s.Steps()[mark:]), s.Placed(u), s.started(u)
	s.Undo(mark)
	for slot, n := range s.members(u) {
		used[level.Of(slot)].members += n
	}
	var open []*share
	for _, part := range d.Split(u.Preferred...) {
		if sh := used[level.Of(part.Nodes()[0])]; sh != nil {
			sh.domain, open = part, append(open, sh)
		}
	}
	for len(open) > 0 && s.Placed(u) < target && s.meter.Tick(len(open)) {
		// The poorest gets at least this many in the end, however the others fill.
		poorest := slices.MinFunc(open, func(a, b *share) int { return a.members - b.members })
		had := s.Placed(u)
		s.fill(u, poorest.domain, had+max((target-had)/len(open), 1))
		if poorest.members += s.Placed(u) - had; s.Placed(u) == had {
			open = slices.DeleteFunc(open, func(sh *share) bool { return sh == poorest })
		}
	}
	if s.Placed(u) < target || started && !s.started(u) {
		s.Undo(mark)
		s.replay(old)
	}
}
