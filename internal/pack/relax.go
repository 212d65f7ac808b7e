package pack

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

// A column is one way to fill all nodes.
type column struct {
	known  []int32 // by class, the index of its pattern
	supply []int   // by shape, the sum of the patterns over the nodes
}

// heaviestKnown returns the heaviest column that known patterns make.
func (p *Packer) heaviestKnown(weights []int64) *column {
	col := &column{known: make([]int32, len(p.classes)), supply: make([]int, len(p.shapes))}
	for c := range p.classes {
		class := &p.classes[c]
		i, _ := class.heaviestKnown(weights)
		col.known[c] = int32(i)
		for s, n := range class.known[i] {
			col.supply[s] += class.size * n
		}
		p.meter.Spend(3 + (1+len(class.known))*(2+len(weights))/4)
	}
	return col
}

// A relaxation is the configuration program for one demand, solved by cutting
// planes. Its prices maximise the demand's worth while every known column is
// worth at most 1; weighing the nodes by them then gives a column that is worth more,
// until there is none. The program has a variable for each shape and none for the nodes.
//
// The load of the demand, the share of the nodes that it takes if they may be
// divided, is between floor and ceiling.
type relaxation struct {
	*Packer
	demand  []int
	program *lp.Program // variable s is the worth of all pods of shape s

	best           *weightBound // the one whose load is floor
	floor, ceiling float64
	// The columns of mix, in the given shares, hold the demand divided by ceiling.
	mix    []*column
	shares []float64
	solved bool // more steps would not help
}

func (p *Packer) newRelaxation(demand []int) *relaxation {
	r := &relaxation{Packer: p, demand: demand, program: lp.New(slices.Repeat([]float64{1}, len(demand)))}
	for s, n := range demand {
		r.program.SetRange(s, 0, 2*p.simple[s].load(demand)*float64(min(n, 1)))
	}
	for _, w := range slices.Concat(p.simple, p.learned) {
		r.consider(w)
	}
	p.meter.Spend((len(p.simple) + len(p.learned)) * len(demand))
	return r
}

func (r *relaxation) consider(w *weightBound) {
	if load := w.load(r.demand); load > r.floor {
		r.best, r.floor = w, load
	}
}

// closeEnough is the relative error below which floats cannot be trusted.
const closeEnough = 1e-5

// solve narrows floor and ceiling until it is clear on which side of 1 they meet.
func (r *relaxation) solve() {
	for r.catchUp() {
		gap := r.ceiling - r.floor
		// Past that point, a mix with more to spare is easier to round, and a
		// stronger refutation rules out more of the caller's other demands.
		if gap < closeEnough*r.ceiling || gap < 1-r.ceiling || gap < (r.floor-1)/4 {
			r.solved = true
			return
		}
		if !r.cut() {
			r.solved = !r.meter.Spent()
			return
		}
	}
}

// catchUp solves the program with all columns, and reports whether it could.
func (r *relaxation) catchUp() bool {
	row := make([]float64, len(r.demand))
	for _, col := range r.columns[r.program.Rows():] {
		for s, n := range r.demand {
			row[s] = float64(col.supply[s]) / float64(max(n, 1))
		}
		r.program.AddRow(row, 1)
		r.meter.Spend(20 + len(row)*len(row)/4)
	}
	if r.program.Solve(r.meter) != budget.Yes {
		return false
	}
	r.ceiling = 0
	for s := range r.demand {
		r.ceiling += r.program.Value(s)
	}
	r.setMix(r.program.Duals())
	return true
}

func (r *relaxation) setMix(duals []float64) {
	r.mix, r.shares = r.mix[:0], r.shares[:0]
	var total float64
	for i, dual := range duals {
		if dual > 0 {
			r.mix, r.shares, total = append(r.mix, r.columns[i]), append(r.shares, dual), total+dual
		}
	}
	for i := range r.shares {
		r.shares[i] /= total
	}
	r.meter.Spend(20 + len(duals)/2)
}

// cut adds a column that the program's solution overprices, or raises the floor,
// and reports whether it could.
//
// The solutions swing from one extreme to another, so it first asks about prices
// that are drawn towards those of the best bound (Wentges's smoothing). Known
// patterns are tried before any knapsack is solved.
func (r *relaxation) cut() bool {
	floor := r.floor
	for _, pull := range []float64{0.7, 0} {
		weights := r.weightsTowardsBest(pull)
		if r.addIfViolated(r.heaviestKnown(weights), (r.ceiling-r.floor)/r.ceiling/4) {
			return true
		}
		if !r.try(weights) {
			return false
		}
		if r.addIfViolated(r.heaviestKnown(weights), 0) || r.floor > floor*(1+closeEnough) {
			return true
		}
	}
	return false
}

func (r *relaxation) price(s int) float64 { return r.program.Value(s) / float64(max(r.demand[s], 1)) }

func (r *relaxation) weightsTowardsBest(pull float64) []int64 {
	prices, weights := make([]float64, len(r.demand)), make([]int64, len(r.demand))
	for s, n := range r.demand {
		if n > 0 {
			prices[s] = float64((1-pull)*r.price(s)) + pull*float64(r.best.weights[s])/float64(r.best.total)
		}
	}
	setWeights(weights, prices)
	r.meter.Spend(30 + 2*len(weights))
	return weights
}

// addIfViolated keeps a column that is worth more than 1+margin at the program's prices.
func (r *relaxation) addIfViolated(col *column, margin float64) bool {
	var worth float64
	for s, n := range col.supply {
		worth += float64(r.price(s) * float64(n))
	}
	violated := worth > 1+max(margin, closeEnough/2)
	if violated {
		r.columns = append(r.columns, col)
	}
	return violated
}

// try weighs the nodes, and reports whether the meter allowed it.
func (r *relaxation) try(weights []int64) bool {
	w := r.weigh(weights)
	if w == nil {
		return false
	}
	r.learned = append(r.learned, w)
	r.consider(w)
	return true
}

// resume goes on from a pattern for each node and the prices that led to them.
func (r *relaxation) resume(patterns [][]int, prices []float64) {
	for node, pattern := range patterns {
		c := &r.classes[r.classOf[node]]
		if !slices.ContainsFunc(c.known, func(known []int) bool { return slices.Equal(known, pattern) }) {
			c.known = append(c.known, pattern)
		}
		r.meter.Spend(8 + len(c.known))
	}
	weights := make([]int64, len(prices))
	setWeights(weights, prices)
	if r.try(weights) && !r.best.refutes(r.demand) {
		r.solve()
	}
}

func (r *relaxation) pattern(col *column, c int) []int { return r.classes[c].known[col.known[c]] }

// round gives each of the nodes one pattern of the mix. Each takes the one that
// keeps the running totals closest to the fractional ones, so that the error at
// the end is that of a few nodes and not of all.
func (r *relaxation) round(nodes []int) [][]int {
	hints := make([][]int, len(nodes))
	owed := make([]float64, len(r.shapes))
	for i, node := range nodes {
		c := r.classOf[node]
		for j, col := range r.mix {
			for s, n := range r.pattern(col, c) {
				owed[s] += float64(r.shares[j] * float64(n))
			}
		}
		least := math.Inf(1)
		for _, col := range r.mix {
			var distance float64
			for s, n := range r.pattern(col, c) {
				miss := (owed[s] - float64(n)) / float64(max(r.simple[s].total, 1))
				distance += float64(miss * miss)
			}
			if distance < least {
				hints[i], least = r.pattern(col, c), distance
			}
		}
		for s, n := range hints[i] {
			owed[s] -= float64(n)
		}
		r.meter.Spend(len(r.mix) * len(owed))
	}
	return hints
}

// undecided reports whether the mix has more than one pattern for a class.
func (r *relaxation) undecided(c int) bool {
	return slices.ContainsFunc(r.mix, func(col *column) bool { return col.known[c] != r.mix[0].known[c] })
}
