package pack

import (
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/lp"
	"github.com/muster/muster/internal/mapkey"
)

const (
	// mostRows is the number of shapes past which the program costs more than it saves.
	mostRows = 320
	// mostGivenClasses is the most classes of given nodes that each get a row. More are filled
	// greedily, by the program's worths.
	mostGivenClasses = 64
)

// A recipe is a pattern for the nodes of one stock.
type recipe struct {
	stock   *stock
	batches []Batch
}

// A program is the configuration program of Gilmore and Gomory for the pods of the pool: how
// many nodes to fill by each recipe. It starts with a few recipes, and adds those that its duals make
// worth more than they cost.
type program struct {
	*cover
	knapsack *knapsack
	random   *rand.Rand
	// unitCost is what the master counts as 1.
	unitCost float64

	// prices, by shape, follow the master's duals at a distance.
	prices []float64

	master  *lp.Covering
	open    []*stock // those that it may use
	recipes []recipe // by column
	known   map[string]bool
	rowOf   []int          // by shape, or none
	limitOf map[*stock]int // the row of each that is capped
}

// solveProgram raises the bound, and replaces the purchase by the program's. It reports whether it
// got so far.
func (c *cover) solveProgram() bool {
	if len(c.shapes) > mostRows || c.meter.Left() == 0 {
		return false
	}
	p := &program{cover: c, knapsack: c.newKnapsack(), random: newRandom(), unitCost: slices.Max(c.worths)}
	for _, worth := range c.worths {
		p.prices = append(p.prices, worth/p.unitCost)
	}
	for _, u := range c.units {
		p.recipes = append(p.recipes, recipe{u.stock, u.loads[0].batches()})
	}
	for _, l := range c.given {
		if i := slices.IndexFunc(p.usable(), func(s *stock) bool { return s.class == l.class }); i >= 0 {
			p.recipes = append(p.recipes, recipe{p.usable()[i], l.batches()})
		}
	}
	target := int64(Impossible)
	if c.pool.size == 0 {
		target = c.price()
	}
	c.clear()
	c.meter.Within(c.meter.Left()/2, func() { p.solveRoot(target) })
	if c.bound >= target {
		return false
	}
	c.meter.Within(c.meter.Left()/2, p.dive)
	c.buyGreedily()
	return true
}

// solveRoot solves the program for the whole demand, unless the bound reaches a target first.
func (p *program) solveRoot(target int64) {
	if len(p.usable()) < len(p.stocks) {
		p.meter.Within(p.meter.Left()/4, p.solve)
		p.adoptWorths()
		p.fillIdle()
		// The duals for the pods that are left also give a good bound for all of them.
		p.meter.Within(p.meter.Left()/3, p.solve)
		p.certify()
		return
	}
	const closeEnough = 5e-4
	p.build()
	for added := true; added && p.bound < target && !p.meter.Spent(); {
		p.meter.Within(p.meter.Left()/4*3, p.generate)
		added = p.certify() && float64(p.bound) < p.master.Cost()*p.unitCost*(1-closeEnough)
	}
	p.adoptWorths()
}

func (p *program) solve() {
	p.build()
	p.generate()
}

// adoptWorths mixes the prices into the worths. On their own many are zero.
func (p *program) adoptWorths() {
	for s, price := range p.prices {
		p.worths[s] = float64(0.1*p.worths[s]) + float64(0.9*price*p.unitCost)
	}
}

// build makes a new master for the pool, from the recipes so far.
func (p *program) build() {
	var needs, penalties, limits []float64
	p.open = slices.DeleteFunc(slices.Clone(p.usable()), func(s *stock) bool { return s.available() == 0 })
	p.rowOf = slices.Repeat([]int{none}, len(p.shapes))
	for s, n := range p.pool.pods {
		if n > 0 {
			p.rowOf[s], needs, penalties = len(needs), append(needs, float64(n)), append(penalties, p.penalty(s))
		}
	}
	p.limitOf = map[*stock]int{}
	for _, s := range p.open {
		if s.capped || s.offer == none {
			p.limitOf[s], limits = len(needs)+len(limits), append(limits, float64(s.available()))
		}
	}
	recipes := p.recipes
	p.master, p.recipes, p.known = lp.NewCovering(needs, penalties, limits), nil, map[string]bool{}
	p.meter.Spend(len(needs)*(len(needs)/8+len(p.offers)/4) + 30*len(recipes))
	for _, r := range recipes {
		if r.stock.available() > 0 {
			p.add(r)
		}
	}
}

// penalty returns the cost of leaving out a pod, which is more than that of any way to place it.
func (p *program) penalty(shape int) float64 {
	const beyondAnyChain = 100
	dearest := p.unitCost
	for _, s := range p.offers {
		if s.plenty && s.class.Most[shape] > 0 {
			return 1.5 * s.cost() / p.unitCost
		}
		dearest = max(dearest, s.cost())
	}
	return beyondAnyChain * dearest / p.unitCost
}

// add gives the master a recipe without the pods that the pool lacks, and reports whether it is new.
func (p *program) add(r recipe) bool {
	var batches []Batch
	var entries []lp.Entry
	key := mapkey.Append(nil, slices.Index(p.stocks, r.stock))
	for _, b := range r.batches {
		if n := min(b.Pods, p.pool.pods[b.Shape]); n > 0 {
			batches, entries = append(batches, Batch{b.Shape, n}), append(entries, lp.Entry{Row: p.rowOf[b.Shape], Amount: float64(n)})
			key = mapkey.Append(key, b.Shape, n)
		}
	}
	if len(batches) == 0 || p.known[string(key)] {
		return false
	}
	if row, capped := p.limitOf[r.stock]; capped {
		entries = append(entries, lp.Entry{Row: row, Amount: 1})
	}
	p.master.AddColumn(r.stock.cost()/p.unitCost, entries)
	p.recipes, p.known[string(key)] = append(p.recipes, recipe{r.stock, batches}), true
	return true
}

// capOverdrawn marks the offers of which the solution takes more than there is, and reports whether
// there are any. Few limits are ever reached, and the others need no row.
func (p *program) capOverdrawn() (found bool) {
	taken := map[*stock]float64{}
	for i, amount := range p.master.Amounts() {
		if s := p.recipes[i].stock; amount > 0 && s.offer != none && !s.capped {
			taken[s] += amount
			if taken[s] > float64(s.available())+1e-6 {
				s.capped, found = true, true
			}
		}
	}
	return found
}

// dive buys the whole nodes of the solution, or else the one that is most nearly whole, and solves
// the program again for the pods that are left, until there are none.
func (p *program) dive() {
	for p.pool.size > 0 {
		before, amounts := p.pool.size, p.master.Amounts()
		for i, amount := range amounts {
			for range int(amount + 1e-3) {
				p.use(p.recipes[i])
			}
		}
		if p.pool.size == before && len(amounts) > 0 && slices.Max(amounts) > 0 {
			p.use(p.recipes[slices.Index(amounts, slices.Max(amounts))])
		}
		if p.pool.size == before || p.pool.size == 0 || p.meter.Spent() {
			return
		}
		p.keepPromising()
		p.meter.Within(p.meter.Left()/6, p.solve)
	}
}

// usable returns the stocks that may have a row.
func (p *program) usable() []*stock {
	if given := len(p.stocks) - 2*len(p.offers); given > mostGivenClasses {
		return p.stocks[given:]
	}
	return p.stocks
}

// keepPromising drops the recipes that are worth far less than they cost.
func (p *program) keepPromising() {
	p.recipes = slices.DeleteFunc(p.recipes, func(r recipe) bool {
		var worth float64
		for _, b := range r.batches {
			worth += float64(float64(b.Pods) * p.master.Dual(p.rowOf[b.Shape]))
		}
		return worth*p.unitCost < 0.95*r.stock.cost()
	})
}

func (p *program) use(r recipe) {
	wanted := slices.ContainsFunc(r.batches, func(b Batch) bool { return p.pool.pods[b.Shape] > 0 })
	if wanted && (r.stock.available() > 0 || r.stock.spare != nil && len(r.stock.spare.idle) > 0) {
		p.pool.placeAll(p.take(r.stock), r.batches)
	}
}
