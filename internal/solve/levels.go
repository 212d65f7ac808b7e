package solve

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// descend adds pods of u in d, and keeps them in few domains of each of the
// levels. For one shape it takes the fewest possible of the widest.
func (g *greedy) descend(u *unit, d *domain, levels []string) {
	var members []ledger.Slot
	if len(levels) > 0 {
		for slot := range g.members(u) {
			if g.Table.Present(slot) && d.Contains(slot) {
				members = append(members, slot)
			}
		}
	}
	g.descendAround(u, d, levels, members)
}

// descendAround is descend, given the nodes of d that have members.
func (g *greedy) descendAround(u *unit, d *domain, levels []string, members []ledger.Slot) {
	// Where a level is the node itself, the policy knows best.
	for len(levels) > 0 && (d.Fixes(levels[0]) || g.Table.PerNode(g.Table.Column(levels[0])) && !slices.Contains(u.Preferred, levels[0])) {
		levels = levels[1:]
	}
	if len(levels) > 0 && g.wanted(u) > 0 {
		g.fillLevel(u, d, levels, members)
	}
	// What is left needs nodes without the label, or is a child that no one part holds.
	g.fill(u, d, math.MaxInt)
}

// fillLevel goes through the parts of d at the first level: those that have members
// already, then the largest, until one holds all that is left.
func (g *greedy) fillLevel(u *unit, d *domain, levels []string, members []ledger.Slot) {
	place := func(part *domain) { g.descendAround(u, part, levels[1:], nil) }
	if u == g.Root && d == g.Cluster && len(members) == 0 && g.completeInOnePart(levels[0], place) {
		return
	}
	column, occupied := g.Table.Column(levels[0]), map[ledger.Label][]ledger.Slot{}
	for _, slot := range members {
		occupied[column.Of(slot)] = append(occupied[column.Of(slot)], slot)
	}
	var parts []part
	for _, p := range g.ranker.ranked(u, d.Split(levels[0]), 1) {
		if own := occupied[column.Of(p.Nodes()[0])]; own != nil {
			g.descendAround(u, p.domain, levels[1:], own)
		} else {
			parts = append(parts, p)
		}
	}
	if g.wanted(u) == 0 {
		return
	}
	for i := range parts {
		parts[i].mostPods = g.bounds.holds(u, 1, parts[i].domain).pods
	}
	slices.SortFunc(parts, roomiestFirst)

	// Even shares need the largest domains, not one that just takes the rest.
	largestOnly, had := u.Balanced && levels[0] == u.Preferred[len(u.Preferred)-1], g.Placed(u)
	for len(parts) > 0 && parts[0].mostPods > 0 && g.wanted(u) > 0 && g.meter.Err() == nil {
		if parts[0].mostPods >= g.wanted(u) && (!largestOnly || g.Placed(u) == had && len(occupied) == 0) {
			slices.SortFunc(parts, byRank)
			if g.complete(u, each(parts), place) >= 0 {
				return
			}
			slices.SortFunc(parts, roomiestFirst)
		}
		place(parts[0].domain)
		parts = parts[1:]
	}
}

// completeInOnePart is fillLevel for a group that one domain of the cluster holds. It takes
// the domains in their kept order, and counts only those that it tries.
func (g *greedy) completeInOnePart(key string, place func(*domain)) bool {
	domains := divide(g.Cluster, []string{key}, new(ledger.Domains))
	if !g.ranker.caches(domains) {
		return false
	}
	_, parts := g.ranker.candidates(domains, g.wanted(g.Root))
	counted := func(yield func(int, *part) bool) {
		for p := range parts {
			p.mostPods = g.bounds.holds(g.Root, 1, p.domain).pods
			if !yield(p.rank, &p) {
				return
			}
		}
	}
	return g.complete(g.Root, counted, place) >= 0
}

// A share is the members that a unit has in one preferred domain.
type share struct {
	*domain
	members int
}

// balance deals the steps since mark out again, evenly over the preferred domains
// that u has members in. It keeps the old steps if that loses a pod.
func (g *greedy) balance(u *unit, d *domain, mark int) {
	level, used := g.closeness.level(u.Preferred), map[problem.Part]*share{}
	for slot := range g.members(u) {
		used[level.Of(slot)] = new(share)
	}
	if len(used) < 2 {
		return
	}
	old, target, started := slices.Clone(g.Steps()[mark:]), g.Placed(u), g.started(u)
	g.Undo(mark)
	for slot, n := range g.members(u) {
		used[level.Of(slot)].members += n
	}
	var open []*share
	for _, part := range d.Split(u.Preferred...) {
		if sh := used[level.Of(part.Nodes()[0])]; sh != nil {
			sh.domain, open = part, append(open, sh)
		}
	}
	for len(open) > 0 && g.Placed(u) < target && g.meter.Tick(len(open)) {
		// The poorest gets at least this many in the end, however the others fill.
		poorest := slices.MinFunc(open, func(a, b *share) int { return a.members - b.members })
		had := g.Placed(u)
		g.fill(u, poorest.domain, had+max((target-had)/len(open), 1))
		poorest.members += g.Placed(u) - had
		if g.Placed(u) == had {
			open = slices.DeleteFunc(open, func(sh *share) bool { return sh == poorest })
		}
	}
	if g.Placed(u) < target || started && !g.started(u) {
		g.Undo(mark)
		g.replay(old)
	}
}
