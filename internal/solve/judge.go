package solve

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A solution is a point of the model with all that makes it a placement.
type solution struct {
	point    []int64
	patterns map[*atom][][]int // by node and shape
	moves    []move
}

// judge packs each atom with the pods that a point gives it, and then looks for
// an order in which they pass their couplings.
func (m *model) judge(point []int64) (*solution, ilp.Ruling) {
	found := &solution{point: point, patterns: map[*atom][][]int{}}
	demands := map[*atom][]int{}
	var refusal ilp.Ruling
	for _, a := range m.atoms {
		demand, used := make([]int, len(m.s.Shapes)), []ilp.Var(nil)
		for _, c := range a.cells {
			if point[c.Var] > 0 {
				demand[c.lot.Shape], used = demand[c.lot.Shape]+int(point[c.Var]), append(used, c.Var)
			}
		}
		demands[a] = demand
		if m.s.meter.Spend(16 + len(a.cells)); used == nil {
			continue
		}
		result := m.pack(a, demand)
		if result.Answer == budget.Yes {
			found.patterns[a] = result.Patterns
			continue
		}
		// What does not fit an atom does not fit with more beside it.
		refusal = ilp.Ruling{Answer: result.Answer, Blame: used, AndAbove: true}
		if result.Weights == nil {
			break
		}
		m.AtMost(weighted(a.cells, func(shape int) int64 { return result.Weights[shape] }), result.Limit)
	}
	if refusal.Blame != nil {
		return nil, refusal
	}
	if ruling := m.judgeTies(found); ruling.Answer != budget.Yes {
		return nil, ruling
	}

	var answer budget.Answer
	m.s.meter.Within(m.s.meter.Left()/2, func() {
		found.moves, answer = m.s.sequence(m.items(func(a *atom, shape int) int { return demands[a][shape] }))
	})
	if answer != budget.Yes {
		return nil, ilp.Ruling{Answer: answer, Blame: m.entangled()}
	}
	return found, ilp.Ruling{Answer: budget.Yes}
}

// judgeTies asks whether the claims of all nodes can be met together. The atoms are
// fine enough that other patterns for the same cells would fare no better.
func (m *model) judgeTies(found *solution) ilp.Ruling {
	if m.s.Ties == nil {
		return ilp.Ruling{Answer: budget.Yes}
	}
	var seats []problem.Assignment
	for _, a := range m.atoms {
		for i, pattern := range found.patterns[a] {
			for shape, n := range pattern {
				if n > 0 {
					seats = append(seats, problem.Assignment{Shape: shape, Slot: a.nodes[i], Pods: n})
				}
			}
		}
	}
	m.s.meter.Spend(100 * len(seats))
	answer, blamed := m.s.Ties.Serve(seats)
	if answer == budget.Yes {
		return m.judgeInFull(seats)
	}
	ruling := ilp.Ruling{Answer: answer, AndAbove: true}
	slices.Sort(blamed)
	for _, a := range m.atoms {
		if !slices.ContainsFunc(a.nodes, func(slot ledger.Slot) bool {
			_, found := slices.BinarySearch(blamed, slot)
			return found
		}) {
			continue
		}
		for _, c := range a.cells {
			if found.point[c.Var] > 0 && m.s.Shapes[c.lot.Shape].Claiming() {
				ruling.Blame = append(ruling.Blame, c.Var)
			}
		}
	}
	return ruling
}

// judgeInFull is for the refusals that more pods might lift, so it blames the empty
// cells too.
func (m *model) judgeInFull(seats []problem.Assignment) ilp.Ruling {
	ruling := ilp.Ruling{Answer: m.s.Ties.ServeInFull(seats)}
	for i := 0; ruling.Answer != budget.Yes && i < len(m.atoms); i++ {
		for _, c := range m.atoms[i].cells {
			if m.s.Shapes[c.lot.Shape].Claiming() {
				ruling.Blame = append(ruling.Blame, c.Var)
			}
		}
	}
	return ruling
}

// entangled returns the cells that decide whether there is an order.
func (m *model) entangled() (vars []ilp.Var) {
	s := m.s
	for _, a := range m.atoms {
		for _, c := range a.cells {
			shape := c.lot.Shape
			if s.Shapes[shape].Coupled() ||
				slices.ContainsFunc(s.Affinities, func(a *problem.Affinity) bool { return a.Providers[shape] }) ||
				slices.ContainsFunc(s.Spreads, func(spread *problem.Spread) bool { return spread.Counted[shape] }) {
				vars = append(vars, c.Var)
			}
		}
	}
	return vars
}
