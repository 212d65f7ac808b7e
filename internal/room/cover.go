package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/wide"
)

// A cover is occupants of one node that make room for a pattern by going.
type cover struct {
	weight Cost // impossible if there is none
	units  []*Unit
}

// coverSteps bounds the search for one cover, so that a node with a hundred small
// pods leaves steps for the others.
const coverSteps = 1 << 16

// A coverSearch is a branch and bound over a node's occupants, lightest first.
type coverSearch struct {
	group   *group
	devices *deviceCheck
	meter   *budget.Meter
	// inexact is set once a cover may not have been the lightest, so that estimates
	// bound nothing.
	inexact bool

	// The rest is for one call of lightest.
	node    *node
	pattern []int

	order   []*occupant // those that may stay
	after   []int64     // by position in order and resource: what the rest free
	largest []int64     // by resource: the most that one frees
	short   []int64     // by resource: what must still come free

	taken  []*Unit
	weight Cost // of taken
	best   cover
	steps  int
}

// lightest returns the lightest cover of a pattern, whose units are valid until the next
// call. If it cannot be sure of that, it returns a light one and sets c.inexact.
func (c *coverSearch) lightest(n *node, pattern []int) cover {
	c.node, c.pattern, c.short = n, pattern, c.group.appendShortfall(c.short[:0], n, pattern)
	c.order, c.taken, c.weight, c.best, c.steps = c.order[:0], c.taken[:0], Cost{}, cover{impossible(), c.best.units[:0]}, 0
	for i := range n.occupants {
		if o := &n.occupants[i]; o.blocksAny(pattern) {
			c.take(o)
		} else {
			c.order = append(c.order, o)
		}
	}
	slices.SortStableFunc(c.order, func(a, b *occupant) int { return compareCosts(a.weight, b.weight) })
	width := len(n.slack)
	c.after, c.largest = zeroed(c.after, width*(len(c.order)+1)), zeroed(c.largest, width)
	for i, o := range slices.Backward(c.order) {
		for r, amount := range o.frees {
			c.after[i*width+r], c.largest[r] = wide.Add(c.after[(i+1)*width+r], amount), max(c.largest[r], amount)
		}
	}
	c.from(0)
	c.meter.Tick(c.steps)
	if free := 16 * (len(c.order) + 1); c.steps > free && c.group.Devices == nil { // one descent is free, and devices charge for themselves
		c.meter.Spend(c.steps - free)
	}
	return c.best
}

func (c *coverSearch) take(o *occupant) {
	c.taken = append(c.taken, o.Unit)
	c.weight.add(&o.weight)
	for r, amount := range o.frees {
		c.short[r] -= amount
	}
}

func (c *coverSearch) putBack(o *occupant) {
	c.taken = c.taken[:len(c.taken)-1]
	c.weight.subtract(&o.weight)
	for r, amount := range o.frees {
		c.short[r] += amount
	}
}

// from decides the occupants from order[i] on.
func (c *coverSearch) from(i int) {
	c.steps += 8
	more, enough := c.needed(i)
	if !enough {
		return
	}
	if more == 0 && c.group.Patterned() && !c.claimsFit(len(c.order)) {
		if i == len(c.order) || !c.claimsFit(i) {
			return
		}
		more = 1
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
	o := c.order[i]
	c.take(o)
	c.from(i + 1)
	c.putBack(o)
	// If o stays, so may those that weigh as much or more and free no more: any
	// cover with one of them is no worse with o in its place.
	for i++; i < len(c.order) && o.freesAllOf(c.order[i]); {
		i++
	}
	c.from(i)
}

// claimsFit reports whether the devices and volumes hold the pattern once the occupants taken
// are gone, and those from order[i] on.
func (c *coverSearch) claimsFit(i int) bool {
	gone := func(index int) bool {
		o := &c.node.occupants[index]
		return slices.Contains(c.taken, o.Unit) || slices.Contains(c.order[i:], o)
	}
	if c.group.Volumes != nil {
		c.steps += volumeSteps * (1 + len(c.node.occupants))
		if !c.group.volumesFit(c.node, c.pattern, gone) {
			return false
		}
	}
	if c.group.Devices == nil {
		return true
	}
	c.steps += deviceSteps
	return c.devices.fit(c.node, c.pattern, gone)
}

// needed returns a lower bound on how many more occupants must go, and whether those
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
// occupants left are the next ones.
func (c *coverSearch) mayImprove(i, more int) bool {
	c.steps += 2 * more
	least := c.weight
	for _, o := range c.order[i : i+more] {
		least.add(&o.weight)
	}
	if !least.less(&c.best.weight) {
		return false
	}
	if c.steps > coverSteps || c.meter.Spent() {
		c.inexact = c.inexact || least.cheaper(&c.best.weight)
		return false
	}
	return true
}

func (o *occupant) freesAllOf(other *occupant) bool {
	for r, amount := range other.frees {
		if amount > o.frees[r] {
			return false
		}
	}
	return !other.hasDevices && !other.hasVolumes
}
