package room

import "slices"

// mostPrices bounds the rounds of one pricing, and every buildEvery-th builds a draft.
const mostPrices, buildEvery = 48, 4

// price raises the bound of a domain by prices on the totals that its costliest need overdraws, and
// builds drafts at those prices. The violations come first, and then the term after them.
func (t *tierSearch) price(d *domain) {
	next := Pods
	if t.terms.Custom {
		next = Custom
	}
	t.priceIn(Violations, d)
	if d.cost[Violations] == 0 {
		t.priceIn(next, d)
	}
}

func (t *tierSearch) priceIn(term int, d *domain) {
	open := func() bool { return t.mayBeCheaper(d) && d.bound[term] < d.cost[term] && !t.meter.Spent() }
	if !t.terms.Totals || !open() {
		return
	}
	p, layout := newPricing(term), t.boundLayout(d.need)
	for round, changed := 1, true; changed && round <= mostPrices && open(); round++ {
		e, ok := t.estimates.estimate(d.Nodes(), d.need, layout)
		if !ok || !e.weight.possible() {
			break
		}
		t.meter.Spend(t.estimates.steps())
		t.raiseBound(d, p.relaxed(e))
		if d.bound[Violations] > 0 && !t.revisited {
			break
		}
		changed = p.adjust(e, d.cost[term])
		if round > 1 && (round%buildEvery == 0 || !changed) {
			t.attempt(d, d.strategy, nil)
		}
	}
	d.prices = p.end()
}

// A pricing puts a price on each total that the estimates for a need overdraw, so that they spare it.
// This is Lagrangian relaxation, with Polyak's subgradient steps. No price is more than a violation,
// so an estimate less the price of all that the totals allow is still a bound.
type pricing struct {
	totals []*Total // those that have had a price, in order
	term   int      // of a cost, in which the prices are
	// step is the part of the distance to the target that one change of prices tries to go.
	step, stalls int64
	// best is the highest bound so far, and atBest the prices that gave it.
	best   Cost
	atBest prices
}

// prices are those of some totals, in one term of a weight.
type prices struct {
	term    int
	totals  []*Total
	amounts []int64
}

func (p prices) set() {
	for i, total := range p.totals {
		total.term, total.price = p.term, p.amounts[i]
	}
}

func (p prices) unset() {
	for _, total := range p.totals {
		total.price = 0
	}
}

const (
	fullStep  = 1 << 10
	leastStep = fullStep / 32
	// patience is the number of rounds without a better bound after which the step is halved.
	patience = 3
	// mostWorth bounds the price of all that one total allows, so that no sum of weights overflows.
	mostWorth = 1 << 40
)

func newPricing(term int) *pricing {
	return &pricing{term: term, step: fullStep, best: Cost{Violations: -mostWorth}}
}

// relaxed returns the bound, as a weight, that an estimate at the present prices gives.
func (p *pricing) relaxed(e estimate) Cost {
	weight := e.weight
	for _, total := range p.totals {
		weight[p.term] -= total.price * int64(total.Allowed)
	}
	return weight
}

// adjust changes the prices after an estimate, by enough to raise its bound to a target if nothing
// else changed. It reports whether any did.
func (p *pricing) adjust(e estimate, target int64) (changed bool) {
	bound := p.relaxed(e)
	excess := p.excess(e)
	p.stalls++
	if p.best.less(&bound) {
		p.best, p.stalls, p.atBest = bound, 0, prices{p.term, slices.Clone(p.totals), nil}
		for _, total := range p.totals {
			p.atBest.amounts = append(p.atBest.amounts, total.price)
		}
	} else if p.stalls == patience {
		p.step, p.stalls = p.step/2, 0
	}
	var norm float64
	for _, total := range p.totals {
		if over := float64(excess[total]); over > 0 || total.price > 0 {
			norm += float64(over * over) // the conversion forbids fusing, which would differ by machine
		}
	}
	if norm == 0 || p.step < leastStep {
		return false
	}
	perExcess := float64(max(target*scale-bound[p.term], 0)) * float64(p.step) / fullStep / norm
	for _, total := range p.totals {
		most := mostWorth / int64(total.Allowed)
		if p.term == Violations {
			most = min(most, scale)
		}
		price := int64(min(max(float64(total.price)+float64(perExcess*float64(excess[total])), 0), float64(most)))
		changed = changed || price != total.price
		total.term, total.price = p.term, price
	}
	return changed
}

// excess returns by how much an estimate overdraws each total, or falls short of one that has a price.
func (p *pricing) excess(e estimate) map[*Total]int {
	victims, _ := e.victims()
	charged := map[*Total]int{}
	for _, u := range victims {
		for _, c := range u.charges {
			charged[c.total] += min(c.amount, c.total.Allowed)
			if charged[c.total] > c.total.Allowed && !slices.Contains(p.totals, c.total) {
				p.totals = append(p.totals, c.total)
			}
		}
	}
	for _, total := range p.totals {
		charged[total] -= total.Allowed
	}
	return charged
}

// end takes the prices off, and returns those that gave the best bound.
func (p *pricing) end() prices {
	prices{totals: p.totals}.unset()
	return p.atBest
}
