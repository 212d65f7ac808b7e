package pack

import (
	"math"
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/wide"
)

// Impossible is the bound of a demand that no purchase holds.
const Impossible = math.MaxInt64

// raiseBound takes in what some weights prove, given the most weight that a node of each stock
// holds. Any purchase holds the weight of the demand, so it costs at least as much as buying that
// weight where it is cheapest, in fractions of units (Farley, 1990). It is all in integers, so
// the weights may come from anywhere.
func (c *cover) raiseBound(weights []int64, heaviest func(*stock) int64) {
	type source struct {
		*stock
		weight int64 // of one unit
	}
	var sources []source
	for _, s := range c.stocks {
		if s.units > 0 {
			if weight := wide.Mul(heaviest(s), int64(s.nodes)); weight > 0 {
				sources = append(sources, source{s, weight})
			}
		}
	}
	slices.SortStableFunc(sources, func(a, b source) int {
		return oneIf(productLess(b.price, a.weight, a.price, b.weight)) - oneIf(productLess(a.price, b.weight, b.price, a.weight))
	})
	c.meter.Spend(10 * len(c.stocks))
	var price int64
	left := weightOf(c.demand, weights)
	for _, s := range sources {
		whole := min(int64(s.units), left/s.weight)
		price, left = price+whole*s.price, left-whole*s.weight
		if whole < int64(s.units) {
			hi, lo := bits.Mul64(uint64(left), uint64(s.price))
			part, rest := bits.Div64(hi, lo, uint64(s.weight))
			price, left = price+int64(part)+int64(min(rest, 1)), 0
			break
		}
	}
	if left > 0 {
		c.bound = Impossible
	} else if c.step > 0 {
		c.bound = max(c.bound, (price+c.step-1)/c.step*c.step)
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// estimate sets the bound and the worths as far as they can be had without a search.
func (c *cover) estimate() {
	for r := range c.shapes[0].Requests {
		weights, shift := c.requestWeights(r)
		c.raiseBound(weights, func(s *stock) int64 { return s.class.Free[r] >> shift })
	}
	for shape, n := range c.demand {
		var places int64
		for _, s := range c.stocks {
			places = wide.Add(places, wide.Mul(s.available(), int64(s.class.Most[shape])))
		}
		if places < int64(n) {
			c.bound = Impossible
		}
	}
	// A pod is worth its share of the node on which that is cheapest, going by its largest request.
	c.worths = make([]float64, len(c.shapes))
	dearest := 1.0
	for s, shape := range c.shapes {
		c.worths[s] = math.Inf(1)
		for _, o := range c.offers {
			if o.class.Most[s] == 0 {
				continue
			}
			share := 1 / float64(o.class.Most[s])
			if o.class.Most[s] == c.demand[s] { // the node may have room for more
				share = 1.0 / mostPods
			}
			for r, request := range shape.Requests {
				share = max(share, float64(request)/float64(max(o.class.Free[r], 1)))
			}
			c.worths[s], dearest = min(c.worths[s], share*o.cost()), max(dearest, o.cost())
		}
	}
	for s := range c.worths {
		c.worths[s] = min(c.worths[s], 2*dearest)
	}
}

// cost returns the price of one node. An offer that is free costs a little, so that it is used
// after the nodes that are there, and sparingly.
func (s *stock) cost() float64 {
	if s.offer == none {
		return 0
	}
	return max(float64(s.price), 1e-3) / float64(s.nodes)
}
