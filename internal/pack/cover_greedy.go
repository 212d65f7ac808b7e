package pack

import (
	"math"
	"slices"
)

// fillWell fills an empty load in the way that is worth most, of a few.
func (c *cover) fillWell(l *load) (steps int) {
	g := make(gauge, len(l.free))
	for r, free := range l.free {
		g[r] = 1 / float64(max(free, 1))
	}
	dearest := func(_ *load, s int) float64 { return c.worths[s] }
	var best []Batch
	var most float64
	for _, suits := range []measure{dearest, g.dotProduct, g.norm} {
		steps += c.pool.fill(l, suits)
		if len(l.held) == 0 {
			return steps
		}
		if worth := l.worth(c.worths); worth > most {
			best, most = l.batches(), worth
		}
		c.pool.recall(l)
	}
	c.pool.placeAll(l, best)
	return steps
}

// buyGreedily places the pool on the idle nodes, and on whatever must be bought.
func (c *cover) buyGreedily() {
	c.fillIdle()
	c.buyWithin(math.MaxInt64)
}

func (c *cover) fillIdle() {
	for _, s := range c.stocks {
		for len(s.idle) > 0 && c.pool.size > 0 {
			c.meter.Tick(c.fillWell(s.idle[0]))
			if len(s.idle[0].held) == 0 {
				break
			}
			s.idle = s.idle[1:]
		}
	}
}

// A bid is what one more unit of an offer would hold.
type bid struct {
	stock   *stock
	batches [][]Batch // by node
	// value is their worth for each unit of price. It is stale if the pool has shrunk since.
	value float64
	stale bool
}

// rank favours a bid that is fresh, or offers that are as good as each other would all be asked each time.
func (b *bid) rank() float64 {
	if b.stale {
		return b.value
	}
	return 1.01 * b.value
}

// buyWithin buys the unit that holds most worth for its price, again and again, while the pool has
// pods and the total stays within a sum. It returns the steps that it took.
//
// A bid seldom rises as the pool shrinks, so only the highest is made again (Minoux, 1978).
func (c *cover) buyWithin(sum int64) (steps int) {
	bids := make([]bid, len(c.offers))
	for i, s := range c.offers {
		bids[i] = bid{stock: s, value: math.Inf(1), stale: true}
	}
	for c.pool.size > 0 && c.meter.Tick(len(bids)) {
		bids = slices.DeleteFunc(bids, func(b bid) bool { return b.value == 0 || b.stock.left == 0 || b.stock.price > sum })
		if len(bids) == 0 {
			break
		}
		best := &bids[0]
		for i := range bids {
			if bids[i].rank() > best.rank() {
				best = &bids[i]
			}
		}
		steps += len(bids) / 2
		if best.stale {
			steps += c.renew(best)
			continue
		}
		for i, l := range c.buy(best.stock).loads[:len(best.batches)] {
			c.pool.placeAll(l, best.batches[i])
		}
		sum -= best.stock.price
		for i := range bids {
			bids[i].stale = true
		}
	}
	return steps
}

func (c *cover) renew(b *bid) (steps int) {
	l := c.newLoad(b.stock.class)
	b.batches, b.value, b.stale = nil, 0, false
	for range b.stock.nodes {
		steps += 20 + len(c.shapes)/8 + c.fillWell(l)
		if len(l.held) == 0 {
			break
		}
		b.batches, b.value = append(b.batches, l.batches()), b.value+l.worth(c.worths)
		l.set(nil)
	}
	for _, each := range slices.Concat(b.batches...) {
		c.pool.add(each.Shape, each.Pods)
	}
	b.value /= b.stock.cost() * float64(b.stock.nodes)
	c.meter.Tick(steps)
	return steps
}
