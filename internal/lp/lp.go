// Package lp solves small linear programs by the dual simplex method with
// bounded variables (Chvátal, Linear Programming, chapters 8 and 10).
//
// It works in floating point and is only ever asked for suggestions. Callers
// check every solution and every proof of infeasibility in integers, so a
// rounding error here costs time and never an answer.
//
// The tableau is dense: a pivot takes O(rows × variables). In exchange, bounds
// can be changed and rows added between solves at almost no cost.
//
// Products are converted to float64 before they are added. That forbids fused
// multiply-add, so that every processor suggests the same thing.
package lp

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
)

const (
	feasibleWithin = 1e-7
	smallestPivot  = 1e-7
	negligible     = 1e-11
)

// A Program maximises c·x subject to rows a·x ≤ b and a finite range for each
// variable. The activity a·x of row i is variable n+i, after the n given ones.
type Program struct {
	lo, hi, value []float64 // by variable

	// Invariant: value[basic[i]] = Σ tableau[i][j] × value[nonbasic[j]].
	tableau         [][]float64
	basic, nonbasic []int
	// gain[j] is the objective's slope in nonbasic[j]. Solve keeps each nonbasic
	// variable at the bound that its slope favours, so the basis stays optimal
	// and only feasibility is sought.
	gain []float64

	// LongSteps lets one pivot pass over any number of variables that only go from one bound to
	// the other. It pays where there are few rows and most variables end at a bound, as in a knapsack.
	LongSteps bool

	blocked int   // the tableau row that proved the last solve infeasible
	nonzero []int // scratch for pivot
}

// New returns a program with the given objective, no rows, and every variable
// fixed at zero.
func New(objective []float64) *Program {
	n := len(objective)
	p := &Program{
		lo: make([]float64, n), hi: make([]float64, n), value: make([]float64, n),
		nonbasic: make([]int, n), gain: append([]float64(nil), objective...),
	}
	for j := range p.nonbasic {
		p.nonbasic[j] = j
	}
	return p
}

// SetRange sets the bounds of a variable.
func (p *Program) SetRange(v int, lo, hi float64) { p.lo[v], p.hi[v] = lo, hi }

// SetLimit sets the right-hand side of a row.
func (p *Program) SetLimit(row int, b float64) { p.hi[len(p.nonbasic)+row] = b }

// Rows returns the number of rows.
func (p *Program) Rows() int { return len(p.basic) }

// AddRow adds a·x ≤ b. It is best scaled so that its largest coefficient is 1.
func (p *Program) AddRow(a []float64, b float64) {
	row := make([]float64, len(a))
	for j, v := range p.nonbasic {
		if v < len(a) {
			row[j] = a[v]
		}
	}
	for i, v := range p.basic {
		if v < len(a) && a[v] != 0 {
			addScaled(row, p.tableau[i], a[v])
		}
	}
	var activity float64
	for v, coefficient := range a {
		activity += float64(coefficient * p.value[v])
	}
	p.tableau, p.basic = append(p.tableau, row), append(p.basic, len(p.value))
	p.lo, p.hi, p.value = append(p.lo, math.Inf(-1)), append(p.hi, b), append(p.value, activity)
}

func addScaled(to, from []float64, factor float64) {
	from = from[:len(to)]
	for j := range to {
		to[j] += float64(factor * from[j])
	}
}

// Value returns a variable's value after a Solve that answered Yes.
func (p *Program) Value(v int) float64 { return p.value[v] }

// Solve answers Yes at an optimum and No if there is no solution.
func (p *Program) Solve(meter *budget.Meter) budget.Answer {
	for j, v := range p.nonbasic {
		target := p.hi[v]
		if v < len(p.nonbasic) && p.gain[j] <= 0 {
			target = p.lo[v]
		}
		if target != p.value[v] {
			meter.Spend(len(p.basic))
			p.move(j, target-p.value[v])
			p.value[v] = target
		}
	}
	// Degenerate pivots can cycle; giving up is safe, as the caller only branches more.
	for range 20 * (len(p.basic) + len(p.nonbasic) + 1) {
		if !meter.Spend(len(p.basic) + len(p.nonbasic)) {
			break
		}
		i, bound := p.mostViolated()
		if i < 0 {
			return budget.Yes
		}
		if p.LongSteps {
			meter.Spend(p.flip(i, bound))
		}
		j := p.entering(i, bound > p.value[p.basic[i]])
		if j < 0 {
			p.blocked = i
			return budget.No
		}
		p.move(j, (bound-p.value[p.basic[i]])/p.tableau[i][j])
		p.value[p.basic[i]] = bound
		meter.Spend(p.pivot(i, j))
	}
	return budget.Unknown
}

func (p *Program) move(j int, by float64) {
	p.value[p.nonbasic[j]] += by
	for i, v := range p.basic {
		p.value[v] += float64(p.tableau[i][j] * by)
	}
}

// mostViolated returns the tableau row furthest out of range, or -1, and the
// bound that it passes.
func (p *Program) mostViolated() (row int, bound float64) {
	row = -1
	worst := feasibleWithin
	for i, v := range p.basic {
		if over := p.value[v] - p.hi[v]; over > worst {
			row, bound, worst = i, p.hi[v], over
		} else if under := p.lo[v] - p.value[v]; under > worst {
			row, bound, worst = i, p.lo[v], under
		}
	}
	return row, bound
}

// entering returns the column that moves row i the right way at the least loss
// of objective, or -1. Among near ties it takes the largest pivot.
func (p *Program) entering(i int, raise bool) int {
	best, bestLoss, bestSize := -1, math.Inf(1), 0.0
	for j, a := range p.tableau[i] {
		size := math.Abs(a)
		if size < smallestPivot || !p.helps(j, (a > 0) == raise) {
			continue
		}
		loss := math.Abs(p.gain[j]) / size
		if loss < bestLoss-negligible || loss < bestLoss+negligible && size > bestSize {
			best, bestLoss, bestSize = j, loss, size
		}
	}
	return best
}

// helps reports whether nonbasic[j] can move the way that it must.
func (p *Program) helps(j int, mustRise bool) bool {
	v := p.nonbasic[j]
	return p.lo[v] != p.hi[v] && mustRise == (p.value[v] < p.hi[v])
}

// flip moves variables to their other bound, in the order in which they would enter, for as long as
// row i stays short of its bound (Fourer's ratio test). The pivot that must follow turns their
// slopes. It returns the steps that it took.
func (p *Program) flip(i int, bound float64) (steps int) {
	type candidate struct {
		j    int
		loss float64
	}
	row, short := p.tableau[i], bound-p.value[p.basic[i]]
	candidates := make([]candidate, 0, len(row))
	for j, a := range row {
		if math.Abs(a) >= smallestPivot && p.helps(j, (a > 0) == (short > 0)) {
			candidates = append(candidates, candidate{j, math.Abs(p.gain[j] / a)})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.loss, b.loss), a.j-b.j) })
	left := math.Abs(short)
	for _, c := range candidates[:max(len(candidates)-1, 0)] {
		v := p.nonbasic[c.j]
		left -= float64(math.Abs(row[c.j]) * (p.hi[v] - p.lo[v]))
		if left <= feasibleWithin {
			break
		}
		other := p.hi[v]
		if p.value[v] == other {
			other = p.lo[v]
		}
		p.move(c.j, other-p.value[v])
		p.value[v] = other
	}
	return len(row)/2 + 6*len(candidates)
}

// pivot exchanges basic[i] and nonbasic[j], and returns the steps it took.
func (p *Program) pivot(i, j int) (steps int) {
	row := p.tableau[i]
	inverse := 1 / row[j]
	row[j] = -1
	p.nonzero = p.nonzero[:0]
	for k, a := range row {
		if a != 0 {
			row[k], p.nonzero = -a*inverse, append(p.nonzero, k)
		}
	}
	// Rows of assignments stay mostly zero (BenchmarkSteps/pivots in package ilp).
	sparse := 2*len(p.nonzero) < len(row)
	substitute := func(other []float64) {
		factor := other[j]
		other[j] = 0
		switch {
		case math.Abs(factor) <= negligible:
		case sparse:
			for _, k := range p.nonzero {
				other[k] += float64(factor * row[k])
			}
			steps += 1 + len(p.nonzero)/3
		default:
			addScaled(other, row, factor)
			steps += 1 + len(row)/6
		}
	}
	for k, other := range p.tableau {
		if k != i {
			substitute(other)
		}
	}
	substitute(p.gain)
	p.basic[i], p.nonbasic[j] = p.nonbasic[j], p.basic[i]
	return steps
}

// Duals returns the price of each row after a Solve that answered Yes.
func (p *Program) Duals() []float64 { return p.byRow(p.gain, 1) }

// Certificate returns, after a Solve that answered No, a non-negative multiple
// for each row such that their sum cannot hold within the variables' ranges.
func (p *Program) Certificate() []float64 {
	v := p.basic[p.blocked]
	if p.value[v] < p.lo[v] {
		return p.byRow(p.tableau[p.blocked], 1)
	}
	multiples := p.byRow(p.tableau[p.blocked], -1)
	if row := v - len(p.nonbasic); row >= 0 {
		multiples[row] = 1
	}
	return multiples
}

func (p *Program) byRow(byColumn []float64, sign float64) []float64 {
	values := make([]float64, len(p.basic))
	for j, v := range p.nonbasic {
		if row := v - len(p.nonbasic); row >= 0 && sign*byColumn[j] > negligible {
			values[row] = sign * byColumn[j]
		}
	}
	return values
}
