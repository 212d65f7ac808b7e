package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// A cover is occupants of one node that make room for a pattern by going.
type cover struct {
	weight Cost // impossible if there is none
	units  []*Unit
}

// coverSteps bounds the search for one cover, so that a node with a hundred small
// pods leaves steps for the others.
const coverSteps = 1 << 16

// A coverSearch is a branch and bound over a node's occupants.
//
// Those that weigh a violation are decided first, and tried at staying: until the violations are
// known no later term can rule out a branch. The others follow lightest first, and are tried at going.
type coverSearch struct {
	group   *group
	devices *deviceCheck
	meter   *budget.Meter

	// The rest is for one call of lightest.
	node    *node
	pattern []int
	short   []int64 // by amount: what must still come free

	// candidates may stay or go, and are lightest first. The first harmless of them weigh no violation.
	candidates []candidate
	harmless   int
	// byAmount has, for each amount that was short, the candidates that free the most first.
	byAmount [][]*candidate
	closed   []*candidate // those that are not open, in order

	taken   []*Unit
	weight  Cost // of taken
	best    cover
	untried Cost // the least bound of the branches that were given up
	steps   int
}

// A candidate is open until the search has decided whether it goes.
type candidate struct {
	*occupant
	open bool
}

// lightest returns the lightest cover of a pattern, whose units are valid until the next
// call. It does without one unit, if that is not nil. If it cannot be sure of the lightest, it
// returns a light one with the least weight that it could not rule out, so that estimates are still bounds.
func (c *coverSearch) lightest(n *node, pattern []int, stays *Unit) cover {
	c.begin(n, pattern)
	for i := range n.occupants {
		o := &n.occupants[i]
		switch mayGo, blocks := o.Unit != stays && !o.mustStay(), o.blocksAny(pattern); {
		case blocks && mayGo:
			c.take(o)
		case blocks:
			return c.best
		case mayGo:
			c.candidates = append(c.candidates, candidate{o, true})
		}
	}
	c.sort()
	c.untried = impossible()
	c.branch()
	if c.untried.cheaper(&c.best.weight) {
		c.best.weight = c.untried
	}
	c.meter.Tick(c.steps)
	if free := 32 * (len(c.candidates) + 1); c.steps > free && !n.exact { // one descent is free, and devices charge for themselves
		c.meter.Spend(c.steps - free)
	}
	return c.best
}

func (c *coverSearch) begin(n *node, pattern []int) {
	c.node, c.pattern, c.short = n, pattern[:len(c.group.Shapes)], c.group.appendShortfall(c.short[:0], n, pattern)
	c.candidates, c.taken, c.weight, c.best, c.steps = c.candidates[:0], c.taken[:0], Cost{}, cover{impossible(), c.best.units[:0]}, 0
}

// unneeded reports whether a node holds a pattern with every occupant there.
func (c *coverSearch) unneeded(n *node, pattern []int) bool {
	c.begin(n, pattern)
	blocks := func(o occupant) bool { return o.blocksAny(pattern) }
	return slices.Max(c.short) <= 0 && !slices.ContainsFunc(n.occupants, blocks) && (!c.group.Patterned() || c.claimsFit(false))
}

func (c *coverSearch) sort() {
	slices.SortStableFunc(c.candidates, func(a, b candidate) int { return slices.Compare(a.weight[:], b.weight[:]) })
	c.harmless = len(c.candidates)
	for c.harmless > 0 && c.candidates[c.harmless-1].weight[Violations] > 0 {
		c.harmless--
	}
	c.byAmount = slices.Grow(c.byAmount[:0], len(c.short))[:len(c.short)]
	for r, short := range c.short {
		list := c.byAmount[r][:0]
		for i := 0; short > 0 && i < len(c.candidates); i++ {
			if c.candidates[i].frees[r] > 0 {
				list = append(list, &c.candidates[i])
			}
		}
		slices.SortFunc(list, func(a, b *candidate) int { return cmp.Compare(b.frees[r], a.frees[r]) })
		c.byAmount[r] = list
	}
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

// branch decides the candidates that are open.
func (c *coverSearch) branch() {
	c.steps += 8 + len(c.candidates)/2
	more, enough := c.needed()
	if !enough {
		return
	}
	next := c.next()
	if more == 0 && c.group.Patterned() && !c.claimsFit(false) {
		if next == nil || !c.claimsFit(true) {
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
	if c.best.weight.possible() && !c.mayImprove(more) {
		return
	}
	next.open = false
	if next.weight[Violations] > 0 {
		c.branch()
		c.branchWith(next)
	} else {
		c.branchWith(next)
		c.branchWithout(next)
	}
	next.open = true
}

// next returns the candidate to decide, or nil if none is open.
func (c *coverSearch) next() *candidate {
	for i := len(c.candidates) - 1; i >= c.harmless; i-- {
		if c.candidates[i].open {
			return &c.candidates[i]
		}
	}
	for i := range c.harmless {
		if c.candidates[i].open {
			return &c.candidates[i]
		}
	}
	return nil
}

func (c *coverSearch) branchWith(o *candidate) {
	c.take(o.occupant)
	c.branch()
	c.putBack(o.occupant)
}

// branchWithout lets the lightest candidate stay, and so those that free no more of what is short: any
// cover with one of them is no worse with o in its place.
func (c *coverSearch) branchWithout(o *candidate) {
	mark := len(c.closed)
	for i := range c.harmless {
		if other := &c.candidates[i]; other.open && c.replaces(o, other) {
			other.open, c.closed = false, append(c.closed, other)
		}
	}
	c.branch()
	for _, other := range c.closed[mark:] {
		other.open = true
	}
	c.closed = c.closed[:mark]
}

func (c *coverSearch) replaces(o, other *candidate) bool {
	for r, amount := range other.frees {
		if min(amount, c.short[r]) > o.frees[r] {
			return false
		}
	}
	return !other.hasVolumes && (!c.node.exact || !other.hasDevices)
}

// claimsFit reports whether the devices and volumes hold the pattern once the occupants taken
// are gone, and perhaps those that are open.
func (c *coverSearch) claimsFit(withOpen bool) bool {
	gone := func(index int) bool {
		o := &c.node.occupants[index]
		return slices.Contains(c.taken, o.Unit) || withOpen && slices.Contains(c.candidates, candidate{o, true})
	}
	if c.group.Volumes != nil {
		c.steps += volumeSteps * (1 + len(c.node.occupants))
		if !c.group.volumesFit(c.node, c.pattern, gone) {
			return false
		}
	}
	if !c.node.exact {
		return true
	}
	c.steps += deviceSteps
	return c.devices.fit(c.node, c.pattern, gone)
}

// needed returns a lower bound on how many more occupants must go, and whether those that
// are open are enough.
func (c *coverSearch) needed() (more int, enough bool) {
	for r, short := range c.short {
		taken := 0
		for list := c.byAmount[r]; short > 0; list = list[1:] {
			if len(list) == 0 {
				return 0, false
			}
			if list[0].open {
				short, taken = short-list[0].frees[r], taken+1
			}
		}
		more = max(more, taken)
	}
	return more, true
}

// mayImprove reports whether the search should go on, given that some more candidates must go.
func (c *coverSearch) mayImprove(more int) bool {
	c.steps += 2 * more
	least := c.weight
	for i := 0; more > 0; i++ {
		if o := &c.candidates[i]; o.open {
			least.add(&o.weight)
			more--
		}
	}
	if !least.less(&c.best.weight) {
		return false
	}
	if c.steps > coverSteps || c.meter.Ended() {
		if least.less(&c.untried) {
			c.untried = least
		}
		return false
	}
	return true
}
