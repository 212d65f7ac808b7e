package pack

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/wide"
)

// An Offer is a kind of node that can be bought.
type Offer struct {
	Node
	Nodes int   // in one unit; at least 1
	Price int64 // of one unit; at most 2^40
	Max   int   // units
}

// A Purchase is the answer of Cover.
type Purchase struct {
	// Given has the pods for each node that was there already.
	Given [][]Batch
	Units []Unit
	Price int64
	// Left is the number of pods for which no room was found.
	Left int

	// Bound is proved: no purchase that holds the demand costs less. It is Impossible if none does.
	Bound int64
	// Worths say about how much of the price is due to one pod of each shape in demand.
	Worths []float64
}

// A Unit is one that is bought, with the pods for each of its nodes.
type Unit struct {
	Offer int
	Nodes [][]Batch
}

// A stock is where nodes of one class come from: an offer, or the nodes that are paid for and empty.
type stock struct {
	class *class
	offer int // or none
	nodes int // in one unit
	price int64
	// units is how many there were to begin with, and left how many more can be bought.
	units, left int
	// idle are the nodes of a stock that is no offer. spare takes those of an offer's units.
	idle  []*load
	spare *stock
	// plenty is set if the demand cannot use it up, and capped once a linear program has tried to.
	plenty, capped bool
}

// available returns the number of nodes that can still be taken.
func (s *stock) available() int64 { return int64(len(s.idle)) + int64(s.left)*int64(s.nodes) }

// A unit is some nodes that were bought together.
type unit struct {
	stock *stock
	loads []*load
}

// A cover is a search for the cheapest nodes that hold a demand.
type cover struct {
	*Packer
	demand []int
	stocks []*stock // the offers come last
	offers []*stock
	given  []*load // the nodes that were there already
	// step divides every price.
	step int64

	units []*unit
	pool  *pool

	worths []float64
	bound  int64
}

// Cover places demand[s] pods of each shape s, at most 2^20 in all, on the given nodes and on the
// cheapest units of some offers that it finds. This is cutting stock with vectors and several
// stock sizes.
//
// A greedy purchase comes first, and takes no steps. Column generation then solves the
// configuration program, whose dual is the bound, and diving rounds it. The better of the two
// purchases is improved by giving units up and repairing what is left.
func Cover(shapes []Shape, demand []int, nodes []Node, offers []Offer, meter *budget.Meter) Purchase {
	if sum(demand) == 0 {
		return Purchase{Given: make([][]Batch, len(nodes)), Worths: make([]float64, len(shapes))}
	}
	wanted := newSubset(shapes, demand)
	c := newCover(wanted, nodes, offers, meter)
	c.estimate()
	c.buyGreedily()
	if c.improvable() {
		greedy := c.save()
		if !c.solveProgram() || !c.beats(greedy) {
			c.restore(greedy)
		}
	}
	meter.Within(repairSteps(sum(demand)), c.improve)
	c.preferGiven()
	return c.purchase(wanted)
}

func newCover(wanted *subset, nodes []Node, offers []Offer, meter *budget.Meter) *cover {
	all := make([]Node, 0, len(nodes)+len(offers))
	for _, node := range nodes {
		all = append(all, wanted.node(node))
	}
	for _, o := range offers {
		all = append(all, wanted.node(o.Node))
	}
	c := &cover{Packer: newPacker(wanted.shapes, all, wanted.demand, meter), demand: wanted.demand, pool: newPool(wanted.demand)}
	ofClass := make([]*stock, len(c.classes))
	for _, class := range c.classOf[:len(nodes)] {
		if ofClass[class] == nil {
			ofClass[class] = &stock{class: &c.classes[class], offer: none, nodes: 1}
			c.stocks = append(c.stocks, ofClass[class])
		}
		s, l := ofClass[class], c.newLoad(&c.classes[class])
		s.idle, s.units, c.given = append(s.idle, l), s.units+1, append(c.given, l)
	}
	for i, o := range offers {
		// No purchase needs more units than there are pods.
		s := &stock{class: &c.classes[c.classOf[len(nodes)+i]], offer: i, nodes: o.Nodes, price: o.Price, units: min(o.Max, c.pool.size)}
		s.left, s.plenty = s.units, s.units == c.pool.size
		if s.units > 0 && sum(s.class.Most) > 0 {
			c.offers = append(c.offers, s)
		}
	}
	c.dropDominated()
	for _, s := range c.offers {
		s.spare = &stock{class: s.class, offer: none, nodes: 1}
		c.stocks, c.step = append(c.stocks, s.spare), wide.GCD(c.step, s.price)
	}
	c.stocks = append(c.stocks, c.offers...)
	return c
}

// dropDominated puts the offers in order of price, and drops each for which one that cannot run
// out holds as much and costs no more. Any purchase can take that one instead.
func (c *cover) dropDominated() {
	slices.SortStableFunc(c.offers, func(a, b *stock) int { return cmp.Compare(a.price, b.price) })
	var kept []*stock
	for _, s := range c.offers {
		if !slices.ContainsFunc(kept, func(k *stock) bool { return k.plenty && k.nodes >= s.nodes && k.class.Holds(s.class.Node) }) {
			kept = append(kept, s)
		}
	}
	c.offers = kept
}

// Holds reports whether n is known to hold every pattern that another node does.
func (n Node) Holds(other Node) bool {
	for r, free := range other.Free {
		if n.Free[r] < free {
			return false
		}
	}
	for s, most := range other.Most {
		if n.Most[s] < most {
			return false
		}
	}
	return n.Kind == other.Kind
}

// take returns an empty node of a stock, which must have one.
func (c *cover) take(s *stock) *load {
	if s.offer != none {
		if len(s.spare.idle) == 0 {
			s.spare.idle = slices.Clone(c.buy(s).loads)
		}
		s = s.spare
	}
	l := s.idle[0]
	s.idle = s.idle[1:]
	return l
}

func (c *cover) buy(s *stock) *unit {
	u := &unit{stock: s}
	for range s.nodes {
		u.loads = append(u.loads, c.newLoad(s.class))
	}
	c.units, s.left = append(c.units, u), s.left-1
	return u
}

// sell gives up the units that a test picks. Their pods join the pool.
func (c *cover) sell(picks func(*unit) bool) {
	c.units = slices.DeleteFunc(c.units, func(u *unit) bool {
		if !picks(u) {
			return false
		}
		for _, l := range u.loads {
			c.pool.recall(l)
		}
		u.stock.left++
		return true
	})
}

func (u *unit) empty() bool {
	return !slices.ContainsFunc(u.loads, func(l *load) bool { return len(l.held) > 0 })
}

func (c *cover) price() (price int64) {
	for _, u := range c.units {
		price += u.stock.price
	}
	return price
}

// loads returns all the nodes, those that were given first.
func (c *cover) loads() []*load {
	loads := slices.Clone(c.given)
	for _, u := range c.units {
		loads = append(loads, u.loads...)
	}
	return loads
}

// improvable reports whether a better purchase may exist.
func (c *cover) improvable() bool {
	return c.bound < Impossible && (c.pool.size > 0 || c.price() > c.bound)
}

// preferGiven moves pods from the nodes that are bought to any room that the others have left.
func (c *cover) preferGiven() {
	bought := c.loads()[len(c.given):]
	holders := make([][]*load, len(c.shapes))
	for _, l := range bought {
		for _, s := range l.held {
			holders[s] = append(holders[s], l)
		}
	}
	for s, from := range holders {
		for to := c.given; len(from) > 0 && len(to) > 0; {
			last := from[len(from)-1]
			n := min(to[0].fits(s), last.pattern[s])
			last.put(s, -n)
			to[0].put(s, n)
			if last.pattern[s] == 0 {
				from = from[:len(from)-1]
			} else {
				to = to[1:]
			}
		}
	}
	c.sell((*unit).empty)
}

func (c *cover) purchase(wanted *subset) Purchase {
	pods := func(loads []*load) (all [][]Batch) {
		for _, l := range loads {
			all = append(all, wanted.widen(l.batches()))
		}
		return all
	}
	p := Purchase{Given: pods(c.given), Price: c.price(), Left: c.pool.size, Bound: c.bound, Worths: make([]float64, wanted.of)}
	for _, u := range c.units {
		p.Units = append(p.Units, Unit{u.stock.offer, pods(u.loads)})
	}
	for s, worth := range c.worths {
		p.Worths[wanted.members[s]] = worth
	}
	return p
}
