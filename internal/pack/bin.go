package pack

import "slices"

// A bin is one node while a pattern is built on it.
type bin struct {
	shapes  []Shape
	most    []int
	limit   func(pattern []int, shape, most int) int
	free    []int64
	pattern []int
}

// reset empties the bin, makes it a node of class c and builds on pattern.
func (b *bin) reset(shapes []Shape, c *class, pattern []int) {
	clear(pattern)
	*b = bin{shapes: shapes, most: c.Most, limit: c.Limit, free: append(b.free[:0], c.Free...), pattern: pattern}
}

// fits returns how many more pods of a shape the bin takes.
func (b *bin) fits(s int) int {
	n := b.most[s] - b.pattern[s]
	if n == 0 {
		return 0
	}
	for r, request := range b.shapes[s].Requests {
		if request*int64(n) > b.free[r] { // no overflow: the empty node holds n
			if request > b.free[r] {
				return 0
			}
			n = int(b.free[r] / request)
		}
	}
	for _, other := range b.shapes[s].Apart {
		if b.pattern[other] > 0 {
			return 0
		}
	}
	if b.limit != nil {
		return b.limit(b.pattern, s, n)
	}
	return n
}

// add puts n pods of a shape in the bin, or takes them out if n is negative.
func (b *bin) add(s, n int) {
	b.pattern[s] += n
	for r, request := range b.shapes[s].Requests {
		b.free[r] -= request * int64(n)
	}
}

// fillUp adds pods until no more fit.
func (b *bin) fillUp() {
	for s := range b.shapes {
		b.add(s, b.fits(s))
	}
}

// cost returns the steps that fits or add takes.
func (b *bin) cost() int { return 1 + len(b.free)/3 }

// A Bin is a node that a caller fills by hand.
type Bin struct {
	bin  bin
	kind int
}

// NewBin returns an empty one. The node's Free must hold its Most of each shape alone.
func NewBin(shapes []Shape, node Node) *Bin {
	b := &Bin{kind: node.Kind}
	b.bin.reset(shapes, &class{Node: node}, make([]int, len(shapes)))
	return b
}

// Fits returns how many more pods of a shape it takes.
func (b *Bin) Fits(shape int) int { return b.bin.fits(shape) }

// Add puts in n pods of a shape, or takes them out if n is negative.
func (b *Bin) Add(shape, n int) { b.bin.add(shape, n) }

// Rest returns the room that is left. If that needs a Kind of its own, it has the one given.
func (b *Bin) Rest(kind int) Node {
	rest := Node{Free: slices.Clone(b.bin.free), Most: b.bin.most, Limit: b.bin.limit, Kind: b.kind}
	if sum(b.bin.pattern) == 0 {
		return rest
	}
	rest.Most = make([]int, len(b.bin.most))
	for s := range rest.Most {
		rest.Most[s] = b.Fits(s)
	}
	if rest.Limit != nil {
		held, both := slices.Clone(b.bin.pattern), make([]int, len(rest.Most))
		rest.Kind, rest.Limit = kind, func(pattern []int, shape, most int) int {
			for s, n := range pattern {
				both[s] = held[s] + n
			}
			return b.bin.limit(both, shape, most)
		}
	}
	return rest
}
