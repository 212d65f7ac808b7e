package pack

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

// A relaxation is what the configuration program says of a demand.
type relaxation struct {
	// best is the gauge by which the demand is heaviest beside the nodes' total,
	// or nil if the meter allowed none.
	best *gauge
	// The patterns of mix, in the given shares, hold the largest multiple of the
	// demand that fits when nodes may be divided.
	mix    []*gauge
	shares []float64
}

// relax finds the best weights by cutting planes. The weights maximise the
// demand's weight while every known way to fill all nodes weighs at most 1;
// weighing the nodes by them then gives a heavier way, until there is none. The
// program has a variable for each shape and none for the nodes.
func (p *Packer) relax(demand []int) relaxation {
	shapes := p.byScarcity(demand)
	ones := make([]float64, len(shapes))
	for i := range ones {
		ones[i] = 1
	}
	program := lp.New(ones) // variable i is the weight of all pods of shapes[i]
	for i, s := range shapes {
		program.SetRange(i, 0, 2*float64(demand[s])/float64(p.plain[s].total))
	}
	var r relaxation
	var bestLoad float64
	for {
		for _, g := range p.columns[program.Rows():] {
			row := make([]float64, len(shapes))
			for i, s := range shapes {
				row[i] = float64(g.supply[s]) / float64(demand[s])
			}
			program.AddRow(row, 1)
			if load := float64(g.of(demand)) / float64(max(g.total, 1)); load > bestLoad {
				r.best, bestLoad = g, load
			}
		}
		if program.Solve(p.meter) != budget.Yes {
			return r
		}
		r.setMix(p.columns, program.Duals())
		weights, ceiling := p.weightsOf(program, shapes, demand)
		known := func(g *gauge) bool { return slices.Equal(g.weights, weights) }
		if bestLoad >= ceiling*(1-1e-5) || slices.ContainsFunc(p.columns, known) {
			return r
		}
		g := p.weigh(weights)
		if g == nil {
			return r
		}
		p.columns = append(p.columns, g)
	}
}

// weightsOf rounds the program's solution, and returns its objective too.
func (p *Packer) weightsOf(program *lp.Program, shapes, demand []int) (weights []int64, objective float64) {
	largest := math.SmallestNonzeroFloat64
	for i, s := range shapes {
		largest = max(largest, program.Value(i)/float64(demand[s]))
		objective += program.Value(i)
	}
	// Good weights are often ratios of small numbers, and this multiple of 1 to
	// 16 keeps those exact.
	const unit = 720720
	weights = make([]int64, len(p.shapes))
	for i, s := range shapes {
		weights[s] = int64(math.Round(max(program.Value(i), 0) / float64(demand[s]) / largest * unit))
	}
	return weights, objective
}

func (r *relaxation) setMix(columns []*gauge, duals []float64) {
	r.mix, r.shares = nil, nil
	var total float64
	for i, dual := range duals {
		if dual > 0 {
			r.mix, r.shares, total = append(r.mix, columns[i]), append(r.shares, dual), total+dual
		}
	}
	for i := range r.shares {
		r.shares[i] /= total
	}
}

// round gives each of the nodes one pattern of the mix. Each takes the one that
// keeps the running totals closest to the fractional ones, so that the error at
// the end is that of a few nodes and not of all.
func (r *relaxation) round(p *Packer, nodes []int) [][]int {
	hints := make([][]int, len(nodes))
	owed := make([]float64, len(p.shapes))
	for i, node := range nodes {
		c := p.classOf[node]
		for j, g := range r.mix {
			for s, n := range g.patterns[c] {
				owed[s] += float64(r.shares[j] * float64(n))
			}
		}
		least := math.Inf(1)
		for _, g := range r.mix {
			var distance float64
			for s, n := range g.patterns[c] {
				miss := (owed[s] - float64(n)) / float64(max(p.plain[s].total, 1))
				distance += float64(miss * miss)
			}
			if distance < least {
				hints[i], least = g.patterns[c], distance
			}
		}
		for s, n := range hints[i] {
			owed[s] -= float64(n)
		}
		p.meter.Spend(len(r.mix) * len(owed))
	}
	return hints
}

// undecided reports whether the mix has more than one pattern for a class.
func (r *relaxation) undecided(c int) bool {
	return slices.ContainsFunc(r.mix, func(g *gauge) bool { return !slices.Equal(g.patterns[c], r.mix[0].patterns[c]) })
}
