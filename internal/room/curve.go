package room

import "slices"

// A curve is a node's site for one size, beside the pods that the draft has there.
type curve struct {
	site
	counted bool // free is known
	known   bool // so are the weights
}

// A curveTable works out the curves of nodes, and keeps each while it holds.
type curveTable struct {
	*curveMemory
	group  *group
	covers *coverSearch
	// pattern is by size.
	pattern  []int
	searched int // counts covers
}

// reweigh gives the occupants of n their weights for placing some pods, and drops the curves
// that this can change. The anchor, if not nil, weighs nothing, as its site pays for it.
func (t *curveTable) reweigh(n *node, pods int, anchor *Unit) {
	if exact := t.covers.devices.isAsked(n.slot); anchor != n.anchor || exact != n.exact {
		n.anchor, n.exact = anchor, exact
		n.forget()
	}
	if !n.variable {
		return
	}
	for i := range n.occupants {
		o := &n.occupants[i]
		var weight Cost
		if o.Unit != anchor {
			weight = o.weigh(pods)
		}
		if weight == o.weight {
			continue
		}
		// A cover stays the lightest if only others have gained weight.
		lighter := weight.less(&o.weight)
		for j := range n.curves {
			c := &n.curves[j]
			c.known = c.known && !lighter && !slices.ContainsFunc(c.covers, func(units []*Unit) bool { return slices.Contains(units, o.Unit) })
		}
		o.weight = weight
	}
}

// cover returns the lightest cover of a pattern, as for placing some pods.
func (t *curveTable) cover(n *node, pattern []int, pods int) cover {
	t.reweigh(n, pods, nil)
	return t.covers.lightest(n, pattern, nil)
}

// at returns the curve of n for a size, with its free pods counted. There is another for when
// the anchor stays.
func (t *curveTable) at(n *node, size int, anchorStays bool) *curve {
	if n.curves == nil {
		n.curves = t.curveArena.Take(len(t.pattern))
	}
	if anchorStays {
		if len(n.curves) == len(t.pattern) {
			n.curves = append(t.curveArena.Take(2 * len(t.pattern))[:0], n.curves...)[:2*len(t.pattern)]
		}
		return t.count(n, size, &n.curves[len(t.pattern)+size])
	}
	return t.count(n, size, &n.curves[size])
}

func (t *curveTable) count(n *node, size int, c *curve) *curve {
	if !c.counted {
		t.begin(n)
		c.counted, c.slot, c.free = true, n.slot, 0
		for t.pattern[size] < n.most[size] {
			t.pattern[size]++
			if !t.covers.unneeded(n, t.pattern) {
				break
			}
			c.free++
		}
	}
	return c
}

func (t *curveTable) begin(n *node) {
	clear(t.pattern)
	copy(t.pattern, n.pattern)
}

// site returns the whole curve of n for a size. A unit that is to stay must be the anchor.
func (t *curveTable) site(n *node, size int, stays *Unit) *site {
	c := t.at(n, size, stays != nil)
	if c.known {
		return &c.site
	}
	t.begin(n)
	t.pattern[size] += c.free
	if room := n.most[size] - t.pattern[size]; room > cap(c.weights) {
		c.weights, c.covers = t.weightArena.Take(room), t.coverArena.Take(room)
	}
	c.known, c.weights, c.covers = true, c.weights[:0], c.covers[:0]
	for t.pattern[size] < n.most[size] {
		t.pattern[size]++
		t.searched++
		cover := t.covers.lightest(n, t.pattern, stays)
		if !cover.weight.possible() {
			break
		}
		c.weights, c.covers = append(c.weights, cover.weight), append(c.covers, t.listArena.Clone(cover.units))
	}
	return &c.site
}
