package pack

import (
	"math/rand/v2"
	"slices"
)

const (
	// mostRepaired is the number of nodes among which one repair exchanges pods.
	mostRepaired = 512
	// negligibleShare is the part of the price that is not worth a search.
	negligibleShare = 1000
	// patience is how many attempts to save may fail in a row.
	patience = 200
)

// improve first finds room for any pods that are left, and then lowers the price.
func (c *cover) improve() {
	random := newRandom()
	if c.pool.size > 0 && c.improvable() {
		before := c.save()
		c.meter.Within(c.meter.Left()/2, func() {
			c.newRepair(before.loads, c.pool, c.worths, random).run()
		})
		c.buyWithin(Impossible)
		if !c.beats(before) {
			c.restore(before)
		}
	}
	// With one offer there is one way to save, and it deserves all the steps.
	steps := c.meter.Left() / int64(1+min(50*max(len(c.offers)-1, 0), 1000))
	for failures := 0; failures < patience && c.pool.size == 0 && c.price()-c.bound > c.price()/negligibleShare; failures++ {
		if !c.meter.Spend(100 + 4*(len(c.units)+len(c.given))) {
			return
		}
		if c.economize(random, steps) {
			failures = 0
		}
	}
}

// economize gives up a few wasteful units, buys what it can for less than they cost, and repairs
// the rest within some steps. If pods are left over it changes nothing, and returns false.
func (c *cover) economize(random *rand.Rand, steps int64) bool {
	var sold []*unit
	var touched []*load
	for range 1 + random.IntN(min(len(c.offers), 3)) {
		if u := c.wasteful(random); !slices.Contains(sold, u) {
			sold, touched = append(sold, u), append(touched, u.loads...)
		}
	}
	others := slices.DeleteFunc(c.loads(), func(l *load) bool { return slices.Contains(touched, l) })
	if len(others) > mostRepaired {
		random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		others = others[:mostRepaired]
	}
	before := c.saveOnly(append(touched, others...))
	c.sell(func(u *unit) bool { return slices.Contains(sold, u) })
	kept := len(c.units)
	c.meter.Spend(20*len(before.loads) + c.buyWithin(before.price-c.price()-1))
	for _, u := range c.units[kept:] {
		others = append(others, u.loads...)
	}
	c.meter.Within(steps, c.newRepair(others, c.pool, c.worths, random).run)
	if !c.beats(before) {
		c.restore(before)
		return false
	}
	c.sell((*unit).empty)
	return true
}

// wasteful returns, of some random units, the one whose pods are worth least beside its price.
func (c *cover) wasteful(random *rand.Rand) (worst *unit) {
	var most float64
	for range 1 + len(c.units)/(1+random.IntN(min(len(c.offers), 8))) {
		u := c.units[random.IntN(len(c.units))]
		waste := float64(u.stock.price)
		for _, l := range u.loads {
			waste -= l.worth(c.worths)
		}
		if worst == nil || waste > most {
			worst, most = u, waste
		}
	}
	return worst
}
