package pack

import (
	"cmp"
	"math/bits"
	"slices"
)

// A knapsack is the branch and bound for the heaviest way to fill one bin.
type knapsack struct {
	densityBound
	// surrogate is a second bound, which only aim sets.
	surrogate *surrogate
	packer    *Packer
	bin       bin

	best   []int // the heaviest pattern found
	weight int64 // of best, or the weight to beat
	// options[d] is scratch for depth d, and options[0] has every shape.
	options [][]option
}

// An option is a shape that a bin has room for.
type option struct {
	position int // in order
	fits     int
}

func (p *Packer) newKnapsack() *knapsack {
	return &knapsack{packer: p, best: make([]int, len(p.shapes)), options: make([][]option, len(p.shapes)+2)}
}

func (k *knapsack) setWeights(weights []int64) {
	order := k.order[:0]
	for s, weight := range weights {
		if weight > 0 {
			order = append(order, s)
		}
	}
	k.setOrder(weights, heaviestFirst(weights, order), nil)
}

// setOrder says which shapes may be added, and in which order they are tried.
func (k *knapsack) setOrder(weights []int64, order []int, bound *surrogate) {
	k.options[0] = k.options[0][:0]
	for position := range order {
		k.options[0] = append(k.options[0], option{position: position})
	}
	k.densityBound, k.surrogate = k.packer.newDensityBound(weights, order), bound
}

func heaviestFirst(weights []int64, shapes []int) []int {
	slices.SortStableFunc(shapes, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	return shapes
}

// improve adds the heaviest pods that fit to the bin and returns its weight, if
// that is more than toBeat. Otherwise it changes nothing and returns toBeat. If
// the meter runs out, the result fits but may not be the heaviest.
func (k *knapsack) improve(toBeat int64) int64 {
	k.weight = toBeat
	weight := weightOf(k.bin.pattern, k.weights)
	k.offer(weight)
	k.fill(1, k.options[0], weight)
	if k.weight > toBeat {
		for s, n := range k.best {
			k.bin.add(s, n-k.bin.pattern[s])
		}
	}
	return k.weight
}

func (k *knapsack) offer(weight int64) {
	if weight > k.weight {
		k.weight = weight
		copy(k.best, k.bin.pattern)
	}
}

// fill tries each count of each candidate. The bin weighs weight.
func (k *knapsack) fill(depth int, candidates []option, weight int64) {
	options := k.options[depth][:0]
	var alone int64 // the options' weight if each had the bin to itself
	for _, o := range candidates {
		o.fits = k.bin.fits(k.order[o.position])
		if o.fits > 0 {
			options = append(options, o)
			alone += int64(o.fits) * k.weights[k.order[o.position]]
		}
	}
	k.options[depth] = options
	if !k.packer.meter.Spend(3 + (len(candidates)+len(options))*k.bin.cost()) {
		return
	}
	for i, o := range options {
		s := k.order[o.position]
		if weight+alone <= k.weight || !k.mayAdd(&k.bin, o.position, k.weight-weight+1) {
			return
		}
		if k.surrogate != nil && weight+k.surrogate.most(&k.bin, options[i:]) <= k.weight {
			return
		}
		alone -= int64(o.fits) * k.weights[s]
		n := o.fits
		k.bin.add(s, n)
		k.offer(weight + int64(n)*k.weights[s])
		for ; n > 0 && weight+int64(n)*k.weights[s]+alone > k.weight && !k.packer.meter.Spent(); n-- {
			if with := weight + int64(n)*k.weights[s]; k.surrogate == nil || with+k.surrogate.most(&k.bin, options[i+1:]) > k.weight {
				k.fill(depth+1, options[i+1:], with)
			}
			k.bin.add(s, -1)
		}
		k.bin.add(s, -n)
	}
}

// A densityBound bounds the weight that can still be added to a bin.
type densityBound struct {
	weights []int64
	order   []int // the shapes that may be added
	// densest[i][r] is the shape from order[i] on with the most weight for each
	// unit of resource r, or -1 if one has weight and needs none.
	densest [][]int
}

func (p *Packer) newDensityBound(weights []int64, order []int) densityBound {
	d := densityBound{weights, order, grid(len(order), len(p.shapes[0].Requests))}
	p.meter.Spend(30 + len(order)*(6+len(p.shapes[0].Requests)))
	for r := range p.shapes[0].Requests {
		best, unbounded := -1, false
		for i, s := range slices.Backward(order) {
			request := p.shapes[s].Requests[r]
			unbounded = unbounded || request == 0 && weights[s] > 0
			if request > 0 && (best < 0 || productLess(weights[best], request, weights[s], p.shapes[best].Requests[r])) {
				best = s
			}
			d.densest[i][r] = best
			if unbounded {
				d.densest[i][r] = -1
			}
		}
	}
	return d
}

// productLess reports whether a×b < c×d.
func productLess(a, b, c, d int64) bool {
	leftHi, leftLo := bits.Mul64(uint64(a), uint64(b))
	rightHi, rightLo := bits.Mul64(uint64(c), uint64(d))
	return leftHi < rightHi || leftHi == rightHi && leftLo < rightLo
}

// mayAdd reports whether the shapes from order[i] on could add weight to b, if
// each resource all went to its densest shape.
func (d *densityBound) mayAdd(b *bin, i int, weight int64) bool {
	if weight <= 0 {
		return true
	}
	for r, s := range d.densest[i] {
		if s >= 0 && productLess(b.free[r], d.weights[s], weight, b.shapes[s].Requests[r]) {
			return false
		}
	}
	return true
}
