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
	l := &localSearch{
		Packer: p, demand: demand, patterns: p.emptyPatterns(), supply: make([]int, n),
		prices: make([]float64, n), adjusted: make([]float64, n),
		knapsack: p.newKnapsack(), weights: make([]int64, n), before: make([]int, n), random: newRandom(),
	}
	for _, s := range p.byScarcity(demand) {
		l.prices[s] = 1 / float64(p.simple[s].total)
	}
	return l
}

// run sweeps the nodes until they hold the demand. When a round of sweeps gains
// too little to get there, the next takes more pods off each node.
func (l *localSearch) run() {
	const mostRemoved, visitsPerRound = 8, 4096
	order := l.random.Perm(len(l.patterns)) // neighbours are often alike, which would drag the prices about
	for removed, visit := 2, 0; removed <= mostRemoved; {
		before := l.coverage()
		for range max(len(order), visitsPerRound) {
			if l.covered() || l.meter.Spent() {
				return
			}
			if visit%4 == 0 {
				l.reprice()
			}
			l.refill(order[visit%len(order)], removed)
			visit++
		}
		if now := l.coverage(); now-before < (1-now)/8 || now >= 1 {
			removed++
		}
	}
}

func (l *localSearch) covered() bool {
	for s, n := range l.demand {
		if l.supply[s] < n {
			return false
		}
	}
	return true
}

// coverage returns the worth of what the nodes hold, as a share of the demand's.
func (l *localSearch) coverage() float64 {
	var held, wanted float64
	for s, price := range l.prices {
		held += float64(price * float64(l.supply[s]))
		wanted += float64(price * float64(l.demand[s]))
	}
	return held / wanted
}

func (l *localSearch) reprice() {
	const (
		response = 0.1       // of a price, to a shortage of √demand pods, which chance alone would cause
		drift    = 1.0 / 256 // the part of the response that stays in the price; much more makes prices swing
	)
	coverage, highest := l.coverage(), slices.Max(l.prices)
	for s, n := range l.demand {
		if n > 0 {
			shortage := (float64(coverage*float64(n)) - float64(l.supply[s])) / math.Sqrt(float64(n))
			change := min(max(response*shortage, -0.5), 0.5)
			price := max(l.prices[s]/highest, 1e-3)
			l.adjusted[s], l.prices[s] = price*(1+change), price*(1+float64(drift*change))
		}
	}
	setWeights(l.weights, l.adjusted)
	l.knapsack.setWeights(l.weights)
	l.meter.Spend(6 * len(l.demand))
}

// refill takes random pods off a node, and keeps a heavier pattern if that leads to one.
func (l *localSearch) refill(node, removed int) {
	pattern, bin := l.patterns[node], &l.knapsack.bin
	bin.reset(l.shapes, &l.classes[l.classOf[node]], l.before)
	for s, n := range pattern {
		bin.add(s, n)
	}
	pods := sum(pattern)
	for left := pods; left > max(pods-removed, 0); left-- {
		s := 0
		for pick := l.random.IntN(left); pick >= bin.pattern[s]; s++ {
			pick -= bin.pattern[s]
		}
		bin.add(s, -1)
	}
	l.meter.Spend(20 + 4*removed + 2*len(pattern)*bin.cost())
	old := weightOf(pattern, l.weights)
	// An empty node, or one large pod among tiny shapes, would take a long search.
	l.meter.Within(256<<min(pods, removed), func() {
		if l.knapsack.improve(old) > old {
			for s, n := range bin.pattern {
				l.supply[s] += n - pattern[s]
			}
			copy(pattern, bin.pattern)
		}
	})
}

// packing returns the patterns without the pods that are beyond the demand.
func (l *localSearch) packing() [][]int {
	need := slices.Clone(l.demand)
	for _, pattern := range l.patterns {
		for s, n := range pattern {
			pattern[s] = min(n, need[s])
			need[s] -= pattern[s]
		}
	}
	return l.patterns
}
