package ilp

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// A Judge rules on a point that meets every linear constraint. It may add
// constraints to the model, as long as no acceptable point breaks them, but no
// variables.
type Judge func(point []int64) Ruling

// A Ruling is a Judge's answer.
type Ruling struct {
	// Answer is Yes to accept the point. Unknown passes over it, and costs the
	// search its proof.
	Answer budget.Answer
	// Blame, unless the point is accepted or a new constraint excludes it, says
	// which other points fail: all that agree with it on these variables.
	Blame []Var
	// AndAbove extends Blame to points that are at least as high on each.
	AndAbove bool
}

// Maximize looks for accepted points at which objective is at least floor, each
// better than the one before, and returns the last, or nil. Proved says that
// there is no better one. Constraints that judge added stay in the model.
// The objective must stay within ±2^60.
func (m *Model) Maximize(objective Expr, floor int64, judge Judge) (best []int64, proved bool) {
	goal := m.addRow(merged(objective.Times(-1)), -max(floor, -math.MaxInt64))
	s := search{Model: m, judge: judge, goal: goal, relaxed: relaxation{model: m, objective: objective}}
	for _, decisions := range []bool{true, false} {
		for v := range m.vars {
			if m.vars[v].decision == decisions {
				s.order = append(s.order, Var(v))
			}
		}
	}
	for i := range m.rows {
		m.enqueue(i)
	}
	s.explore(0)
	m.undo(0)
	m.rows[goal].limit = largestSum
	return s.best, !s.doubtful && !m.meter.Spent()
}

type search struct {
	*Model
	judge   Judge
	relaxed relaxation
	order   []Var // decisions first
	// goal is the row that asks for an improvement. It and the rows after it can
	// be newer than the node being explored.
	goal     int
	best     []int64
	doubtful bool
}

// explore searches the current ranges, leaving its narrowings for the caller to
// undo. The variables before order[fixed] have one value left.
func (s *search) explore(fixed int) {
	for {
		for i := s.goal; i < len(s.rows); i++ {
			s.enqueue(i)
		}
		if !s.propagate() || !s.meter.Spend(8+len(s.rows)-s.goal) {
			return
		}
		for fixed < len(s.order) && s.vars[s.order[fixed]].lo == s.vars[s.order[fixed]].hi {
			fixed++
		}
		point, split := s.propose(fixed)
		if split != nil {
			s.branch(fixed, *split)
		}
		if point == nil || !s.submit(point, fixed) {
			return
		}
	}
}

// A split divides a variable's range above a value.
type split struct {
	v       Var
	at      int64
	upFirst bool
}

// propose returns a point that meets every row, or else a split, or neither if
// the current ranges hold no such point.
func (s *search) propose(fixed int) ([]int64, *split) {
	if fixed == len(s.order) {
		return s.point(func(v Var) int64 { return s.vars[v].lo }), nil
	}
	switch s.relaxed.solve() {
	case budget.No:
		return nil, nil
	case budget.Yes:
		if split := s.fractional(fixed); split != nil {
			return nil, split
		}
		point := s.point(func(v Var) int64 {
			return min(max(int64(math.Round(s.relaxed.program.Value(int(v)))), s.vars[v].lo), s.vars[v].hi)
		})
		if s.meets(point, 0) {
			return point, nil
		}
	case budget.Unknown:
	}
	v := s.order[fixed]
	return nil, &split{v: v, at: (s.vars[v].lo + s.vars[v].hi) / 2, upFirst: true}
}

func (s *search) point(value func(Var) int64) []int64 {
	point := make([]int64, len(s.vars))
	for v := range point {
		point[v] = value(Var(v))
	}
	s.meter.Spend(len(point))
	return point
}

func (s *search) meets(point []int64, firstRow int) bool {
	return !slices.ContainsFunc(s.rows[firstRow:], func(r row) bool {
		s.meter.Spend(len(r.terms) / 2)
		return r.terms.At(point) > r.limit
	})
}

// fractional returns a split that excludes the relaxation's optimum, or nil if
// that is integral. It takes the decision that is closest to rounding up, since
// starting a thing settles more than ruling it out.
func (s *search) fractional(fixed int) *split {
	const tolerance = 1e-6
	var best split
	var bestPart float64
	for _, v := range s.order[fixed:] {
		x := &s.vars[v]
		if bestPart > 0 && x.decision != s.vars[best.v].decision {
			break
		}
		value := s.relaxed.program.Value(int(v))
		whole := math.Floor(value)
		part := value - whole
		if part > max(bestPart, tolerance) && part < 1-tolerance && whole >= float64(x.lo) && whole < float64(x.hi) {
			best, bestPart = split{v: v, at: int64(whole), upFirst: x.decision || part >= 0.5}, part
		}
	}
	if bestPart == 0 {
		return nil
	}
	return &best
}

func (s *search) branch(fixed int, at split) {
	for _, up := range []bool{at.upFirst, !at.upFirst} {
		if up {
			s.exploreWithin(fixed, at.v, at.at+1, math.MaxInt64)
		} else {
			s.exploreWithin(fixed, at.v, 0, at.at)
		}
	}
}

func (s *search) exploreWithin(fixed int, v Var, lo, hi int64) {
	mark := len(s.trail)
	if !s.meter.Spent() && s.narrow(v, lo, hi) {
		s.explore(fixed)
	}
	s.undo(mark)
}

// submit puts a point to the judge. It returns true if a row now excludes the
// point, and false once it has searched the rest of the current ranges itself.
func (s *search) submit(point []int64, fixed int) bool {
	if r := s.oversizedBrokenBy(point); r != nil {
		s.exploreBeside(point, r.ruling(), fixed)
		return false
	}
	known := len(s.rows)
	ruling := s.judge(point)
	if ruling.Answer == budget.Yes {
		s.best = point
		s.rows[s.goal].limit = s.rows[s.goal].terms.At(point) - 1
		return true
	}
	if !s.meets(point, known) || s.oversizedBrokenBy(point) != nil {
		return true
	}
	s.doubtful = s.doubtful || ruling.Answer == budget.Unknown
	s.exploreBeside(point, ruling, fixed)
	return false
}

func (s *search) oversizedBrokenBy(point []int64) *row {
	for i := range s.oversized {
		r := &s.oversized[i]
		s.meter.Spend(8 * len(r.terms))
		if r.brokenBy(point) {
			return r
		}
	}
	return nil
}

// ruling blames the variables of r for a point that breaks it.
func (r *row) ruling() Ruling {
	ruling := Ruling{Answer: budget.No, AndAbove: true}
	for _, t := range r.terms {
		ruling.Blame = append(ruling.Blame, t.Var)
		ruling.AndAbove = ruling.AndAbove && t.Factor >= 0
	}
	return ruling
}

// exploreBeside searches the points that a ruling leaves open. Each of them first
// departs from the refused point at some blamed variable.
func (s *search) exploreBeside(point []int64, ruling Ruling, fixed int) {
	for _, v := range ruling.Blame {
		s.exploreWithin(fixed, v, 0, point[v]-1)
		hi := int64(math.MaxInt64)
		if !ruling.AndAbove {
			s.exploreWithin(fixed, v, point[v]+1, hi)
			hi = point[v]
		}
		if !s.narrow(v, point[v], hi) || !s.propagate() {
			return
		}
	}
}
