package pack

import (
	"math"
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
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
	for shape, n := range c.demand {
		var places int64
		for _, s := range c.stocks {
			places = wide.Add(places, wide.Mul(s.available(), int64(s.class.Most[shape])))
		}
		if places < int64(n) {
			c.bound = Impossible
		}
	}
	resources := len(c.shapes[0].Requests)
	for r := range resources {
		alone := make([]float64, resources)
		alone[r] = 1
		c.raiseBoundByRates(alone)
	}
	rates := c.marketRates()
	c.raiseBoundByRates(rates)

	dearest := 1.0
	for _, o := range c.offers {
		dearest = max(dearest, o.cost())
	}
	// The rates know what pods leave to each other, and the shares what each needs of a node.
	c.worths = gauge(rates).sizes(c.shapes)
	sizes := c.newGauge(c.demand, 1).sizes(c.shapes)
	largest := slices.Max(sizes)
	for s, worth := range c.worths {
		share := c.cheapestShare(s)
		if math.IsInf(share, 1) { // only the given nodes hold it, so it must come first there
			share = 100 * dearest * sizes[s] / largest
		}
		c.worths[s] = float64(0.8*worth) + float64(0.2*share)
	}
}

// cheapestShare returns the price of the share of a node that a pod takes by its largest request, on
// the offer where that is least.
func (c *cover) cheapestShare(s int) float64 {
	least := math.Inf(1)
	for _, o := range c.offers {
		if o.class.Most[s] == 0 {
			continue
		}
		share := 1 / float64(o.class.Most[s])
		if o.class.Most[s] == c.demand[s] { // the node may have room for more
			share = 1.0 / mostPods
		}
		for r, request := range c.shapes[s].Requests {
			share = max(share, float64(request)/float64(max(o.class.Free[r], 1)))
		}
		least = min(least, share*o.cost())
	}
	return least
}

// marketRates returns what one more of each resource would cost, if pods could be divided among
// the offers at will: the duals of a program with a row for each resource.
func (c *cover) marketRates() []float64 {
	wanted := make([]float64, len(c.shapes[0].Requests))
	for s, shape := range c.shapes {
		for r, request := range shape.Requests {
			wanted[r] += float64(float64(request) * float64(c.demand[s]))
		}
	}
	// Each row counts in units of the most that a node has, and each cost in those of the dearest.
	largest, dearest := slices.Repeat([]float64{1}, len(wanted)), 1.0
	for _, o := range c.offers {
		dearest = max(dearest, o.cost())
		for r, free := range o.class.Free {
			largest[r] = max(largest[r], float64(free))
		}
	}
	penalties := make([]float64, len(wanted))
	for r := range wanted {
		if wanted[r] /= largest[r]; slices.ContainsFunc(c.offers, func(o *stock) bool { return o.class.Free[r] > 0 }) {
			penalties[r] = 2
		}
	}
	program := lp.NewCovering(wanted, penalties, nil)
	for _, o := range c.offers {
		var entries []lp.Entry
		for r, free := range o.class.Free {
			entries = append(entries, lp.Entry{Row: r, Amount: float64(free) / largest[r]})
		}
		program.AddColumn(o.cost()/dearest, entries)
	}
	program.Solve(budget.New(c.meter.Context(), budget.Default)) // it takes a few pivots, and any rates will do
	rates := make([]float64, len(wanted))
	for r := range rates {
		rates[r] = max(program.Dual(r), 0) * dearest / largest[r]
	}
	return rates
}

// raiseBoundByRates weighs pods and nodes by the sum of their resources, each at a rate.
func (c *cover) raiseBoundByRates(rates []float64) {
	requests, shifts, shifted := make([][]int64, len(rates)), make([]int, len(rates)), make([]float64, len(rates))
	var heaviest float64
	for r, rate := range rates {
		requests[r], shifts[r] = c.requestWeights(r)
		shifted[r] = math.Ldexp(rate, shifts[r])
		heaviest += float64(shifted[r] * float64(slices.Max(requests[r])))
	}
	if heaviest == 0 {
		return
	}
	const heaviestPod = 1 << 38 // times the pods, far from overflow
	factors, weights := make([]int64, len(rates)), make([]int64, len(c.shapes))
	for r := range rates {
		factors[r] = int64(min(shifted[r]/heaviest, 1) * heaviestPod)
		for s, request := range requests[r] {
			weights[s] += factors[r] * request
		}
	}
	c.raiseBound(weights, func(s *stock) (weight int64) {
		for r, free := range s.class.Free {
			weight = wide.Add(weight, wide.Mul(factors[r], free>>shifts[r]))
		}
		return weight
	})
}

// cost returns the price of one node. An offer that is free costs a little, so that it is used
// after the nodes that are there, and sparingly.
func (s *stock) cost() float64 {
	if s.offer == none {
		return 0
	}
	return max(float64(s.price), 1e-3) / float64(s.nodes)
}
