package pack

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
