package solve

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A cost says how far a placement is from the preferences of its units. Its terms
// are compared in order. For each depth of the tree they are the extra domains at
// each level, widest first, and then how far the largest share is more than one
// above the smallest. A domain is extra if it is not a unit's first and has none
// of its bound members. Units of one depth are added up.
type cost []int

func (c cost) ideal() bool { return len(c) == 0 || slices.Max(c) == 0 }

// closeness measures how well a placement keeps to the topology that its units prefer.
type closeness struct {
	*state
	levels map[string]problem.Partition // the results of level
}

// preferring calls visit for each unit that has a preference, with the index of
// its first term. It returns the number of terms.
func (c *closeness) preferring(visit func(u *unit, term int)) (terms int) {
	var width int
	for _, u := range c.Units {
		width = max(width, len(u.Preferred))
	}
	for _, u := range c.Units {
		if len(u.Preferred) == 0 {
			continue
		}
		term := 0
		for above := u.Parent; above != nil; above = above.Parent {
			term += width + 1
		}
		visit(u, term)
		terms = max(terms, term+width+1)
	}
	return terms
}

func (c *closeness) zeroCost() cost { return make(cost, c.preferring(func(*unit, int) {})) }

// boundShares returns the bound members of u in each domain of a level.
func (c *closeness) boundShares(u *unit, level problem.Partition) map[problem.Part]int {
	shares := map[problem.Part]int{}
	for _, slot := range u.Bound {
		if c.Table.Present(slot) {
			shares[level.Of(slot)]++
		}
	}
	return shares
}

func (c *closeness) measure() cost {
	total := c.zeroCost()
	c.preferring(func(u *unit, term int) {
		var shares map[problem.Part]int
		for i := range u.Preferred {
			level := c.level(u.Preferred[:i+1])
			shares = map[problem.Part]int{}
			for slot, n := range c.members(u) {
				if c.Table.Present(slot) {
					shares[level.Of(slot)] += n
				}
			}
			total[term+i] += max(len(shares)-max(len(c.boundShares(u, level)), 1), 0)
		}
		if counts := slices.Collect(maps.Values(shares)); u.Balanced && len(counts) > 0 {
			total[term+len(u.Preferred)] += max(slices.Max(counts)-slices.Min(counts)-1, 0)
		}
	})
	return total
}

// members yields the nodes that have members of u, bound or placed, each with
// some of its number of them.
func (s *state) members(u *unit) iter.Seq2[ledger.Slot, int] {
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
				left -= step.Count
				if !yield(step.Slot, step.Count) {
					return
				}
			}
		}
	}
}

// level returns the domains of a path of keys. A node that lacks one of them is
// a domain of its own, since nothing says that it is near any other.
func (c *closeness) level(keys []string) problem.Partition {
	name := pathName(keys)
	if _, ok := c.levels[name]; !ok {
		if c.levels == nil {
			c.levels = map[string]problem.Partition{}
		}
		labelled := problem.ByKeys(c.Table, keys)
		c.levels[name] = problem.Partition{Of: func(slot ledger.Slot) problem.Part {
			if part := labelled.Of(slot); part != problem.NoPart {
				return part
			}
			return problem.Part(-1 - slot)
		}}
	}
	return c.levels[name]
}

func pathName(keys []string) string { return strings.Join(keys, "\x00") }

// spans returns the number of domains that steps use at each level, down to the
// one that u prefers.
func (c *closeness) spans(u *unit, steps []problem.Step) (spans []int) {
	for i := range u.Preferred {
		level, used := c.level(u.Preferred[:i+1]), map[problem.Part]bool{}
		for _, step := range steps {
			used[level.Of(step.Slot)] = true
		}
		spans = append(spans, len(used))
	}
	return spans
}
