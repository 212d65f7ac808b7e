package pack

import (
	"math"
	"math/rand/v2"
	"slices"
)

// A localSearch can find a packing but never refute one.
//
// It visits the nodes in turn, takes a few pods off each and puts back the
// highest-priced that fit. The price of a shape rises while the nodes hold less than its
// share and falls while they hold more, as in the augmented Lagrangian method.
// Prices move after every node, so one sweep does the work of many rounds of the
// relaxation, and they settle near its best weights.
type localSearch struct {
	*Packer
	demand   []int
	patterns [][]int // by node
	supply   []int   // the sum of patterns

	prices   []float64 // by shape
	adjusted []float64 // the prices, moved by the present shortage

	knapsack *knapsack
	weights  []int64 // the adjusted prices in whole numbers
	before   []int   // the pattern of the node being visited
	random   *rand.Rand
}

func (p *Packer) newLocalSearch(demand []int) *localSearch {
	n := len(demand)
	b := &localSearch{
		Packer: p, demand: demand, patterns: p.emptyPatterns(), supply: make([]int, n),
		prices: make([]float64, n), adjusted: make([]float64, n),
		knapsack: p.newKnapsack(), weights: make([]int64, n), before: make([]int, n), random: newRandom(),
	}
	for _, s := range p.byScarcity(demand) {
		b.prices[s] = 1 / float64(p.plain[s].total)
	}
	return b
}

// run sweeps the nodes until they hold the demand. When a round of sweeps gains
// too little to get there, the next takes more pods off each node.
func (b *localSearch) run() {
	const mostRemoved, visitsPerRound = 8, 4096
	order := b.random.Perm(len(b.patterns)) // neighbours are often alike, which would drag the prices about
	for removed, visit := 2, 0; removed <= mostRemoved; {
		before := b.coverage()
		for range max(len(order), visitsPerRound) {
			if b.covered() || b.meter.Spent() {
				return
			}
			if visit%4 == 0 {
				b.reprice()
			}
			b.refill(order[visit%len(order)], removed)
			visit++
		}
		if now := b.coverage(); now-before < (1-now)/8 || now >= 1 {
			removed++
		}
	}
}

func (b *localSearch) covered() bool {
	for s, n := range b.demand {
		if b.supply[s] < n {
			return false
		}
	}
	return true
}

// coverage returns the worth of what the nodes hold, as a share of the demand's.
func (b *localSearch) coverage() float64 {
	var held, wanted float64
	for s, price := range b.prices {
		held += float64(price * float64(b.supply[s]))
		wanted += float64(price * float64(b.demand[s]))
	}
	return held / wanted
}

func (b *localSearch) reprice() {
	const (
		response = 0.1       // of a price, to a shortage of √demand pods, which chance alone would cause
		drift    = 1.0 / 256 // the part of the response that stays in the price; much more makes prices swing
	)
	coverage, highest := b.coverage(), slices.Max(b.prices)
	for s, n := range b.demand {
		if n > 0 {
			shortage := (float64(coverage*float64(n)) - float64(b.supply[s])) / math.Sqrt(float64(n))
			change := min(max(response*shortage, -0.5), 0.5)
			price := max(b.prices[s]/highest, 1e-3)
			b.adjusted[s], b.prices[s] = price*(1+change), price*(1+float64(drift*change))
		}
	}
	setWeights(b.weights, b.adjusted)
	b.knapsack.setWeights(b.weights)
	b.meter.Spend(6 * len(b.demand))
}

// refill takes random pods off a node, and keeps a heavier pattern if that leads to one.
func (b *localSearch) refill(node, removed int) {
	pattern, bin := b.patterns[node], &b.knapsack.bin
	bin.reset(b.shapes, &b.classes[b.classOf[node]], b.before)
	for s, n := range pattern {
		bin.add(s, n)
	}
	pods := sum(pattern)
	for left := pods; left > max(pods-removed, 0); left-- {
		s := 0
		for pick := b.random.IntN(left); pick >= bin.pattern[s]; s++ {
			pick -= bin.pattern[s]
		}
		bin.add(s, -1)
	}
	b.meter.Spend(20 + 4*removed + 2*len(pattern)*bin.cost())
	old := weightOf(pattern, b.weights)
	// An empty node, or one large pod among tiny shapes, would take a long search.
	b.meter.Within(256<<min(pods, removed), func() {
		if b.knapsack.improve(old) > old {
			for s, n := range bin.pattern {
				b.supply[s] += n - pattern[s]
			}
			copy(pattern, bin.pattern)
		}
	})
}

// packing returns the patterns without the pods that are beyond the demand.
func (b *localSearch) packing() [][]int {
	need := slices.Clone(b.demand)
	for _, pattern := range b.patterns {
		for s, n := range pattern {
			pattern[s] = min(n, need[s])
			need[s] -= pattern[s]
		}
	}
	return b.patterns
}
