package evict

import (
	"slices"

	"github.com/muster/muster/internal/wide"
)

// A cover is tenants of one host whose eviction makes room for a pattern.
type cover struct {
	weight Price // impossible if there is none
	units  []*Unit
}

// coverSteps bounds the search for one cover, so that a node with a hundred small
// pods leaves steps for the others.
const coverSteps = 1 << 16

// A coverSearch is a branch and bound over a host's tenants, lightest first. The
// selector keeps one, for its memory.
type coverSearch struct {
	*selector
	host    *host
	pattern []int

	order   []*tenant // those that may stay
	after   []int64   // by position in order and resource: what the rest free
	largest []int64   // by resource: the most that one frees
	short   []int64   // by resource: what must still come free

	taken  []*Unit
	weight Price // of taken
	best   cover
	steps  int
}

// cover returns the lightest cover of a pattern, whose units are valid until the next
// call. If it cannot be sure of that, it returns a light one and sets s.rough.
func (s *selector) cover(h *host, pattern []int) cover {
	c := &s.scratch.cover
	*c = coverSearch{
		selector: s, host: h, pattern: pattern, best: cover{impossible(), c.best.units[:0]},
		order: c.order[:0], after: c.after, largest: c.largest, short: s.deficit(c.short[:0], h, pattern), taken: c.taken[:0],
	}
	for i := range h.tenants {
		if t := &h.tenants[i]; t.bars(pattern) {
			c.take(t)
		} else {
			c.order = append(c.order, t)
		}
	}
	slices.SortStableFunc(c.order, func(a, b *tenant) int { return comparePrices(a.weight, b.weight) })
	n := len(h.slack)
	c.after, c.largest = zeroed(c.after, n*(len(c.order)+1)), zeroed(c.largest, n)
	for i, t := range slices.Backward(c.order) {
		for r, amount := range t.frees {
			c.after[i*n+r], c.largest[r] = wide.Add(c.after[(i+1)*n+r], amount), max(c.largest[r], amount)
		}
	}
	c.from(0)
	s.meter.Tick(c.steps)
	if free := 16 * (len(c.order) + 1); c.steps > free && s.Devices == nil { // one descent is free, and devices charge for themselves
		s.meter.Spend(c.steps - free)
	}
	return c.best
}

func (c *coverSearch) take(t *tenant) {
	c.taken = append(c.taken, t.Unit)
	c.weight.add(&t.weight)
	for r, amount := range t.frees {
		c.short[r] -= amount
	}
}

func (c *coverSearch) putBack(t *tenant) {
	c.taken = c.taken[:len(c.taken)-1]
	c.weight.subtract(&t.weight)
	for r, amount := range t.frees {
		c.short[r] += amount
	}
}

// from decides the tenants from order[i] on.
func (c *coverSearch) from(i int) {
	more, enough := c.needed(i)
	if c.steps += 8; !enough {
		return
	}
	if more == 0 && c.Devices != nil && !c.served(len(c.order)) {
		if more = 1; i == len(c.order) || !c.served(i) {
			return
		}
	}
	if more == 0 {
		if c.weight.less(&c.best.weight) {
			c.best = cover{c.weight, append(c.best.units[:0], c.taken...)}
		}
		return
	}
	if c.best.weight.possible() && !c.mayImprove(i, more) {
		return
	}
	t := c.order[i]
	c.take(t)
	c.from(i + 1)
	c.putBack(t)
	// If t stays, so may those that weigh as much or more and free no more: any
	// cover with one of them is no worse with t in its place.
	for i++; i < len(c.order) && t.outdoes(c.order[i]); {
		i++
	}
	c.from(i)
}

// served reports whether the devices hold the pattern once the tenants taken are
// gone, and those from order[i] on.
func (c *coverSearch) served(i int) bool {
	c.steps += deviceSteps
	return c.serves(c.host, c.pattern, func(t *tenant) bool { return slices.Contains(c.taken, t.Unit) || slices.Contains(c.order[i:], t) })
}

// needed returns a lower bound on how many more tenants must go, and whether those
// from order[i] on are enough.
func (c *coverSearch) needed(i int) (more int, enough bool) {
	for r, short := range c.short {
		switch {
		case short <= 0:
		case short > c.after[i*len(c.short)+r]:
			return 0, false
		case short <= c.largest[r]:
			more = max(more, 1)
		default:
			more = max(more, int((short-1)/c.largest[r])+1)
		}
	}
	return more, i+more <= len(c.order)
}

// mayImprove reports whether the search should go on, given that the lightest
// tenants left are the next ones.
func (c *coverSearch) mayImprove(i, more int) bool {
	least := c.weight
	for _, t := range c.order[i : i+more] {
		least.add(&t.weight)
	}
	if c.steps += 2 * more; !least.less(&c.best.weight) {
		return false
	}
	if c.steps > coverSteps || c.meter.Spent() {
		c.rough = c.rough || least.cheaper(&c.best.weight)
		return false
	}
	return true
}

func (t *tenant) outdoes(other *tenant) bool {
	for r, amount := range other.frees {
		if amount > t.frees[r] {
			return false
		}
	}
	return !other.holder
}
