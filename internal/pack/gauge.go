package pack

import (
	"cmp"
	"math/bits"
	"slices"
)

// weightBits bounds the weights, so that their sums over any group and any
// cluster stay far from overflow.
const weightBits = 20

// A gauge is a weight for each shape, with the most weight that a node holds.
type gauge struct {
	weights  []int64
	heaviest []int64 // by class; an upper bound
	total    int64   // the sum of heaviest over the nodes

	// For a gauge from weigh: each class's heaviest pattern, and their sum over
	// the nodes.
	patterns [][]int
	supply   []int
}

func (g *gauge) of(pods []int) (weight int64) {
	for s, n := range pods {
		weight += g.weights[s] * int64(n)
	}
	return weight
}

func (g *gauge) refutes(demand []int) bool { return g.of(demand) > g.total }

// plainGauges returns a gauge that counts each shape alone, in the order of the
// shapes, and then one that adds up each resource.
func (p *Packer) plainGauges() []*gauge {
	var gauges []*gauge
	add := func(weights []int64, heaviest func(*class) int64) {
		g := &gauge{weights: weights, heaviest: make([]int64, len(p.classes))}
		for c := range p.classes {
			g.heaviest[c] = heaviest(&p.classes[c])
			g.total += g.heaviest[c] * int64(p.classes[c].size)
		}
		gauges = append(gauges, g)
		p.meter.Spend(len(weights) + len(p.classes))
	}
	for s := range p.shapes {
		weights := make([]int64, len(p.shapes))
		weights[s] = 1
		add(weights, func(c *class) int64 { return int64(c.Most[s]) })
	}
	for r := range p.shapes[0].Requests {
		var largest int64
		for _, shape := range p.shapes {
			largest = max(largest, shape.Requests[r])
		}
		// Rounding each request down keeps the sum of any that fit within the
		// node's room, rounded down.
		shift := max(bits.Len64(uint64(largest))-weightBits, 0)
		weights := make([]int64, len(p.shapes))
		for s, shape := range p.shapes {
			weights[s] = shape.Requests[r] >> shift
		}
		add(weights, func(c *class) int64 { return c.Free[r] >> shift })
	}
	return gauges
}

// weigh finds the heaviest pattern of each class. It returns nil if the meter
// runs out first.
func (p *Packer) weigh(weights []int64) *gauge {
	g := &gauge{
		weights: weights, heaviest: make([]int64, len(p.classes)),
		patterns: grid(len(p.classes), len(p.shapes)), supply: make([]int, len(p.shapes)),
	}
	var order []int
	for s, w := range weights {
		if w > 0 {
			order = append(order, s)
		}
	}
	k := knapsack{scale: p.newScale(weights, order), packer: p}
	scratch := make([]int, len(p.shapes))
	for c := range p.classes {
		class := &p.classes[c]
		k.bin.reset(p.shapes, class, scratch)
		k.best, k.weight = g.patterns[c], 0
		if k.fill(0, 0); p.meter.Spent() {
			return nil
		}
		// Weightless shapes ride along, which makes the pattern a better hint.
		for s, n := range k.best {
			k.bin.add(s, n)
		}
		for s := range p.shapes {
			k.bin.add(s, k.bin.fits(s))
			k.best[s] = scratch[s]
			g.supply[s] += class.size * scratch[s]
		}
		g.heaviest[c] = k.weight
		g.total += k.weight * int64(class.size)
		p.meter.Spend(16 + 4*len(p.shapes))
	}
	return g
}

// A knapsack is the branch and bound for one class's heaviest pattern.
type knapsack struct {
	scale
	packer *Packer
	bin    bin
	best   []int
	weight int64 // of best
}

// fill tries the counts of the shapes from order[i] on. The bin weighs weight.
func (k *knapsack) fill(i int, weight int64) {
	if weight > k.weight {
		k.weight = weight
		copy(k.best, k.bin.pattern)
	}
	if i == len(k.order) || !k.packer.meter.Spend(k.cost(i)) || weight+k.atMost(&k.bin, i, nil) <= k.weight {
		return
	}
	s := k.order[i]
	n := k.bin.fits(s)
	k.bin.add(s, n)
	for ; n > 0; n-- {
		if i+1 < len(k.order) || weight+int64(n)*k.weights[s] > k.weight {
			k.fill(i+1, weight+int64(n)*k.weights[s])
		}
		k.bin.add(s, -1)
	}
	k.fill(i+1, weight)
}

// A scale bounds the weight that can still be added to a bin.
type scale struct {
	weights []int64
	order   []int // the shapes that may be added, heaviest first
	// densest[i][r] is the shape from order[i] on with the most weight for each
	// unit of resource r, or -1 if one has weight and needs none.
	densest [][]int
}

func (p *Packer) newScale(weights []int64, order []int) scale {
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	sc := scale{weights, order, grid(len(order), len(p.shapes[0].Requests))}
	for r := range p.shapes[0].Requests {
		best, unbounded := -1, false
		for i, s := range slices.Backward(order) {
			request := p.shapes[s].Requests[r]
			unbounded = unbounded || request == 0 && weights[s] > 0
			if request > 0 && (best < 0 || productLess(weights[best], request, weights[s], p.shapes[best].Requests[r])) {
				best = s
			}
			if sc.densest[i][r] = best; unbounded {
				sc.densest[i][r] = -1
			}
		}
	}
	return sc
}

// productLess reports whether a×b < c×d.
func productLess(a, b, c, d int64) bool {
	leftHi, leftLo := bits.Mul64(uint64(a), uint64(b))
	rightHi, rightLo := bits.Mul64(uint64(c), uint64(d))
	return leftHi < rightHi || leftHi == rightHi && leftLo < rightLo
}

// cost returns the steps that atMost takes.
func (sc *scale) cost(i int) int { return 4 + (len(sc.order)-i+1)*len(sc.densest[i])/2 }

// atMost bounds the weight that the shapes from order[i] on add to b, with no
// more pods than need has, if that is given. Each shape might go in as if alone,
// and each resource might all go to its densest shape.
func (sc *scale) atMost(b *bin, i int, need []int) (weight int64) {
	for _, s := range sc.order[i:] {
		n := b.fits(s)
		if need != nil {
			n = min(n, need[s])
		}
		weight += int64(n) * sc.weights[s]
	}
	for r, s := range sc.densest[i] {
		if s >= 0 && productLess(b.free[r], sc.weights[s], weight, b.shapes[s].Requests[r]) {
			hi, lo := bits.Mul64(uint64(b.free[r]), uint64(sc.weights[s]))
			quotient, _ := bits.Div64(hi, lo, uint64(b.shapes[s].Requests[r])) // below weight, so it fits
			weight = int64(quotient)
		}
	}
	return weight
}
