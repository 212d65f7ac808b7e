package pack

import "slices"

// worthwhile is the share by which a recipe must be worth more than it costs.
const worthwhile = 1e-4

// generate adds recipes to the master until a short search finds no more.
//
// The duals swing from one extreme to another, so recipes are sought at prices that follow them
// slowly (Neame, 1999), and at the duals themselves only when that finds nothing. Most offers are
// never of use, so a stock that yields nothing is asked ever more seldom.
func (p *program) generate() {
	const (
		longestRest   = 16 // in rounds
		usualInertia  = 0.7
		fewRecipes    = 3
		stepsPerStock = 60_000
	)
	rest, asleep := map[*stock]int{}, map[*stock]int{}
	for inertia, round := usualInertia, 1; p.master.Solve(p.meter) && !p.meter.Spent(); round++ {
		if p.capOverdrawn() {
			p.build()
			continue
		}
		p.follow(inertia)
		if p.vary() > fewRecipes && round%8 != 0 {
			continue
		}
		weights, scale := wholeNumbers(p.prices)
		var progress bool
		for _, s := range p.open {
			if asleep[s] > 0 && inertia > 0 {
				asleep[s]--
				continue
			}
			_, found := p.weigh(s, p.pool.pods, weights, p.threshold(s, scale*(1+worthwhile)), stepsPerStock)
			if r := (recipe{s, found}); p.add(r) && p.profit(r) > 1e-7 {
				progress, rest[s] = true, 0
			} else {
				rest[s] = min(2*rest[s]+1, longestRest)
			}
			asleep[s] = rest[s] / 2
		}
		switch {
		case progress:
			inertia = usualInertia
		case inertia == 0:
			return
		default:
			inertia = max(inertia-usualInertia/2, 0)
		}
	}
}

// follow moves the prices towards the duals, but for a share that they keep.
func (p *program) follow(inertia float64) {
	for s, row := range p.rowOf {
		if row != none {
			p.prices[s] = float64(inertia*p.prices[s]) + float64((1-inertia)*max(p.master.Dual(row), 0))
		}
	}
}

// wholeNumbers returns some prices as weights, and what they were multiplied by.
func wholeNumbers(prices []float64) (weights []int64, scale float64) {
	const heaviest = 1 << 30
	scale = heaviest / max(slices.Max(prices), 1e-9)
	for _, price := range prices {
		weights = append(weights, int64(price*scale))
	}
	return weights, scale
}

// vary takes a few random pods out of each recipe of the solution, and puts in the dearest that then
// fit. It returns how many recipes that adds. Those of the solution are worth just what they cost, so
// any gain is a profit, and is found in a hundredth of the time of a search from nothing.
func (p *program) vary() (added int) {
	duals := make([]float64, len(p.shapes))
	for s, row := range p.rowOf {
		if row != none {
			duals[s] = max(p.master.Dual(row), 0)
		}
	}
	weights, scale := wholeNumbers(duals)
	k, pattern := p.knapsack, make([]int, len(p.shapes))
	k.setWeights(weights)
	for i, amount := range p.master.Amounts() {
		r := p.recipes[i]
		if amount == 0 {
			continue
		}
		k.bin.reset(p.shapes, &class{Node: r.stock.class.within(p.pool.pods)}, pattern)
		for _, b := range r.batches {
			k.bin.add(b.Shape, b.Pods)
		}
		for range 1 + p.random.IntN(2) {
			s := r.batches[p.random.IntN(len(r.batches))].Shape
			k.bin.add(s, -min(pattern[s], 1))
		}
		p.meter.Spend(20 + len(pattern)/2)
		p.meter.Within(shortSearch, func() {
			toBeat := p.threshold(r.stock, scale*(1+worthwhile))
			if k.improve(toBeat) > toBeat && p.add(recipe{r.stock, batchesOf(pattern)}) {
				added++
			}
		})
	}
	return added
}

// within returns the node for at most the given pods of each shape.
func (n Node) within(pods []int) Node {
	n.Most = slices.Clone(n.Most)
	for s, most := range pods {
		n.Most[s] = min(n.Most[s], most)
	}
	return n
}

// charge returns what the master takes a node of a stock to cost, its scarcity included.
func (p *program) charge(s *stock) float64 {
	cost := s.cost() / p.unitCost
	if row, capped := p.limitOf[s]; capped {
		cost -= min(p.master.Dual(row), 0)
	}
	return cost
}

func (p *program) threshold(s *stock, scale float64) int64 {
	return int64(min(p.charge(s)*scale, 1<<60))
}

// profit returns how much more a recipe is worth than it costs, by the duals.
func (p *program) profit(r recipe) float64 {
	profit := -p.charge(r.stock)
	for _, b := range r.batches {
		if row := p.rowOf[b.Shape]; row != none {
			profit += float64(float64(min(b.Pods, p.pool.pods[b.Shape])) * p.master.Dual(row))
		}
	}
	return profit
}

// certify raises the bound by the present prices, and reports whether it found new recipes.
//
// The bound loses the share by which the best recipe of any offer beats its cost, so it is enough
// to show that the other offers do not beat theirs by more.
func (p *program) certify() (added bool) {
	weights, scale := wholeNumbers(p.prices)
	heaviest, excess := map[*stock]int64{}, 1e-7
	for i, s := range p.stocks {
		if s.units == 0 {
			continue
		}
		open := slices.Contains(p.open, s)
		steps := p.meter.Left() / int64(len(p.stocks)-i)
		if open {
			steps = max(steps, p.meter.Left()/16)
		}
		most, found := p.weigh(s, p.demand, weights, p.threshold(s, scale*(1+excess)), steps)
		heaviest[s], added = most, open && p.add(recipe{s, found}) || added
		if s.plenty {
			excess = max(excess, float64(heaviest[s])/(p.charge(s)*scale)-1)
		}
	}
	p.raiseBound(weights, func(s *stock) int64 { return heaviest[s] })
	return added
}

// weigh looks for the heaviest pattern of some pods on a node of a stock. It returns a bound on its
// weight, and the best that it found if that weighs more than toBeat.
func (p *program) weigh(s *stock, pods []int, weights []int64, toBeat, steps int64) (most int64, found []Batch) {
	p.meter.Within(steps, func() { most, found = p.knapsack.heaviest(s.class.within(pods), weights, toBeat) })
	return most, found
}
