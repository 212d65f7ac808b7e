// Package ilp solves integer programs exactly, by branch and bound.
//
// Each node of the search narrows the variables' ranges by propagation, and
// then, if the program is small enough, solves the linear relaxation. Floats
// only propose: a point is accepted, and a node is pruned, after a check in
// integers. The worst case is exponential, and a meter ends it.
//
// Constraints that are not linear, or too many to list, are left to a [Judge].
package ilp

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/wide"
)

// A Var is an integer variable that is never negative.
type Var int32

// A Term is a multiple of a variable.
type Term struct {
	Var    Var
	Factor int64 // anything but math.MinInt64
}

// An Expr is a sum of terms. A variable may appear more than once.
type Expr []Term

// Sum returns the sum of the variables.
func Sum(vars ...Var) Expr { return Expr(nil).Plus(1, vars...) }

// Plus appends factor times each of the variables to e, as append does.
func (e Expr) Plus(factor int64, vars ...Var) Expr {
	for _, v := range vars {
		e = append(e, Term{v, factor})
	}
	return e
}

// Times returns a copy of e with each factor multiplied.
func (e Expr) Times(factor int64) Expr {
	scaled := make(Expr, len(e))
	for i, t := range e {
		scaled[i] = Term{t.Var, t.Factor * factor}
	}
	return scaled
}

// At returns the value of e at a point, which has a value for each variable.
func (e Expr) At(point []int64) (value int64) {
	for _, t := range e {
		value += t.Factor * point[t.Var]
	}
	return value
}

// A Model is a set of variables and of linear constraints on them.
type Model struct {
	meter *budget.Meter
	vars  []variable
	rows  []row
	// oversized are the constraints that rows has only in a weaker form.
	oversized []row

	trail []change // every narrowing since the root, to be undone in reverse
	queue []int    // the rows that may narrow something
}

type variable struct {
	lo, hi   int64 // the range at the current node
	top      int64 // hi at the root, where lo is zero
	decision bool
	uses     []use
}

type use struct {
	row    int
	factor int64
}

// A row is the constraint terms ≤ limit.
type row struct {
	terms Expr
	limit int64
	// least is the least value of terms within the current ranges.
	least int64
	// widest is the most that one term can vary. With that much slack the row
	// narrows nothing and need not be read.
	widest int64
	queued bool
}

// New returns an empty model whose searches spend from meter.
func New(meter *budget.Meter) *Model { return &Model{meter: meter} }

// Amount adds a variable from 0 to top, which is at most 2^40.
func (m *Model) Amount(top int64) Var {
	m.vars = append(m.vars, variable{hi: top, top: top})
	return Var(len(m.vars) - 1)
}

// Decision is like Amount, for a variable that is to be branched on first
// because it settles many others.
func (m *Model) Decision(top int64) Var {
	v := m.Amount(top)
	m.vars[v].decision = true
	return v
}

// Top returns the greatest value of e, going by the ranges of its variables, or
// math.MaxInt64 if that is more.
func (m *Model) Top(e Expr) (top int64) {
	for _, t := range e {
		top = wide.Add(top, wide.Mul(max(t.Factor, 0), m.vars[t.Var].top))
	}
	return top
}

// AtLeast adds the constraint e ≥ limit.
func (m *Model) AtLeast(e Expr, limit int64) { m.AtMost(e.Times(-1), -max(limit, -math.MaxInt64)) }

// AtMost adds the constraint e ≤ limit. It holds exactly even if its sums do not
// fit in an int64: the search is then steered by a weaker row, and each point is
// checked against the constraint itself.
func (m *Model) AtMost(e Expr, limit int64) {
	r := row{terms: slices.Clone(e), limit: limit}
	r.divide(r.gcd())
	if divisor := int64(math.Ceil(2 * m.magnitude(r.terms) / largestSum)); divisor > 1 {
		m.oversized = append(m.oversized, row{terms: slices.Clone(r.terms), limit: r.limit})
		r.divide(divisor)
	}
	r.terms = merged(r.terms) // only now is it safe to add factors up
	r.divide(r.gcd())
	if r.limit < m.Top(r.terms) {
		m.addRow(r.terms, r.limit)
	}
}

// merged overwrites e with one term for each variable.
func merged(e Expr) Expr {
	slices.SortFunc(e, func(a, b Term) int { return cmp.Compare(a.Var, b.Var) })
	terms := e[:0]
	for _, t := range e {
		if last := len(terms) - 1; last >= 0 && terms[last].Var == t.Var {
			terms[last].Factor += t.Factor
		} else {
			terms = append(terms, t)
		}
	}
	return terms
}

// largestSum bounds the magnitude of any row's terms.
const largestSum = 1 << 60

// gcd returns the greatest common divisor of the factors, and at least 1.
func (r *row) gcd() (gcd int64) {
	for _, t := range r.terms {
		gcd = wide.GCD(gcd, max(t.Factor, -t.Factor))
		if gcd == 1 {
			break
		}
	}
	return max(gcd, 1)
}

// divide rounds the factors and the limit down. That loses no point, as no
// variable is negative, and gains none if the divisor divides every factor.
func (r *row) divide(divisor int64) {
	if divisor == 1 {
		return
	}
	for i := range r.terms {
		r.terms[i].Factor = floorDiv(r.terms[i].Factor, divisor)
	}
	r.limit = floorDiv(r.limit, divisor)
}

// brokenBy reports whether a point breaks r, however large its sums are.
func (r *row) brokenBy(point []int64) bool {
	var sum, term big.Int
	for _, t := range r.terms {
		sum.Add(&sum, term.Mul(big.NewInt(t.Factor), big.NewInt(point[t.Var])))
	}
	return sum.Cmp(big.NewInt(r.limit)) > 0
}

func (m *Model) magnitude(terms Expr) (sum float64) {
	for _, t := range terms {
		sum += float64(math.Abs(float64(t.Factor)) * float64(m.vars[t.Var].top+1))
	}
	return sum
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func (m *Model) addRow(terms Expr, limit int64) int {
	r := row{
		terms: slices.DeleteFunc(terms, func(t Term) bool { return t.Factor == 0 }),
		limit: min(max(limit, -2*largestSum), 2*largestSum), // so that the slack cannot overflow
	}
	for _, t := range r.terms {
		v := &m.vars[t.Var]
		v.uses = append(v.uses, use{len(m.rows), t.Factor})
		r.least += min(t.Factor*v.lo, t.Factor*v.hi)
		r.widest = max(r.widest, t.Factor*v.top, -t.Factor*v.top)
	}
	m.meter.Spend(8 * (len(terms) + 4))
	m.rows = append(m.rows, r)
	return len(m.rows) - 1
}
