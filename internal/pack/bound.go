package pack

import (
	"math"
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/wide"
)

// weightBits bounds the weights, so that their sums over any demand or pattern
// stay far from overflow.
const weightBits = 20

// A weightBound is a weight for each shape, with the most weight that a node holds.
type weightBound struct {
	weights  []int64
	heaviest []int64 // by class; an upper bound
	total    int64   // the sum of heaviest over the nodes, or math.MaxInt64
}

func weightOf(pods []int, weights []int64) (weight int64) {
	weights = weights[:len(pods)]
	for s, n := range pods {
		weight += weights[s] * int64(n)
	}
	return weight
}

func (w *weightBound) of(pods []int) int64 { return weightOf(pods, w.weights) }

// load returns the share of the nodes that a demand takes by w.
func (w *weightBound) load(demand []int) float64 {
	return float64(w.of(demand)) / float64(max(w.total, 1))
}

func (w *weightBound) refutation() Result {
	return Result{Answer: budget.No, Weights: w.weights, Limit: w.total}
}

func (p *Packer) newBound(weights []int64, heaviest func(*class) int64) *weightBound {
	w := &weightBound{weights: weights, heaviest: make([]int64, len(p.classes))}
	for c := range p.classes {
		w.heaviest[c] = heaviest(&p.classes[c])
		w.total = wide.Add(w.total, wide.Mul(w.heaviest[c], int64(p.classes[c].size)))
	}
	p.meter.Spend(len(weights) + 2*len(p.classes))
	return w
}

func (w *weightBound) refutes(demand []int) bool { return w.of(demand) > w.total }

// simpleBounds returns a bound that counts each shape alone, in the order of the
// shapes, and then one that adds up each resource.
func (p *Packer) simpleBounds() []*weightBound {
	var bounds []*weightBound
	for s := range p.shapes {
		weights := make([]int64, len(p.shapes))
		weights[s] = 1
		bounds = append(bounds, p.newBound(weights, func(c *class) int64 { return int64(c.Most[s]) }))
	}
	for r := range p.shapes[0].Requests {
		weights, shift := p.requestWeights(r)
		bounds = append(bounds, p.newBound(weights, func(c *class) int64 { return c.Free[r] >> shift }))
	}
	return bounds
}

// requestWeights returns each shape's request of a resource, shifted right. Rounding each
// down keeps the sum of any that fit within the node's room, shifted alike.
func (p *Packer) requestWeights(r int) (weights []int64, shift int) {
	var largest int64
	for _, shape := range p.shapes {
		largest = max(largest, shape.Requests[r])
	}
	shift = max(bits.Len64(uint64(largest))-weightBits, 0)
	for _, shape := range p.shapes {
		weights = append(weights, shape.Requests[r]>>shift)
	}
	return weights, shift
}

// setWeights makes weights whole numbers in the ratios of the prices.
func setWeights(weights []int64, prices []float64) {
	// Good weights are often ratios of small numbers, and this multiple of 1 to
	// 16 keeps those exact.
	const unit = 720720
	factor := unit / max(slices.Max(prices), 1e-300)
	for s, price := range prices {
		weights[s] = int64(math.Round(max(price, 0) * factor))
	}
}

// weigh finds the heaviest pattern of each class, and makes it known. It returns
// nil if the meter runs out first.
func (p *Packer) weigh(weights []int64) *weightBound {
	k := p.newKnapsack()
	k.setWeights(weights)
	scratch := make([]int, len(p.shapes))
	w := p.newBound(weights, func(c *class) int64 {
		if !p.meter.Spend(8 + len(c.known)*len(weights)/4) {
			return 0
		}
		_, known := c.heaviestKnown(weights)
		k.bin.reset(p.shapes, c, scratch)
		heaviest := k.improve(known)
		if heaviest > known {
			k.bin.fillUp() // weightless shapes ride along, which makes a better hint
			c.known = append(c.known, slices.Clone(scratch))
		}
		return heaviest
	})
	if p.meter.Spent() {
		return nil
	}
	return w
}

// heaviestKnown returns the index and weight of the heaviest known pattern.
func (c *class) heaviestKnown(weights []int64) (index int, heaviest int64) {
	for i, pattern := range c.known {
		if weight := weightOf(pattern, weights); weight >= heaviest {
			index, heaviest = i, weight
		}
	}
	return index, heaviest
}
