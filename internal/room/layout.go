package room

import (
	"math"
	"slices"
	"sort"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A layout is what the rules across nodes say of where the pods of one need go. It may allow more
// than they do, but never less.
type layout struct {
	segments problem.Partition // if the need has a step
	// spread is the one rule, if any, that makes domains take pods, and caps only keep them out.
	spread *spreadLevels
	caps   []domainCap
	// nodeCaps are those whose domains are nodes.
	nodeCaps []func(ledger.Slot) int
	// inFull is that of a strategy. The estimate is then no bound.
	inFull bool
}

// A domainCap bounds the pods of each domain of a partition.
type domainCap struct {
	problem.Partition
	most func(problem.Part) int
}

// byNode reports whether each node takes pods whatever the others do.
func (l *layout) byNode() bool { return l.segments.Of == nil && l.spread == nil && len(l.caps) == 0 }

func (l *layout) onNode(slot ledger.Slot) int {
	most := math.MaxInt
	for _, limit := range l.nodeCaps {
		most = min(most, limit(slot))
	}
	return most
}

func (l *layout) addCap(c domainCap) {
	if c.PerNode {
		l.nodeCaps = append(l.nodeCaps, func(slot ledger.Slot) int { return c.most(c.Of(slot)) })
	} else {
		l.caps = append(l.caps, c)
	}
}

// keepTo leaves out the nodes that fail a test.
func (l *layout) keepTo(passes func(ledger.Slot) bool) {
	l.nodeCaps = append(l.nodeCaps, func(slot ledger.Slot) int {
		if passes(slot) {
			return math.MaxInt
		}
		return 0
	})
}

// layoutOf returns the layout that a need's segments and its pods' anti-affinity for each other give it.
func (g *group) layoutOf(n need) *layout {
	l := new(layout)
	if n.step > 0 {
		l.segments = problem.ByKeys(g.Table, n.keys)
	}
	for _, e := range g.Exclusions {
		if g.isShape(n.size) && !e.PerNode && e.Left[n.size] && e.Right[n.size] {
			l.addCap(domainCap{e.Partition, func(part problem.Part) int {
				if part == problem.NoPart {
					return math.MaxInt
				}
				return 1
			}})
		}
	}
	return l
}

// spreadsOf returns the spreads that a shape both has and counts in.
func (g *group) spreadsOf(shape int) []*problem.Spread {
	return slices.DeleteFunc(slices.Clone(g.Spreads), func(s *problem.Spread) bool { return !s.Owners[shape] || !s.Counted[shape] })
}

// addSpread adds a spread for a need, given the nodes that have pods of its shape already.
func (l *layout) addSpread(spread *problem.Spread, n need, placed []ledger.Slot) {
	s := &spreadLevels{Spread: spread}
	if domains := spread.Domains(); !spread.TooFew && len(domains) > 0 {
		for _, part := range domains {
			s.counts = append(s.counts, spread.Count(part))
		}
		s.lowest = slices.Min(s.counts)
		s.highest = s.lowest + int64(sort.Search(n.pods, func(more int) bool { return s.toReach(s.lowest+int64(more)+1) > n.pods }))
	}
	if s.highest == s.lowest || l.spread != nil || n.step > 0 {
		l.addCap(domainCap{s.Partition, func(part problem.Part) int { return s.most(part, s.highest) }})
		return
	}
	for _, slot := range placed {
		s.lowest = min(max(s.lowest, s.Count(s.Of(slot))-s.MaxSkew), s.highest)
	}
	l.spread = s
}

// spreadLevels has the range of the count with which the emptiest domain of a spread may end.
type spreadLevels struct {
	*problem.Spread
	lowest, highest int64
	counts          []int64 // of each domain
}

// toReach returns how many pods bring every domain up to a level.
func (s *spreadLevels) toReach(level int64) (pods int) {
	for _, count := range s.counts {
		pods += int(max(level-count, 0))
	}
	return pods
}

// most returns how many pods a domain takes if the emptiest ends at a level.
func (s *spreadLevels) most(part problem.Part, level int64) int {
	if part == problem.NoPart {
		return 0
	}
	return int(max(level+s.MaxSkew-s.Count(part), 0))
}
