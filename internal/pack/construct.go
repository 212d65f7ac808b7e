package pack

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// hasManyShapes reports whether a demand has so many shapes, with so few pods each, that
// patterns seldom repeat. The relaxation is then slow to solve and hard to round.
func hasManyShapes(demand []int) bool {
	const manyShapes, fewPods = 16, 8
	var shapes int
	for _, n := range demand {
		shapes += min(n, 1)
	}
	return shapes > manyShapes && sum(demand) < fewPods*shapes
}

// A gauge makes the resources comparable, by a factor for each.
type gauge []float64

// newGauge gives a node of the mean size 1 of each resource, times the share of all the nodes'
// room that the demand takes, raised to a power. The higher that is, the more the scarce resources count.
func (p *Packer) newGauge(demand []int, power int) gauge {
	g := make(gauge, len(p.shapes[0].Requests))
	for r := range g {
		var wanted, room float64
		for s, n := range demand {
			wanted += float64(float64(n) * float64(p.shapes[s].Requests[r]))
		}
		for _, c := range p.classes {
			room += float64(float64(c.size) * float64(c.Free[r]))
		}
		g[r] = float64(len(p.classOf)) / max(room, 1)
		for range power {
			g[r] *= wanted / max(room, 1)
		}
	}
	return g
}

// sizes returns the sum of each shape's requests, which is never zero.
func (g gauge) sizes(shapes []Shape) []float64 {
	sizes := make([]float64, len(shapes))
	for s, shape := range shapes {
		for r, request := range shape.Requests {
			sizes[s] += float64(g[r] * float64(request))
		}
		sizes[s] = max(sizes[s], 1e-12)
	}
	return sizes
}

// A measure says how well a shape suits the room that a load has left. Higher is better. The two
// here are those of Panigrahy, Talwar, Uyeda and Wieder, Heuristics for Vector Bin Packing (2011).
type measure func(l *load, s int) float64

// dotProduct prefers large pods that ask for what the node has most of.
func (g gauge) dotProduct(l *load, s int) (product float64) {
	for r, request := range l.shapes[s].Requests {
		product += float64(g[r] * float64(request) * g[r] * float64(l.free[r]))
	}
	return product
}

// norm prefers the pods that leave least room, by its Euclidean length.
func (g gauge) norm(l *load, s int) (score float64) {
	for r, request := range l.shapes[s].Requests {
		left := g[r] * float64(l.free[r]-request)
		score -= float64(left * left)
	}
	return score
}

// fill gives a load the pod that suits it best, until none fits. It returns the steps that it took.
func (p *pool) fill(l *load, suits measure) (steps int) {
	open := slices.Clone(p.waiting())
	for {
		steps += 4 + len(open)*l.cost()
		open = thinned(slices.DeleteFunc(open, func(s int) bool { return p.pods[s] == 0 || l.fits(s) == 0 }))
		if len(open) == 0 {
			return steps
		}
		best, highest := open[0], math.Inf(-1)
		for _, s := range open {
			if score := suits(l, s); score > highest {
				best, highest = s, score
			}
		}
		// A few pods hardly change what suits a node that has room for many.
		p.place(l, best, max(min(l.fits(best), p.pods[best])/4, 1))
	}
}

// thinned keeps an even sample of some shapes, in place, if they are very many. A node is filled
// nearly as well from a few hundred.
func thinned(shapes []int) []int {
	const enough = 512
	stride := 1 + len(shapes)/enough
	for i := range len(shapes) / stride {
		shapes[i] = shapes[i*stride]
	}
	return shapes[:len(shapes)/stride]
}

// spread gives each pod in turn, the largest first, to the load that it suits best. It returns the
// steps that it took.
func (p *pool) spread(loads []*load, sizes []float64, suits measure) (steps int) {
	shapes := slices.Clone(p.waiting())
	slices.SortStableFunc(shapes, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, s := range shapes {
		for p.pods[s] > 0 {
			var best *load
			highest := math.Inf(-1)
			for _, l := range loads {
				steps += l.cost()
				if l.fits(s) == 0 {
					continue
				}
				if score := suits(l, s); score > highest {
					best, highest = l, score
				}
			}
			if best == nil {
				break
			}
			p.place(best, s, 1)
		}
	}
	return steps
}

// packManyShapes tries the constructions and the repair, and then the program of a cover without
// offers, which has a row for each shape and so bounds many of them sooner than the relaxation.
func (p *Packer) packManyShapes(demand []int) (result Result) {
	if patterns := p.constructAndRepair(demand); patterns != nil {
		return Result{Answer: budget.Yes, Patterns: patterns}
	}
	if int64(len(p.classOf))*int64(len(demand))*16 > p.meter.Left() { // its first packing heeds no budget
		return result
	}
	nodes := make([]Node, len(p.classOf))
	for node, c := range p.classOf {
		nodes[node] = p.classes[c].Node
	}
	var purchase Purchase
	p.meter.Within(p.meter.Left()/8*7, func() { purchase = Cover(p.shapes, demand, nodes, nil, p.meter) })
	switch {
	case purchase.Bound == Impossible:
		result.Answer = budget.No
	case purchase.Left == 0:
		result = Result{Answer: budget.Yes, Patterns: p.emptyPatterns()}
		for node, batches := range purchase.Given {
			for _, b := range batches {
				result.Patterns[node][b.Shape] = b.Pods
			}
		}
	}
	return result
}

// constructAndRepair packs node by node and pod by pod, by each measure and gauge, and repairs the
// packing that leaves least out. It returns nil if pods are still left over.
func (p *Packer) constructAndRepair(demand []int) [][]int {
	if !p.meter.Spend(len(p.classOf) * (10 + len(demand)/4)) {
		return nil
	}
	loads, waiting := make([]*load, len(p.classOf)), newPool(demand)
	for node, c := range p.classOf {
		loads[node] = p.newLoad(&p.classes[c])
	}
	sizes := p.newGauge(demand, 1).sizes(p.shapes)
	p.meter.Within(p.meter.Left()/4, func() { p.construct(loads, waiting, sizes) })
	// A repair that succeeds mostly does so early, and the rest is for a proof that none can.
	p.meter.Within(min(p.meter.Left()/3, repairSteps(sum(demand))), func() { p.newRepair(loads, waiting, sizes, newRandom()).run() })
	if waiting.size > 0 {
		return nil
	}
	patterns := make([][]int, len(loads))
	for node, l := range loads {
		patterns[node] = l.pattern
	}
	return patterns
}

// construct leaves the best construction in the loads, which must be empty.
func (p *Packer) construct(loads []*load, waiting *pool, sizes []float64) {
	byNode := func(suits measure) {
		for _, l := range loads {
			if waiting.size == 0 || !p.meter.Spend(waiting.fill(l, suits)) {
				return
			}
		}
	}
	byPod := func(suits measure) {
		if int64(waiting.size)*int64(len(loads)) < p.meter.Left() {
			p.meter.Spend(waiting.spread(loads, sizes, suits))
		}
	}
	best, most := make([][]Batch, len(loads)), 0.0
	keepAndClear := func() {
		var placed float64
		for _, l := range loads {
			placed += l.worth(sizes)
		}
		for node, l := range loads {
			if placed > most {
				best[node] = l.batches()
			}
			waiting.recall(l)
		}
		most = max(most, placed)
	}
	for _, g := range []gauge{p.newGauge(waiting.pods, 1), p.newGauge(waiting.pods, 0), p.newGauge(waiting.pods, 4)} {
		for _, build := range []func(measure){byNode, byPod} {
			for _, suits := range []measure{g.dotProduct, g.norm} {
				build(suits)
				if waiting.size == 0 {
					return
				}
				keepAndClear()
			}
		}
	}
	for node, l := range loads {
		waiting.placeAll(l, best[node])
	}
}
